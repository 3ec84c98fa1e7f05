"""The glm backend, and what it shares with the others: families, defaults and formulas."""

import pickle

import attrs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

import explainer_core as ex
from explainer_core.linear import tweedie
from explainer_core.linear.families.base import FAMILIES, Family
from explainer_core.models.links import LINKS
from explainer_core.plugin import ADDITIVE, UNCERTAINTY
from tests.benchmarks import linear_coverage
from tests.published import simulated
from tests.support import table

ROWS = simulated(0)
backends = pytest.mark.parametrize("backend", ["glm", "gam", "averaged_glm"])


def codes(model):
    return [note.code for note in model.notes]


@pytest.mark.parametrize(
    ("name", "link"),
    [
        (name, link)
        for name in ("binomial", "nb", "tweedie", "beta")
        for link in FAMILIES[name].links
    ],
)
def test_closed_derivatives_equal_differences_of_the_deviance(name, link):
    family, rng = FAMILIES[name](LINKS[link], 0.7), np.random.default_rng(0)
    y, eta = rng.uniform(0.1, 0.9, 20), family.link.apply(rng.uniform(0.1, 0.8, 20))
    before, here, after = (family.derivatives(y, family.means(eta + h)) for h in (-1e-5, 0, 1e-5))
    low, high = (family.unit_deviance(y, family.means(eta + h)) for h in (-1e-5, 1e-5))
    assert_allclose(here[0], (low - high) / 4e-5, atol=1e-7)
    assert_allclose(here[2].value, (before[0] - after[0]) / 2e-5, atol=1e-6)
    for at in (1, 2):
        assert_allclose(here[at].slope, (after[at].value - before[at].value) / 2e-5, atol=1e-5)
    if name != "beta":
        assert_allclose(here[1].value, Family.derivatives(family, y, family.means(eta))[1].value)


@pytest.mark.parametrize(("power", "scale"), [(1.2, 1.0), (1.5, 0.01), (1.8, 0.3)])
def test_tweedie_s_density_adds_up_to_its_distribution_function(power, scale):
    family = FAMILIES["tweedie"](LINKS["log"], special.logit((power - 1.01) / 0.98))
    one = np.ones(1)

    def density(y):
        deviance = family.deviance(y * one, 2 * one, one)
        return np.exp(family.log_lik_at(deviance, y * one, one, scale))

    total = density(0) + integrate.quad(density, 0, 2.1, points=[1.5])[0]
    assert tweedie.cumulative(2.1 * one, 2 * one, power, scale * one) == pytest.approx(total, 1e-6)


def test_count_distributions_equal_scipy_s():
    y, mu, ones = np.arange(6.0), np.linspace(0.5, 4, 6), np.ones(6)
    for name, theirs in (
        ("poisson", stats.poisson(mu)),
        ("nb", stats.nbinom(np.e, np.e / (np.e + mu))),
    ):
        found = FAMILIES[name](LINKS["log"], 1.0).cumulative(y, mu, ones, 1.0)
        assert_allclose(found, [theirs.cdf(y - 1), theirs.cdf(y)])
    found = FAMILIES["binomial"](LINKS["logit"]).cumulative(y / 5, mu / 5, 5 * ones, 1.0)
    assert_allclose(found, stats.binom(5, mu / 5).cdf([y - 1, y]))


@backends
def test_overdispersed_counts_get_a_family_that_allows_for_it(backend):
    ticks, settings = table("grouseticks"), {"formula": "TICKS ~ factor(YEAR) + HEIGHT"}
    model = ex.fit(backend, ticks, **settings)
    chosen = model.provenance["options"]
    assert chosen["family"] in ("nb", "quasipoisson") and "family" in codes(model)
    assert model.predict(ticks).min() > 0 and "overdispersion" not in codes(model)
    again = ex.fit(backend, ticks, **chosen)
    assert_allclose(again.predict(ticks), model.predict(ticks), rtol=1e-3)
    named = ex.fit(backend, ticks, family="poisson", **settings)
    assert "overdispersion" in codes(named) and named.provenance["options"]["family"] == "poisson"


@backends
def test_overdispersed_trials_get_the_quasi_binomial(backend):
    model = ex.fit(backend, ROWS, formula="cbind(loose, trials - loose) ~ x + g")
    chosen = model.provenance["options"]
    assert chosen["family"] == "quasibinomial"
    assert chosen.get("criterion") == {"gam": "reml", "averaged_glm": "QAICc"}.get(backend)


@pytest.mark.parametrize(
    "values",
    [
        lambda rng: rng.lognormal(12, 0.5, 400).round(),
        lambda rng: rng.integers(18, 80, 400),
        lambda rng: rng.choice([1, 2, 3, 4, 5], 400, p=[0.5, 0.2, 0.15, 0.1, 0.05]),
        lambda rng: rng.exponential(size=400),
    ],
    ids=["prices", "ages", "ratings", "amounts"],
)
def test_other_numbers_stay_gaussian(values):
    model = ex.fit("glm", ROWS[["x"]], values(np.random.default_rng(0)))
    assert model.provenance["options"]["family"] == "gaussian"


@backends
def test_default_intervals_on_overdispersed_counts_cover(backend):
    found = linear_coverage.count_coverage(40, backend, "nb")
    # The goal is 92%, which tests/benchmarks/linear_coverage.py measures more finely.
    assert min(found["slope"], found["risk"]) >= 0.9 and found["noise"] <= 0.15


def test_averaged_coefficients_cover_where_mumin_s_do_not():
    ours, mumin = (
        linear_coverage.averaged_coverage(100, interval=i) for i in ("covering", "mumin")
    )
    assert ours[1:5].mean() >= 0.92 > 0.85 > mumin[1:5].mean()


def test_named_or_correlated_terms_are_kept_apart():
    cement = table("cement")
    by_name = ex.fit("averaged_glm", cement, "y", apart=[["X1", "X3"], ["X2", "X4"]])
    by_size = ex.fit("averaged_glm", cement, "y", max_correlation=0.8)
    pd.testing.assert_frame_equal(by_name.estimator.ranking(), by_size.estimator.ranking())
    assert by_name.estimator.n_ranked == 9 and "X1 with X3 or X2 with X4" in by_size.notes[0]
    # Each interval comes from a model that could have been a candidate.
    assert (by_name.estimator.largest["se"].drop("(Intercept)") < 0.2).all()
    fixed = ex.fit("averaged_glm", cement, "y", apart=["X1", "X3"], fixed="X3")
    assert not fixed.estimator.ranking()["terms"].str.contains("X1").any()
    with pytest.raises(ex.ExplainerError, match="at most one is fixed"):
        ex.fit("averaged_glm", cement, "y", apart=["X1", "X3"], fixed=["X1", "X3"])


@pytest.mark.parametrize("formula", ["log(amount) ~ .", "cbind(yes, no) ~ ."])
@pytest.mark.parametrize("backend", ["glm", "xgboost"])
def test_the_left_side_is_worked_out_for_new_rows_and_is_no_feature(backend, formula):
    rows = ROWS[["x", "g", *(["amount"] if "log" in formula else ["yes", "no"])]]
    model = ex.fit(
        backend, rows[:300], formula=formula, **{"n_trees": 5} if backend != "glm" else {}
    )
    assert list(model.features) == ["x", "g"] and len(model.predict(rows[["x", "g"]])) == 400
    scores = ex.explain(model, "performance", data=rows[300:]).table.set_index("metric")
    new = rows[300:]
    truth = np.log(new["amount"]) if "log" in formula else new["yes"] / (new["yes"] + new["no"])
    weights = None if "log" in formula else new["yes"] + new["no"]
    squares = np.average((truth - model.predict(new)) ** 2, weights=weights)
    assert scores["estimate"]["rmse"] == pytest.approx(np.sqrt(squares))


def test_trees_take_only_plain_terms():
    model = ex.fit("forest", ROWS, formula="y ~ x + factor(trials)", n_trees=5)
    assert [f.is_category for f in model.features.values()] == [False, True]
    with pytest.raises(ex.ExplainerError, match=r"Write x \+ z in place of te\(x,z\)"):
        ex.fit("forest", ROWS, formula="y ~ te(x, z)")


def test_a_risk_model_predicts_no_chance_above_one():
    model = ex.fit("glm", ROWS, formula="rare ~ x", link="log")
    assert model.predict(pd.DataFrame({"x": [-1e3, 1e3]})).max() == 1


@pytest.mark.parametrize("backend", ["glm", "gam"])
@pytest.mark.parametrize("family", ["nb", "tweedie", "quasipoisson"])
def test_a_level_of_zeros_and_counts_with_no_overdispersion_are_fitted(backend, family):
    rng = np.random.default_rng(0)
    rows = ROWS.assign(y=rng.binomial(8, 0.3 + ROWS["x"] / 3) * (ROWS["g"] != "b"))
    model = ex.fit(backend, rows, formula="y ~ g + x", family=family)
    plain = ex.fit("glm", rows, formula="y ~ g + x", family="poisson")
    assert_allclose(model.predict(rows), plain.predict(rows), atol=0.02)
    assert not any("settled" in note for note in model.notes)


@pytest.mark.parametrize("family", ["nb", "tweedie", "beta"])
def test_weights_count_rows(family):
    rows, y = ROWS[:150].assign(w=lambda r: r.index % 3 + 1), {"nb": "wide", "tweedie": "rain"}
    settings = {"formula": f"{y.get(family, 'share')} ~ x + g", "family": family}
    weighted = ex.fit("glm", rows, weights="w", **settings).estimator
    repeated = ex.fit(
        "glm", rows.loc[rows.index.repeat(rows["w"])], group_by=False, **settings
    ).estimator
    assert_allclose(
        *(m.coefficients()[["estimate", "se"]] for m in (weighted, repeated)), rtol=1e-3
    )


RICH = 'wide ~ g + s(x, by=g) + te(z, u) + s(day, bs="cc") + ns(v, 3) + (1|site)'


def test_a_rich_refit_may_lack_levels_and_hold_constants():
    model = ex.fit("gam", ROWS, formula=RICH)
    at = model.schema.positions
    rows = model.rows.take((model.rows.X[:, at["g"]] != 0) & (model.rows.X[:, at["site"]] > 4))
    for constant in ([], ["z", "v"], ["x", "day", "site"]):
        X = rows.X.copy()
        X[:, [at[name] for name in constant]] = X[0, [at[name] for name in constant]]
        assert np.isfinite(model.recipe(attrs.evolve(rows, X=X)).evaluate(model.rows.X)).all()
    assert model.require(ADDITIVE) == {at[name] for name in ("day", "v", "site")}
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(ROWS), model.predict(ROWS))
    pytest.importorskip("pygam")
    with pytest.raises(ex.NotApplicable, match=r"te\(z,u\), s\(site\) and the nb family"):
        _ = model.estimator


def test_shuffling_the_outer_of_two_nested_groups_adds_none():
    rows = ROWS.assign(unit=ROWS["site"] + ROWS["plot"])
    unique, reused = (ex.fit("gam", rows, formula=f"y ~ (1|site/{u})") for u in ("unit", "plot"))
    assert_allclose(unique.predict(rows), reused.predict(rows), atol=1e-6)
    X = unique.rows.X.copy()
    X[:, 0] = np.random.default_rng(0).permutation(X[:, 0])
    again = unique.recipe(attrs.evolve(unique.rows, X=X))
    assert len(again.require(UNCERTAINTY).covariance) == 1 + 25 + 75


def test_random_effects_can_be_left_out_and_a_new_group_gets_none():
    rows = ROWS.assign(code=ROWS["site"].str[1:].astype(int))
    model = ex.fit("gam", rows, formula="y ~ s(x) + (1|code)")
    typical = ex.fit("gam", rows, formula='y ~ s(x) + s(site, bs="re")', random_effects=False)
    effects = ex.explain(model, "smooth_terms").tables["random_effects"]["estimate"].to_numpy()
    assert_allclose(model.predict(rows) - typical.predict(rows), effects[rows["code"]], atol=1e-8)
    assert_allclose(model.predict(rows.assign(code=99)), typical.predict(rows))
    assert not typical.require(UNCERTAINTY).design(typical.rows.X)[:, -25:].any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"formula": "y ~ s(x)", "method": "REML"}, 'criterion="reml"'),
        ({"formula": "y ~ lag(x)"}, "shift"),
        ({"formula": "y ~ s(x, sp=1)"}, "but no sp"),
        ({"formula": "y ~ s(x)", "knots": {"x": [0, 1]}}, "in knots"),
        ({"formula": 'y ~ s(x, bs="cr", k=5)', "knots": {"x": [0, 0.5, 1]}}, "needs 5 knots"),
        ({"formula": "event ~ s(x)", "family": "beta"}, "strictly between"),
        ({"formula": "cbind(yes, no) ~ x", "family": "nb"}, "cbind.. is for"),
        ({"formula": "cbind(yes, no) ~ x", "weights": "hours"}, "trials are the weights"),
        ({"formula": "log(count) ~ x"}, "above zero"),
        ({"formula": "log(amount) ~ s(amount)"}, "both sides"),
        ({"formula": "y ~ s(x, k=1/0)"}, "fixed number"),
    ],
)
def test_mistakes_get_the_right_hint(settings, message):
    with pytest.raises(ex.ExplainerError, match=message):
        ex.fit("gam", ROWS, **settings)


def test_an_ordered_rating_says_how_it_is_fitted():
    grades = ROWS["g"].map({"a": "Very poor", "b": "fair", "c": "good"})
    for target, said in [
        (ROWS.index % 5 + 1, "as a number"),
        (ROWS["stage"], "unordered classes"),
        (grades, "unordered classes"),
    ]:
        notes = ex.fit("forest", ROWS[["x"]], target, n_trees=3).notes
        assert [said in note for note in notes if note.code == "rating"] == [True]
    for target in (ROWS["g"], ROWS["day"], ROWS["event"]):
        assert "rating" not in codes(ex.fit("forest", ROWS[["x"]], target, n_trees=3))


def test_a_model_with_the_inverse_link_pickles():
    model = ex.fit("glm", ROWS.assign(y=ROWS["share"] + 1), formula="y ~ x", family="gamma")
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(ROWS), model.predict(ROWS))


def test_averaged_bands_cover_where_mumin_s_do_not():
    ours, mumin = (
        linear_coverage.averaged_band_coverage(60, interval=i) for i in ("covering", "mumin")
    )
    assert ours[1:5].mean() >= 0.92 > 0.88 > mumin[1:5].mean()
