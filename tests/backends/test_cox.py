"""Cox models: their formulas, their awkward cases, and what simulations say of them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_core.data.survival.follow_up import FollowUp
from explainer_core.linear.cox.fitting import fit_cox
from explainer_core.plugin import UNCERTAINTY
from tests.benchmarks.cox_coverage import FORMULA, followed, rates
from tests.support import table

BOTH = pytest.mark.parametrize("backend", ["glm", "averaged_glm"])


def fitted(backend, rows=None, **options):
    rows = table("veteran") if rows is None else rows
    return ex.fit(backend, rows, "time", event="status", **options)


def errors_of(model, rows):
    uncertainty = model.require(UNCERTAINTY)
    return uncertainty.se(uncertainty.design(model.schema.encode(rows)))


def endings():
    rows = table("veteran")
    died = rows["status"] == 1
    how = np.where(died, 2, rows.index % 2)
    return rows.assign(how=how, end=np.where(died, "dead", "lost"), died=died, alive=1 - died)


@pytest.mark.parametrize(
    "left",
    [
        "Surv(time, status)",
        "survival::Surv(event = died, time = time, type = 'right')",
        "Surv(time, how == 2)",
        "Surv(time, how > 1)",
        "Surv(time, how %in% c(2, 3))",
        'Surv(time, end == "dead")',
        'Surv(time, end != "lost")',
        "Surv(time, died == TRUE)",
        "Surv(time, !alive)",
        "Surv(time, 1 - alive)",
    ],
)
def test_ways_to_write_the_event(left):
    model = ex.fit("glm", endings(), formula=f"{left} ~ karno")
    assert_allclose(model.rows.target, fitted("glm").rows.target)


@pytest.mark.parametrize("backend", ["forest", "xgboost", "glm", "averaged_glm"])
def test_the_dot_holds_no_part_of_the_outcome(backend):
    rows, small = table("veteran"), {} if "glm" in backend else {"n_trees": 5}
    for settings in (
        {"formula": "Surv(time/7, status) ~ ."},
        {"formula": "time ~ .", "event": "status"},
    ):
        model = ex.fit(backend, rows, **settings, **small)
        assert model.task == "survival"
        assert set(model.features) == set(rows) - {"time", "status"}


@pytest.mark.parametrize(
    ("formula", "settings", "way"),
    [
        ("Surv(time, status) ~ age + strata(trt)", {}, "plain term"),
        ("Surv(time, status) ~ age + cluster(trt)", {}, "group_by"),
        ("Surv(time, status) ~ tt(age)", {}, "diagnostics"),
        ("Surv(time, status) ~ s(age)", {}, r"\. Write ns\(age, 4\)"),
        ("Surv(diagtime, time, status) ~ age", {}, "one row"),
        ("Surv(time) ~ age", {}, "a time and an event"),
        ("Surv(time, how == 7) ~ age", {}, "no value of 'how'"),
        ("Surv(time, how + 1) ~ age", {}, "true or false"),
        ("Surv(time, how) ~ age", {}, "more than one kind"),
        ("Surv(time, how == 2) ~ age", {"positive": 1}, "Leave positive unset"),
        ("Surv(time, status) ~ age", {"event": "died"}, "in one place"),
        ("time ~ . + status", {"event": "status"}, "part of the outcome"),
        ("Surv(time, status) ~ . + age:log(time)", {}, "part of the outcome"),
        ("Surv(time, status) ~ age", {"family": "poisson"}, "Leave both unset"),
        ("Surv(time, status) ~ age", {"link": "logit"}, "Leave both unset"),
        ("time ~ age", {"family": "cox"}, "Name the event"),
    ],
)
def test_refusals_name_the_way_forward(formula, settings, way):
    with pytest.raises(ex.ExplainerError, match=way):
        ex.fit("glm", endings(), formula=formula, **settings)


@pytest.mark.parametrize("backend", ["gam", "robust_regression"])
def test_other_backends_say_which_can_serve(backend):
    for settings in (
        {"formula": "Surv(time, status) ~ age"},
        {"target": "time", "event": "status"},
    ):
        with pytest.raises(ex.NotApplicable, match="averaged_glm, forest, glm"):
            ex.fit(backend, table("veteran"), **settings)


@BOTH
@pytest.mark.parametrize("level", ["adeno", "large"])
def test_a_level_with_no_event_leaves_the_rest_as_without_it(backend, level):
    rows, formula = table("veteran"), "~ celltype + karno"
    is_in = rows["celltype"] == level
    model = fitted(
        backend, rows.assign(status=rows["status"] * ~is_in), formula=formula, horizon=90
    )
    assert any("mean nothing" in note and "celltype" in note for note in model.notes)
    rest, others = fitted("glm", rows[~is_in], formula=formula, horizon=90), rows[~is_in]
    assert_allclose(model.predict(others), rest.predict(others), atol=1e-6)
    assert_allclose(errors_of(model, others), errors_of(rest, others), rtol=1e-3)
    assert model.predict(rows[is_in]).max() < 1e-6
    assert list(ex.explain(model, "diagnostics").table["term"]) == ["karno", "all terms"]


def test_a_column_that_orders_the_events_gets_no_interval():
    rows = table("veteran")
    model = fitted("glm", rows.assign(weeks=rows["time"] / 7))
    assert any("no finite hazard ratio for weeks" in note for note in model.notes)
    assert np.isfinite(model.predict(model.data)).all()
    assert "excludes zero: weeks" not in ex.explain(model, "coefficients").summary()


@BOTH
def test_a_column_that_varies_only_before_the_first_event_is_left_out(backend):
    rows = table("veteran").assign(early=0)
    rows.loc[0, ["time", "status", "early"]] = 0, 0, 1
    model, plain = fitted(backend, rows), fitted(backend, rows.drop(columns="early"))
    assert any(note.startswith("Left out") and "early" in note for note in model.notes)
    assert_allclose(model.predict(rows), plain.predict(rows), rtol=1e-6)


def test_a_fit_with_no_event_holds_every_coefficient_at_zero():
    fit = fit_cox(np.arange(10.0).reshape(5, 2), FollowUp.of(-np.arange(1.0, 6)))
    assert fit.converged and fit.aliased.all() and not fit.coefficients.any()


def test_robust_errors_are_the_influence_of_each_group():
    rows = followed(np.random.default_rng(0), 60, size=5)
    settings = {"formula": "Surv(time, event) ~ x + arm", "horizon": 0.5, "weights": "weight"}
    model = ex.fit("glm", rows, group_by="group", **settings)
    # At this row the coefficients' errors cancel, and only the baseline's is left.
    covariance, design = model.require(UNCERTAINTY).covariance, model.estimator.design
    centre = -np.linalg.solve(covariance[1:, 1:], covariance[1:, 0])
    raw = centre * design.scale[1:] + design.centre[1:]
    probe = pd.DataFrame([raw], columns=["x", "arm"])

    def figures(group, step):
        weight = rows["weight"] * (1 + step * (rows["group"] == group))
        refit = ex.fit("glm", rows.assign(weight=weight), **settings)
        return np.r_[refit.predict(probe, "link"), refit.estimator.coefficients()["estimate"]]

    moves = [(figures(group, 1e-6) - figures(group, 0)) / 1e-6 for group in range(12)]
    ours = np.r_[errors_of(model, probe), model.estimator.coefficients()["se"]]
    assert_allclose(ours, np.linalg.norm(moves, axis=0), rtol=1e-4)


def test_every_candidate_is_the_single_fit_whatever_the_offset():
    rows = followed(np.random.default_rng(1), 700, slope=9)
    rows["shift"] = 1000 + rows["weight"]
    model = ex.fit("averaged_glm", rows, formula=FORMULA, offset="shift", cumulative_weight=1)
    ranking = model.estimator.ranking().query("df > 0")
    each = model.estimator.component_predictions(model.rows.X, 16, "link")
    for line in ranking.itertuples():
        one = ex.fit("glm", rows, formula=f"Surv(time, event) ~ {line.terms}", offset="shift")
        assert_allclose(line.log_lik, one.estimator.figures["log_lik"], rtol=1e-9)
        assert_allclose(each[:, line.Index], one.predict(rows, "link"), atol=1e-6)


def test_an_average_follows_the_horizon():
    rows = table("veteran")
    moved, direct = fitted("averaged_glm").at(30), fitted("averaged_glm", horizon=30)
    assert_allclose(moved.estimator.predict(rows)["estimate"], direct.predict(rows))
    lines = [ex.explain(model, "component_lines") for model in (moved, direct)]
    pd.testing.assert_frame_equal(lines[0].table, lines[1].table)
    mixed = moved.estimator.predict(rows, combine="predictions")
    each = moved.estimator.component_predictions(moved.rows.X, moved.estimator.n_models, "response")
    assert_allclose(mixed["estimate"], each @ moved.estimator.weights)
    assert_allclose(mixed["se"], direct.estimator.predict(rows)["se"], rtol=0.2)


@pytest.mark.parametrize("weighting", ["bootstrap", "stacking", "jackknife", "arm"])
def test_weightings_favour_the_model_with_the_real_term(weighting):
    rows = followed(np.random.default_rng(0), 150, slope=1)
    options = {"formula": "Surv(time, event) ~ x + noise", "top": 4, "resamples": 10}
    model = ex.fit("averaged_glm", rows, weighting=weighting, **options)
    assert model.estimator.importance().set_index("term")["estimate"]["x"] > 0.8


def test_passing_over_candidates_hardly_moves_a_prediction():
    rows = table("pbc").iloc[:, :15]
    whole, quick = (fitted("averaged_glm", rows, rank_all=rank_all) for rank_all in (True, False))
    assert quick.estimator.n_ranked < whole.estimator.n_ranked / 4
    assert_allclose(quick.predict(whole.data), whole.predict(whole.data), atol=0.002)


def test_the_tuning_curve_tells_signal_from_noise():
    rng = np.random.default_rng(0)

    def beats_chance(slope):
        rows = followed(rng, 150, slope, early=0, late=0)
        model = ex.fit("averaged_glm", rows, formula=FORMULA)
        return ex.explain(model, "tuning_curve", repeats=1, max_models=4).details["beats_chance"]

    assert beats_chance(1) and not any(beats_chance(0) for _ in range(6))


def test_intervals_cover_and_the_check_holds_its_level():
    found = rates(40, "glm", {"size": 5}, {"group_by": "group"})
    assert found[["slope", "chance"]].min() >= 0.85
    assert found["all at 5%"] <= 0.15 and found["caution"] <= 0.025


@BOTH
def test_a_crossing_becomes_a_caution_and_shows_in_the_curve(backend):
    rows = followed(np.random.default_rng(0), 1000, early=0.7, late=-0.7)
    result = ex.explain(ex.fit(backend, rows, formula=FORMULA), "diagnostics")
    assert list(result.table.query("failed")["term"]) == ["arm", "all terms"]
    assert "The effect of arm changes over time" in result.summary()
    curve = result.tables["over_time"].query("term == 'arm'")
    assert curve["lower"].iloc[10] > 0 > curve["upper"].iloc[-10]


def test_a_slight_change_on_many_rows_is_no_caution():
    rows = followed(np.random.default_rng(0), 60_000, early=0.45, late=0.3)
    tests = ex.explain(ex.fit("glm", rows, formula=FORMULA), "diagnostics").table
    assert tests["p_value"].min() < 1e-6 and not tests["failed"].any()
