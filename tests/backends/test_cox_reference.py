"""Cox models against the stored values of R's survival and MuMIn."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_core.data.survival.follow_up import FollowUp
from explainer_core.linear.cox.fitting import fit_cox
from explainer_core.linear.names import FITTED_MEANS
from explainer_core.plugin import UNCERTAINTY
from tests.support import reference, table

STORED = reference("survival/cox")
PLAIN = "Surv(time, status) ~ trt + celltype + karno + diagtime + age + prior"
TIED = "Surv(month, status) ~ trt + celltype + karno + offset(shift)"
FITS = {
    "plain": {"formula": PLAIN},
    "curved": {"formula": "Surv(time, status) ~ ns(karno, 3) + trt*celltype + log(diagtime)"},
    "tied": {"formula": TIED, "weights": "w"},
    "fractional": {"formula": PLAIN, "weights": "part"},
    "grouped": {"formula": TIED, "weights": "w", "group_by": "site"},
}
AVERAGES = {
    "plain": FITS["plain"],
    "crossed": {"formula": "Surv(time, status) ~ trt*karno + age + prior", "criterion": "BIC"},
    "tied": FITS["tied"],
    "fractional": FITS["fractional"] | {"criterion": "AIC"},
}


def close(ours, theirs):
    assert_allclose(ours, np.array(theirs, dtype=float), rtol=1e-6, atol=1e-9)


def rows():
    frame = table("veteran")
    return frame.assign(
        w=np.resize([1, 2, 3], 137),
        part=np.resize([0.4, 1, 2.3], 137),
        site=np.arange(137) % 40,
        shift=frame["age"] / 50,
        month=np.ceil(frame["time"] / 30),
    )


@cache
def fitted(name):
    return ex.fit("glm", rows(), **FITS[name]), STORED["fits"][name]


@pytest.mark.parametrize("name", FITS)
def test_coefficients_and_likelihood(name):
    model, stored = fitted(name)
    result = ex.explain(model, "coefficients")
    assert list(result.table["term"]) == stored["term"]
    close(result.table["estimate"], stored["estimate"])
    close(result.table["se"], stored["se"])
    close(result.table["ratio"], np.exp(stored["estimate"]))
    assert result.details["ratio"] == "hazard ratio"
    figures = result.tables["fit"].iloc[0]
    close(figures[["null_log_lik", "log_lik", "aic"]], [*stored["log_lik"], stored["aic"]])
    means = model.require(FITTED_MEANS)
    close((means.rows.target - means.mu)[:10], stored["martingale"])


@pytest.mark.parametrize("name", FITS)
def test_curves(name):
    model, stored = fitted(name)
    close(model.survival(rows().iloc[[0, 19, 49, 136]], stored["times"]), stored["survival"])


@pytest.mark.parametrize("backend", ["glm", "averaged_glm"])
@pytest.mark.parametrize("name", ["plain", "curved", "tied"])
def test_bands_hold_the_baseline_and_follow_the_horizon(backend, name):
    model, stored = fitted(name)
    if backend == "averaged_glm":
        model = ex.fit(backend, rows(), **FITS[name], fixed=model.provenance["terms"])
    X = model.rows.X[[0, 19, 49, 136]]
    for time, theirs in zip(stored["times"], np.transpose(stored["survival_se"]), strict=True):
        there = model.at(time)
        uncertainty, slope = there.require(UNCERTAINTY), there.link.slope(there.evaluate(X, "link"))
        close(uncertainty.se(uncertainty.design(X) * slope), theirs)


def test_ridge():
    frame = table("veteran")
    seen = FollowUp.of((frame["time"] * (2.0 * frame["status"] - 1)).to_numpy())
    fit = fit_cox(frame[["trt", "prior"]].to_numpy(float), seen, ridge=20)
    close(fit.coefficients, STORED["ridge"])


@pytest.mark.parametrize("name", ["plain", "curved", "tied"])
def test_proportional_hazards(name):
    model, stored = fitted(name)
    result, stored = ex.explain(model, "diagnostics"), stored["zph"]
    assert list(result.table["term"]) == [*stored["term"][:-1], "all terms"]
    close(
        result.table[["estimate", "df", "p_value"]].T,
        [stored[key] for key in ("statistic", "df", "p_value")],
    )
    residuals, rows = result.tables["residuals"], model.rows
    # R scales by the number of events and not by their weight, which flattens a weighted curve.
    constant = residuals["term"].map(result.tables["over_time"].groupby("term")["constant"].first())
    as_in_r = constant + (residuals["estimate"] - constant) / rows.case_weights[rows.y > 0].mean()
    sums = as_in_r.groupby([residuals["term"], residuals["time"]]).sum()
    close([sums[term].iloc[:10] for term in stored["term"][:-1]], stored["scaled_by_time"])


@pytest.mark.parametrize("name", AVERAGES)
def test_ranking_and_averages(name):
    model, stored = (
        ex.fit("averaged_glm", rows(), top=6, **AVERAGES[name]),
        STORED["averages"][name],
    )

    def parts(names):
        return [frozenset(own.split(":")) for own in names if own != "(Intercept)"]

    ranking = ex.explain(model, "model_ranking").table
    ours = [set(parts(terms.split(" + "))) for terms in ranking["terms"]]
    assert ours == [set(parts(terms)) for terms in stored["terms"]]
    for key in ("df", "log_lik", "criterion", "weight"):
        close(ranking[key], stored[key])
    tables = ex.explain(model, "coefficients").tables
    for kind in ("full", "conditional"):
        theirs = pd.DataFrame(stored[kind], parts(stored[kind]["term"]))
        assert len(theirs) == len(tables[kind])
        keys = ["estimate", "se", "z"]
        close(tables[kind][keys], theirs.loc[parts(tables[kind]["term"]), keys])
    importance = ex.explain(model, "term_importance").table.query("n_models > 0")
    theirs = dict(zip(parts(stored["importance"]), stored["importance"].values(), strict=True))
    close(importance["estimate"], [theirs[term] for term in parts(importance["term"])])
