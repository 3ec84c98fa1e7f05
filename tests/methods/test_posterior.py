from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import explainer_core as ex
from tests.support import table

METHODS = ["posterior", "posterior_pairs", "predictive_check"]


@cache
def sat_model():
    return ex.fit("robust_regression", table("sat"), formula="SATT ~ Spend + PrcntTake")


def simulated(errors):
    x = np.random.default_rng(0).normal(size=len(errors))
    return ex.fit("robust_regression", pd.DataFrame({"x": x, "y": x + errors}), "y", draws=300)


def test_densities_match_a_plain_kernel_estimate():
    result, draws = ex.explain(sat_model(), "posterior"), sat_model().estimator.draws
    assert result.table["term"].unique().tolist() == list(draws)
    for term, curve in result.table.groupby("term"):
        assert np.trapezoid(curve["estimate"], curve["value"]) == pytest.approx(1, abs=0.02)
        if term != "nu":
            plain = stats.gaussian_kde(draws[term])(curve["value"])
            np.testing.assert_allclose(curve["estimate"], plain, atol=0.02 * plain.max())


def test_pairs_are_ranked_by_the_correlation_of_all_draws():
    result = ex.explain(sat_model(), "posterior_pairs", top=1)
    draws, first = sat_model().estimator.draws, result.table.iloc[0]
    assert (first["term"], first["term_2"], len(result.table)) == ("Spend", "PrcntTake", 6)
    assert first["estimate"] == pytest.approx(draws["Spend"].corr(draws["PrcntTake"]))
    for row in result.tables["draws"].iloc[::50].itertuples():
        assert row.value == draws[row.term].iloc[row.draw]


def test_the_check_passes_the_right_model_and_catches_a_wrong_one():
    rng = np.random.default_rng(1)
    right = simulated(rng.standard_t(3, 1500))
    result = ex.explain(right, "predictive_check", level=0.8)
    assert result.details["coverage"] == pytest.approx(0.8, abs=0.03)
    assert result.tables["statistics"]["p_value"].between(0.01, 0.99).all()
    assert "and heavy tails" in ex.explain(right, "posterior").summary()
    skewed = ex.explain(simulated(3 * rng.exponential(size=1500)), "predictive_check")
    assert "Simulated data miss" in skewed.summary()


def test_the_check_on_other_rows():
    shifted = table("sat").assign(SATT=lambda states: states["SATT"] + 500)
    shifted.loc[0, "Spend"] = np.nan
    result = ex.explain(sat_model(), "predictive_check", data=shifted)
    assert result.details["coverage"] == 0
    assert result.tables["rows"]["row"].tolist() == list(range(1, 50))


@pytest.mark.parametrize("method", METHODS)
def test_charts_stay_small_with_many_terms(method):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 31))).add_prefix("a.b[")
    result = ex.explain(ex.fit("robust_regression", data, "a.b[0", draws=30), method)
    assert 2 <= len(result.panels()) <= 12
    assert len(result.chart().to_json(indent=None)) < 80_000


def test_refusals():
    with pytest.raises(ex.ExplainerError, match="Did you mean 'Spend'"):
        ex.explain(sat_model(), "posterior", terms=["spent"])
    with pytest.raises(ex.ExplainerError, match="two parameters"):
        ex.explain(sat_model(), "posterior_pairs", terms=["nu"])
    with pytest.raises(ex.NotApplicable, match="posterior draws"):
        ex.explain(ex.fit("forest", table("cement"), "y", n_trees=2), "posterior")
