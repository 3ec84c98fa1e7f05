"""An additive model of PISA science scores, and relative risk with two kinds of limits."""

from pathlib import Path

import explainer_core as ex

pisa = ex.read_table(Path(__file__).parent / "data" / "pisa.csv")
formula = "Overall ~ s(Income) + s(Edu) + s(Health)"
gam = ex.fit("gam", pisa, formula=formula, label="GCV")
smooths = ex.explain(gam, "smooth_terms")
# Row 0 is Albania, which has all three indices but no score.
ratios = ex.explain(gam, "relative_risk", reference=0)
published = ex.explain(gam, "relative_risk", reference=0, style="gamrr")
print(smooths, published, sep="\n\n")

report = ex.Report("Science scores against income, education and health")
report.heading("The data and the model")
report.add(ex.explain(gam, "overview"), smooths, ex.explain(gam, "coefficients"))
report.add(ex.explain(gam, "partial_dependence", typical=True))

report.heading("Scores as a ratio to Albania's")
report.text("The first bands come from the model's uncertainty. The second are gamRR's limits.")
report.add(ratios, published)

report.heading("How much rests on the criterion")
report.text("With 52 countries the smoothness is itself uncertain: REML makes education a line.")
reml = ex.fit("gam", pisa, formula=formula, criterion="reml", label="REML")
report.add(ex.compare([gam, reml], "relative_risk", reference=0))
print(report.save("gam_relative_risk.html"))
