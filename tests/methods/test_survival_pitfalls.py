"""The slips that people make with a time to an event, and follow-up that says too little."""

import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from explainer_core.data.survival.follow_up import FollowUp
from explainer_core.data.survival.metrics import concordance
from explainer_core.data.survival.task import usual_horizon
from tests.support import table


def followed(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["x", "z"])
    ends, lost = rng.exponential(10 / np.exp(frame["x"])), rng.exponential(15, n_rows)
    return frame.assign(time=np.minimum(ends, lost), status=1 * (ends <= lost))


def cut_short(frame, last):
    return frame.assign(status=frame.status * (frame.time <= last), time=frame.time.clip(0, last))


def cox(frame, **settings):
    return ex.fit("glm", frame, "time", event="status", **settings)


def failing(model, check):
    return list(ex.explain(model, "checks").table.query("check == @check")["feature"])


SOME = np.random.default_rng(1).uniform(size=300)
CLOCKS = {
    "relapse": (lambda d: (d.time * SOME).where(SOME > 0.4), True),
    "relapse or the end": (lambda d: d.time * np.minimum(4 * SOME, 1), True),
    "death after it": (lambda d: d.time + 20 * d.status * np.maximum(SOME - 0.3, 0), True),
    "planned end": (lambda d: d.time + 20 * d.status * SOME, False),
    "small": (lambda d: SOME / 1000, False),
    "strong": (lambda d: 3 * np.exp(-d.x), False),
}


@pytest.mark.parametrize("kind", CLOCKS)
def test_a_time_from_within_the_follow_up_is_named(kind):
    make, is_named = CLOCKS[kind]
    model = ex.fit("forest", followed().assign(other=make), "time", event="status", n_trees=10)
    assert failing(model, "same_clock") == ["other"] * is_named


def test_a_later_visit_s_gaps_give_the_time_away_and_others_do_not():
    frame, rng = followed(), np.random.default_rng(1)
    visit, survey = pd.Series(rng.normal(size=300)), pd.Series(rng.normal(size=300))
    frame["visit"] = visit.where(frame["time"] > frame["time"].quantile(0.2))
    frame["survey"] = survey.where(rng.random(300) < 0.8)
    model = ex.fit("forest", frame, "time", event="status", n_trees=20)
    assert failing(model, "leak") == ["visit"]


@pytest.mark.parametrize("name", ["pbc", "veteran"])
def test_what_is_known_at_the_start_is_on_no_clock(name):
    assert not failing(cox(table(name)), "same_clock")


@pytest.mark.parametrize(
    ("names", "target", "named"),
    [
        ({}, "time", ["status"]),
        ({}, "status", ["time"]),
        ({}, "x", []),
        ({"time": "OS_months", "status": "is_dead"}, "OS_months", ["is_dead"]),
        ({"status": "marital_status"}, "time", []),
        ({"time": "commute_time"}, "commute_time", []),
        ({"time": "tenure", "status": "churn"}, "churn", []),
    ],
)
def test_a_forgotten_event_is_suggested(names, target, named):
    assert failing(ex.fit("glm", followed().rename(columns=names), target), "censoring") == named


def test_an_event_that_is_one_or_empty_is_refused():
    with pytest.raises(ex.ExplainerError, match="If a gap means censored"):
        cox(followed().replace({"status": {0: np.nan}}))


@pytest.mark.parametrize("method", ["performance", "predictions", "vimp"])
def test_rows_that_leave_before_the_horizon_are_scored_at_one_that_they_reach(method):
    model, new = cox(followed(), horizon=10), cut_short(followed(seed=1), 2)
    found, want = (ex.explain(own, method, data=new) for own in (model, model.at(2)))
    pd.testing.assert_frame_equal(found.table, want.table)
    assert found.axis == want.axis
    assert any("the horizon of these figures is 2" in note for note in found.notes)


def test_the_latest_rows_are_scored_as_far_as_they_are_followed():
    frame = followed().assign(entered=np.arange(300) // 10)
    frame = pd.concat([frame[:60], cut_short(frame[60:], 2)])
    model = cox(frame, horizon=10, order_by="entered", features=["x"])
    found, want = (ex.explain(own, "performance").table for own in (model, model.at(2)))
    pd.testing.assert_frame_equal(found, want)


def test_rows_with_no_event_do_not_condemn_a_model():
    found = ex.explain(cox(followed()), "performance", data=followed(seed=1).assign(status=0))
    assert "cannot be judged" in found.sentences[0]


def test_a_few_events_are_given_as_the_reason_for_no_finding():
    frame = followed().assign(status=1 * (np.arange(300) < 9))
    assert "with so few events to score" in ex.explain(cox(frame), "performance").sentences[0]


def test_a_ratio_with_no_limit_is_not_quoted():
    frame = followed().assign(spared=lambda d: (d.status == 0) & (d.z > 0))
    said = ex.explain(cox(frame), "relative_risk", features=["spared"]).summary()
    assert "The data put no bound" in said and " inf" not in said


def test_the_horizon_is_rounded_up_to_a_lone_event():
    assert usual_horizon(np.array([-1, -2, -3, -4, 7.475547106, -9])) == 7.5


def test_a_rounded_median_does_not_gainsay_the_share_at_the_horizon():
    frame = followed().assign(time=np.linspace(1000, 1080, 300), status=1)
    said = ex.explain(cox(frame, horizon=1020), "kaplan_meier").sentences[0]
    assert said.endswith("25% of rows have had status = 1 by time 1,020.")


def test_a_duration_is_said_to_count_days():
    frame = followed().assign(time=lambda d: pd.to_timedelta(d.time, unit="h"))
    assert "time and the horizon count days." in cox(frame).notes


@pytest.mark.parametrize("seed", range(5))
def test_a_rare_marker_is_not_drowned_by_the_baselines_of_the_folds(seed):
    rng = np.random.default_rng(seed)
    marked = np.arange(1500) < 45
    ends = rng.exponential(np.where(marked, 0.2, 1))
    frame = pd.DataFrame({"marked": marked, "time": ends.clip(0, 0.2), "status": ends < 0.2})
    model = cox(frame, group_by=False)
    found = ex.explain(model, "performance")
    assert found.details["has_skill"]
    # Every refit ranks the marked rows first, as the model itself does.
    want = concordance(FollowUp.of(model.rows.target), 1.0 * marked)[0]
    assert found.table["estimate"][0] == pytest.approx(want, abs=0.003)


def test_a_level_with_no_event_gets_no_robust_interval():
    frame = followed().assign(
        spared=lambda d: (d.status == 0) & (d.z > 0), site=np.arange(300) // 3
    )
    found = ex.explain(cox(frame, group_by="site"), "coefficients").table
    assert list(found["lower"].isna()) == [False, False, True]


def test_a_column_that_gives_away_both_time_and_event_is_named_once():
    frame = cut_short(followed().query("status == 1"), 8).assign(logged=lambda d: np.log(d.time))
    assert failing(cox(frame), "leak") == ["logged"]


def test_a_target_written_as_in_r_is_answered_with_our_way():
    with pytest.raises(ex.ExplainerError, match="the other column as event"):
        ex.fit("forest", followed(), "Surv(time, status)")


@pytest.mark.parametrize("seed", range(6))
def test_an_idle_features_gain_stays_small_beside_the_loss(seed):
    frame = followed(42, seed).assign(pair=np.arange(42) // 2)
    model = ex.fit("forest", frame, "time", event="status", n_trees=50, group_by=False)
    found = ex.explain(model, "drivers").table
    assert (found["estimate"] > -found["guess"] / 2).all()


def test_a_cross_validated_concordance_is_that_of_the_predictions_shown():
    model = cox(followed())
    shown = ex.explain(model, "predictions").table
    seen = FollowUp.of(np.where(shown["event"], shown["observed"], -shown["observed"]))
    scores = ex.explain(model, "performance").table
    assert scores["source"][0] == "cross-validated"
    assert scores["estimate"][0] == pytest.approx(
        concordance(seen, shown["estimate"].to_numpy())[0]
    )
