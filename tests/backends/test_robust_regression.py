import pickle
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import special, stats

import explainer_core as ex
from explainer_backends.robust_regression import fit as fitting
from explainer_backends.robust_regression import gibbs
from explainer_backends.robust_regression.outliers import gross_outliers
from explainer_core.plugin import REFIT
from tests.support import mixed_table, reference, table

BASE = "SATT ~ Spend + PrcntTake"


def sat():
    states = table("sat")
    return states.assign(
        PropNotTake=(100 - states["PrcntTake"]) / 100,
        SpendXPrcnt=states["Spend"] * states["PrcntTake"],
    )


def fit(data, formula=None, **options):
    return ex.fit("robust_regression", data, formula=formula, **options)


@cache
def sat_model(name):
    predictors = reference("statistics/jags_sat")[name]["predictors"]
    return fit(sat(), "SATT ~ " + " + ".join(predictors))


def means(model):
    return model.estimator.draws.mean()


@pytest.mark.parametrize("name", ["base", "redundant", "product"])
def test_the_sat_models_match_jags_within_monte_carlo_error(name):
    jags, posterior = reference("statistics/jags_sat")[name], sat_model(name).estimator
    stored = {"(Intercept)": jags["intercept"], **jags["beta"]}
    stored |= {key: jags[key] for key in ("sigma", "nu", "r2")}
    summary = posterior.summary().set_index("term")
    assert list(summary.index) == list(stored)
    columns = {"estimate": "mean", "se": "sd", "median": "median"}
    columns |= {"lower": "hdi_low", "upper": "hdi_high"}
    for term, figures in stored.items():
        # JAGS's error, scaled to our run: by the square root, or the cube root for an HDI's ends.
        shorter = jags["draws"] / len(posterior.draws)
        for ours, theirs in columns.items():
            rate = 1 / 3 if theirs.startswith("hdi") else 1 / 2
            error = figures["mcse"][theirs] * np.hypot(1, shorter**rate)
            assert summary.loc[term, ours] == pytest.approx(figures[theirs], abs=4 * error)
    assert posterior.r_hat < 1.005
    assert summary["ess"].min() > 0.6 * len(posterior.draws)


def test_heavy_tails_and_other_priors_match_numerical_integration():
    rng = np.random.default_rng(1)
    x = rng.normal(size=25)
    y = x + rng.standard_t(1.5, 25)
    priors = {"prior_sd": 0.2, "sigma_min": 0.02, "sigma_max": 0.3, "nu_mean": 5}
    found = fit(pd.DataFrame({"x": x, "y": y}), "y ~ x", **priors).estimator.summary()

    zx, zy = stats.zscore(x, ddof=1), stats.zscore(y, ddof=1)
    a, b, sigma, log_nu = np.ix_(
        np.linspace(-0.7, 0.7, 36),
        np.linspace(-0.5, 0.9, 36),
        0.02 + 0.28 * (np.arange(25) + 0.5) / 25,
        np.linspace(-1.5, 4, 24),
    )
    nu = np.exp(log_nu)
    density = -(a**2 + b**2) / (2 * 0.2**2) + log_nu - nu / 5
    constant = special.gammaln((nu + 1) / 2) - special.gammaln(nu / 2) - log_nu / 2 - np.log(sigma)
    for u, v in zip(zx, zy, strict=True):
        density = density + constant - (nu + 1) / 2 * np.log1p(((v - a - b * u) / sigma) ** 2 / nu)
    chance = special.softmax(density)
    exact = {"x": b * y.std() / x.std(), "sigma": sigma * y.std(ddof=1), "nu": nu}
    for row in found[found["term"].isin(exact)].itertuples():
        error = row.se / np.sqrt(row.ess)
        assert row.estimate == pytest.approx((chance * exact[row.term]).sum(), abs=4 * error)


@pytest.mark.parametrize("factor", [1e-9, 1.0, 1e12])
def test_the_running_product_is_a_sum_of_logs(factor):
    squares = np.random.default_rng(0).standard_cauchy(1000) ** 2
    assert gibbs._sum_of_logs(squares, factor) == pytest.approx(np.log1p(factor * squares).sum())


def test_gross_outliers_barely_move_the_slopes():
    rng = np.random.default_rng(0)
    clean = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
    clean["y"] = 3 * clean["a"] - 2 * clean["b"] + rng.normal(size=200)
    spoilt = clean.assign(y=clean["y"] + 1000 * (clean["a"].rank() > 190))
    before, after = (means(fit(data, "y ~ a + b", draws=500)) for data in (clean, spoilt))
    np.testing.assert_allclose(after[["a", "b"]], before[["a", "b"]], rtol=0.05)
    assert np.polyfit(spoilt["a"], spoilt["y"], 1)[0] > 50


def test_the_posterior_with_outliers_matches_jags():
    spoilt = sat()
    spoilt.loc[[3, 20, 41], "SATT"] += [3000, -2500, 20_000]
    found = fit(spoilt, BASE, set_aside=False).estimator.summary().set_index("term")
    for term, jags in reference("statistics/jags_outliers").items():
        ours = found.loc[term]
        error = np.hypot(jags["mcse"], ours["se"] / np.sqrt(ours["ess"]))
        assert ours["estimate"] == pytest.approx(jags["mean"], abs=4 * error)


def test_a_floor_on_nu_cuts_the_posterior_there():
    spoilt = sat()
    spoilt.loc[3, "SATT"] += 200
    free = fit(spoilt, BASE).estimator.draws.query("nu >= 4")
    floored = fit(spoilt, BASE, nu_min=4).estimator.draws
    assert floored["nu"].min() >= 4
    shown = ["Spend", "sigma", "nu"]
    np.testing.assert_allclose(floored[shown].median(), free[shown].median(), rtol=0.05)


def test_gross_outliers_are_set_aside_and_named():
    spoilt = sat()
    spoilt.loc[[3, 20, 41], "SATT"] += [3000, -2500, 20_000]
    model, sound = (fit(rows, BASE, draws=500) for rows in (spoilt, spoilt.drop([3, 20, 41])))
    assert "4, 21 and 42" in model.notes[0] and len(model.rows) == 50
    assert list(model.estimator.set_aside) == [3, 20, 41] and not len(sound.estimator.set_aside)
    np.testing.assert_allclose(means(model), means(sound))
    kept = fit(spoilt, BASE, draws=500, set_aside=False).notes[-1]
    assert "tails are very heavy" in kept and "nu_min" not in kept


def test_belgian_phone_calls_get_the_slope_of_the_sound_years():
    # MASS's phones: from 1964 to 1969 minutes were recorded in place of calls.
    calls = [4.4, 4.7, 4.7, 5.9, 6.6, 7.3, 8.1, 8.8, 10.6, 12, 13.5, 14.9, 16.1, 21.2, 119, 124]
    calls += [142, 159, 182, 212, 43, 24, 27, 29]
    model = fit(pd.DataFrame({"year": range(50, 74), "calls": calls}), "calls ~ year", draws=500)
    assert list(model.estimator.set_aside) == list(range(14, 20))
    assert means(model)["year"] == pytest.approx(1.1, abs=0.05)


def test_sound_rows_are_not_set_aside():
    rng = np.random.default_rng(0)
    for n_rows in (12, 20, 50, 400) * 10:
        matrix = np.column_stack([np.ones(n_rows), rng.normal(size=(n_rows, 2))])
        y = matrix @ [5, 2, -1] + rng.normal(size=n_rows)
        assert not gross_outliers(matrix, y, np.ones(n_rows)).any()
    assert not gross_outliers(matrix, y * (rng.random(n_rows) < 0.2), np.ones(n_rows)).any()


def test_redundant_predictors_are_named():
    for method in ("coefficients", "posterior"):
        summary = ex.explain(sat_model("redundant"), method).summary()
        assert "PropNotTake is redundant: it follows exactly from PrcntTake." in summary
        assert "redundant" not in ex.explain(sat_model("product"), method).summary()
    rounded = sat().assign(Both=lambda s: (s["SATV"] + s["SATM"]).round(-1))
    cautions = fit(rounded, "Spend ~ SATV + SATM + Both", draws=100).estimator.cautions
    assert "almost exactly from SATV and SATM" in cautions[0]


def test_coefficients_predictions_and_bands_come_from_the_draws():
    model = sat_model("base")
    draws, found = model.estimator.draws, ex.explain(model, "coefficients", level=0.8).table
    assert found["term"].tolist() == ["(Intercept)", "Spend", "PrcntTake"]
    assert {"r_hat", "ess"} <= set(found)
    for row in found.itertuples():
        assert draws[row.term].between(row.lower, row.upper).mean() == pytest.approx(0.8, abs=1e-3)
    design = sat()[["Spend", "PrcntTake"]].assign(**{"(Intercept)": 1})[found["term"]]
    np.testing.assert_allclose(model.predict(sat()), design @ found["estimate"].to_numpy())
    band = ex.explain(model, "partial_dependence", features=["Spend"], grid={"Spend": [9]}).table
    at_nine = draws[found["term"]] @ [1, 9, sat()["PrcntTake"].mean()]
    limits = at_nine.quantile([0.025, 0.975])
    np.testing.assert_allclose(band.loc[0, ["lower", "upper"]].astype(float), limits, atol=1.5)


def test_draws_depend_on_the_seed_alone():
    one, two, other = (
        fit(sat(), BASE, draws=200, chains=3, seed=seed, threads=threads).estimator.draws
        for seed, threads in ((1, 1), (1, 2), (2, 1))
    )
    assert_frame_equal(one, two, check_exact=True)
    assert one.index.levshape == (3, 200)
    assert not one.equals(other)
    assert not one.loc[0].equals(one.loc[1])


def test_the_default_run_extends_itself_or_fails(monkeypatch):
    monkeypatch.setattr(fitting, "_FIRST_WORK", 0)
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(10, 14))).add_prefix("x")
    model = fit(wide, target="x0")
    assert model.provenance["options"]["draws"] > 500
    assert model.estimator.converged
    assert "14 coefficients for 10 rows" in model.estimator.cautions[0]
    monkeypatch.setattr(fitting, "MAX_DOUBLINGS", 0)
    with pytest.raises(ex.ExplainerError, match=r"have not converged.*set draws"):
        fit(wide, target="x0")
    assert "have not converged" in fit(wide, target="x0", draws=50).notes[0]


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e12, 1e-12), (1e-12, 1e12)])
def test_units_do_not_matter(x_unit, y_unit):
    states = sat().assign(Spend=lambda s: s["Spend"] * x_unit, SATT=lambda s: s["SATT"] * y_unit)
    found = fit(states, BASE, draws=1000).estimator
    assert found.draws["Spend"].mean() * x_unit / y_unit == pytest.approx(12.8, abs=0.4)
    assert found.converged


def test_weights_are_precisions_and_offsets_are_subtracted():
    rng = np.random.default_rng(3)
    x, shift, w = rng.normal(size=600), rng.normal(size=600), rng.choice([1.0, 25.0], 600)
    data = pd.DataFrame({"x": x, "shift": shift, "w": w})
    data["y"] = 2 * x + shift + rng.normal(size=600) / np.sqrt(w)
    model = fit(data, "y ~ x + offset(shift)", weights="w", draws=500)
    slope, intercept = np.polyfit(x, data["y"] - shift, 1, w=np.sqrt(w))
    np.testing.assert_allclose(model.predict(data), intercept + slope * x + shift, atol=0.02)
    assert means(model)["sigma"] == pytest.approx(w.mean() ** -0.5, rel=0.1)
    coverage = ex.explain(model, "predictive_check").details["coverage"]
    assert coverage == pytest.approx(0.95, abs=0.025)


def test_an_exact_fit_says_that_sigma_is_at_its_limit():
    model = fit(sat(), "SATT ~ SATV + SATM", draws=300)
    assert means(model)["SATV"] == pytest.approx(1, abs=1e-4)
    assert any("lower end of its prior" in note for note in model.notes)
    assert model.estimator.summary()["ess"].min() > 200


def test_one_extreme_value_does_not_inflate_sigma():
    states = sat()
    states.loc[0, "SATT"] = 999_999_999
    assert means(fit(states, BASE))["sigma"] < 32


def test_categories_gaps_refits_and_pickling():
    data = mixed_table().rename(columns={"count": "sigma"})
    model = fit(data, target="y", draws=300)
    assert means(model)["sigma"] == pytest.approx(0.3, abs=0.1)
    assert list(model.estimator.draws)[-3:] == ["sigma_", "nu", "r2"]
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict(data), model.predict(data)
    )
    no_red = model.rows.take(np.flatnonzero(model.data["colour"] != "red"))
    assert "Left out colourred" in model.require(REFIT)(no_red).notes[0]


def test_arviz_export(monkeypatch):
    posterior = sat_model("base").estimator
    group = posterior.to_arviz()["posterior"]
    np.testing.assert_array_equal(
        group["beta"].sel(term="Spend", chain=2), posterior.draws.loc[2, "Spend"]
    )
    assert group["nu"].dims == ("chain", "draw")
    monkeypatch.setitem(sys.modules, "arviz_base", None)
    with pytest.raises(ex.ExplainerError, match=r"explainer-core\[arviz\]"):
        posterior.to_arviz()


def test_refusals(monkeypatch):
    with pytest.raises(ex.NotApplicable, match="binary"):
        fit(mixed_table("binary"), target="y")
    with pytest.raises(ex.ExplainerError, match="sigma_min must be below"):
        fit(sat(), BASE, sigma_min=11)
    with pytest.raises(ex.ExplainerError, match="draws can be at most"):
        fit(sat(), BASE, draws=10**9)
    monkeypatch.setattr(fitting, "MAX_SIZE", 90)
    with pytest.raises(ex.ExplainerError, match="at most 10 rows with 3 coefficients"):
        fit(sat(), BASE)
