"""A time to an event: how it is read, what is refused, and its scores against R's."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_core.data.survival.follow_up import FollowUp
from explainer_core.data.survival.metrics import concordance
from explainer_core.data.survival.task import usual_horizon
from explainer_core.models.hazards import Baseline, ProportionalHazards
from tests.support import reference, table

VETERAN = table("veteran")


def forest(frame=VETERAN, **settings):
    sizes = {"n_trees": 10, "min_samples_leaf": 8, "max_features": 2}
    return ex.fit("forest", frame, "time", **{"event": "status", **sizes, **settings})


def drawn(seed, count=60):
    """Times with many ties, zeros among them, and weights."""
    rng = np.random.default_rng(seed)
    y = rng.integers(8, size=count) * rng.choice([1.0, 1.0, -1.0], count)
    return y, rng.uniform(0.2, 3, count), rng


@pytest.mark.parametrize("case", ["pbc", "veteran", "weighted"])
def test_scores_equal_r_on_the_same_predictions(case):
    want = reference("survival/scores")["scores"][case]
    frame = table("pbc" if case == "pbc" else "veteran")[["time", "status"]]
    frame = frame.assign(score=want["score"], w=want["weights"] or 1.0)
    rows = forest(frame, weights="w", horizon=want["horizon"], max_features=1).rows
    seen = FollowUp.of(rows.target, rows.weights)
    model = ProportionalHazards(lambda X: X[:, 0], Baseline.of(seen, rows.X[:, 0])).model(rows)
    assert_allclose(model.predict(frame), want["chances"], atol=1e-9)

    scores = ex.explain(model, "performance").table.set_index("metric")
    for name in ("concordance", "brier", "integrated_brier"):
        assert scores["estimate"][name] == pytest.approx(want[name], abs=1e-9)
    assert scores["baseline"]["brier"] == pytest.approx(want["brier_baseline"], abs=1e-9)
    assert model.task.loss("brier").overall(rows, model.evaluate(rows.X), None) == pytest.approx(
        want["brier"]
    )
    influences = concordance(seen, model.predict(frame))[1]
    se = np.linalg.norm(seen.weights * influences) / seen.weights.sum()
    assert se == pytest.approx(want["concordance_se"])

    whole = ex.explain(model, "predictions", bins=1).tables["calibration"].iloc[0]
    assert whole["observed"] == pytest.approx(1 - want["kaplan_meier"])
    assert (whole["upper"] - whole["lower"]) / 3.92 == pytest.approx(want["greenwood"], rel=0.02)


@pytest.mark.parametrize("seed", range(10))
def test_concordance_equals_a_count_of_all_pairs(seed):
    y, weights, rng = drawn(seed)
    seen, risks = FollowUp.of(y, weights), rng.integers(5, size=len(y)) * 1.0
    times, events = seen.times, seen.events
    first = events[:, None] & ((times[:, None] < times) | ((times[:, None] == times) & ~events))
    pairs = first * np.outer(weights, weights)
    right = (np.sign(risks[:, None] - risks) + 1) / 2
    assert concordance(seen, risks)[0] == pytest.approx((pairs * right).sum() / pairs.sum())


@pytest.mark.parametrize("seed", range(10))
def test_pseudo_values_are_the_slopes_of_kaplan_and_meier(seed):
    y, weights, _ = drawn(seed)
    for horizon in (0, 3, 6.5, 7):
        chance = 1 - FollowUp.of(y, weights).survival(horizon)
        nudged = [FollowUp.of(y, weights + 1e-6 * one).survival(horizon) for one in np.eye(len(y))]
        slopes = (1 - np.array(nudged) - chance) / 1e-6 * weights.sum()
        assert_allclose(FollowUp.of(y, weights).pseudo_values(horizon), chance + slopes, atol=1e-4)
        assert_allclose(FollowUp.of(abs(y)).pseudo_values(horizon), abs(y) <= horizon, atol=1e-12)


@pytest.mark.parametrize(
    ("codes", "positive"),
    [
        ((False, True), None),
        ((1, 2), None),
        ((0.0, 1.0), None),
        (("No", "Yes"), None),
        (("FALSE", "TRUE"), None),
        (("living", "dead"), "dead"),
        ((1, 0), 0),
    ],
)
def test_every_way_to_write_the_event_gives_the_same_model(codes, positive):
    frame = VETERAN.assign(status=VETERAN["status"].map(dict(enumerate(codes))))
    model = forest(frame, positive=positive)
    assert "status" not in model.features and model.task == "survival"
    assert np.array_equal(model.predict(frame), forest().predict(VETERAN))


def test_several_kinds_of_event_wait_for_the_user_and_the_others_are_reported():
    frame = VETERAN.assign(status=VETERAN["status"] * (1 + (VETERAN.index % 4 > 0)))
    with pytest.raises(ex.ExplainerError, match=r"more than one kind of event.*positive=2"):
        forest(frame)
    (caution,) = (note for note in forest(frame, positive=2).notes if note.code == "caution")
    assert f"censored: 9 with 0 and {(frame['status'] == 1).sum()} with 1" in caution
    for both in ([1, 2], "1,2"):
        assert np.array_equal(forest(frame, positive=both).rows.y, forest().rows.y)


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({"time": [np.nan, 5, -3, *VETERAN["time"][3:]]}, {}, "negative.*row 3 is -3"),
        ({"status": 0}, {}, "There is no event"),
        ({"status": np.where(VETERAN["status"], "a", "b")}, {}, "Name that value in positive"),
        ({"censored": 1 - VETERAN["status"]}, {"event": "censored"}, "Name that value"),
        ({"time": pd.Timestamp("2020-01-01")}, {}, "holds dates"),
        ({"time": 7}, {}, "Every row has the same time"),
        ({}, {"horizon": 1000}, "past the follow-up, which ends at time 999.*such as 100"),
        ({}, {"horizon": 0.5}, "before the first event"),
        ({}, {"horizon": -1}, "must be above 0"),
        ({}, {"event": "time"}, "both the time and the event"),
        ({}, {"event": "age"}, "distinct values"),
        ({}, {"event": "stat"}, "Did you mean 'status'"),
        ({}, {"positive": 3}, "Unknown event '3'"),
        ({}, {"features": ["status", "age"]}, "event 'status' cannot be a feature"),
        ({}, {"task": "regression"}, "makes the task survival"),
        ({}, {"event": None, "task": "survival"}, "needs event"),
        ({}, {"event": None, "horizon": 9}, "Give event too"),
        ({}, {"exposure": "age"}, "its own exposure"),
    ],
)
def test_bad_input_is_named(changes, settings, message):
    with pytest.raises(ex.ExplainerError, match=message):
        forest(VETERAN.assign(**changes), **settings)


def test_a_backend_that_cannot_serve_says_which_can():
    with pytest.raises(ex.NotApplicable, match=r"survival task.*Backends that do:.*forest"):
        ex.fit("gam", VETERAN, "time", event="status")


def test_rows_with_no_event_are_left_out_and_counted():
    model = forest(VETERAN.assign(status=VETERAN["status"].mask(VETERAN.index < 3)))
    assert len(model.rows) == 134 and "Left out 3 rows with no status." in model.notes


def test_new_rows_are_scored_by_their_own_censoring_and_need_no_outcome():
    model = forest(VETERAN[VETERAN["status"] == 1][::2])
    new = VETERAN.drop(model.data.index)
    scored = ex.explain(model, "predictions", data=new).table
    assert list(scored["event"]) == list(new["status"] == 1)
    with pytest.raises(ex.ExplainerError, match="no 'status' column"):
        ex.explain(model, "performance", data=new.drop(columns="status"))
    with pytest.raises(ex.ExplainerError, match="holds '7'"):
        ex.explain(model, "performance", data=new.assign(status=7))
    assert len(ex.explain(model, "ale", data=new.drop(columns=["time", "status"])).table)


@pytest.mark.parametrize("seed", range(20))
def test_the_usual_horizon_has_events_before_it_and_rows_at_it(seed):
    rng = np.random.default_rng(seed)
    times = rng.gamma(rng.uniform(0.3, 9), 10.0 ** rng.integers(-3, 5), 80)
    times = np.floor(times / times.std()) if seed % 2 else times
    y = np.where(rng.random(80) < rng.uniform(0.1, 1), times, -times)
    horizon, seen = usual_horizon(y), FollowUp.of(y)
    assert horizon == float(f"{horizon:.2g}") > 0
    assert 0 < seen.survival(horizon) < 1 and seen.at_risk(horizon) >= 8


def test_the_horizon_is_named_moved_and_kept():
    model = forest()
    assert model.horizon == 100 and any("The horizon is time 100" in n for n in model.notes)
    later = pickle.loads(pickle.dumps(model.at(200)))
    assert ex.explain(later, "ale").axis.endswith("chance of status = 1 by time 200")
    assert not any("horizon" in note for note in later.notes)
    assert np.array_equal(later.predict(VETERAN), forest(horizon=200).predict(VETERAN))
    assert later.recipe(later.rows).horizon == 200
    curves = model.survival(VETERAN, [200, 0, 100])
    assert_allclose(
        1 - curves.T, [later.predict(VETERAN), 0 * curves[:, 0], model.predict(VETERAN)], atol=1e-12
    )
    with pytest.raises(ex.ExplainerError, match="past the follow-up"):
        model.at(5000)
    with pytest.raises(ex.ExplainerError, match="runs from 0 to 999"):
        model.survival(VETERAN, [5000])
    with pytest.raises(ex.ExplainerError, match="the same horizon"):
        ex.compare([model, later], "ale")
    with pytest.raises(ex.NotApplicable, match="survival curves"):
        ex.fit("glm", VETERAN, "time").at(100)


@pytest.mark.parametrize("leak", ["died", "weeks"])
def test_a_column_that_gives_away_the_event_or_its_time_is_a_leak(leak):
    frame = table("pbc")
    made = {"died": frame["status"] == 1, "weeks": (frame["time"] / 7).round()}
    found = ex.explain(forest(frame.assign(**{leak: made[leak]})), "checks").table
    assert list(found["feature"][found["check"] == "leak"]) == [leak]
    assert "leak" not in set(ex.explain(forest(frame), "checks").table["check"])
