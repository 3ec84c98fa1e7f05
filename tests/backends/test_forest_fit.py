import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import explainer_core as ex
from explainer_core.plugin import OUT_OF_BAG, TREES
from tests.support import mixed_table, table


def out_of_bag(model):
    return model.require(TREES).predict(model.rows.X, model.require(OUT_OF_BAG))


def test_batches_add_up_to_scikit_learns_own_forest():
    frame = table("boston")
    X = frame.drop(columns="medv")
    model = ex.fit("forest", frame, "medv", n_trees=100, seed=3)
    own = RandomForestRegressor(
        100, max_features=5, min_samples_split=6, random_state=3, oob_score=True
    ).fit(X.to_numpy(), frame["medv"])
    assert_allclose(model.predict(frame), own.predict(X.to_numpy()))
    assert_allclose(model.estimator.predict(X.to_numpy()), own.predict(X.to_numpy()))
    assert_allclose(out_of_bag(model)[:, 0], own.oob_prediction_)


def test_out_of_bag_chances_equal_scikit_learns():
    frame = table("iris")
    model = ex.fit("forest", frame, "Species", n_trees=50)
    own = RandomForestClassifier(50, random_state=0, oob_score=True)
    own.fit(frame.iloc[:, :4], frame["Species"])
    assert_allclose(out_of_bag(model), own.oob_decision_function_)


@pytest.mark.parametrize(("shift", "scale"), [(1e12, 1), (0, 1e-12), (0, 1e12)])
def test_extreme_values_keep_their_signal(shift, scale):
    frame = mixed_table()
    frame = frame.assign(x=frame["x"] * scale + shift, y=frame["y"] * scale + shift)
    model = ex.fit("forest", frame, "y", n_trees=40)
    assert np.corrcoef(out_of_bag(model)[:, 0], frame["y"])[0, 1] > 0.85


def test_a_meaningless_category_of_many_levels_does_not_leak():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"code": rng.integers(0, 400, 1000).astype(str), "y": rng.normal(size=1000)}
    )
    model = ex.fit("forest", frame, "y", n_trees=50)
    assert np.corrcoef(out_of_bag(model)[:, 0], frame["y"])[0, 1] < 0.1


def test_drawing_fewer_rows_is_said():
    model = ex.fit("forest", mixed_table(), "y", n_trees=5, max_samples=100)
    assert model.notes == ("Each tree was grown on 100 rows drawn from the 300.",)
    assert (~model.require(OUT_OF_BAG)).sum(axis=1).max() <= 100


def test_bags_are_even_under_weights_which_count_in_the_leaves():
    frame, weights = table("boston"), np.random.default_rng(0).lognormal(0, 2, 506)
    plain, model = (ex.fit("forest", frame, "medv", n_trees=8, weights=w) for w in (None, weights))
    np.testing.assert_array_equal(model.require(OUT_OF_BAG), plain.require(OUT_OF_BAG))
    X, y = frame.drop(columns="medv").to_numpy("f4"), frame["medv"].to_numpy()
    for tree, bag in zip(
        model.estimator.estimators_, model.estimator.estimators_samples_, strict=True
    ):
        leaf = tree.apply(X[bag])
        means = np.bincount(leaf, (weights * y)[bag])[leaf] / np.bincount(leaf, weights[bag])[leaf]
        assert_allclose(tree.predict(X[bag]), means)
