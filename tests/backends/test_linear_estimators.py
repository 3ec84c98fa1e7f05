"""The coefficients of scikit-learn's linear models."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import explainer_core as ex
from explainer_core.plugin.contracts import COEFFICIENTS
from tests.support import table

LOANS = table("credit").dropna().head(400)
X = LOANS[["Age", "Amount", "Job"]]


def coefficients(*wrapping, **settings):
    return ex.explain(ex.wrap(*wrapping, **settings), "coefficients")


def test_a_pipeline_names_its_terms():
    steps = make_column_transformer(
        (StandardScaler(), ["Age", "Amount"]), (OneHotEncoder(), ["Job"])
    )
    pipeline = make_pipeline(steps, LogisticRegression(C=0.05)).fit(X, LOANS["Status"])
    found = coefficients(pipeline, X, LOANS["Status"], positive="bad")
    assert found.table["term"].tolist()[:4] == ["(Intercept)", "Age", "Amount", "Job_fixed"]
    assert_allclose(-found.table["estimate"], [*pipeline[-1].intercept_, *pipeline[-1].coef_[0]])
    assert found.table["se"].isna().all() and "no intervals" in found.summary()
    assert "excludes zero" not in found.summary() and found.chart().to_dict()


def test_steps_that_give_no_names_are_traced():
    pipeline = make_pipeline(FunctionTransformer(np.log), Ridge())
    numbers = X[["Age", "Amount"]]
    found = coefficients(pipeline.fit(numbers, LOANS["Price"]), numbers)
    assert found.table["term"].tolist() == ["(Intercept)", "Age", "Amount"]


def test_a_full_set_of_dummies_has_no_intervals_and_leaves_the_others_theirs():
    tables = []
    for drop in (None, "first"):
        steps = make_column_transformer(
            (OneHotEncoder(drop=drop), ["Job"]), remainder="passthrough"
        )
        pipeline = make_pipeline(steps, LinearRegression()).fit(X, LOANS["Price"])
        tables.append(coefficients(pipeline, X, LOANS["Price"]).table.set_index("term")["se"])
    assert_allclose(tables[0].dropna(), tables[1][["Age", "Amount"]])
    assert tables[1].notna().all()


def test_intervals_need_the_rows_of_the_fit_and_no_penalty():
    numbers, y = X[["Age", "Amount"]], LOANS["Price"]
    plain = LinearRegression().fit(numbers, y)
    assert coefficients(plain, numbers, y).table["se"].notna().all()
    assert coefficients(plain, numbers[:200], y[:200]).table["se"].isna().all()
    assert coefficients(Lasso(5000).fit(numbers, y), numbers, y).table["se"].isna().all()


@pytest.mark.parametrize("estimator", [LogisticRegression(max_iter=500), LinearSVC()])
def test_each_class_has_its_own(estimator):
    iris = table("iris")
    estimator.fit(iris.drop(columns="Species"), iris["Species"])
    found = coefficients(estimator, iris, "Species")
    wide = found.table.pivot(index="class", columns="term", values="estimate")
    assert_allclose(wide[estimator.feature_names_in_], estimator.coef_)
    assert "setosa" in str(found.chart().to_dict())


@pytest.mark.parametrize("group_by", [False, "subject"])
def test_intervals_cover_the_zeros_of_pure_noise(group_by):
    """With subjects, both sides repeat within each, which plain standard errors would miss."""
    rng, covered = np.random.default_rng(0), []
    subject = np.arange(900) // (3 if group_by else 1)
    for _ in range(6):
        noise = pd.DataFrame(rng.normal(size=(900, 51))[subject]).add_prefix("x")
        estimator = LinearRegression().fit(noise.drop(columns="x0"), noise["x0"])
        model = ex.wrap(estimator, noise.assign(subject=subject), "x0", group_by=group_by)
        found = model.require(COEFFICIENTS)(0.95).table
        covered += list((found["lower"] < 0) & (found["upper"] > 0))
    assert 0.9 < np.mean(covered) < 0.99
