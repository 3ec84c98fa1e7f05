"""The GAM backend's defaults, invariances and limits, and its pyGAM estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import explainer_core as ex
from explainer_backends.gam import likelihood
from explainer_backends.gam.criteria import Penalty, Quadratic, Score
from explainer_core.plugin import ADDITIVE, REFIT, UNCERTAINTY
from tests.support import table


def wavy(n_rows=300, n_columns=2):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    return rows.assign(y=5 + np.sin(2 * rows["x0"]) + 0.3 * rng.normal(size=n_rows))


def edf(model):
    return ex.explain(model, "smooth_terms", residuals=False).table["edf"].to_numpy()


def test_a_target_alone_smooths_the_numbers_with_enough_values():
    credit = table("credit").assign(Children=lambda rows: rows.index % 4)
    before = credit.copy()
    model = ex.fit("gam", credit, target="Status")
    assert {"s(Income)", "s(Time)", "Home", "Children"} <= set(model.provenance["terms"])
    assert model.provenance["options"]["family"] == "binomial"
    assert len(model.rows) == 4039 and "Left out 415 rows" in model.notes[0]
    # With an intercept and the canonical link, the mean prediction is the share of positives.
    assert np.nanmean(model.predict(credit)) == pytest.approx(model.rows.y.mean())
    pd.testing.assert_frame_equal(credit, before)


def test_a_number_with_three_values_may_peak_in_the_middle():
    frame = pd.DataFrame({"year": np.arange(300) % 3 + 95, "flag": np.arange(300) % 2})
    frame["y"] = np.choose(frame["year"] - 95, [4, 12, 1]) + np.random.default_rng(0).normal(
        size=300
    )
    model = ex.fit("gam", frame, "y")
    assert model.provenance["terms"] == ["s(year)", "flag"]
    assert model.predict(frame[:3]) == pytest.approx([4, 12, 1], abs=0.3)


@pytest.mark.parametrize("criterion", ["gcv", "reml"])
@pytest.mark.parametrize(("times", "plus"), [(1e-12, 0), (1e12, 0), (1, 1e12), (-1, 0)])
def test_units_change_nothing(times, plus, criterion):
    rows, moved = wavy(), wavy() * times + plus
    plain, other = (ex.fit("gam", r, target="y", criterion=criterion) for r in (rows, moved))
    assert_allclose(edf(other), edf(plain), atol=0.01)
    assert_allclose((other.predict(moved) - plus) / times, plain.predict(rows), atol=2e-3)


def test_poisson_weights_count_rows_and_gaussian_weights_have_no_unit():
    rows = wavy().assign(w=lambda r: r.index % 3 + 1, count=lambda r: r["y"].round())
    settings = {"formula": "count ~ s(x0)", "family": "poisson", "criterion": "reml"}
    weighted = ex.fit("gam", rows, weights="w", **settings)
    repeated = ex.fit("gam", rows.loc[rows.index.repeat(rows["w"])], **settings)
    assert_allclose(weighted.predict(rows), repeated.predict(rows), rtol=1e-4)
    small, large = (
        ex.fit("gam", rows, formula="y ~ s(x0)", weights=rows["w"] * c) for c in (1, 1e9)
    )
    assert_allclose(small.predict(rows), large.predict(rows), rtol=1e-6)


@pytest.mark.parametrize("criterion", ["GCV", "UBRE", "REML"])
def test_a_score_s_derivatives_equal_its_differences(criterion):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(40, 7)), rng.normal(size=40)
    members = np.eye(3)[[2, 0, 0, 0, 1, 1, 1], :2]
    members[3] = 1  # As in a tensor product, two penalties share a coefficient.
    gram = X.T @ X
    score = Score(
        criterion=criterion,
        quadratic=Quadratic(
            centre=np.zeros(7), deviance=y @ y, pull=y @ X, hessian=gram, information=gram
        ),
        penalty=Penalty(members * rng.uniform(1, 9, (7, 2)), np.zeros(7)),
        n_rows=40,
        scale_df=39.0,
        tilt=rng.normal(size=7),
    )
    at = np.array([1.0, 2.0])
    _, gradient, hessian = score(at)
    ups, downs = ([score(at + sign * step) for step in 1e-5 * np.eye(2)] for sign in (1, -1))
    first, second = (np.subtract([u[i] for u in ups], [d[i] for d in downs]) / 2e-5 for i in (0, 1))
    assert_allclose(gradient, first, rtol=1e-6)
    assert_allclose(hessian, second + (criterion == "GCV") * np.outer(first, first) / 40, rtol=1e-6)


def test_few_rows_shrink_the_smooths_and_too_few_are_refused():
    model = ex.fit("gam", wavy(10), target="y")
    assert "k = 3 for x0 and x1" in model.notes[0]
    assert np.isfinite(ex.explain(model, "smooth_terms").table["p_value"]).all()
    rows = wavy(30, 20)
    straight = ex.fit("gam", rows, target="y")
    assert "straight line" in straight.notes[0]
    X = np.column_stack([np.ones(30), rows.drop(columns="y")])
    assert_allclose(straight.predict(rows), X @ np.linalg.lstsq(X, rows["y"])[0])
    with pytest.raises(ex.NotApplicable, match="parametric"):
        ex.explain(straight, "smooth_terms")
    with pytest.raises(ex.ExplainerError, match="more rows than coefficients"):
        ex.fit("gam", wavy(10, 30), target="y")


def test_a_smooth_suits_its_distinct_values():
    rows = wavy().assign(four=lambda r: r.index % 4, two=lambda r: r.index % 2)
    model = ex.fit("gam", rows, formula="y ~ s(four) + s(two) + s(x0, k=40)")
    assert model.provenance["terms"] == ["s(four)", "two", "s(x0)"]
    assert list(ex.explain(model, "smooth_terms").table["k"]) == [4, 40]
    assert len(model.notes) == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"formula": "y ~ s(group)"}, "needs numbers"),
        ({"formula": "y ~ s(x0, k=1500)"}, "the limit is 1,000"),
        ({"formula": "y ~ s(x0)", "family": "poisson"}, "whole counts"),
        ({"formula": "group ~ s(x0)"}, "multiclass"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(ex.ExplainerError, match=message):
        ex.fit("gam", wavy().assign(group=list("abc") * 100), **settings)


@pytest.mark.parametrize("criterion", ["gcv", "reml"])
@pytest.mark.parametrize("rule", [lambda x: x > 0, lambda x: abs(x) > 0.7])
def test_separated_classes_are_predicted_and_flagged(rule, criterion):
    rows = wavy().assign(y=lambda r: rule(r["x0"]))
    model = ex.fit("gam", rows, target="y", criterion=criterion)
    assert_array_equal(model.predict(rows) > 0.5, rows["y"])
    assert "separate the outcomes" in model.notes[0]
    curves = ex.explain(model, "partial_dependence", grid=5).table
    assert curves["estimate"].between(curves["lower"], curves["upper"]).all()
    assert (curves["upper"] - curves["lower"])[curves["feature"] == "x0"].min() > 0.5


@pytest.mark.parametrize("criterion", ["gcv", "reml"])
def test_a_class_with_one_row_fits_no_worse_than_a_constant(criterion):
    rows = wavy().assign(y=lambda r: r.index == 3)
    model = ex.fit("gam", rows, formula="y ~ s(x0) + s(x1)", criterion=criterion)
    assert 0 <= ex.explain(model, "smooth_terms").details["deviance_explained"] <= 1


@pytest.mark.parametrize("criterion", ["gcv", "reml"])
@pytest.mark.parametrize(("family", "link"), [("gaussian", "identity"), ("gamma", "log")])
def test_an_exact_line_stays_a_line(family, link, criterion):
    rows = wavy().assign(y=lambda r: 2 * r["x0"] if link == "identity" else np.exp(r["x0"]))
    model = ex.fit("gam", rows, target="y", family=family, link=link, criterion=criterion)
    assert_allclose(model.predict(rows), rows["y"], atol=1e-8)
    assert_allclose(edf(model), 1, atol=0.01)


@pytest.mark.parametrize("far", [1e2, 1e4, 1e5, 1e8, -1e12])
def test_one_far_value_leaves_the_rest_of_the_curve(far):
    rows = wavy()
    model = ex.fit("gam", rows.assign(x0=rows["x0"].mask(rows.index == 0, far)), target="y")
    errors = model.predict(rows[1:]) - 5 - np.sin(2 * rows["x0"][1:])
    assert np.sqrt(np.mean(errors**2)) < 0.12


def test_a_line_that_is_there_twice_is_fitted_once():
    rows = wavy()
    once, twice = (ex.fit("gam", rows, formula=f) for f in ("y ~ s(x0)", "y ~ x0 + s(x0)"))
    assert_allclose(twice.predict(rows), once.predict(rows), atol=1e-4)
    assert "linear part of s(x0)" in twice.notes[0]


def test_a_refit_may_lack_a_level_and_hold_a_constant():
    rows = wavy().assign(group=list("abc") * 100)
    rows.loc[rows["group"] != "a", "x1"] = 0.0
    model = ex.fit("gam", rows, target="y")
    again = model.require(REFIT)(model.rows.take(model.rows.X[:, 2] > 0))
    direct = ex.fit("gam", rows[rows["group"] != "a"], formula="y ~ s(x0) + group")
    assert_allclose(again.predict(direct.data), direct.predict(direct.data), rtol=1e-6)
    assert np.isfinite(again.predict(rows)).all()


def test_threads_blocks_and_pickling_change_no_digit(monkeypatch):
    rows = wavy(21_000).assign(y=lambda r: r["y"] > 5)
    model = ex.fit("gam", rows, target="y", threads=1)
    monkeypatch.setattr(likelihood, "_KEPT_CELLS", 0)
    other = pickle.loads(pickle.dumps(ex.fit("gam", rows, target="y", threads=3)))
    assert_array_equal(other.predict(rows), model.predict(rows))


@pytest.mark.parametrize(
    "settings",
    [
        {"formula": "y ~ s(x0) + group * x1"},
        {"formula": "event ~ s(x0) + log(time)"},
        {"formula": "count ~ group + s(x0) + s(x1)", "exposure": "time"},
        {"formula": "y ~ s(x0)", "family": "gamma", "link": "log"},
        {"formula": "y ~ x0"},
    ],
)
def test_the_estimator_is_a_pygam_model_with_our_predictions_and_intervals(settings, capsys):
    pygam = pytest.importorskip("pygam")

    rows = wavy().assign(group=list("abc") * 100, time=lambda r: 1 + r.index / 300)
    rows = rows.assign(event=rows["y"] + rows["x1"] > 5, count=(rows["y"] * rows["time"]).round())
    model = ex.fit("gam", rows, **settings)
    estimator, X, uncertainty = model.estimator, model.rows.X, model.require(UNCERTAINTY)
    assert isinstance(estimator, pygam.GAM)
    assert_allclose(estimator.predict_mu(X), model.predict(rows))
    half = special.ndtri(0.975) * uncertainty.se(uncertainty.design(X))
    limits = model.predict(rows, "link")[:, None] + np.outer(half, [-1, 1])
    assert_allclose(estimator.confidence_intervals(X), model.link.inverse(limits))
    assert estimator.partial_dependence(0, width=0.95)[1].shape == (100, 2)
    with pytest.warns(UserWarning, match="KNOWN BUG"):
        estimator.summary()
    assert model.provenance["terms"][0] in capsys.readouterr().out
    if "exposure" not in settings:
        # pyGAM's own solver, given our columns and penalties, is a witness for the coefficients.
        del estimator.coef_
        assert_allclose(
            estimator.fit(X, model.rows.y).predict_mu(X), model.predict(rows), rtol=1e-3
        )


def test_interacting_features_are_not_additive():
    rows = wavy().assign(group=list("abc") * 100)
    assert ex.fit("gam", rows, formula="y ~ s(x0) + group * x1").require(ADDITIVE) == {0}


@pytest.mark.parametrize("feature", ["x0", "x1"])
def test_partial_dependence_bands_equal_the_delta_method_done_slowly(feature):
    rows = wavy().assign(group=list("abc") * 100, y=lambda r: r["y"] + r["x1"] > 5)
    model = ex.fit("gam", rows, formula="y ~ s(x0) + group * x1")
    uncertainty = model.require(UNCERTAINTY)
    for point in ex.explain(
        model, "partial_dependence", features=[feature], grid=4
    ).table.itertuples():
        moved = rows.assign(**{feature: point.value})
        design, eta = uncertainty.design(model.schema.encode(moved)), model.predict(moved, "link")

        def mean_log_odds(step, design=design, eta=eta):
            return special.logit(special.expit(eta + design @ step).mean())

        steps = 1e-6 * np.eye(design.shape[1])
        gradient = np.array([mean_log_odds(s) - mean_log_odds(-s) for s in steps]) / 2e-6
        half = special.ndtri(0.975) * np.sqrt(gradient @ uncertainty.covariance @ gradient)
        wanted = special.expit(mean_log_odds(0 * gradient) + np.array([-half, 0, half]))
        assert_allclose([point.lower, point.estimate, point.upper], wanted, rtol=1e-6)


def test_a_wide_category_leaves_the_smooths_their_size():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.uniform(size=1950), "shop": (np.arange(1950) % 650).astype(str)})
    rows["y"] = np.sin(6 * rows["x"]) + rng.normal(0, 0.1, len(rows))
    assert ex.fit("gam", rows, "y").provenance["terms"] == ["s(x)", "shop"]
