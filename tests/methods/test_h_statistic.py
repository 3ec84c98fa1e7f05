import attrs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_core.engine.study import Study
from explainer_core.plugin import ADDITIVE
from explainer_core.plugin.registry import default_registry
from tests.support import mixed_table, opaque, table


@pytest.fixture(scope="module", params=["regression", "binary", "multiclass"])
def forest(request):
    return ex.fit("forest", mixed_table(request.param, 70), "y", n_trees=10)


def of_function(function, columns="abcd", n_rows=60):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, len(columns))))
    return ex.wrap(function, X.set_axis(list(columns), axis=1))


def by_definition(model, joint, first, second):
    X = model.rows.X

    def dependence(columns):
        kept = np.isin(np.arange(X.shape[1]), columns)
        values = np.array([model.evaluate(np.where(kept, row, X)).mean(axis=0) for row in X])
        return values - values.mean(axis=0)

    whole = dependence(joint)
    unexplained = ((whole - dependence(first) - dependence(second)) ** 2).mean(axis=0)
    return unexplained / (whole**2).mean(axis=0), np.sqrt(unexplained)


def test_equals_the_definition(forest):
    result = ex.explain(forest, "h_statistic")
    pair = result.table.query("feature == 'colour' and feature_2 == 'noise'")
    single = result.tables["overall"].query("feature == 'noise'")
    for found, sets in ((pair, ([2, 4], [2], [4])), (single, (range(5), [4], range(4)))):
        h_squared, strength = by_definition(forest, *sets)
        assert_allclose(found["h_squared"], h_squared, rtol=1e-8)
        assert_allclose(found["estimate"], np.sqrt(h_squared), rtol=1e-8)
        assert_allclose(found["strength"], strength, rtol=1e-8)


def test_tree_path_equals_plain_path_and_draws(forest):
    fast, plain = (ex.explain(model, "h_statistic") for model in (forest, opaque(forest)))
    pd.testing.assert_frame_equal(fast.table, plain.table, atol=1e-10, rtol=0)
    pd.testing.assert_frame_equal(fast.tables["overall"], plain.tables["overall"], atol=1e-10)
    assert fast.chart().to_dict()["$schema"]


def test_a_pure_product_scores_one():
    X = pd.DataFrame({"a": [-1.0, -1, 1, 1], "b": [-1.0, 1, -1, 1]})
    pairs = ex.explain(ex.wrap(lambda f: 3 * f["a"] * f["b"], X), "h_statistic").table
    assert_allclose(pairs[["estimate", "strength"]], [[1, 3]])


@pytest.mark.parametrize(
    "function",
    [
        lambda f: np.sin(f["a"]) + f["b"] ** 2,
        lambda f: 1e12 + f["a"] + f["b"],
        lambda f: 1e-12 * (f["a"] + f["b"]),
        lambda f: (100 + f["a"] + 1e-4 * f["b"] + 1e-4 * f["c"]).to_numpy(np.float32),
        lambda f: np.full(len(f), 0.1),
        lambda f: np.zeros(len(f)),
    ],
)
def test_additive_and_constant_surfaces_score_exactly_zero(function):
    result = ex.explain(of_function(function), "h_statistic")
    for part in (result.table, result.tables["overall"]):
        assert (part[["estimate", "strength"]] == 0).all(axis=None)
    assert result.summary().startswith("No interaction")
    assert result.chart().to_dict()


def test_stumps_score_exactly_zero():
    model = ex.fit("forest", mixed_table(), "y", n_trees=50, max_depth=1)
    assert not ex.explain(model, "h_statistic").table["estimate"].any()


@pytest.mark.parametrize("size", [1e-12, 1, 1e12])
def test_weak_features_do_not_top_the_ranking(size):
    model = of_function(lambda f: size * (5 * f["a"] + f["a"] * f["b"] + 0.01 * f["c"] * f["d"]))
    pairs = ex.explain(model, "h_statistic").table
    assert list(pairs["feature"] + pairs["feature_2"])[:2] == ["ab", "cd"]
    assert pairs["estimate"][1] > 0.9 > pairs["estimate"][0] > 0


def test_pairs_the_features_that_interact_most():
    model = of_function(lambda f: 9 * f["a"] + f["h"] * f["i"], "abcdefghi")
    result = ex.explain(model, "h_statistic", top=2)
    assert result.table[["feature", "feature_2"]].to_numpy().tolist() == [["h", "i"]]
    assert len(result.tables["overall"]) == 9
    assert "2 features that interact most" in result.notes[0]
    one = ex.explain(model, "h_statistic", features="i").table
    assert set(one["feature"]) == {"i"}
    assert one["feature_2"][0] == "h"


def test_additive_features_cost_no_prediction_and_stay_out_of_the_report():
    def refuse(X):
        raise AssertionError("predicted")

    model = attrs.evolve(
        of_function(lambda f: f["a"]), predictor=refuse, capabilities={ADDITIVE: {0, 1, 2, 3}}
    )
    assert not ex.explain(model, "h_statistic").table["estimate"].any()
    assert Study.of(model, default_registry()).planned("h_statistic") is None


def test_a_log_link_and_an_exposure_are_not_interactions():
    pytest.importorskip("xgboost")
    ships = table("ships").query("service > 0")
    options = {"objective": "count:poisson", "max_depth": 1, "early_stopping": None}
    model = ex.fit("xgboost", ships, "incidents", exposure="service", n_trees=40, **options)
    for variant in (model, opaque(model)):
        link = ex.explain(variant, "h_statistic")
        assert not link.table["estimate"].any()
        assert not link.tables["overall"]["estimate"].any()
    assert ex.explain(model, "h_statistic", scale="response").table["estimate"][0] > 0


def test_refusals():
    with pytest.raises(ex.NotApplicable, match="two features"):
        ex.explain(of_function(lambda f: f["a"], "a"), "h_statistic")
    with pytest.raises(ex.ExplainerError, match="Lower max_rows"):
        ex.explain(of_function(lambda f: f["a"], n_rows=20_001), "h_statistic", max_rows=None)
