"""Gradient boosting for a number, for two classes and for three."""

from pathlib import Path

import explainer_core as ex

DATA = Path(__file__).parent / "data"
SETTINGS = {"n_trees": 100, "learning_rate": 0.1, "subsample": 0.5, "seed": 1}
QUESTIONS = [
    ("A country's science score", "pisa", "Overall", ["Income", "Health", "Edu", "Interest"]),
    ("Whether a loan is repaid", "credit", "Status", None),
    ("The species of an iris", "iris", "Species", None),
]

report = ex.Report("Gradient boosting on three tasks")
for title, name, target, features in QUESTIONS:
    table = ex.read_table(DATA / f"{name}.csv")
    model = ex.fit("xgboost", table, target=target, features=features, **SETTINGS)
    gain = ex.explain(model, "gain_importance")
    leading = list(gain.table["feature"][:2])

    # These rows had no part in the fit, so they stand in for new ones.
    new_rows = model.holdout.frame.groupby(target).head(1).head(3)
    predictions = model.predict_table(new_rows)
    print(f"{title}. {gain.summary()}\n{predictions}\n")

    report.heading(title)
    report.add(ex.explain(model, "performance"), ex.explain(model, "error_curve"), gain)
    report.add(ex.explain(model, "partial_dependence", features=leading))
    report.add(predictions.assign(actual=new_rows[target]), title="Predictions for new rows")
print(report.save("boosting.html"))
