"""A regression's errors where rows belong together."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import explainer_core as ex
from explainer_core.plugin import UNCERTAINTY
from explainer_core.plugin.contracts import SMOOTHS
from tests.benchmarks.grouped_coverage import FORMULAS, coverage, panel, series

FORMULA = FORMULAS["glm"]


def slopes(model):
    return ex.explain(model, "coefficients").table.set_index("term")


def no_narrower(covariance, plain):
    """The larger of the two in each direction that both leave uncorrelated."""
    ratios, axes = linalg.eigh(covariance, plain)
    return (plain @ axes * ratios.clip(min=1)) @ (plain @ axes).T


@pytest.mark.parametrize("backend", ["glm", "gam"])
def test_errors_are_those_of_refitting_without_each_group(backend):
    table = panel(0, 12).drop(index=[0, 1, 2])
    table["w"] = np.random.default_rng(0).uniform(0.5, 2, len(table))
    root = np.sqrt(table[["w"]].to_numpy())
    X = root * table.assign(one=1)[["one", "between", "within", "idle"]].to_numpy()
    y, unit = root[:, 0] * table["y"].to_numpy(), table["unit"].to_numpy()
    whole, squares = np.linalg.lstsq(X, y)[:2]
    moves = np.array([np.linalg.lstsq(X[unit != g], y[unit != g])[0] - whole for g in range(12)])
    plain = squares / (len(y) - 4) * np.linalg.inv(X.T @ X)
    se = np.sqrt(np.diag(no_narrower(moves.T @ moves * 11 / 12, plain)))

    found = slopes(ex.fit(backend, table, formula=FORMULA, group_by="unit", weights="w"))
    np.testing.assert_allclose(found["se"], se, rtol=1e-6)
    np.testing.assert_allclose(found["upper"], whole + stats.t.ppf(0.975, 11) * se, rtol=1e-6)
    np.testing.assert_allclose(found["p_value"], 2 * stats.t.sf(abs(whole / se), 11), rtol=1e-5)


@pytest.mark.parametrize("backend", ["glm", "gam", "averaged_glm"])
def test_with_many_groups_they_are_statsmodels_cluster_errors(backend):
    sm = pytest.importorskip("statsmodels.api")
    table = panel(1, 400, "class")
    X = sm.add_constant(table[["between"]])
    theirs = sm.GLM(1.0 * table["y"], X, sm.families.Binomial()).fit(
        cov_type="cluster", cov_kwds={"groups": table["unit"]}
    )
    found = slopes(ex.fit(backend, table, formula="y ~ between", group_by="unit"))
    np.testing.assert_allclose(found["se"], theirs.bse, rtol=0.015)


@pytest.mark.parametrize("backend", FORMULAS)
def test_copies_add_no_certainty_and_the_result_says_so(backend):
    between, within, noise = np.random.default_rng(2).normal(size=(3, 250))
    once = pd.DataFrame({"y": between + within + noise, "between": between, "within": within})
    table, formula = pd.concat([once] * 4, ignore_index=True), "y ~ between + within"
    model = ex.fit(backend, table, formula=formula)
    unrelated = ex.fit(backend, table, formula=formula, group_by=False)
    ratio = slopes(model)["se"] / slopes(unrelated)["se"]
    assert ratio.between(1.75, 2.3).all()
    np.testing.assert_array_equal(model.predict(once), unrelated.predict(once))
    said = f"{len(once)} groups of rows"
    assert any(said in note for note in model.notes)
    assert said in ex.explain(model, "coefficients").interval
    assert said in ex.explain(model, "partial_dependence").interval
    assert "groups" not in ex.explain(unrelated, "coefficients").interval


def test_a_coefficient_that_rests_on_one_group_or_separates_keeps_its_error():
    table = panel(3, 15, "class")
    table["site"] = np.select([table["unit"] == 0, table["unit"] < 3], ["lone", "pure"], "rest")
    table.loc[table["site"] == "pure", "y"] = True
    grouped, plain = (
        slopes(ex.fit("glm", table, formula="y ~ within + site", group_by=by))["se"]
        for by in ("unit", False)
    )
    assert (grouped / plain).between(1 - 1e-9, 3).all()


@pytest.mark.parametrize("backend", ["glm", "robust_regression"])
def test_a_coefficient_for_each_group_is_hardly_widened(backend):
    table = panel(0, 20).astype({"unit": str})
    grouped, plain = (
        slopes(ex.fit(backend, table, formula="y ~ within + unit", group_by=by))["se"]
        for by in ("unit", False)
    )
    assert (grouped / plain).between(1 - 1e-9, 1.5).all()


def test_a_random_intercept_for_the_groups_is_not_widened_again():
    table, formula = panel(4, 30), "y ~ between + s(within) + (1|unit)"
    grouped, plain = (ex.fit("gam", table, formula=formula, group_by=by) for by in ("unit", False))
    np.testing.assert_array_equal(*(m.require(UNCERTAINTY).covariance for m in (grouped, plain)))
    pd.testing.assert_frame_equal(*(m.require(SMOOTHS).tests() for m in (grouped, plain)))


def test_a_random_intercept_within_the_groups_does_not_stand_for_them():
    table = panel(5, 80)
    table["part"] = (table.index // 2 + table["unit"] * 1000).astype(str)
    nested, right, wrong = (
        slopes(ex.fit("gam", table, formula=f"y ~ between + (1|{own})", group_by=by))["se"]
        for own, by in [("part", "unit"), ("unit", False), ("part", False)]
    )
    assert wrong["between"] < 0.7 * right["between"]
    assert nested["between"] == pytest.approx(right["between"], rel=0.25)


def test_a_smooth_s_band_takes_t_on_the_groups():
    model = ex.fit("gam", panel(6, 10), formula=FORMULAS["gam"], group_by="unit")
    curves = ex.explain(model, "smooth_terms").tables["curves"]
    half = curves["upper"] - curves["estimate"]
    np.testing.assert_allclose(half, stats.t.ppf(0.975, 9) * curves["se"])


def test_a_wrapped_pygam_model_is_widened_as_ours_is():
    pygam = pytest.importorskip("pygam")
    table = panel(7, 40)
    own = pygam.LinearGAM(pygam.l(0, lam=1e-9)).fit(table[["between"]], table["y"])
    theirs = ex.wrap(own, table[["between", "unit"]], table["y"], group_by="unit")
    ours = ex.fit("glm", table, formula="y ~ between", group_by="unit")
    bands = (ex.explain(model, "partial_dependence").table["upper"] for model in (theirs, ours))
    np.testing.assert_allclose(*bands, atol=1e-4)


def test_a_wrapped_statsmodels_fit_that_ignores_the_groups_gets_a_note():
    smf, table = pytest.importorskip("statsmodels.formula.api"), panel(7, 40)
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": table["unit"]}}
    for settings in ({}, clustered):
        own = smf.ols("y ~ between", table).fit(**settings)
        notes = ex.wrap(own, table, table["y"], group_by="unit").notes
        assert any("too narrow" in note for note in notes) == (not settings)


def test_time_order_makes_a_cox_model_s_errors_robust():
    table = series(0).assign(time=lambda own: np.exp(-own["y"]), status=1)
    ordered, plain = (
        slopes(ex.fit("glm", table, formula="Surv(time, status) ~ between", **own))["se"].iloc[0]
        for own in ({"order_by": "day"}, {})
    )
    assert ordered > 1.3 * plain


@pytest.mark.parametrize("n_groups", [10, 60])
def test_intervals_and_bands_cover(n_groups):
    tables = [panel(seed, n_groups) for seed in range(40)]
    assert coverage("glm", tables, group_by="unit").min() >= 0.9
    assert coverage("glm", tables[:20], group_by=False)["between"] < 0.75


def test_a_smooth_of_noise_between_groups_is_seldom_clear():
    assert coverage("gam", [panel(seed, 30) for seed in range(20)], group_by="unit")["smooth"] > 0.8
