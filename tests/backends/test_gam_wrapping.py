"""A user's own pyGAM model, taken as it is."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import explainer_core as ex
from explainer_core.plugin import ADDITIVE, UNCERTAINTY
from tests.support import opaque, table

pygam = pytest.importorskip("pygam")
f, l, s, te = pygam.f, pygam.l, pygam.s, pygam.te  # noqa: E741
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.random((250, 3)), columns=["a", "b", "c"]).assign(code=RNG.integers(3, 6, 250))
SIGNAL = 2 * X["a"] ** 2 + X["b"] * X["c"] + 0.4 * (X["code"] == 4)
Y = 3 + SIGNAL + 0.2 * RNG.normal(size=250)


def test_tensors_constraints_and_factor_codes():
    terms = s(0, n_splines=8, constraints="monotonic_inc") + te(1, 2, n_splines=4) + f(3)
    own = pygam.LinearGAM(terms).fit(X, Y)
    coefficients = own.coef_.copy()
    model = ex.wrap(own, X, Y)
    assert model.estimator is own and model.require(ADDITIVE) == {0, 3}
    assert_allclose(model.predict(X), own.predict(X))

    curves = ex.explain(model, "partial_dependence", grid=5).table
    assert list(curves["level"].dropna()) == ["3", "4", "5"]
    plain = ex.explain(opaque(model), "partial_dependence", grid=5).table
    assert_allclose(curves["estimate"], plain["estimate"])
    assert (curves["upper"] - curves["lower"]).between(0.02, 0.5).all()
    risk = ex.explain(model, "relative_risk", reference=0, grid={"code": [4]}).table
    assert_allclose(risk["estimate"], own.predict(X[:1].assign(code=4)) / own.predict(X[:1]))

    result = ex.explain(model, "smooth_terms")
    assert list(result.table["feature"]) == ["a", "b:c"]
    assert (result.table["p_value"] < 1e-6).all() and len(result.panels()) == 1
    assert result.details["edf"] == pytest.approx(own.statistics_["edof"], abs=0.02)
    assert_array_equal(own.coef_, coefficients)


def test_the_band_is_bayesian_on_the_fitted_rows_and_pygam_s_own_on_others():
    own = pygam.LinearGAM(s(0, n_splines=8, lam=5) + l(1)).fit(X, Y)
    design = own.terms.build_columns(X.to_numpy()).toarray()
    spread = np.linalg.pinv(design.T @ design + own.terms.build_penalties().toarray())
    wanted = {
        "Bayesian": own.statistics_["scale"] ** 2 * spread,
        "pyGAM's own": own.statistics_["cov"],
    }
    models = ex.wrap(own, X, Y), ex.wrap(own, X[:50], Y[:50])
    for model, (wording, covariance) in zip(models, wanted.items(), strict=True):
        band = model.require(UNCERTAINTY)
        se = np.sqrt(np.diag(design @ covariance @ design.T))[:50]
        assert_allclose(band.se(band.design(model.rows.X[:50])), se, rtol=1e-4)
        assert wording in band.wording
    with pytest.raises(ex.NotApplicable, match="rows that it was fitted on"):
        ex.explain(models[1], "smooth_terms")


def test_either_class_may_be_positive():
    event = (Y + RNG.normal(size=250) > 4).astype(int)
    own = pygam.LogisticGAM(s(0, n_splines=6) + s(1, by=2, n_splines=6)).fit(X, event)
    one, zero = (ex.wrap(own, X, event, positive=label) for label in (1, 0))
    assert one.require(ADDITIVE) == {0, 3}
    assert_allclose(one.predict(X), own.predict_proba(X))
    assert_allclose(zero.predict(X), 1 - own.predict_proba(X))
    up, down = (ex.explain(model, "smooth_terms").tables["curves"] for model in (one, zero))
    assert_allclose(up["upper"], -down["lower"])


def test_an_exposure():
    time = 1 + X["c"]
    counts = RNG.poisson(time * np.exp(SIGNAL))
    own = pygam.PoissonGAM(s(0, n_splines=6)).fit(X, counts, exposure=time)
    model = ex.wrap(own, X.assign(time=time), counts, exposure="time")
    assert_allclose(model.predict(X.assign(time=time)), own.predict(X, exposure=time), rtol=1e-6)
    details = ex.explain(model, "smooth_terms").details
    assert details["edf"] == pytest.approx(own.statistics_["edof"], abs=0.01)


def test_other_links_and_losses_still_predict():
    expectile = pygam.ExpectileGAM(s(0, n_splines=6), expectile=0.8).fit(X, Y)
    trials = pygam.GAM(
        s(0, n_splines=6), distribution=pygam.distributions.BinomialDist(9), link="logit"
    )
    for own in expectile, trials.fit(X, Y.round()):
        model = ex.wrap(own, X.to_numpy())
        assert_allclose(model.predict(X.to_numpy()), own.predict(X))
        assert ex.explain(model, "relative_risk").table["estimate"].max() > 1.2


def test_our_own_estimator_can_be_wrapped_again():
    model = ex.fit("gam", table("pisa"), formula="Overall ~ s(Income) + s(Edu) + Health")
    again = ex.wrap(model.estimator, model.data[list(model.features)], model.data["Overall"])
    ours, theirs = (ex.explain(m, "smooth_terms").table for m in (model, again))
    assert_allclose(theirs["edf"], ours["edf"], rtol=1e-5)


def test_mistakes():
    with pytest.raises(ex.ExplainerError, match="not fitted"):
        ex.wrap(pygam.LinearGAM(), X, Y)
    own = pygam.LinearGAM(l(0) + f(3)).fit(X, Y)
    with pytest.raises(ex.ExplainerError, match="4 columns"):
        ex.wrap(own, X[["a", "b"]], Y)
    with pytest.raises(ex.ExplainerError, match="'9'"):
        ex.wrap(own, X, Y).predict(X.assign(code=9))


def test_a_gamma_model_of_whole_numbers_gives_a_ratio_of_means():
    amounts = (10 * Y).round().astype(int).rename("cost")
    model = ex.wrap(pygam.GammaGAM(s(0, n_splines=6)).fit(X, amounts), X, amounts)
    assert ex.explain(model, "relative_risk").details["measure"] == "ratio of means of cost"
