"""The xgboost backend, against XGBoost called directly and against known answers."""

import multiprocessing

import numpy as np
import pandas as pd
import pytest
import xgboost

import explainer_core as ex
from explainer_core.plugin import REFIT, TREES
from tests import model_zoo as zoo
from tests.support import mixed_table, table
from tests.versions import needs


@pytest.mark.parametrize("task", zoo.TASKS)
def test_it_fits_what_xgboost_fits(task):
    X, y = zoo.typed(task)
    weights = np.linspace(0.5, 1.5, len(X))
    settings = {"learning_rate": 0.2, "subsample": 1.0, "max_depth": 3}
    model = ex.fit("xgboost", X, y, weights=weights, n_trees=15, holdout=0, **settings)
    own = zoo.learner(xgboost, "XGB", task, n_estimators=15, enable_categorical=True, **settings)
    own.fit(X, zoo.numbered(y), sample_weight=weights)
    expected = own.predict(X) if task == "regression" else own.predict_proba(X)
    assert model.holdout is None
    np.testing.assert_allclose(
        model.predict(X), expected[:, 1] if task == "binary" else expected, atol=1e-4
    )


def test_held_out_rows_have_no_part_in_the_fit_or_in_stopping():
    frame = mixed_table()
    model = ex.fit("xgboost", frame, target="y")
    assert (len(model.rows), len(model.holdout)) == (300, 60)
    assert 5 < model.provenance["options"]["n_trees"] == len(model.require(TREES)) < 500
    spoilt = frame.copy()
    spoilt.loc[model.holdout.positions, "y"] = 1e6
    again = ex.fit("xgboost", spoilt, target="y")
    np.testing.assert_array_equal(again.predict(frame), model.predict(frame))


def test_n_trees_is_exact_unless_early_stopping_is_asked_for():
    frame = mixed_table("binary")
    settings = {"target": "y", "n_trees": 80, "learning_rate": 0.8}
    assert len(ex.fit("xgboost", frame, **settings).require(TREES)) == 80
    assert len(ex.fit("xgboost", frame, early_stopping=True, **settings).require(TREES)) < 40


def test_the_defaults_score_well_on_loans():
    model = ex.fit("xgboost", table("credit"), target="Status")
    named = model.predict_table(model.holdout.frame)
    assert list(named.columns) == ["predicted", "bad", "good"]
    # Calling every loan good is right 72% of the time.
    assert (named["predicted"] == model.holdout.frame["Status"]).mean() > 0.77


def test_poisson_with_exposure_recovers_the_rates():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"kind": rng.choice([*"abc"], 4000), "years": rng.uniform(1, 500, 4000)})
    frame["claims"] = rng.poisson(
        frame["kind"].map({"a": 0.01, "b": 0.05, "c": 0.02}) * frame["years"]
    )
    model = ex.fit("xgboost", frame, target="claims", exposure="years")
    assert (list(model.features), model.link.name) == (["kind"], "log")
    new = pd.DataFrame({"kind": [*"abc"], "years": [1, 1, 10]})
    np.testing.assert_allclose(model.predict(new), [0.01, 0.05, 0.2], rtol=0.06)
    rare = frame.assign(claims=(frame["claims"] > 15).astype(int))
    assert (
        ex.fit("xgboost", rare, target="claims", exposure="years", n_trees=2).task == "regression"
    )


def test_an_offset_is_added_to_a_regression():
    frame = mixed_table().assign(known=np.arange(300.0))
    plain = ex.fit("xgboost", frame, target="y", exclude="known", n_trees=9)
    moved = frame.assign(y=frame["y"] + frame["known"])
    model = ex.fit("xgboost", moved, target="y", offset="known", n_trees=9)
    np.testing.assert_allclose(model.predict(frame), plain.predict(frame) + frame["known"], 1e-6)


@pytest.mark.parametrize(
    "objective", ["reg:absoluteerror", "reg:pseudohubererror", "reg:logistic", "gamma", "tweedie"]
)
def test_other_objectives_follow_the_target(objective):
    frame = mixed_table()
    frame["y"] /= 40
    model = ex.fit("xgboost", frame, target="y", objective=objective, n_trees=60)
    assert np.mean((model.predict(frame) - frame["y"]) ** 2) < 0.3 * frame["y"].var()


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        ("multiclass", {"objective": "binary:logistic"}, "3 classes"),
        ("regression", {"objective": "reg:logistic"}, "from 0 to 1"),
        ("regression", {"objective": "reg:squarederror", "exposure": np.ones(300)}, "exposure"),
        ("multiclass", {"offset": "x"}, "more than two classes"),
        ("regression", {"holdout": 0.999}, "fewer than two"),
        ("binary", {"objective": "poisson"}, "numeric target"),
    ],
)
def test_unsuitable_requests_are_refused(task, settings, message):
    with pytest.raises(ex.ExplainerError, match=message):
        ex.fit("xgboost", mixed_table(task), target="y", **settings)


@pytest.mark.parametrize(("shift", "scale"), [(1e12, 1.0), (0.0, 1e-12), (0.0, 1e12)])
def test_extreme_values_and_odd_names(shift, scale):
    x = np.linspace(0, 10, 200)
    frame = pd.DataFrame({"a[0] < b": shift + scale * x, 5: np.cos(9 * x), "y": shift + scale * x})
    model = ex.fit("xgboost", frame, target="y", n_trees=60)
    assert np.abs(model.predict(frame) - frame["y"]).mean() < 0.2 * scale


@pytest.mark.parametrize("task", zoo.TASKS)
@pytest.mark.parametrize("n_rows", [10, 52])
def test_small_tables_learn_something(task, n_rows):
    frame = mixed_table(task, n_rows)
    model = ex.fit("xgboost", frame, target="y")
    predictions = model.predict(frame)
    assert np.isfinite(predictions).all()
    assert np.ptp(predictions, axis=0).min() > 0.01


def test_many_levels_a_rare_class_and_an_absent_one():
    frame = mixed_table("multiclass", 1500).assign(code=[f"c{n % 700}" for n in range(1500)])
    frame.loc[0, "y"] = "rare"
    model = ex.fit("xgboost", frame, target="y")
    assert 0 not in model.holdout.positions
    again = model.require(REFIT)(model.rows.take(slice(1, 100)))
    chances = again.predict(frame)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    needs("xgboost", "3.1", "all classes start with the same chance")
    assert chances[:, model.classes.index("rare")].max() < 0.05


def test_the_seed_decides_and_the_thread_count_does_not():
    frame = mixed_table()
    one, two, other = (
        ex.fit("xgboost", frame, target="y", n_trees=5, seed=seed, threads=threads).predict(frame)
        for seed, threads in [(1, 1), (1, 2), (2, 1)]
    )
    np.testing.assert_array_equal(one, two)
    assert not np.allclose(one, other)


def test_each_tree_sees_the_share_of_the_rows_asked_for():
    frame = mixed_table(n_rows=2000)
    trees = ex.fit("xgboost", frame, "y", n_trees=20, subsample=0.3, holdout=0).require(TREES)
    seen = trees.cover[trees.roots[:-1]]
    assert seen.mean() == pytest.approx(600, rel=0.03) and 5 < seen.std() < 40


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="No fork here.")
@pytest.mark.filterwarnings("ignore:This process")
def test_fitting_and_predicting_survive_a_fork():
    X, y = zoo.numeric("regression")
    theirs = ex.wrap(xgboost.XGBRegressor(n_estimators=3, n_jobs=2).fit(X, y), X, y)

    def work():
        ours = ex.fit("xgboost", X, y, n_trees=3, threads=2)
        return [ours.predict(X), theirs.predict(X), theirs.require(REFIT)(theirs.rows).predict(X)]

    expected = work()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(work(), expected)
    )
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0
