"""CatBoost's own predictions and SHAP values are the witnesses."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_core.plugin import REFIT, TREES
from explainer_core.wrapping.saved import load_estimator
from tests.support import table

pytestmark = pytest.mark.xdist_group("other_libraries")
CATEGORIES = ["Home", "Marital", "Records", "Job"]
LOANS = table("credit").dropna(subset=CATEGORIES).head(600)
X = LOANS.drop(columns=["Status", "Age", "Time"])
NUMBERS = X.drop(columns=CATEGORIES)
TERM = pd.cut(LOANS["Time"], [0, 30, 50, 99], labels=["short", "medium", "long"]).astype(str)


@pytest.fixture(scope="module")
def catboost():
    return pytest.importorskip("catboost")


def fitted(kind, X, y, fit=None, **settings):
    usual = {"iterations": 12, "depth": 4, "learning_rate": 0.3, "thread_count": 1}
    categories = [name for name in CATEGORIES if name in getattr(X, "columns", ())]
    model = kind(**usual | settings, cat_features=categories, verbose=0, allow_writing_files=False)
    return model.fit(X, y, **fit or {})


def assert_same_shap(catboost, model, estimator, X, sign=1):
    pool = catboost.Pool(X[:40], cat_features=estimator.get_cat_feature_indices())
    own = estimator.get_feature_importance(pool, type="ShapValues")[..., :-1]
    ours = ex.explain(model, "shap", rows=list(range(40))).table["estimate"]
    assert_allclose(ours, sign * np.moveaxis(own, -1, 1).ravel(), atol=1e-6)


@pytest.mark.parametrize(
    ("inputs", "settings", "has_trees"),
    [
        (NUMBERS, {}, True),
        (NUMBERS.to_numpy(), {"nan_mode": "Max"}, True),
        (NUMBERS, {"grow_policy": "Depthwise"}, True),
        (X, {"one_hot_max_size": 10}, True),
        (X.astype(dict.fromkeys(CATEGORIES, "category")), {"max_ctr_complexity": 1}, True),
        (X, {"max_ctr_complexity": 3, "iterations": 60}, False),
    ],
)
def test_a_classifier(catboost, inputs, settings, has_trees):
    estimator = fitted(catboost.CatBoostClassifier, inputs, LOANS["Status"], **settings)
    model = ex.wrap(estimator, inputs, LOANS["Status"], positive="bad")
    assert_allclose(model.predict(inputs), estimator.predict_proba(inputs)[:, 0])
    assert (model.get(TREES) is not None) == has_trees
    assert_same_shap(catboost, model, estimator, inputs, sign=-1)


def test_uneven_trees_with_categories_go_through_predict(catboost):
    inputs, y = X[["Job", "Home", "Income"]], LOANS["Status"]
    estimator = fitted(catboost.CatBoostClassifier, inputs, y, grow_policy="Depthwise")
    parts = ex.explain(ex.wrap(estimator, inputs, y), "shap", rows=[0], scale="link").table
    own = estimator.predict(inputs[:1], prediction_type="RawFormulaVal")
    assert_allclose(parts["estimate"].sum() + parts["baseline"][0], own)


def test_trees_grown_leaf_by_leaf(catboost):
    """For these CatBoost's own values are not the Shapley values, so those are worked out."""
    estimator = fitted(
        catboost.CatBoostClassifier, NUMBERS, LOANS["Status"], grow_policy="Lossguide"
    )
    model = ex.wrap(estimator, NUMBERS, LOANS["Status"])
    trees, count = model.require(TREES), NUMBERS.shape[1]
    row = trees.inputs(model.rows.X[:1])[0]

    def expected(at, known):
        node = trees.nodes[at]
        if node["column"] < 0:
            return trees.value[at, 0]
        if node["column"] in known:
            return expected(
                node["left" if row[node["column"]] <= node["threshold"] else "right"], known
            )
        sides = (node["left"], node["right"])
        return sum(trees.cover[side] * expected(side, known) for side in sides) / trees.cover[at]

    subsets = [frozenset(s) for size in range(count + 1) for s in combinations(range(count), size)]
    worth = {known: sum(expected(root, known) for root in trees.roots[:-1]) for known in subsets}
    shapley = [
        sum((worth[s | {j}] - worth[s]) / comb(count - 1, len(s)) for s in subsets if j not in s)
        for j in range(count)
    ]
    assert_allclose(
        count * ex.explain(model, "shap", rows=[0]).table["estimate"], shapley, atol=1e-6
    )


@pytest.mark.parametrize("complexity", [1, 3])
def test_several_classes(catboost, complexity):
    estimator = fitted(catboost.CatBoostClassifier, X, TERM, max_ctr_complexity=complexity)
    model = ex.wrap(estimator, X, TERM)
    assert_allclose(model.predict(X), estimator.predict_proba(X))
    assert_same_shap(catboost, model, estimator, X)


@pytest.mark.parametrize("loss", ["RMSE", "Poisson", "Tweedie:variance_power=1.5", "MAE"])
def test_a_regressor(catboost, loss):
    estimator = fitted(catboost.CatBoostRegressor, X, LOANS["Age"] // 10, loss_function=loss)
    model = ex.wrap(estimator, X, LOANS["Age"] // 10)
    assert_allclose(model.predict(X), estimator.predict(X), rtol=1e-6)
    assert_allclose(model.require(TREES).predict(model.rows.X)[:, 0], model.predict(X, "link"))
    assert model.get(REFIT)


def test_categories_of_numbers_and_truth_values(catboost):
    inputs = LOANS[["Time"]].assign(Home=LOANS["Age"] > 40, Job=LOANS["Expenses"] // 20)
    estimator = fitted(catboost.CatBoostRegressor, inputs, LOANS["Seniority"])
    assert_allclose(ex.wrap(estimator, inputs).predict(inputs), estimator.predict(inputs))


def test_an_exposure_is_the_baseline(catboost):
    start, y = np.log(LOANS["Time"].to_numpy()), LOANS["Age"]
    estimator = fitted(
        catboost.CatBoostRegressor, NUMBERS, y, {"baseline": start}, loss_function="Poisson"
    )
    model = ex.wrap(estimator, NUMBERS, y, exposure=LOANS["Time"])
    own = estimator.predict(catboost.Pool(NUMBERS, baseline=start))
    assert_allclose(model.predict(model.data), own, rtol=1e-6)


@pytest.mark.parametrize("form", ["cbm", "json"])
def test_a_saved_model_knows_its_columns_and_takes_new_levels(catboost, form, tmp_path):
    estimator = fitted(catboost.CatBoostClassifier, X, LOANS["Status"])
    estimator.save_model(str(tmp_path / "model"), form)
    model = ex.wrap(load_estimator(tmp_path / "model", ex.Registry()), table("credit"), "Status")
    new = X.assign(Job="pilot")
    assert_allclose(model.predict(new), estimator.predict_proba(new)[:, 1])
    assert len(model.rows) == len(table("credit").dropna(subset=CATEGORIES))
    assert model.get(TREES) is not None


def test_behind_a_pipeline(catboost):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    estimator = fitted(catboost.CatBoostRegressor, X, LOANS["Age"], max_ctr_complexity=3)
    model = ex.wrap(make_pipeline(FunctionTransformer().fit(X), estimator), X, LOANS["Age"])
    assert_same_shap(catboost, model, estimator, X)


def test_what_it_cannot_score_or_take(catboost):
    estimator = fitted(
        catboost.CatBoostRegressor, X, LOANS["Age"], loss_function="Quantile:alpha=0.9"
    )
    with pytest.raises(ex.NotApplicable, match="90% quantile"):
        ex.explain(ex.wrap(estimator, X, LOANS["Age"]), "performance")
    with pytest.raises(ex.ExplainerError, match="not fitted"):
        ex.wrap(catboost.CatBoostRegressor(), X)
