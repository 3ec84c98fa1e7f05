"""Each check fails where its fault was planted, and seldom elsewhere. Also ratios and surfaces."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_core.plugin import UNCERTAINTY
from tests.benchmarks import linear_coverage
from tests.published import simulated
from tests.support import table

ROWS = simulated(0)
NOISE = np.random.default_rng(0).normal(size=len(ROWS))


def failed(model, **options):
    result = ex.explain(model, "diagnostics", **options)
    lines = result.table[result.table["failed"]]
    assert any(claim.kind == "caution" for claim in result.sentences) == bool(len(lines))
    return set(zip(lines["check"], lines["term"], strict=True))


def test_chicago_s_default_smooth_of_time_is_flagged():
    model = ex.fit(
        "gam", table("chicago"), formula="death ~ s(time) + pm10median", family="poisson"
    )
    assert {check for check, _ in failed(model)} >= {"k", "dispersion", "autocorrelation"}
    cautions = ex.explain(model, "diagnostics").sentences
    assert cautions[0].features == ("time",)
    assert [note for note in model.notes if note.code == "overdispersion"] == [cautions[1]]


@pytest.mark.parametrize(("turns", "enough"), [(30, 30), (200, 150)])
def test_too_small_a_k_is_flagged_until_it_is_raised(turns, enough):
    rows = ROWS.assign(y=2 * np.sin(turns * 1.3 * ROWS["x"]) + NOISE / 2)
    assert ("k", "s(x)") in failed(ex.fit("gam", rows, formula="y ~ s(x) + s(z)"))
    assert not failed(ex.fit("gam", rows, formula=f"y ~ s(x, k={enough}) + s(z)"))


def test_a_stiff_surface_and_a_mimicked_smooth_are_flagged():
    rows = ROWS.assign(y=2 * np.sin(14 * ROWS["x"]) * np.cos(9 * ROWS["z"]) + NOISE / 2)
    assert failed(ex.fit("gam", rows, formula="y ~ te(x, z, k=3)")) == {("k", "te(x,z)")}
    rows = ROWS.assign(twin=ROWS["x"] ** 2 + ROWS["v"] / 20, y=ROWS["x"] + ROWS["z"] + NOISE)
    found = failed(ex.fit("gam", rows, formula="y ~ s(x) + s(twin) + s(z)"))
    assert found == {("concurvity", "s(x)"), ("concurvity", "s(twin)")}


def test_autocorrelation_follows_the_order_named_or_a_date():
    rows = ROWS.assign(y=ROWS["x"] + np.convolve(NOISE, np.ones(4), "same"), at=ROWS.index)
    rows = rows.assign(on=pd.date_range("2020", periods=400)).sample(frac=1, random_state=0)
    model = ex.fit("glm", rows, formula="y ~ x")
    assert not failed(model)
    assert failed(model, order_by="at") == {("autocorrelation", "the order of at")}
    assert failed(ex.fit("glm", rows, formula="y ~ x + on")) == {
        ("autocorrelation", "the order of on")
    }
    assert not failed(ex.fit("glm", rows.sort_values("y"), formula="y ~ x"))


def test_a_wrong_distribution_is_flagged():
    assert ("distribution", "gaussian") in failed(ex.fit("glm", ROWS, formula="dose ~ x"))


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "nb", "tweedie", "beta"])
def test_right_models_pass(family):
    assert linear_coverage.false_alarms(6, family)["any"] == 0


def test_ratios_are_those_of_predictions():
    model = ex.fit("glm", ROWS, formula="event ~ day + g")
    result = ex.explain(model, "coefficients", per={"day": 10})
    found, row = result.table.set_index("term"), ROWS[:1]
    before, after = (model.predict(row.assign(day=day))[0] for day in (20, 30))
    assert found["ratio"]["day"] == pytest.approx(after / (1 - after) / (before / (1 - before)))
    plain = ex.explain(model, "coefficients").table.set_index("term")
    assert_allclose(found["ratio_upper"], plain["ratio_upper"] ** [1, 10, 1, 1])
    assert "The odds ratio is" in result.summary() and "for day per 10" in result.summary()
    assert result.chart().to_dict()
    with pytest.raises(ex.ExplainerError, match="Unknown term in per"):
        ex.explain(model, "coefficients", per={"x": 10})
    with pytest.raises(ex.NotApplicable, match="is no ratio"):
        ex.explain(ex.fit("glm", ROWS, formula="y ~ x"), "coefficients", ratios=True)


def test_surfaces_and_differences_are_those_of_predictions():
    model = ex.fit("gam", ROWS, formula="y ~ g + s(x, by=g) + te(z, log(dose))", criterion="reml")
    result, row = ex.explain(model, "smooth_terms", grid=6), ROWS[:1]
    surface = result.tables["surfaces"]
    moved = row.loc[[0] * 36].assign(z=surface["value"].array, dose=surface["value_2"].array)
    assert np.ptp(model.predict(moved) - surface["estimate"]) < 1e-9
    assert 0 < surface["near_data"].mean() < 1

    gap, bands = result.tables["differences"].query("group == 'c − a'"), model.require(UNCERTAINTY)
    c, a = (row.loc[[0] * 6].assign(x=gap["value"].array, g=level) for level in "ca")
    shift = ex.explain(model, "coefficients").table.set_index("term")["estimate"]["gc"]
    assert_allclose(gap["estimate"] + shift, model.predict(c) - model.predict(a))
    apart = bands.design(model.schema.encode(c)) - bands.design(model.schema.encode(a))
    apart[:, :3] = 0
    assert_allclose(gap["se"], bands.se(apart))
    assert len(result.panels()) == 3


def test_a_ratio_is_told_for_a_step_that_suits_its_feature():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"depth": rng.normal(0, 1000, 500), "dose": rng.normal(0, 0.001, 500)})
    frame["y"] = frame.depth / 1000 + frame.dose * 1000 + rng.logistic(size=500) > 0
    result = ex.explain(ex.fit("glm", frame, "y"), "coefficients")
    slopes = result.table.set_index("term")["estimate"]
    for name, step in (("depth", 1000), ("dose", 0.001)):
        (said,) = re.findall(rf"([\d.]+) \([^)]*\) for {name} per {step}", result.summary())
        assert float(said) == pytest.approx(np.exp(slopes[name] * step), abs=0.01)
