"""Who dies within five years in the Mayo Clinic's liver trial: a forest beside a Cox model."""

from pathlib import Path

import explainer_core as ex

patients = ex.read_table(Path(__file__).parent / "data" / "pbc.csv")
shared = {"horizon": 1825, "display_names": {"bili": "Bilirubin (mg/dl)", "time": "day"}}

forest = ex.fit("forest", patients, "time", event="status", n_trees=100, **shared)
formula = "Surv(time, status) ~ age + log(bili) + albumin + edema"
cox = ex.fit("glm", patients, formula=formula, label="Cox", **shared)

report = ex.Report("Five-year survival with primary biliary cholangitis")
report.add(ex.leaderboard([forest, cox], folds=3))
report.add(ex.compare([forest, cox], "partial_dependence", features=["bili", "age"]))
report.add(ex.explain(cox, "coefficients"), ex.explain(cox, "diagnostics"))
report.save("time_to_an_event.html")
