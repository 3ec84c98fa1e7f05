"""Does spending on schools raise SAT scores? A robust Bayesian regression on the US states."""

from pathlib import Path

import explainer_core as ex

states = ex.read_table(Path(__file__).parent / "data" / "sat.csv")
states["PropNotTake"] = (100 - states["PrcntTake"]) / 100

base = ex.fit("robust_regression", states, formula="SATT ~ Spend + PrcntTake")
redundant = ex.fit("robust_regression", states, formula="SATT ~ Spend + PrcntTake + PropNotTake")
crossed = ex.fit("robust_regression", states, formula="SATT ~ Spend * PrcntTake")

coefficients = ex.explain(base, "coefficients")
print(coefficients.summary())

report = ex.Report("School spending and SAT scores")
report.text(
    "Where few pupils take the SAT, those who do are the strongest, so a state's mean score falls "
    "as the share rises. With that share held still, states that spend more score higher."
)
report.add(coefficients, ex.explain(base, "posterior"), ex.explain(base, "partial_dependence"))
report.add(ex.explain(base, "predictive_check"))
report.text(
    "## A redundant predictor\n\n"
    "PropNotTake only restates PrcntTake. With both in the model, their slopes trade off along a "
    "line, while the slope of Spend stays where it was."
)
report.add(ex.explain(redundant, "posterior_pairs", terms=["Spend", "PrcntTake", "PropNotTake"]))
report.text("## An interaction\n\nHere the slope of Spend may change with the share tested.")
report.add(ex.explain(crossed, "coefficients"))
print(report.save("robust_regression.html"))
