import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import explainer_core as ex
from explainer_backends.forest.binning import Pooling, binned
from explainer_backends.forest.growing import Grower, tree_seeds
from explainer_backends.forest.kernels import Limits
from explainer_backends.forest.tuning import OutOfBagLoss
from explainer_core.data.validation import Validation
from explainer_core.plugin import OUT_OF_BAG, TREES
from tests.support import mixed_table, table
from tests.versions import needs


def out_of_bag(model):
    return model.require(TREES).predict(model.rows.X, model.require(OUT_OF_BAG))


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
    X, y = model.estimator.columns_of(frame).astype("f4"), frame["medv"].to_numpy()
    for tree, bag in zip(
        model.estimator.estimators_, model.estimator.estimators_samples_, strict=True
    ):
        leaf = tree.apply(X[bag])
        means = np.bincount(leaf, (weights * y)[bag])[leaf] / np.bincount(leaf, weights[bag])[leaf]
        assert_allclose(tree.predict(X[bag]), means)


def coarse(task, seed, gaps):
    """Few distinct values, and weights that leave no two splits tied."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(0, 40, (600, 4)) / 4, columns=list("abcd"))
    y = X["a"] * np.sin(X["b"]) + rng.normal(size=600)
    y = {"regression": y, "binary": y > 0, "multiclass": np.digitize(y, [-2, 0, 2])}[task]
    return X.mask(rng.random(X.shape) < gaps), y, rng.integers(500, 2_000, 600) / 1_024


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize("gaps", [0, 0.15])
@pytest.mark.parametrize("is_bagged", [False, True])
@pytest.mark.parametrize(
    "limits", [{"min_samples_leaf": 12}, {"max_depth": 3, "min_samples_split": 150}]
)
def test_a_tree_equals_scikit_learns(task, gaps, is_bagged, limits, monkeypatch):
    if gaps:
        needs("sklearn", "1.8", "its trees misplace some rows with gaps")
    X, y, weights = coarse(task, 1, gaps)
    if not is_bagged:
        monkeypatch.setattr(Validation, "bag", lambda self, *_: np.ones(self.n_rows, np.int64))
    model = ex.fit("forest", X, y, task=task, weights=weights, n_trees=1, max_features=4, **limits)
    draws = np.bincount(model.estimator.estimators_samples_[0], minlength=600) if is_bagged else 1
    kind = DecisionTreeRegressor if task == "regression" else DecisionTreeClassifier
    theirs = kind(**limits).fit(X, y, sample_weight=draws * weights)
    new = coarse(task, 2, gaps)[0] + 0.01
    expected = theirs.predict(new)[:, None] if task == "regression" else theirs.predict_proba(new)
    assert_allclose(
        model.evaluate(model.schema.encode(new)), expected[:, -model.schema.n_outputs :]
    )
    if is_bagged:
        ours = model.estimator.estimators_[0].tree_
        for name in (
            "feature",
            "threshold",
            "n_node_samples",
            "impurity",
        ):
            assert_allclose(
                getattr(ours, name), getattr(theirs.tree_, name), atol=1e-6, err_msg=name
            )


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_the_estimator_is_the_same_forest(task):
    frame = mixed_table(task, 900).assign(shop=(np.arange(900) % 300).astype(str))
    frame["count"] += 10**12
    model = ex.fit("forest", frame, "y", n_trees=12, min_samples_leaf=2, max_samples=700)
    forest, columns = model.estimator, model.estimator.columns_of(frame)
    assert type(forest) is (
        RandomForestRegressor if task == "regression" else RandomForestClassifier
    )
    theirs = (
        forest.predict(columns)[:, None] if task == "regression" else forest.predict_proba(columns)
    )
    assert_allclose(theirs[:, -model.schema.n_outputs :], model.evaluate(model.rows.X))
    for unseen, bag in zip(model.require(OUT_OF_BAG), forest.estimators_samples_, strict=True):
        assert set(np.flatnonzero(~unseen)) == set(bag)
    assert "254 commonest levels of shop" in " ".join(model.notes)


@pytest.mark.parametrize("seed", range(4))
def test_a_category_split_is_the_best_of_all_subsets(seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 8, 400)
    y = rng.normal(size=8)[codes] + rng.normal(size=400)
    frame = pd.DataFrame({"g": pd.Series(codes.astype(str)).mask(codes == 7), "y": y})
    model = ex.fit("forest", frame, "y", n_trees=1, max_depth=1)
    bag = model.estimator.estimators_samples_[0]

    def left_over(side):
        return sum(y[bag][own].var() * own.sum() for own in (side, ~side))

    best = min(left_over((subset >> codes[bag]) % 2 == 1) for subset in range(1, 128))
    assert np.sum((model.predict(frame)[bag] - y[bag]) ** 2) == pytest.approx(best)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize("n_levels", [12, 200])
def test_meaningless_levels_win_no_more_than_a_meaningless_number(task, n_levels):
    rng = np.random.default_rng(0)
    frame = mixed_table(task, 2000)[["x", "count", "y"]]
    frame = frame.assign(code=rng.integers(0, n_levels, 2000).astype(str), number=rng.random(2000))
    trees = ex.fit("forest", frame, "y", n_trees=30, max_features=4, min_samples_leaf=3).require(
        TREES
    )
    gains = np.bincount(trees.nodes["feature"] + 1, trees.gain)[1:]
    assert gains[2] < 1.2 * gains[3]


def test_levels_that_matter_are_found():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(0, 100, 3000), rng.normal(size=100)
    frame = pd.DataFrame({"code": codes.astype(str), "z": rng.random(3000)})
    model = ex.fit("forest", frame, effects[codes] + rng.normal(size=3000))
    assert np.corrcoef(out_of_bag(model)[:, 0], effects[codes])[0, 1] > 0.95


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.lognormal(0, 3, 50_000),
        lambda rng: rng.standard_cauchy(3_000),
        lambda rng: np.where(rng.random(50_000) < 0.98, 0, rng.normal(size=50_000)),
        lambda rng: rng.poisson(3_000, 20_000) * 1e300 / 4_000,
    ],
)
def test_bins_keep_the_tails_and_the_crowd_apart(draw):
    x = draw(np.random.default_rng(0))
    rows = ex.fit("forest", pd.DataFrame({"x": x}), np.arange(len(x)), n_trees=1, max_depth=1).rows
    bins = binned(rows, Pooling.of(rows))
    codes, distinct = bins.codes[0], np.unique(x)
    assert 200 < codes.max() < 255
    assert np.all((bins.low[0, codes] <= x) & (x <= bins.high[0, codes]))
    for value in [*distinct[:4], *distinct[-4:], *([0] if (x == 0).any() else [])]:
        assert np.all(x[codes == codes[x == value][0]] == value)


def test_a_pilots_loss_does_not_depend_on_its_size():
    model = ex.fit(
        "forest", mixed_table(n_rows=1500), "y", n_trees=600, max_features=2, min_samples_leaf=1
    )
    grower, floors = Grower.of(model.rows, 1500), []
    for seed in range(8):
        groves = grower.grow(Limits(2, 6, 1, 1500), tree_seeds(seed, 15))
        floors.append(
            OutOfBagLoss.of(grower.joined(groves), grower.out_of_bag(groves), model.rows).floor
        )
    large = np.mean((out_of_bag(model)[:, 0] - model.rows.y) ** 2)
    assert np.mean(floors) == pytest.approx(large, rel=0.02)


@pytest.mark.parametrize(("n_rows", "leaf"), [(600, 1), (3_000, 4)])
def test_the_screen_changes_no_tree(n_rows, leaf, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 20))).add_prefix("x")
    frame["y"] = frame.x0 * frame.x1 + frame.x2 + rng.standard_t(2, n_rows) + 1e6 * (frame.x3 > 2)
    frame = frame.assign(
        x2=frame.x2.mask(frame.x2 < -1),
        x4=frame.x0,
        x5=frame.x1.round(),
        x6=1.0,
        x7=pd.qcut(frame.x2, 5, labels=list("caebd")).astype(object),
    )
    forests = []
    for cells in (0, np.inf):
        monkeypatch.setattr("explainer_backends.forest.growing._SCREENED_CELLS", cells)
        model = ex.fit("forest", frame, "y", n_trees=6, max_features=18, min_samples_leaf=leaf)
        forests.append(model.require(TREES))
    for field in ("column", "threshold", "missing_left"):
        np.testing.assert_array_equal(*(trees.nodes[field] for trees in forests))


def test_a_tuned_leaf_grows_with_the_bag_and_a_given_one_stays(monkeypatch):
    monkeypatch.setattr("explainer_backends.forest.tuning._MOST_LEAVES", 10)
    frame = mixed_table(n_rows=400)
    for given, leaf in ((None, 40), (2, 2)):
        model = ex.fit("forest", frame, "y", n_trees=5, min_samples_leaf=given)
        assert model.provenance["options"]["min_samples_leaf"] == leaf


def test_a_tree_is_the_same_on_a_copy_of_its_own_rows(monkeypatch):
    whole = ex.fit("forest", mixed_table("multiclass"), "y", n_trees=5)
    monkeypatch.setattr("explainer_backends.forest.growing._ROWS_IN_CACHE", 10)
    copied = ex.fit("forest", mixed_table("multiclass"), "y", n_trees=5)
    np.testing.assert_array_equal(out_of_bag(copied), out_of_bag(whole))


def test_tuning_keeps_a_slope_among_noise_and_takes_large_leaves_for_a_weak_signal():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 20))).add_prefix("x")
    strong = ex.fit("forest", X, X["x0"] + X["x1"] + 0.3 * rng.normal(size=2000))
    ends = ex.explain(strong, "partial_dependence", grid={"x0": [-1, 1]}).table["estimate"]
    assert np.ptp(ends) / 2 == pytest.approx(1, abs=0.07)
    weak = ex.fit("forest", X, X["x0"] + 3 * rng.normal(size=2000)).provenance
    assert weak["options"]["min_samples_leaf"] >= 12 and weak["options"]["n_trees"] < 500
    assert weak["tuned"] == ["max_features", "min_samples_leaf", "n_trees"]


@pytest.mark.parametrize(
    "given",
    [{"n_trees": 7}, {"max_features": 1}, {"min_samples_leaf": 2}, {"min_samples_split": 9}],
)
def test_what_the_user_gives_stays(given):
    chosen = ex.fit("forest", mixed_table(), "y", **given).provenance["options"]
    assert given.items() <= chosen.items()


def test_a_default_forest_is_the_same_on_any_threads_and_as_its_record():
    one, two = (ex.fit("forest", mixed_table("binary"), "y", threads=count) for count in (1, 2))
    again = ex.fit("forest", mixed_table("binary"), "y", **one.provenance["options"])
    for other in (two, again):
        np.testing.assert_array_equal(out_of_bag(other), out_of_bag(one))
