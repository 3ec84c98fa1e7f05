"""Kaplan-Meier curves, the overview of a time to an event, and a model's effects over time."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_core.data.rounding import round_quantiles, round_times
from explainer_core.data.survival.follow_up import FollowUp
from tests.support import reference, table

SHARES = ["estimate", "lower", "upper"]
OVER_TIME = ("survival_curves", "horizon_effects")


def fit(frame, **settings):
    return ex.fit("forest", frame, "time", **{"event": "status", "n_trees": 20, **settings})


@cache
def veteran():
    return fit(table("veteran"))


def simulated(n_rows=600, effect=1.0, seed=0):
    """`entry` decides only how long a row can be followed."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=n_rows), "entry": rng.uniform(5, 300, n_rows)})
    times = rng.exponential(100 * np.exp(-effect * frame["x"]))
    ends = frame["entry"]
    return frame.assign(time=np.minimum(times, ends), status=1 * (times <= ends))


def assert_as_in_r(ours, theirs):
    for name in theirs.keys() - {"median"}:
        expected = np.array(theirs[name], float)
        if name in ("lower", "upper"):
            # Once no row is left there is no band, which R writes as NA or as 0.
            expected[np.equal(theirs["estimate"], 0)] = np.nan
        assert_allclose(ours[name], expected, rtol=1e-7, err_msg=name)


def test_curves_bands_and_medians_equal_survfit():
    stored = reference("survival/curves")
    result = ex.explain(veteran(), "kaplan_meier", by="celltype")
    for feature, key in (("time", "all"), ("celltype", "celltype")):
        assert_as_in_r(result.table.query(f"feature == {feature!r}"), stored[key])
        medians = result.tables["medians"].query(f"feature == {feature!r}")
        assert_allclose(medians[SHARES].to_numpy().ravel(), np.array(stored[key]["median"], float))
    ticks = result.tables["at_risk"].query("feature == 'time' and time % 200 == 0")
    assert ticks["at_risk"].tolist() == stored["at_risk"]
    assert_as_in_r(ex.explain(veteran(), "kaplan_meier", level=0.8).table, stored["narrow"])
    assert_as_in_r(ex.explain(veteran(), "kaplan_meier", refits=5).table, stored["all"])


@pytest.mark.parametrize(("key", "group_by"), [("weighted", False), ("grouped", "pair")])
def test_weights_and_groups_give_the_robust_bands_of_survfit(key, group_by):
    place = np.arange(137)
    frame = table("veteran").assign(w=(0.5 + (place + 1) % 4 / 3) * 1000, pair=place // 2)
    curve = ex.explain(fit(frame, weights="w", group_by=group_by), "kaplan_meier").table
    assert_as_in_r(curve, reference("survival/curves")[key])
    assert curve["at_risk"].iloc[0] == 137


def test_bands_cover_the_true_curve():
    rng, hits = np.random.default_rng(0), []
    for _ in range(300):
        times, ends = rng.exponential(size=150), rng.uniform(0, 3, 150)
        seen = FollowUp.of(np.where(times <= ends, times, -ends))
        error = seen.log_errors(np.arange(150))[np.searchsorted(seen.steps.times, 1) - 1]
        hits.append(abs(np.log(seen.survival(1)) + 1) < 1.96 * error)
    assert 0.92 < np.mean(hits) < 0.98


def test_a_long_curve_is_read_at_fewer_steps_and_loses_no_row():
    frame = simulated(3_000)
    curve = ex.explain(
        veteran(),
        "kaplan_meier",
        data=table("veteran")
        .sample(3_000, replace=True, random_state=0)
        .assign(time=frame["time"].to_numpy()),
    ).table
    assert len(curve) == 2_000 and curve[["events", "censored"]].to_numpy().sum() == 3_000


def test_groups_hold_every_row():
    frame = table("veteran").assign(
        ward=[f"w{n % 9}" for n in range(137)],
        full=np.minimum(np.arange(137), 20),
        dose=np.where(np.arange(137) < 120, 0, np.arange(137)),
        seen=pd.date_range("2020-01-01", periods=137).where(np.arange(137) > 9),
    )
    model = fit(frame, features=["karno"], group_by=False)
    groups = ex.explain(model, "kaplan_meier", by=["ward", "dose", "full", "seen", "age"]).tables[
        "medians"
    ]
    assert (groups.groupby("feature")["n_rows"].sum() == 137).all()
    levels = groups.groupby("feature")["level"].agg(list)
    assert levels["ward"][-1] == "(others)" and levels["seen"][-1] == "(missing)"
    assert levels["dose"] == ["up to 0", "over 0"] and levels["full"] == ["under 20", "20"]
    young = groups.query("feature == 'age'").iloc[0]
    assert young["n_rows"] == (frame["age"] <= float(young["level"].split()[-1])).sum()
    with pytest.raises(ex.NotApplicable, match="part of the outcome"):
        ex.explain(model, "kaplan_meier", by="status")


def test_overview_allows_for_censoring():
    frame = simulated(2_000)
    result = ex.explain(fit(frame, horizon=100, n_trees=2), "overview")
    summary = result.table.set_index("feature")
    assert list(summary.index) == ["time", "status", "x", "entry"]
    assert f"{frame['status'].mean():.0%} with status = 1" in summary.loc["status", "note"]
    found = result.tables["association"].query("feature == 'time'").set_index("feature_2")
    assert frame["entry"].corr(frame["time"], "spearman") > 0.25
    assert found.loc["entry", "estimate"] < 0.05 < 0.4 < found.loc["x", "estimate"]
    trend = result.tables["trend"].query("feature == 'x' and -1.5 < value < 1.5")
    assert_allclose(trend["estimate"], 1 - np.exp(-np.exp(trend["value"])), atol=0.07)
    assert set(result.tables["pairs"]["feature"]) == {"x", "entry"}
    assert set(result.tables["survival"]["feature"]) == {"time", "x", "entry"}


def test_with_no_censoring_the_association_is_spearmans():
    frame = table("veteran").assign(status=1)
    found = ex.explain(fit(frame), "overview").tables["association"]
    ours = found.query("feature == 'time' and feature_2 == 'karno'")["estimate"].item()
    assert ours == pytest.approx(frame["time"].corr(frame["karno"], "spearman"))


def test_rows_without_an_outcome_get_an_overview_and_no_curve():
    rows = table("veteran").drop(columns="status")
    assert "time" not in set(ex.explain(veteran(), "overview", data=rows).table["feature"])
    assert ex.explain(veteran(), "survival_curves", data=rows).drawings()
    with pytest.raises(ex.NotApplicable, match="both time and status"):
        ex.explain(veteran(), "kaplan_meier", data=rows)


def test_curves_are_the_weighted_mean_of_the_rows_own():
    frame = table("veteran").assign(w=1 + np.arange(137) % 3)
    model, times = fit(frame, weights="w"), [0, 30, 200]
    grid = {"karno": [40, 75], "celltype": ["adeno"]}
    found = ex.explain(model, "survival_curves", grid=grid, times=times).table
    expected = [
        np.average(model.survival(frame.assign(**{name: value}), times), 0, frame["w"])
        for name, values in grid.items()
        for value in values
    ]
    assert_allclose(found["estimate"], np.ravel(expected))


def test_each_horizon_is_the_partial_dependence_there():
    model = veteran()
    found = ex.explain(model, "horizon_effects", features=["karno", "celltype"]).table
    assert found["horizon"].nunique() == 3 and found["horizon"].max() == model.horizon
    for horizon, part in found.groupby("horizon"):
        own = ex.explain(model.at(horizon), "partial_dependence", features=["karno", "celltype"])
        assert_allclose(part["estimate"], own.table["estimate"])


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("survival_curves", {"times": [5_000]}, "follow-up runs from 0 to 999"),
        ("survival_curves", {"times": []}, "times is empty"),
        ("horizon_effects", {"horizons": [5_000]}, "past the follow-up"),
        ("horizon_effects", {"horizons": []}, "1 to 12 horizons"),
    ],
)
def test_times_that_cannot_be_read_are_refused(method, options, message):
    with pytest.raises(ex.ExplainerError, match=message):
        ex.explain(veteran(), method, **options)


@pytest.mark.parametrize(("effect", "drawn"), [(1.0, {"x"}), (0.0, set())])
def test_a_report_draws_clear_drivers_alone(effect, drawn):
    report = ex.report(fit(simulated(300, effect), n_trees=60))
    results = {result.provenance["method"]: result for result in report.results}
    assert not report.failures and "kaplan_meier" in results
    for method in OVER_TIME:
        assert (set(results[method].table["feature"]) if method in results else set()) == drawn


@pytest.mark.parametrize(
    ("method", "options"),
    [("kaplan_meier", {"by": ["ward", "x"]}), ("overview", {}), *((m, {}) for m in OVER_TIME)],
)
def test_a_public_result_has_no_rows_time(method, options, tmp_path):
    frame = simulated(90).assign(ward=["Zanzibar"] * 2 + ["north", "south"] * 44)
    result = ex.explain(fit(frame, group_by=False), method, **options)
    loaded = ex.load(result.save(tmp_path / "result.json"))
    assert result.public().drawings()
    for public in (result.public(), loaded.public()):
        text = public.save(tmp_path / "public.json").read_text() + json.dumps(
            [drawing.spec for drawing in public.drawings()]
        )
        assert "Zanzibar" not in text
        assert not [time for time in frame["time"] if f"{time:.10f}"[:7] in text]
        for curves in (own for own in public.all_tables.values() if "at_risk" in own):
            keys = list(curves.filter(["feature", "value", "level"]))
            leaving = -curves.groupby(keys, dropna=False)["at_risk"].diff()
            assert curves["at_risk"].min() >= 5 and not leaving.between(1, 4).any()


def test_a_rare_group_cannot_be_found_by_subtraction():
    frame = simulated(90).assign(ward=["Zanzibar"] * 2 + ["north", "south"] * 44)
    public = ex.explain(fit(frame, group_by=False), "kaplan_meier", by="ward").public()
    totals = public.tables["at_risk"].pivot_table("at_risk", "time", "feature", "sum").dropna()
    assert len(totals) and not (totals["time"] - totals["ward"]).between(1, 4).any()


@pytest.mark.parametrize("method", [*OVER_TIME, "kaplan_meier"])
def test_compared_models_are_drawn_in_the_names_given(method):
    names = {"time": "Days", "status": "Death", "karno": "Karnofsky score"}
    models = [fit(table("veteran"), seed=seed, display_names=names) for seed in (1, 2)]
    options = {"by" if method == "kaplan_meier" else "features": ["karno"]}
    result = ex.compare(models, method, **options)
    for shown in (result, result.public()):
        specs = json.dumps([drawing.spec for drawing in shown.drawings()])
        assert len(shown.drawings()) == 2 and "karno" in set(shown.table.get("feature", ["karno"]))
        assert "Karnofsky score" in specs and "Death = 1" in specs and "Days" in specs
        assert "karno" not in specs and "status" not in specs


def test_round_numbers():
    assert round_times(4_795)[::5].tolist() == [0, 1_000, 2_000, 3_000, 4_000]
    assert round_times(0.7)[:4].tolist() == [0, 0.04, 0.08, 0.12]
    assert round_quantiles(np.geomspace(0.001, 1_000, 999), [0.17, 0.5], None).tolist() == [0.01, 1]
