"""A row of weight 2 counts as two rows, and no model is scored on a remnant of its rows."""

import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

import explainer_core as ex
from explainer_core.data.weighted import quantile
from explainer_core.models.bags import are_even
from tests.support import mixed_table
from tests.versions import needs

REQUESTS = [
    ("partial_dependence", {}),
    ("partial_dependence", {"grid": 7, "typical": True}),
    ("partial_dependence", {"features": ["x", "colour"], "surface": True}),
    ("ale", {}),
    ("coplot", {"feature": "x", "given": "count", "partial": True}),
    ("h_statistic", {"features": ["x", "flag", "count"], "max_rows": None}),
    ("relative_risk", {}),
    ("relative_risk", {"marginal": True}),
    ("overview", {}),
]


def with_and_as_copies(kind):
    """One fitted model on weighted rows, and on each row as often as its weight says."""
    frame = mixed_table(n_rows=90).assign(w=lambda d: 1 + 4 * d.flag + (d.x > 0))
    model = ex.fit("gam" if kind == "gam" else "forest", frame, "y", weights="w")
    model = model if kind != "plain" else attrs.evolve(model, capabilities={})
    copies = model.data.loc[model.data.index.repeat(model.data["w"])].drop(columns="w")
    if kind == "gam":
        model = attrs.evolve(model, rows=ex.Rows.encode(model.schema, model.data))
    kept = {key: held for key, held in model.capabilities.items() if "bag" not in key.name}
    model = attrs.evolve(model, capabilities=kept)
    return model, attrs.evolve(model, rows=ex.Rows.encode(model.schema, copies))


@pytest.mark.parametrize("kind", ["trees", "plain", "gam"])
def test_weights_count_as_copies(kind):
    models = with_and_as_copies(kind)
    for method, options in REQUESTS:
        weighted, copied = (ex.explain(model, method, **options).table for model in models)
        shared = [name for name in copied if name not in ("count", "share_missing")]
        pd.testing.assert_frame_equal(weighted[shared], copied[shared], obj=method, atol=1e-7)
    weighted, copied = (ex.explain(model, "variable_dependence") for model in models)
    for name in ("trend", "boxes"):
        ours, right = (
            r.tables[name].drop(columns="n_rows").query("feature != 'x' and feature != 'noise'")
            for r in (weighted, copied)
        )
        pd.testing.assert_frame_equal(ours.reset_index(drop=True), right.reset_index(drop=True))


@pytest.mark.parametrize("is_additive", [True, False])
def test_shap_weighs_its_baseline_and_its_importance(is_additive):
    frame = mixed_table(n_rows=40)[["x", "count", "y"]]
    X, w = frame.drop(columns="y"), np.where(frame["x"] > 0, 9, 1)
    line = LinearRegression().fit(X, frame["y"])
    result = ex.explain(ex.wrap(line if is_additive else line.predict, X, weights=w), "shap")
    assert result.table["baseline"][0] == pytest.approx(np.average(line.predict(X), weights=w))
    right = np.average(abs(line.coef_[0] * (X["x"] - np.average(X["x"], weights=w))), weights=w)
    assert result.tables["importance"].set_index("feature")["estimate"]["x"] == pytest.approx(right)


def test_an_option_gives_plain_means():
    X = pd.DataFrame({"g": [0, 1] * 20, "x": np.linspace(0, 1, 40)})
    model = ex.wrap(lambda d: np.where(d.g, d.x, -d.x), X, weights=np.where(X.g, 3.0, 1.0))
    means = [
        ex.explain(model, "partial_dependence", grid={"x": [1]}, **options).table["estimate"][0]
        for options in ({}, {"weighted": False})
    ]
    assert means == pytest.approx([0.5, 0])


@pytest.mark.parametrize("method", ["linear", "lower", "nearest", "inverted_cdf"])
def test_weighted_quantiles(method):
    rng, shares = np.random.default_rng(0), np.linspace(0, 1, 14)
    values, counts = rng.normal(size=31), rng.integers(0, 5, 31)
    right = np.quantile(values.repeat(counts), shares, method=method)
    np.testing.assert_allclose(quantile(values, shares, counts.astype(float), method), right)


def loans(count, cut, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(count, 3)), columns=list("abc"))
    return X, (2 * X.a + X.b + rng.normal(size=count) > cut) * 1


@pytest.mark.parametrize("cut", [2.8, 4.3])
def test_a_balanced_forest_is_scored_as_new_rows_would_score_it(cut):
    (X, y), (X_new, y_new) = loans(800, cut, 0), loans(3000, cut, 1)
    own = RandomForestClassifier(60, class_weight="balanced", random_state=0).fit(X, y)
    weights = np.where(y, (1 - y.mean()) / y.mean(), 1)
    for model in (
        ex.wrap(own, X, y),
        ex.fit("forest", X, y.rename("y"), weights=weights, n_trees=60),
    ):
        result = ex.explain(model, "performance")
        auc = result.table.set_index("metric")["estimate"]["auc"]
        assert auc == pytest.approx(roc_auc_score(y_new, model.predict(X_new)), abs=0.06)
        assert result.provenance["rows_used"] == 800
        assert ex.explain(model, "vimp").table["feature"][0] == "a"
        assert ex.explain(model, "error_curve").table["n_rows"].iloc[-1] == 800


def test_a_remnant_that_cannot_be_cross_validated_is_declined():
    needs("sklearn", "1.9", "weights leave the bags even")
    X, y = loans(400, 0, 0)
    y, heavy = X.a * np.sign(X.b), np.where(X.b > 1.2, 500.0, 1.0)
    own = RandomForestRegressor(40, max_depth=3, random_state=0).fit(X, y, sample_weight=heavy)
    assert (
        ex.explain(ex.wrap(own, X, y, weights=heavy), "performance").details["source"]
        == "cross-validated"
    )
    with pytest.raises(ex.NotApplicable, match=r"remnant.*holdout"):
        ex.explain(ex.wrap(own, X, y), "performance")


def test_even_bags_raise_no_alarm():
    rng, rows = np.random.default_rng(0), ex.fit("forest", *loans(300, 3, 0), n_trees=1).rows
    for n_trees in rng.integers(1, 60, 200):
        weighted = attrs.evolve(rows, weights=rng.lognormal(0, 2, 300))
        assert are_even(rng.random((n_trees, 300)) < 0.368, weighted)


def test_the_baseline_is_called_what_it_is():
    X, y = loans(600, 2.8, 0)
    for balance in (None, "balanced"):
        own = RandomForestClassifier(20, class_weight=balance, random_state=0).fit(X, y)
        result = ex.explain(ex.wrap(own, X, y), "shap")
        average = own.predict_proba(X)[:, 1].mean()
        told = f"The average prediction is about {average:.3g}" in " ".join(result.notes)
        assert told == (abs(result.table["baseline"][0] - average) > 0.03) == bool(balance)
        assert "average prediction" not in result.reading
