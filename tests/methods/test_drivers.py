"""`drivers` and `interactions` against known answers, and the verdicts that they lend."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score

import explainer_core as ex


def linear(n_rows=3000, seed=0):
    z = np.random.default_rng(seed).normal(size=(6, n_rows))
    columns = {"a": z[0], "twin": 0.9 * z[0] + 0.436 * z[1], "b": z[2], "noise": z[3]}
    return pd.DataFrame(
        columns | {"proxy": 0.5 * z[2] + 0.866 * z[4], "y": z[0] + 0.6 * z[2] + z[5]}
    )


def by_feature(model, **options):
    return ex.explain(model, "drivers", **options).table.set_index("feature")


@pytest.fixture(scope="module")
def forest():
    return ex.fit("forest", linear(), "y", n_trees=60, min_samples_leaf=10, max_features=2)


@pytest.mark.parametrize("backend", ["forest", "gam"])
def test_a_gain_is_what_least_squares_loses_without_the_group(backend, forest):
    frame = linear()
    found = by_feature(forest if backend == "forest" else ex.fit(backend, frame, "y"))

    def error(without):
        X = frame.drop(columns=["y", *without])
        return np.mean((LinearRegression().fit(X, frame["y"]).predict(X) - frame["y"]) ** 2)

    assert found["group"]["twin"] == "a + twin" and list(found.index[found["clear"]]) == [
        "a",
        "twin",
        "b",
    ]
    for name, group in {"a": ["a", "twin"], "b": ["b"], "proxy": ["proxy"]}.items():
        assert found["estimate"][name] == pytest.approx(
            error(group) - error([]), rel=0.05, abs=0.005
        )
    assert found["lower"]["b"] < 0.36 * 0.75 < found["upper"]["b"]


def test_a_users_model_is_asked_what_it_relies_on():
    frame = linear()
    X, y = frame[["proxy", "noise"]], frame["y"]
    model = ex.wrap(LinearRegression().fit(X, y), X, y)
    result = ex.explain(model, "drivers")
    assert result.summary().startswith("The model relies most on proxy.")
    # Shuffling a linear term costs twice its variance.
    assert result.table["estimate"][0] == pytest.approx(2 * model.estimator.coef_[0] ** 2, rel=0.1)


def test_named_groups_are_shuffled_together():
    frame = linear()
    model = ex.wrap(
        lambda rows: rows["a"] - rows["twin"], frame.assign(y=frame.a - frame.twin), "y"
    )
    table = ex.explain(model, "vimp", feature_groups={"pair": ["a", "twin"]}).table
    assert table["feature"][0] == "pair" and len(table) == 4
    assert table["estimate"][0] == pytest.approx(2 * (frame.a - frame.twin).var(), rel=0.05)


def test_trees_shuffle_a_group_as_predictions_do(forest):
    new, groups = linear(500, 1), {"feature_groups": {"pair": ["a", "twin"]}}
    fast = ex.explain(forest, "vimp", data=new, **groups).table
    plain = ex.explain(ex.wrap(forest.predict, new, "y"), "vimp", **groups).table
    pd.testing.assert_frame_equal(fast, plain, atol=1e-9)
    by_tree = ex.explain(forest, "vimp", **groups).table
    assert by_tree["estimate"][0] == pytest.approx(fast["estimate"][0], rel=0.25)
    assert by_feature(forest, feature_groups={"mine": ["b", "noise"]})["group"]["noise"] == "mine"
    with pytest.raises(ex.ExplainerError, match="two feature groups"):
        by_feature(forest, feature_groups={"one": ["a"], "other": ["a", "b"]})


def test_auc_and_functions_serve_as_losses():
    frame = linear(1500).assign(y=lambda rows: rows["y"] > 0)
    model = ex.wrap(lambda rows: 1 / (1 + np.exp(-rows["a"])), frame, "y")
    auc = ex.explain(model, "vimp", loss="auc")
    own = ex.explain(
        model, "vimp", loss=lambda y, chance: 1 - roc_auc_score(y, chance), features=["a"]
    )
    assert auc.details["baseline"] == pytest.approx(1 - roc_auc_score(frame["y"], frame["a"]))
    assert auc.table["lower"][0] < 0.5 - auc.details["baseline"] < auc.table["upper"][0]
    assert own.table["estimate"][0] == pytest.approx(auc.table["estimate"][0])
    assert (auc.table["estimate"][1:] == 0).all()


def test_a_score_is_not_taken_for_a_loss(forest):
    assert by_feature(forest, loss=mean_absolute_error)["clear"]["b"]
    with pytest.raises(ex.ExplainerError, match="give its negative"):
        by_feature(forest, loss=r2_score)


def test_depth_selects_a_binary_cause_and_not_continuous_noise():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 6))).add_prefix("noise")
    frame["cause"] = rng.random(600) < 0.5
    frame["y"] = frame["cause"] + rng.normal(size=600)
    model = ex.fit("forest", frame, "y", n_trees=60, min_samples_leaf=1)
    bare, tested = (ex.explain(model, "minimal_depth", test=test) for test in (False, True))
    assert list(tested.table["feature"][tested.table["selected"]]) == ["cause"]
    assert tested.table["within_threshold"].equals(
        bare.table["selected"].rename("within_threshold")
    )
    assert {claim.kind for claim in bare.sentences} == {"note"}


def test_only_a_pair_that_the_model_holds_is_said_to_interact():
    frame = linear(1200).assign(y=lambda rows: rows["y"] + 0.5 * rows["a"] * rows["b"])
    deep, stumps = (ex.fit("xgboost", frame, "y", max_depth=depth, n_trees=40) for depth in (3, 1))
    table = ex.explain(deep, "interactions").table
    assert set(table.loc[0, ["feature", "feature_2"]]) == {"a", "b"} and table["clear"].sum() == 1
    assert table["estimate"][0] == pytest.approx(0.25 / frame["y"].var(), rel=0.25)
    assert not ex.explain(stumps, "interactions").table["clear"].any()
    pairs = ex.explain(deep, "h_statistic", features=["a", "b", "noise"], test=True, max_rows=30)
    assert list(pairs.table["clear"]) == [True, False, False]


@pytest.mark.parametrize("seed", range(2))
def test_noise_does_not_borrow_from_a_jagged_effect(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(1200, 7))).add_prefix("x")
    frame["hour"] = rng.integers(168, size=1200)
    frame["y"] = 2 * np.sin(frame["hour"] * np.pi / 12) + frame["x0"] + frame.pop("x6")
    found = by_feature(ex.fit("forest", frame, "y", n_trees=80, min_samples_leaf=2, max_features=4))
    assert set(found.index[found["clear"]]) == {"hour", "x0"}


def test_a_trend_drives_a_series_in_time_order():
    frame = linear(600).assign(t=range(600)).eval("y = y + 0.03 * t")
    model = ex.fit(
        "forest", frame, "y", order_by="t", n_trees=40, min_samples_leaf=3, max_features=3
    )
    found = by_feature(model)
    assert found.index[0] == "t" and found["clear"]["t"]
    assert "leak" not in set(ex.explain(model, "checks").table["check"])


def test_a_holdout_that_repeats_the_fit_supports_nothing():
    frame = linear(200)
    model = ex.wrap(lambda rows: rows["a"], frame, "y", holdout=frame)
    assert not by_feature(model)["clear"].any()


def test_a_few_heavy_rows_make_no_driver_and_no_interaction():
    false_drivers = false_pairs = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(1000, 6))).add_prefix("x")
        frame["y"] = frame["x0"] + frame["x1"] + rng.normal(size=1000)
        model = ex.fit("glm", frame, "y", weights=np.where(rng.random(1000) < 0.03, 100, 1))
        found = ex.explain(model, "drivers").table
        false_drivers += bool(set(found["feature"][found["clear"]]) - {"x0", "x1"})
        false_pairs += ex.explain(model, "interactions").table["p_value"].min() < 0.01
    assert false_drivers <= 1 and false_pairs == 0


def test_columns_that_tell_by_the_same_gaps_are_one_driver():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(800, 3)), columns=["a", "b", "other"])
    asked = rng.random(800) < 0.25
    frame = frame.assign(a=frame.a.where(asked), b=frame.b.where(asked), y=asked + frame.other / 9)
    table = ex.explain(ex.fit("forest", frame, "y", n_trees=40), "drivers").table
    assert table["group"][0] == "a + b" and table["clear"][0]
