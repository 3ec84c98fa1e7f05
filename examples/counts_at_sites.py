"""Ticks on grouse chicks against altitude and year, with an effect for each brood and site."""

from pathlib import Path

import explainer_core as ex

ticks = ex.read_table(Path(__file__).parent / "data" / "grouseticks.csv")
fixed = "TICKS ~ factor(YEAR) + HEIGHT"
naive = ex.fit("glm", ticks, formula=fixed, family="poisson", label="Poisson")
formula = f"{fixed} + (1|LOCATION) + (1|BROOD)"
mixed = ex.fit("gam", ticks, formula=formula, family="nb", random_effects=False, label="sites")
ratios = ex.compare([naive, mixed], "coefficients", per={"HEIGHT": 10})
print(ratios.table.filter(regex="model|term|ratio"))

report = ex.Report("Ticks on red grouse chicks")
report.heading("A Poisson model is far too sure")
report.add(ex.explain(naive, "diagnostics"), ratios)

report.heading("A negative binomial with effects for sites and broods")
report.add(ex.explain(mixed, "smooth_terms"), ex.explain(mixed, "diagnostics"))
report.text("These curves are for a typical brood at a typical site.")
report.add(ex.explain(mixed, "partial_dependence", features=["HEIGHT", "YEAR"]))
print(report.save("counts_at_sites.html"))
