"""Every family and term against mgcv, stats, MASS and MuMIn. tests/published.py has the cases."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import explainer_core as ex
from explainer_backends.gam.term_test import mixture_tail
from explainer_core.plugin.contracts import COEFFICIENTS, SMOOTHS
from tests import published
from tests.support import reference

JOBS, STORED = published.stored_jobs(), reference("statistics/published")


def served_by(*backends):
    return pytest.mark.parametrize(
        "name", [k for k, job in JOBS.items() if job["backend"] in backends]
    )


@served_by("gam", "glm")
def test_a_fit_equals_r_s(name):
    model, theirs = published.fitted(JOBS[name]), STORED[name]
    for figure, gap in published.gaps(model, theirs).items():
        assert gap < published.LIMITS[figure], figure
    found = model.require(COEFFICIENTS)(0.95)
    assert (
        published.gap(found.table[["estimate", "se"]].to_numpy(), theirs["coefficients"], 0.01)
        < 0.01
    )
    figures = found.details
    if JOBS[name]["backend"] == "glm":
        assert list(found.table["term"]) == theirs["terms"]
        assert figures["deviance"] == pytest.approx(theirs["deviance"], rel=1e-4)
    elif theirs["edf"]:
        tests, figures = (smooths := model.require(SMOOTHS)).tests(), smooths.figures
        assert list(tests["term"]) == theirs["terms"]
        # Where a smooth has shrunk to nothing, its p-value depends on where the search stopped.
        is_there = np.array(theirs["edf"]) > 0.01
        assert_allclose(tests["p_value"][is_there], np.array(theirs["p"])[is_there], atol=0.015)
        for figure in ("score", "scale", "deviance_explained"):
            assert figures[figure] == pytest.approx(theirs[figure], rel=1e-3)
    assert figures.get("aic") == (theirs["aic"] and pytest.approx(theirs["aic"], abs=0.05))


@served_by("averaged_glm")
def test_an_average_equals_mumin_s(name):
    estimator, theirs = published.fitted(JOBS[name]).estimator, STORED[name]
    assert_allclose(
        estimator.ranking()[["delta", "log_lik"]].T, [theirs["delta"], theirs["log_lik"]], atol=1e-3
    )
    found = estimator.coefficients().set_index("term").loc[theirs["terms"]]
    assert_allclose(found[["estimate", "se"]], theirs["coefficients"], rtol=1e-3, atol=1e-6)


def test_each_averaged_beta_model_is_the_glm_of_its_terms():
    # MuMIn cannot be the witness, since mgcv's ML fails on a beta model with no smooth.
    rows = published.simulated(0)
    model = ex.fit("averaged_glm", rows, formula="share ~ x + g", family="beta", criterion="AIC")
    for row in model.estimator.ranking().query("terms != '(Intercept)'").itertuples():
        single = ex.fit("glm", rows, formula=f"share ~ {row.terms}", family="beta")
        assert row.criterion == pytest.approx(single.estimator.figures["aic"], abs=1e-4)


def test_concurvity_and_the_k_index_equal_mgcv_s():
    result, theirs = (
        ex.explain(published.fitted(JOBS["gam-checks"]), "diagnostics"),
        STORED["gam-checks"],
    )
    found = result.tables["concurvity"][["worst", "observed", "estimate"]]
    assert_allclose(found.T, theirs["concurvity"], rtol=1e-3)
    assert_allclose(result.table.query("check == 'k'")["estimate"], theirs["k_index"], rtol=1e-4)


@pytest.mark.parametrize("count", [1, 3, 400])
@pytest.mark.parametrize("times", [0.01, 0.9, 1.3, 3, 40])
def test_equal_weights_give_the_tails_of_chi_square_and_f(count, times):
    weights = np.full(count, 0.3)
    found = [mixture_tail(0.3 * count * times, weights, df) for df in (None, 7, 5000)]
    wanted = [special.chdtrc(count, count * times), *special.fdtrc(count, [7, 5000], times)]
    assert_allclose(found, wanted, rtol=1e-4, atol=1e-100)
