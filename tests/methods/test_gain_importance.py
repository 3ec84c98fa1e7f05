import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import explainer_core as ex
from explainer_core.plugin import TREES
from tests.support import mixed_table, table


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_shares_equal_xgboosts_own_totals(task):
    import xgboost

    frame = mixed_table(task, 200).astype({"colour": "category"}).assign(unused=[0] * 199 + [1])
    X, y = frame.drop(columns="y"), frame["y"]
    kind = xgboost.XGBRegressor if task == "regression" else xgboost.XGBClassifier
    y = y if task == "regression" else pd.factorize(y)[0]
    estimator = kind(n_estimators=8, min_child_weight=3, enable_categorical=True, n_jobs=1)
    result = ex.explain(ex.wrap(estimator.fit(X, y), X, y), "gain_importance")
    found = result.table.set_index("feature")
    for ours, theirs in {
        "gain": "total_gain",
        "cover": "total_cover",
        "frequency": "weight",
    }.items():
        totals = pd.Series(estimator.get_booster().get_score(importance_type=theirs))
        shares = (totals / totals.sum()).reindex(found.index, fill_value=0)
        np.testing.assert_allclose(found[ours], shares, atol=1e-6)
    assert found["gain"].is_monotonic_decreasing
    assert "unused" in result.sentences[-1]


def test_gain_of_one_tree_is_scikit_learns_importance():
    X = table("boston")
    y = X.pop("medv")
    tree = DecisionTreeRegressor(max_depth=6, random_state=0).fit(X, y)
    found = ex.explain(ex.wrap(tree, X, y), "gain_importance").table.set_index("feature")
    np.testing.assert_allclose(found["gain"][X.columns], tree.feature_importances_, atol=1e-12)


@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_gain_is_the_same_from_the_leaves_as_from_the_library(task):
    model = ex.fit("forest", mixed_table(task, 120), "y", n_trees=6)
    trees = model.require(TREES)
    bare = attrs.evolve(model, capabilities={TREES: attrs.evolve(trees, gain=trees.gain * np.nan)})
    pd.testing.assert_frame_equal(
        ex.explain(bare, "gain_importance").table, ex.explain(model, "gain_importance").table
    )
