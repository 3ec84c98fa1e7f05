"""statsmodels' own predictions, standard errors and bands are the witnesses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model

import explainer_core as ex
from explainer_core.plugin import ADDITIVE, REFIT, UNCERTAINTY
from tests.support import table

pytestmark = pytest.mark.xdist_group("other_libraries")
LOANS = table("credit").head(600).assign(good=lambda t: (t.Status == "good") * 1)
WHOLE = LOANS.dropna()
NUMBERS = WHOLE[["Age", "Income", "Amount"]]
SHIPS = table("ships")


@pytest.fixture(scope="module")
def sm():
    return pytest.importorskip("statsmodels.api")


FITS = {
    "ols": lambda sm: sm.formula.ols("Price ~ np.log(Amount) * Job + C(Time)", WHOLE).fit(),
    "robust": lambda sm: sm.formula.ols("Price ~ bs(Age, 4) + Q('Amount')", WHOLE).fit("qr", "HC3"),
    "logit": lambda sm: sm.formula.logit("good ~ Age + Income + Records", WHOLE).fit(disp=0),
    "probit": lambda sm: sm.formula.probit("good ~ Age + Records", WHOLE).fit(disp=0),
    "gamma": lambda sm: sm.formula.glm(
        "Price ~ Amount + Home", WHOLE, family=sm.families.Gamma(sm.families.links.Log())
    ).fit(),
    "nb": lambda sm: sm.formula.negativebinomial("Seniority ~ Age + Job", WHOLE).fit(disp=0),
}


@pytest.mark.parametrize("name", FITS)
def test_predictions_and_coefficients(sm, name):
    results = FITS[name](sm)
    model = ex.wrap(results, WHOLE, results.model.endog_names)
    assert_allclose(model.predict(WHOLE), results.predict(WHOLE))
    found = ex.explain(model, "coefficients", level=0.9).table
    own = slice(results.model.exog.shape[1])
    assert_allclose(found["estimate"], results.params[own])
    assert_allclose(found["se"], results.bse[own])
    assert_allclose(found[["lower", "upper"]], results.conf_int(0.1)[own])
    assert model.get(REFIT)


def test_bands_are_statsmodels_own(sm):
    results = sm.formula.glm("good ~ Age + Job", WHOLE, family=sm.families.Binomial()).fit()
    row = WHOLE.head(1)
    model = ex.wrap(results, WHOLE, "good")
    curve = ex.explain(
        model, "partial_dependence", data=row, grid={"Age": [20, 60]}, features="Age"
    )
    own = results.get_prediction(row.iloc[[0, 0]].assign(Age=[20, 60])).conf_int()
    assert_allclose(curve.table[["lower", "upper"]], own)


def test_an_additive_logit_has_no_interaction(sm):
    results = sm.formula.logit("good ~ Seniority + Income + Records", LOANS).fit(disp=0)
    model = ex.wrap(results, LOANS, "Status")
    assert len(model.rows) == results.nobs and model.require(ADDITIVE) == {0, 1, 2}
    report = ex.report(model)
    assert not report.failures and "interaction" not in set(report.claims["kind"])
    crossed = ex.wrap(FITS["ols"](sm), WHOLE, "Price")
    assert [crossed.schema.names[at] for at in crossed.require(ADDITIVE)] == ["Time"]


@pytest.mark.parametrize("link", ["Logit", "CLogLog"])
@pytest.mark.parametrize("positive", ["bad", "good"])
def test_text_outcomes_count_their_first_level_as_success(sm, link, positive):
    family = sm.families.Binomial(getattr(sm.families.links, link)())
    results = sm.formula.glm("Status ~ Age + Records", WHOLE, family=family).fit()
    model = ex.wrap(results, WHOLE, "Status", positive=positive)
    of_bad, sign = results.predict(WHOLE), 1 if positive == "bad" else -1
    assert_allclose(model.predict(WHOLE), of_bad if positive == "bad" else 1 - of_bad)
    assert_allclose(ex.explain(model, "coefficients").table["estimate"], sign * results.params)


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("with_constant", [False, True])
def test_plain_columns_with_or_without_their_constant(sm, as_array, with_constant):
    plain = NUMBERS.to_numpy() if as_array else NUMBERS
    results = sm.Logit(WHOLE["good"], sm.add_constant(plain)).fit(disp=0)
    model = ex.wrap(results, sm.add_constant(plain) if with_constant else plain, WHOLE["good"])
    assert len(model.features) == 3 and not any("const" in note for note in model.notes)
    assert_allclose(model.predict(model.data), results.predict())
    assert_allclose(model.require(UNCERTAINTY).covariance, results.cov_params())


@pytest.mark.parametrize("role", ["exposure", "offset"])
def test_the_exposure_of_the_fit_is_found(sm, role):
    given = {role: SHIPS["service"] if role == "exposure" else np.log(SHIPS["service"])}
    formula, family = "incidents ~ type + C(year)", sm.families.Poisson()
    results = sm.formula.glm(formula, SHIPS, family=family, **given).fit()
    discrete = sm.formula.poisson("incidents ~ type", SHIPS, **given).fit(disp=0)
    own = discrete.predict()
    discrete.remove_data()
    assert_allclose(ex.wrap(discrete, SHIPS).predict(SHIPS), own)
    model = ex.wrap(results, SHIPS.tail(20), "incidents")
    assert_allclose(model.predict(SHIPS.tail(20)), results.fittedvalues.tail(20))
    unnamed = ex.wrap(results, SHIPS.drop(columns="service"), "incidents")
    assert_allclose(unnamed.predict(unnamed.data), results.fittedvalues)
    with pytest.raises(ex.ExplainerError, match=f"fitted with an {role}"):
        ex.wrap(results, SHIPS.drop(columns="service").tail(20), "incidents")


def test_a_model_of_the_log_is_not_scored_against_the_price(sm):
    results = sm.formula.ols("np.log(Price) ~ Amount", WHOLE).fit()
    with pytest.raises(ex.NotApplicable, match="log of Price"):
        ex.explain(ex.wrap(results, WHOLE, "Price"), "performance")
    assert len(ex.explain(ex.wrap(results, WHOLE, np.log(WHOLE["Price"])), "performance").table)


def test_what_it_cannot_take(sm):
    with pytest.raises(ex.ExplainerError, match="not fitted"):
        ex.wrap(sm.formula.ols("Price ~ Age", WHOLE), WHOLE)
    with pytest.raises(ex.ExplainerError, match="pilot"):
        ex.wrap(FITS["ols"](sm), WHOLE).predict(WHOLE.assign(Job="pilot"))


def test_a_rare_level_stays_off_a_public_page(sm):
    rows = WHOLE.assign(Job=["a secret", *WHOLE["Job"][1:]])
    model = ex.wrap(sm.formula.ols("Price ~ Age + C(Job)", rows).fit(), rows, "Price")
    assert ex.explain(model, "coefficients").public().table["term"].tolist() == ["Age"]


@pytest.mark.parametrize(
    ("estimator", "target", "family"),
    [
        (linear_model.LinearRegression(), "Price", "Gaussian"),
        (linear_model.LogisticRegression(C=1e12, solver="newton-cholesky"), "good", "Binomial"),
        (linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky"), "Seniority", "Poisson"),
    ],
)
def test_scikit_learn_has_the_same_standard_errors(sm, estimator, target, family):
    weights = WHOLE["Time"] / 48
    estimator.fit(NUMBERS, WHOLE[target], sample_weight=weights)
    found = ex.explain(ex.wrap(estimator, NUMBERS, WHOLE[target], weights=weights), "coefficients")
    family = getattr(sm.families, family)()
    own = sm.GLM(WHOLE[target], sm.add_constant(NUMBERS), family, var_weights=weights).fit()
    assert_allclose(found.table["se"], own.bse, rtol=1e-3)
