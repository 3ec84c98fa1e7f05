import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_core.engine.study import Study
from explainer_core.plugin import TREES
from explainer_core.plugin.registry import default_registry
from tests.reference_forest import reference_forest
from tests.support import mixed_table, opaque, table


@pytest.mark.parametrize("name", ["boston", "iris", "stumps"])
def test_equals_r(name):
    model, expected = reference_forest(name)
    result = ex.explain(model, "error_curve")
    curves = np.reshape(expected["oob_error_curve"], (25, -1))
    assert list(result.table["n_trees"]) == list(range(1, 26))
    assert_allclose(result.table["estimate"], curves[:, 0], atol=1e-9, rtol=0)
    if name == "iris":
        # R counts a row that is not yet out of bag as wrong.
        classes = result.tables["classes"]
        as_r = 1 - (1 - classes["estimate"]) * classes["n_rows"] / 50
        assert_allclose(as_r, curves[:, 1:].ravel(), atol=1e-9, rtol=0)
    assert result.drawings()


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_each_point_is_the_weighted_error_of_a_smaller_forest(task):
    frame = mixed_table(task).assign(w=np.linspace(0.1, 3, 300))
    small, large = (ex.fit("forest", frame, "y", weights="w", n_trees=n) for n in (4, 9))
    for data in (None, frame.iloc[:100]):
        curve = ex.explain(large, "error_curve", data=data).table["estimate"]
        errors = [
            ex.explain(m, "performance", data=data).table["estimate"][0] for m in (small, large)
        ]
        assert_allclose(curve[[3, 8]], errors, atol=1e-12)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_boosting_goes_by_round_on_held_out_rows(task):
    xgboost = pytest.importorskip("xgboost")
    frame = mixed_table(task).select_dtypes("number").drop(columns="y", errors="ignore")
    y = mixed_table(task)["y"]
    y = y if task == "regression" else np.unique(y, return_inverse=True)[1]
    kind = xgboost.XGBRegressor if task == "regression" else xgboost.XGBClassifier
    booster = kind(n_estimators=8, max_depth=2, n_jobs=1).fit(frame[:200], y[:200])
    model = ex.wrap(booster, frame[:200], y[:200], holdout=(frame[200:], y[200:]))
    result = ex.explain(model, "error_curve")
    staged = np.array([booster.predict(frame[200:], iteration_range=(0, n)) for n in range(1, 9)])
    misses = staged - np.asarray(y[200:])
    expected = (misses**2 if task == "regression" else misses != 0).mean(axis=1)
    assert_allclose(result.table["estimate"], expected, rtol=1e-4)
    assert "on held-out rows" in result.summary()


def test_the_link_and_the_exposure_count():
    pytest.importorskip("xgboost")
    ships = table("ships")
    model = ex.fit(
        "xgboost", ships, "incidents", exposure="service", objective="count:poisson", n_trees=10
    )
    curve = ex.explain(model, "error_curve", data=ships).table["estimate"]
    assert curve.iloc[-1] == pytest.approx(
        ((model.predict(ships) - ships["incidents"]) ** 2).mean(), rel=1e-4
    )


def test_a_model_without_trees_is_refused_and_flattering_curves_stay_out_of_the_report():
    model, _ = reference_forest("stumps")
    with pytest.raises(ex.NotApplicable, match="needs trees"):
        ex.explain(opaque(model), "error_curve")
    in_sample = attrs.evolve(model, capabilities={TREES: model.require(TREES)})
    assert Study(in_sample, default_registry()).planned("error_curve") is None
