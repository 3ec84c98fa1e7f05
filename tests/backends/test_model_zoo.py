"""Every kind of model predicts as its library does, and has the capabilities that it should."""

import attrs
import numpy as np
import pytest
import xgboost

from explainer_core.plugin import OUT_OF_BAG, REFIT, TREES
from tests import model_zoo as zoo


def own_predictions(estimator, X):
    if isinstance(estimator, xgboost.Booster):
        return estimator.predict(xgboost.DMatrix(X, enable_categorical=True))
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(X)
    if hasattr(estimator, "classes_"):
        return (estimator.predict(X)[:, None] == estimator.classes_).astype(float)
    return getattr(estimator, "predict", estimator)(X)


@pytest.mark.parametrize("task", zoo.TASKS)
@pytest.mark.parametrize("kind", zoo.KINDS)
def test_a_model_is_true_to_its_library(kind, task):
    model = zoo.build(kind, task)
    assert model.task == task
    assert len(model.rows) == 300
    if kind in zoo.ESTIMATORS:
        X = model.data[list(model.features)]
        own = own_predictions(model.estimator, X.to_numpy() if kind == "array_forest" else X)
        own = own[:, 1] if task == "binary" and own.ndim == 2 else own
        np.testing.assert_allclose(model.predict(X), own, atol=1e-6)

    assert (model.get(OUT_OF_BAG) is not None) == (kind in zoo.WITH_OUT_OF_BAG)
    if kind in zoo.WITHOUT_TREES:
        assert model.get(TREES) is None
    else:
        trees = model.require(TREES)
        np.testing.assert_allclose(
            trees.predict(model.rows.X), model.evaluate(model.rows.X, "link"), atol=2e-5
        )
        splits = trees.nodes["column"] >= 0
        assert np.all(trees.gain[splits] > -1e-9)
        below = trees.cover[trees.nodes["left"]] + trees.cover[trees.nodes["right"]]
        np.testing.assert_allclose(trees.cover[splits], below[splits], rtol=1e-4)
        gains = np.bincount(trees.nodes["feature"][splits], trees.gain[splits])
        assert model.schema.names[gains.argmax()] in ("x", "0")


@pytest.mark.parametrize("kind", zoo.KINDS)
def test_a_refit_learns_from_the_rows_given_alone(kind):
    model = zoo.build(kind, "binary")
    if kind.endswith("booster") or kind == "function":
        assert model.get(REFIT) is None
        return
    before = model.evaluate(model.rows.X)
    part = model.rows.take(slice(200))
    flipped = attrs.evolve(part, y=1 - part.y)
    again = model.require(REFIT)(flipped)
    assert again.label == model.label
    assert np.corrcoef(before[:, 0], again.evaluate(model.rows.X)[:, 0])[0, 1] < -0.5
    np.testing.assert_array_equal(model.evaluate(model.rows.X), before)
