"""The GAM backend against the values that mgcv gives."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import explainer_core as ex
from explainer_backends.gam import knots
from explainer_backends.gam.term_test import tail
from explainer_core.plugin import UNCERTAINTY
from tests.support import REFERENCE, reference, table

VARIANTS = reference("statistics/mgcv_variants")
FIGURES = ("score", "scale", "r2_adjusted", "deviance_explained")
published = pytest.mark.parametrize("name", ["pisa", "pima", "seatbelts"])
criteria = pytest.mark.parametrize("criterion", ["gcv", "reml"])


@cache
def fitted(name, criterion):
    stored = reference(f"statistics/mgcv_{name}")
    rows = table(name).iloc[stored["rows_used_0based"]]
    settings = {"formula": stored["formula"], "family": stored["family"], "criterion": criterion}
    return (
        ex.fit("gam", rows, unconditional=False, **settings),
        stored[criterion],
        stored["reference"],
    )


def grids(stored):
    return {name: grid["x"] for name, grid in stored["grids"].items()}


def joined(stored, column):
    return np.concatenate([grid[column] for grid in stored["grids"].values()])


def tolerance(stored):
    """On the link scale: how far mgcv itself moves under stricter convergence, and a bit more."""
    return stored["tight"]["max_link_change"] + 1e-4 * np.ptp(joined(stored, "term"))


def assert_same_tests(found, edf, ref_df, statistic, p):
    # mgcv stops short of a straight line, at an edf of up to 1.001, and its p is good to 2e-5.
    assert_allclose(found["edf"], edf, atol=2e-3)
    assert_allclose(found["ref_df"], ref_df, atol=3e-3)
    assert_allclose(found["statistic"], statistic, rtol=1e-3)
    assert_allclose(found["p_value"], p, rtol=2e-3, atol=2e-5)


def test_pisa_gives_the_printed_summary():
    model = ex.fit("gam", table("pisa"), formula="Overall ~ s(Income) + s(Edu) + s(Health)")
    result = ex.explain(model, "smooth_terms")
    assert list(result.table["edf"].round(3)) == [7.593, 6.204, 1.0]
    assert (round(result.details["score"], 2), result.details["n"]) == (573.83, 52)
    assert "Left out 8 rows with no Overall." in result.notes


@published
@criteria
def test_summary(name, criterion):
    model, stored, _ = fitted(name, criterion)
    result, smooths = ex.explain(model, "smooth_terms"), pd.DataFrame(stored["smooths"]).T
    assert list(result.table["feature"]) == list(smooths.index)
    assert_same_tests(result.table, *smooths[["edf", "ref_df", "statistic", "p"]].to_numpy().T)
    curved = smooths["edf"].to_numpy() > 1.1
    lambdas = result.tables["penalties"]["lambda"]
    assert_allclose(lambdas[curved], smooths["lambda"][curved], rtol=2e-3)
    assert result.details["criterion"] == stored["criterion"]
    for figure in (*FIGURES, "deviance", "null_deviance"):
        assert result.details[figure] == pytest.approx(stored[figure], rel=5e-5)
    link = model.link.apply(stored["fitted"])
    assert_allclose(model.predict(model.data, "link"), link, atol=tolerance(stored))


@published
@criteria
def test_parametric_terms(name, criterion):
    model, stored, _ = fitted(name, criterion)
    found, wanted = ex.explain(model, "coefficients").table, pd.DataFrame(stored["parametric"]).T
    assert list(found["term"]) == list(wanted.index)
    columns = ["estimate", "se", "statistic"]
    assert_allclose(found[columns], wanted[columns], rtol=1e-4)
    assert_allclose(found["p_value"], wanted["p"], rtol=2e-3)


@published
@criteria
def test_curves_and_bands_also_beyond_the_data(name, criterion):
    model, stored, at = fitted(name, criterion)
    curves = ex.explain(model, "smooth_terms", grid=grids(stored)).tables["curves"]
    close = tolerance(stored)
    assert_allclose(curves["estimate"], joined(stored, "term"), atol=close)
    assert_allclose(curves["se"], joined(stored, "term_se"), atol=20 * close)

    asked = {"grid": grids(stored), "features": list(stored["grids"])}
    link = ex.explain(model, "partial_dependence", data=pd.DataFrame([at]), scale="link", **asked)
    z = special.ndtri(0.975)
    assert_allclose(link.table["estimate"], joined(stored, "link"), atol=close)
    se = (link.table["upper"] - link.table["lower"]) / (2 * z)
    assert_allclose(se, joined(stored, "link_se"), rtol=3e-3)

    risk = ex.explain(model, "relative_risk", reference=at, **asked).table
    assert_allclose(risk["estimate"], joined(stored, "ratio"), rtol=min(close, 1e-3))
    for se in np.log(risk["upper"] / risk["estimate"]), np.log(risk["estimate"] / risk["lower"]):
        assert_allclose(se / z, joined(stored, "log_ratio_se"), rtol=5e-3, atol=1e-9)


def variant_table(name):
    if name == "long":
        a, b, noise = (np.arange(1, 20_001) * np.sqrt(prime) % 1 for prime in (2, 3, 5))
        signal = np.sin(6 * a) + np.sqrt(b := -np.log(b))
        event = (noise < special.expit(signal - 1)).astype(int)
        return pd.DataFrame({"a": a, "b": b, "y": signal + 2 * noise, "event": event})
    rows = table("boston" if name == "boston" else "seatbelts")
    rows = rows.assign(w=rows.index % 3 + 1, trials=25)
    return rows if name == "boston" else rows.assign(share=rows["VanKilled"] / 25)


@pytest.mark.parametrize("name", VARIANTS["cases"])
@criteria
def test_other_families_weights_and_long_tables(name, criterion):
    case = VARIANTS["cases"][name]
    rows, stored = variant_table(case["data"]), case[criterion]
    settings = {key: case[key] for key in ("formula", "family", "link", "weights")}
    model = ex.fit("gam", rows, criterion=criterion, unconditional=False, **settings)
    result = ex.explain(model, "smooth_terms", residuals=False)
    assert_same_tests(result.table, *np.transpose(stored["smooths"]))
    for figure in FIGURES:
        assert result.details[figure] == pytest.approx(stored[figure], rel=5e-5)
    found = ex.explain(model, "coefficients").table[["estimate", "se", "statistic", "p_value"]]
    assert_allclose(found, stored["parametric"], rtol=2e-3, atol=1e-12)
    uncertainty = model.require(UNCERTAINTY)
    assert_allclose(
        model.predict(rows[:12], "link"), stored["link"], atol=1e-4 * np.ptp(stored["link"])
    )
    se = uncertainty.se(uncertainty.design(model.rows.X[:12]))
    assert_allclose(se, stored["link_se"], rtol=1e-3)


def test_tail_areas_equal_davies_method_run_to_a_strict_tolerance():
    for case in VARIANTS["tails"]:
        found = tail(case["statistic"], case["rank"], case["df"] or None)
        assert found == pytest.approx(case["p"], abs=1e-8)


@pytest.mark.parametrize(
    ("count", "first_drawn"),
    [(2500, [1017, 679, 2177, 930, 1533]), (100_000, [24388, 59521, 43307, 69586, 11571])],
)
def test_knots_are_those_that_r_samples(count, first_drawn):
    values = np.arange(1, count + 1)
    assert set(first_drawn) < set(chosen := knots.choose_knots(values))
    assert len(set(chosen)) == knots.MAX_KNOTS


def test_of_several_minima_the_one_that_mgcv_reaches_is_taken():
    rows = pd.read_csv(REFERENCE / "statistics" / "two_minima.csv")
    model = ex.fit("gam", rows, formula="y ~ s(a) + s(b) + s(c) + g", link="log", weights="w")
    edf = ex.explain(model, "smooth_terms").table["edf"]
    assert_allclose(edf, [6.096934, 4.326929, 1.000033], atol=1e-3)  # From two_minima.R.
