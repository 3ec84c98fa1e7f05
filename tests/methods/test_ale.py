import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import explainer_core as ex
from explainer_core.engine.study import Study
from explainer_core.plugin.registry import default_registry
from explainer_methods.ale.steps import order_by_likeness
from tests.support import mixed_table


@pytest.fixture(scope="module", params=["regression", "binary", "multiclass"])
def forest(request):
    return ex.fit("forest", mixed_table(request.param), "y", n_trees=10)


def twins(n_rows=2000):
    rng = np.random.default_rng(0)
    a = rng.uniform(size=n_rows)
    return pd.DataFrame({"a": a, "b": a + rng.normal(0, 0.01, n_rows), "c": rng.random(n_rows)})


def test_equals_the_definition(forest):
    table = ex.explain(forest, "ale", features="x", grid=7).table
    edges, frame = table["value"].unique(), forest.data
    bins = pd.cut(frame["x"], edges, include_lowest=True, labels=False)
    change = forest.predict(frame.assign(x=edges[bins + 1]))
    change -= forest.predict(frame.assign(x=edges[bins]))
    steps = pd.DataFrame(change).groupby(bins).mean().to_numpy()
    estimate = table["estimate"].to_numpy().reshape(len(edges), -1)
    assert_allclose(np.diff(estimate, axis=0), steps, atol=1e-12)
    assert_allclose(np.interp(frame["x"], edges, estimate[:, 0]).mean(), 0, atol=1e-12)


def test_recovers_the_terms_of_an_additive_model_with_gaps_and_levels():
    frame = mixed_table().drop(columns="y")
    colours = {"red": 2.0, "green": -1.0, "blue": 0.5, "(missing)": 7.0}

    def function(f):
        colour = f["colour"].map(colours).fillna(7).astype(float)
        return f["x"] ** 2 + colour + (3 * f["noise"]).fillna(-20) + f["flag"]

    table = ex.explain(ex.wrap(function, frame), "ale").table
    curves = dict(list(table.groupby("feature")))
    terms = {
        "x": curves["x"]["value"] ** 2,
        "colour": curves["colour"]["level"].map(colours),
        "noise": (3 * curves["noise"]["value"]).fillna(-20),
        "flag": curves["flag"]["level"] == "True",
        "count": 0,
    }
    for name, term in terms.items():
        assert np.ptp(curves[name]["estimate"] - term) < 1e-10
    assert curves["noise"]["level"].iloc[-1] == "(missing)"
    assert_allclose(curves["colour"]["estimate"] @ curves["colour"]["share"], 0, atol=1e-12)


def test_ignores_what_the_model_does_far_from_the_data():
    model = ex.wrap(lambda f: f["a"] + 50 * (abs(f["a"] - f["b"]) > 0.3), twins())
    result = ex.explain(model, "ale", features="a")
    assert np.ptp(result.table["estimate"] - result.table["value"]) < 1e-12
    assert "a with b" in result.summary()
    assert "partial dependence" in result.summary()


def test_a_given_grid_is_used_exactly_even_where_no_row_lies():
    grid = [0.5, -3.0, 0.25, 9.0, 0.5, 8.0, 0.5000001]
    result = ex.explain(ex.wrap(lambda f: 2 * f["a"], twins()), "ale", grid={"a": grid})
    assert list(result.table["value"]) == grid
    assert np.ptp(result.table["estimate"] - 2 * np.array(grid)) < 1e-12
    assert "others stand in" in result.notes[0]


def test_levels_are_ordered_by_what_their_rows_are_like():
    members = [np.array([0]), np.array([1]), np.array([], int), np.array([2]), np.array([3])]
    order = order_by_likeness(members, np.array([[0.4], [1.0], [0.0], [0.6]]))
    assert order in ([3, 0, 4, 1, 2], [1, 4, 0, 3, 2])


@pytest.mark.parametrize("max_rows", [None, 1, 3])
def test_stays_finite_on_ten_rows_with_ties_and_gaps(max_rows):
    frame = pd.DataFrame(
        {
            "tied": [0.0] * 9 + [1],
            "same": 3.0,
            "sparse": [np.nan] * 9 + [2],
            "holes": [1, 2, np.nan, 2, 5, np.nan, 1, 2, 3, 3],
            "word": [*"aabbccdd", None, "e"],
        }
    )
    model = ex.wrap(lambda f: f["tied"] * f["holes"].fillna(9) + f["sparse"].isna(), frame)
    result = ex.explain(model, "ale", max_rows=max_rows)
    assert np.isfinite(result.table["estimate"]).all()
    assert set(result.table["feature"]) == set(frame)
    assert result.chart().to_dict()


def test_threads_change_nothing_and_it_draws(forest):
    one, two = (ex.explain(forest, "ale", threads=count) for count in (1, 2))
    assert one.table.equals(two.table)
    assert one.chart().to_dict()


def test_joins_the_report_only_for_correlated_features():
    def planned(frame):
        model = ex.wrap(lambda f: f["a"] * f["c"], frame)
        return Study.of(model, default_registry()).planned("ale")

    assert set(planned(twins())["features"]) == {"a", "b"}
    assert planned(twins().drop(columns="b")) is None
