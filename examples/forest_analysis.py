"""A whole forest analysis in the manner of ggRandomForests: what sets house values in Boston?"""

from pathlib import Path

import explainer_core as ex

boston = ex.read_table(Path(__file__).parent / "data" / "boston.csv")
boston["chas"] = boston["chas"] == 1
# The column `black` encodes a racial assumption, so it stays out of the model.
forest = ex.fit("forest", boston, target="medv", exclude=["black"], n_trees=1000, seed=1)

depth = ex.explain(forest, "minimal_depth")
selected = list(depth.table["feature"][depth.table["selected"]])
print(depth.summary())

report = ex.Report("House values in Boston")
report.heading("The data and the forest")
for method in ("overview", "performance", "error_curve", "predictions"):
    report.add(ex.explain(forest, method))

report.heading("Which features matter")
report.add(ex.explain(forest, "vimp"), depth, ex.explain(forest, "depth_vs_vimp"))

report.heading("How they act")
report.add(ex.explain(forest, "variable_dependence", features=[*selected, "chas"]))
report.add(ex.explain(forest, "partial_dependence", features=selected))

report.heading("How they act together")
report.add(ex.explain(forest, "depth_interactions"), ex.explain(forest, "vimp_pairs"))
for partial in (False, True):
    report.add(ex.explain(forest, "coplot", feature="lstat", given="rm", groups=6, partial=partial))
print(report.save("forest_analysis.html"))
