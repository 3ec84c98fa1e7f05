"""Out-of-bag rows are granted for the training data in its order, and for nothing else."""

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

import explainer_core as ex
from explainer_core.plugin import OUT_OF_BAG, TREES
from tests import model_zoo as zoo
from tests.versions import has

pytestmark = pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("multiclass", {}),
        ("multiclass", {"max_samples": 0.5}),
        ("multiclass", {"class_weight": "balanced"}),
        ("multiclass", {"class_weight": "balanced_subsample", "max_depth": 3}),
        ("binary", {"monotonic_cst": [1, 0, 0, 0], "min_samples_leaf": 3}),
        ("regression", {"criterion": "absolute_error", "max_depth": 3}),
        ("regression", {"monotonic_cst": [1, 1, 0, 0]}),
        ("regression", {"max_leaf_nodes": 9, "ccp_alpha": 0.01}),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_the_mask_gives_the_forests_own_out_of_bag_predictions(task, settings, weighted):
    X, y = zoo.numeric(task, gaps=False)
    weights = np.arange(len(X)) % 4 if weighted else None
    forest = zoo.learner(
        ensemble, "RandomForest", task, n_estimators=10, oob_score=True, random_state=0, **settings
    ).fit(X, y, sample_weight=weights)
    # Before scikit-learn 1.9 the bags do not show which rows had a weight of zero.
    model = ex.wrap(forest, X, y, weights=None if has("sklearn", "1.9") else weights)
    mask = model.require(OUT_OF_BAG)
    own = forest.oob_prediction_ if task == "regression" else forest.oob_decision_function_
    own = own.reshape(len(X), -1)[:, -model.schema.n_outputs :]
    ours, scored = model.require(TREES).predict(model.rows.X, mask), mask.any(axis=0)
    np.testing.assert_allclose(ours[scored], own[scored], atol=1e-9)
    assert np.isnan(ours[~scored]).all()


@pytest.mark.parametrize("task", ["regression", "binary"])
@pytest.mark.parametrize("kind", ["random_forest", "forest_pipeline"])
def test_other_rows_never_pass_for_the_training_data(kind, task):
    forest, X, y = zoo.ESTIMATORS[kind](task)
    order = np.random.default_rng(0).permutation(len(X))
    swapped = np.arange(len(X))
    swapped[[X["x"].argmin(), X["x"].argmax()]] = X["x"].argmax(), X["x"].argmin()
    for rows, targets in [
        (order, order),
        # With gaps, earlier versions get a few leaves wrong themselves.
        *([(swapped, swapped)] if has("sklearn", "1.9") or kind == "forest_pipeline" else []),
        (np.sort(order), order),
        (slice(299), slice(299)),
        ([*range(300), 0], [*range(300), 0]),
    ]:
        model = ex.wrap(forest, X.iloc[rows], y.to_numpy()[targets])
        with pytest.raises(ex.NotApplicable, match="fitted on, in the same order"):
            model.require(OUT_OF_BAG)
    assert ex.wrap(forest, X[X.columns[::-1]]).get(OUT_OF_BAG) is not None


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_weights_that_are_not_given_still_let_the_true_values_be_checked(task):
    X, y = zoo.numeric(task, gaps=False)
    forest = zoo.learner(ensemble, "RandomForest", task, n_estimators=10, min_samples_leaf=3)
    forest.fit(X, y, sample_weight=1 + np.arange(len(X)) % 4)
    assert ex.wrap(forest, X, y).get(OUT_OF_BAG) is not None
    assert ex.wrap(forest, X, np.roll(y, 1)).get(OUT_OF_BAG) is None


def test_a_forest_without_bags_says_so():
    with pytest.raises(ex.NotApplicable, match="bootstrap=True"):
        zoo.build("extra_trees", "binary").require(OUT_OF_BAG)


def test_target_encoding_keeps_trees_but_not_out_of_bag_rows():
    X, y = zoo.raw("regression")
    steps = make_column_transformer((TargetEncoder(), ["colour", "count"]), remainder="passthrough")
    pipeline = make_pipeline(steps, ensemble.RandomForestRegressor(10, random_state=0)).fit(X, y)
    model = ex.wrap(pipeline, X, y)
    np.testing.assert_allclose(
        model.require(TREES).predict(model.rows.X)[:, 0], pipeline.predict(X)
    )
    with pytest.raises(ex.NotApplicable, match="target encoding"):
        model.require(OUT_OF_BAG)
