"""The averaged GLM against slow obvious versions, and on data that go wrong."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import explainer_core as ex
from explainer_backends.averaged_glm import AveragedGlm, kernels
from explainer_backends.averaged_glm.fitter import Fitter
from explainer_backends.averaged_glm.search import search
from explainer_core.linear.families.base import Family
from explainer_core.plugin import UNCERTAINTY
from tests.support import mixed_table, table


def numbers(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x"), rng


def fit(data, **options):
    return ex.fit(
        "averaged_glm", data, **({} if "formula" in options else {"target": "y"}), **options
    )


def noted(model, *words):
    return any(all(word in note for word in words) for note in model.notes)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_every_subset_equals_a_plain_fit(family):
    data, rng = numbers(700, 5)
    signal = data["x0"] * 2 - data["x1"] * 0.2
    y = (
        signal + rng.normal(size=700)
        if family == "gaussian"
        else rng.random(700) < special.expit(signal)
    )
    ranking = fit(data.assign(y=y), family=family).estimator.ranking().set_index("terms")
    for names in (names for size in range(6) for names in combinations(data, size)):
        X, beta = np.column_stack([np.ones(700), data[list(names)]]), np.zeros(len(names) + 1)
        if family == "gaussian":
            expected = -350 * (np.log(2 * np.pi * np.linalg.lstsq(X, y)[1][0] / 700) + 1)
        else:
            for _ in range(12):
                mu = special.expit(X @ beta)
                beta += np.linalg.solve(X.T * (mu * (1 - mu)) @ X, X.T @ (y - mu))
            expected = np.log(np.where(y, mu, 1 - mu)).sum()
        assert_allclose(ranking.loc[" + ".join(names) or "(Intercept)", "log_lik"], expected, 1e-10)


def test_the_rules_for_the_set():
    cement = table("cement")
    sizes = [
        fit(cement, **rule).estimator.n_models
        for rule in (
            {},
            {"cumulative_weight": 0.1},
            {"cumulative_weight": 1},
            {"delta": 0},
            {"delta": 7},
            {"top": 99},
        )
    ]
    assert sizes == [5, 1, 16, 1, 5, 16]


def test_a_fixed_interaction_brings_its_margins():
    model = fit(table("cement"), formula="y ~ X1*X2 + X3", fixed=["X2:X1"])
    assert set(model.estimator.ranking()["terms"]) == {"X1 + X2 + X1:X2", "X1 + X2 + X1:X2 + X3"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 2, "delta": 3}, "Give only one"),
        ({"tune": True, "weighting": "arm"}, "tune chooses"),
        ({"criterion": "QAICc"}, "estimates its own dispersion"),
        ({"dispersion": 2}, "only with criterion"),
        ({"fixed": ["X9"]}, "Unknown"),
        ({"fixed": ["X1:X2"]}, "Unknown fixed term"),
        ({"fixed": ["X1", "X2"], "max_terms": 1}, "fix fewer"),
    ],
)
def test_conflicting_options_are_named(options, message):
    with pytest.raises(ex.ExplainerError, match=message):
        fit(table("cement"), **options)


def test_a_million_subsets_are_searched_and_more_are_refused():
    data, rng = numbers(200, 30)
    data["y"] = data.iloc[:, :16].sum(axis=1) + rng.normal(size=200)
    model = fit(data.drop(columns=data.columns[20:30]), formula="y ~ .")
    assert model.estimator.n_ranked == 2**20
    assert set(model.estimator.importance()["term"][:16]) == set(data.columns[:16])
    with pytest.raises(ex.ExplainerError, match=r"4,194,304.*fixed.*max_terms.*narrow"):
        fit(data, formula="y ~ .")
    assert fit(data, formula="y ~ .", max_terms=2).estimator.n_ranked == 1 + 30 + 435


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_a_wide_table_is_narrowed_and_keeps_every_strong_term(task):
    data, rng = numbers(3000, 120)
    signal = data.iloc[:, 100:115].sum(axis=1) + rng.logistic(size=3000)
    model = fit(data.assign(y=signal if task == "regression" else signal > 0))
    importance = model.estimator.importance().set_index("term")["estimate"]
    assert_allclose(importance[data.columns[100:115]], 1)
    assert noted(model, "narrowed", "120 terms", "left out")


def test_narrowing_respects_marginality():
    data, rng = numbers(400, 9)
    data["y"] = data["x0"] + data["x1"] + 2 * data["x0"] * data["x1"] + rng.normal(size=400)
    estimator = fit(data, formula="y ~ .^2", narrow=True).estimator
    for terms in estimator.ranking()["terms"].str.split(" + ", regex=False):
        assert all(part in terms for term in terms for part in term.split(":"))
    assert "x0:x1" in estimator.ranking(1)["terms"][0]


def test_more_columns_than_rows():
    data, rng = numbers(20, 60)
    model = fit(data.assign(y=10 * data["x7"] + rng.normal(size=20)))
    assert model.estimator.importance()["term"][0] == "x7"
    assert np.isfinite(model.estimator.coefficients()["se"]).all()


def test_too_few_rows_cannot_win():
    model = fit(table("cement").head(6))
    assert model.estimator.ranking()["df"].max() == 4
    assert noted(model, "too few for their AICc")
    with pytest.raises(ex.ExplainerError, match="No candidate"):
        fit(table("cement").head(3))


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_aliased_terms_are_never_ranked_together(family):
    model = fit(table("cement").eval("total = X1 + X2"), family=family)
    assert noted(model, "aliased", "X1 + X2 + total")
    assert model.estimator.n_ranked == 28
    assert set(model.estimator.left_out()["problem"]) == {"aliased"}


def test_an_aliased_column_leaves_the_rest_of_its_term():
    data = mixed_table().dropna()
    data["red"] = data["colour"] == "red"
    model = fit(data, formula="y ~ x + red + colour", fixed=["x", "red", "colour"])
    assert noted(model, "Aliased", "colourred")
    assert_allclose(model.predict(data), fit(data, formula="y ~ x + colour", top=1).predict(data))


def test_complete_separation_is_left_out_unless_kept():
    data, _ = numbers(80, 3)
    data["y"] = data["x1"] > 0
    model = fit(data)
    assert noted(model, "complete separation", "such as x1.")
    assert not model.estimator.ranking()["terms"].str.contains("x1").any()
    kept = ex.explain(fit(data, separated="keep"), "model_ranking")
    assert kept.table["terms"][0] == "x1"
    assert "complete separation" in kept.summary()


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_level_with_one_outcome_is_named(family):
    data, rng = numbers(300, 2)
    data["kind"] = rng.choice(list("abc"), 300)
    data["y"] = (rng.random(300) < 0.5) * (data["kind"] != "c") * 1
    model = fit(data, family=family)
    assert noted(model, "ranking holds 4 candidates with separation", "such as kind.")
    assert model.predict(data)[data["kind"] == "c"].max() < 1e-6
    assert fit(data, family=family, separated="drop").estimator.n_ranked == 4


def test_a_fit_that_fails_is_left_out(monkeypatch):
    plain = Fitter.fit

    def failing(self, columns, **wanted):
        fits = plain(self, columns, **wanted)
        fits.status[(fits.columns == 1).any(axis=1)] = kernels.FAILED
        return fits

    monkeypatch.setattr(Fitter, "fit", failing)
    model = fit(table("cement"), family="gamma")
    assert noted(model, "8 candidates that did not converge", "X1.")
    assert "X1" not in set(model.estimator.coefficients()["term"])


def test_overdispersion_and_an_exact_fit_are_named():
    counts = {"formula": "incidents ~ year", "exposure": "service", "family": "poisson"}
    assert noted(fit(table("ships"), **counts), "QAICc")
    exact = fit(table("cement").eval("y = X1 + 2 * X3"))
    assert noted(exact, "X1 + X3 fits the target exactly")


@pytest.mark.parametrize("options", [{}, {"family": "gamma"}, {"link": "log"}])
@pytest.mark.parametrize("unit", [1e12, 1e-12])
def test_units_change_nothing(unit, options):
    cement = table("cement")
    moved = (cement * unit).assign(X2=cement["X2"] + 1e12)
    ours, plain = (fit(d, **options).estimator.predict(d) for d in (moved, cement))
    assert_allclose(ours / unit, plain, rtol=1e-5)


def test_a_nearly_exact_fit_still_tells_the_models_apart():
    data, rng = numbers(200, 3)
    data["y"] = 1e8 * data["x0"] + data["x1"] + rng.normal(size=200)
    ours, plain = (fit(d, fixed="x0").estimator for d in (data, data.eval("y = y - 1e8 * x0")))
    assert_allclose(ours.ranking()["criterion"], plain.ranking()["criterion"], rtol=1e-6)


@pytest.mark.parametrize("task", ["regression", "binary"])
@pytest.mark.parametrize(
    "weighting", ["bootstrap", "stacking", "jackknife", "bates_granger", "arm", "cos_squared"]
)
def test_weightings_are_seeded_and_add_up(weighting, task):
    data = mixed_table(task, 120).dropna()
    options = {"weighting": weighting, "top": 4, "resamples": 12}
    one, two = (fit(data, threads=threads, **options).estimator for threads in (1, 2))
    assert_allclose(one.weights.sum(), 1)
    assert np.array_equal(one.weights, two.weights)
    assert weighting == "bates_granger" or one.weights.min() >= 0
    assert (one.coefficients()["se"] > 0).all()


@pytest.mark.parametrize("weighting", ["bootstrap", "stacking", "jackknife", "arm"])
def test_weightings_find_the_true_model(weighting):
    data, rng = numbers(200, 2)
    data["y"] = data["x0"] + data["x1"] + rng.normal(size=200)
    assert fit(data, weighting=weighting, top=4, resamples=20).estimator.weights[0] > 0.85


def test_the_band_uses_the_revised_variance_and_the_model_pickles():
    ships = table("ships")
    settings = {"formula": "incidents ~ .", "exposure": "service", "interval": "mumin"}
    model = pickle.loads(pickle.dumps(fit(ships, **settings)))
    uncertainty = model.require(UNCERTAINTY)
    se = uncertainty.se(uncertainty.design(model.rows.X))
    assert_allclose(se, model.estimator.predict(ships, "link", combine="predictions")["se"])
    assert "lower" in ex.explain(model, "partial_dependence").table
    assert fit(table("cement"), average="conditional").get(UNCERTAINTY) is None


def test_a_row_with_a_gap_is_predicted_as_missing():
    data = mixed_table().set_axis([0] * 300)
    model = fit(data)
    assert_allclose(model.estimator.predict(data)["estimate"], model.predict(data))
    assert np.isnan(model.predict(data)).sum() == 300 - len(model.rows) > 0


def test_narrowing_keeps_many_modest_terms():
    data, rng = numbers(1000, 60)
    data["y"] = data.iloc[:, :30].sum(axis=1) * 0.2 + rng.normal(size=1000)
    result = ex.explain(fit(data), "model_ranking", max_models=10)
    assert set(data.columns[:30]) <= set(result.table["terms"][0].split(" + "))
    assert "shared terms)" in result.tables["best"]["terms"][0]


@pytest.mark.parametrize("seed", range(6))
def test_bounds_find_the_same_best_models_as_fitting_all(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(200, 8)) + rng.normal(size=(200, 1))).add_prefix("x")
    frame["g"] = rng.choice(list("abc"), 200, p=[0.6, 0.38, 0.02])
    eta = frame.iloc[:, :4] @ rng.normal(0, 0.5, 4)
    family = ("binomial", "poisson", "gamma")[seed % 3]
    y = [
        eta + rng.logistic(size=200) > 0,
        rng.poisson(np.exp(eta / 2)),
        rng.gamma(2, np.exp(eta / 2)),
    ][seed % 3]
    rows = ex.fit(
        "averaged_glm", frame, y, family=family, link=None if seed % 3 == 0 else "log"
    ).rows
    family = Family.of(rows, family, None if seed % 3 == 0 else "log")
    whole, few = (search(rows, family, AveragedGlm(), best) for best in (None, 10))
    assert len(few.order) < len(whole.order) / 2
    np.testing.assert_array_equal(few.order[:10], whole.order[:10])


def test_folds_pass_over_candidates_with_no_weight_and_predict_the_same():
    frame, rng = numbers(400, 8)
    frame["g"] = rng.integers(20, size=400).astype(str)
    frame["y"] = frame["x0"] + 0.3 * frame["x1"] + rng.logistic(size=400) > 2.5
    whole = ex.fit("averaged_glm", frame, "y")
    quick = whole.recipe.for_folds()(whole.rows)
    assert (whole.estimator.search.problem > 0).sum() == 256  # A level with no event.
    assert len(quick.estimator.search.order) <= len(whole.estimator.search.order) / 2
    assert_allclose(quick.predict(frame), whole.predict(frame), atol=1e-4)
    # A conditional average listens to the poorest model that holds a term.
    careful = ex.fit("averaged_glm", frame, "y", rank_all=False, average="conditional", top=3)
    assert len(careful.estimator.search.order) == 512
