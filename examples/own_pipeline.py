"""Explain a scikit-learn pipeline of your own, on a table with categories and gaps."""

from pathlib import Path

from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import explainer_core as ex

loans = ex.read_table(Path(__file__).parent / "data" / "credit.csv")
X, y = loans.drop(columns="Status"), loans["Status"]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=1)

pipeline = make_pipeline(
    make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["Home", "Marital", "Records", "Job"]),
        remainder=SimpleImputer(strategy="median", add_indicator=True),
    ),
    GradientBoostingClassifier(random_state=1),
).fit(X_train, y_train)

# Every result is by the table's own columns: the dummies of Home count as Home.
model = ex.wrap(pipeline, X_train, y_train, holdout=(X_test, y_test), positive="bad")
importance = ex.explain(model, "vimp")
print(importance.summary())
leading = list(dict.fromkeys(importance.table["feature"]))[:4]

report = ex.Report("Which loans go bad?")
report.add(ex.explain(model, "performance"), importance)
report.add(ex.explain(model, "partial_dependence", features=leading))
report.add(ex.explain(model, "h_statistic", features=leading))
report.heading("One new applicant")
report.add(ex.explain(model, "shap", data=X_test.head(1)))
print(report.save("own_pipeline.html"))
