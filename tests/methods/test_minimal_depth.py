from functools import cache

import numpy as np
import pandas as pd
import pytest

import explainer_core as ex
from explainer_core.plugin import TREES
from tests.reference_forest import reference_forest
from tests.support import mixed_table, opaque

FORESTS = ["boston", "iris", "stumps"]


def matrix_of(result, names):
    return result.table.pivot(index="feature", columns="feature_2", values="estimate").loc[
        names, names
    ]


@cache
def fitted(backend, task):
    return ex.fit(backend, mixed_table(task, 120), "y", n_trees=6, max_depth=5)


def plain_depths(model):
    """The mean minimal depths and the matrix, by recursion straight from the definitions."""
    trees, count = model.require(TREES), len(model.features)
    nodes = trees.nodes

    def below(at, depth=0):
        yield nodes["feature"][at], depth
        if nodes["column"][at] >= 0:
            yield from below(nodes["left"][at], depth + 1)
            yield from below(nodes["right"][at], depth + 1)

    def first_splits(at):
        found = list(below(at))
        height = max(depth for _, depth in found)
        first = [min([d for f, d in found if f == j], default=height) for j in range(count)]
        return np.array(first), height

    def maximal(at, feature):
        if nodes["feature"][at] == feature:
            yield at
        elif nodes["column"][at] >= 0:
            yield from maximal(nodes["left"][at], feature)
            yield from maximal(nodes["right"][at], feature)

    depths, matrices = [], []
    for root in trees.roots[:-1][nodes["column"][trees.roots[:-1]] >= 0]:
        matrix = np.ones((count, count))
        for feature in range(count):
            for top in maximal(root, feature):
                matrix[feature] = np.minimum(matrix[feature], np.divide(*first_splits(top)))
        first, height = first_splits(root)
        np.fill_diagonal(matrix, first / height)
        depths.append(first)
        matrices.append(matrix)
    return np.mean(depths, axis=0), np.mean(matrices, axis=0)


@pytest.mark.parametrize("name", FORESTS)
def test_depths_equal_r(name):
    model, expected = reference_forest(name)
    table = ex.explain(model, "minimal_depth").table
    assert table["estimate"].is_monotonic_increasing
    table = table.set_index("feature").loc[model.schema.names]
    assert table["estimate"].tolist() == pytest.approx(expected["minimal_depth"], abs=1e-9)
    selected = np.array(expected["minimal_depth"]) <= expected["threshold"]["nonconservative"]
    assert table["selected"].tolist() == selected.tolist()


@pytest.mark.parametrize("name", FORESTS)
@pytest.mark.parametrize(("rule", "key"), [("theorem", "threshold"), ("legacy", "threshold_2016")])
def test_every_threshold_equals_r(name, rule, key):
    model, expected = reference_forest(name)
    for variant, value in expected[key].items():
        options = {"conservative": not variant.startswith("non"), "one_se": "1se" in variant}
        table = ex.explain(model, "minimal_depth", rule=rule, **options).table
        assert table["threshold"].tolist() == pytest.approx([value] * len(table), abs=1e-9)


@pytest.mark.parametrize("name", FORESTS)
def test_interaction_matrix_equals_r(name):
    model, expected = reference_forest(name)
    matrix = matrix_of(ex.explain(model, "depth_interactions"), model.schema.names)
    np.testing.assert_allclose(matrix, expected["interaction"], rtol=0, atol=1e-9)


@pytest.mark.parametrize("backend", ["forest", "xgboost"])
@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_dummies_and_boosted_trees_follow_the_definitions(backend, task):
    model = fitted(backend, task)
    depths, matrix = plain_depths(model)
    table = ex.explain(model, "minimal_depth").table.set_index("feature")
    np.testing.assert_allclose(table["estimate"][model.schema.names], depths)
    found = matrix_of(ex.explain(model, "depth_interactions"), model.schema.names)
    np.testing.assert_allclose(found, matrix)


def test_chosen_features_give_that_part_of_the_matrix():
    model, names = reference_forest("boston")[0], ["zn", "rm", "nox"]
    part = ex.explain(model, "depth_interactions", features=names)
    assert part.table["feature"].unique().tolist() == ["rm", "nox", "zn"]
    whole = ex.explain(model, "depth_interactions")
    pd.testing.assert_frame_equal(matrix_of(part, names), matrix_of(whole, names))


def test_one_feature_lies_at_the_root():
    model = ex.fit("forest", mixed_table(n_rows=10), "y", features=["x"], n_trees=10)
    row = ex.explain(model, "minimal_depth").table.iloc[0]
    assert (row["estimate"], row["threshold"], row["selected"]) == (0, 0, True)
    assert ex.explain(model, "depth_interactions").table["estimate"].tolist() == [0]


def test_trees_with_no_split_are_counted():
    notes = ex.explain(reference_forest("stumps")[0], "minimal_depth").notes
    assert any("3 trees with no split" in note for note in notes)


@pytest.mark.parametrize("method", ["minimal_depth", "depth_interactions", "gain_importance"])
def test_models_with_no_splits_or_no_trees_are_refused(method):
    model = ex.fit("forest", mixed_table(n_rows=30), "y", n_trees=3, min_samples_split=100)
    with pytest.raises(ex.NotApplicable, match="has a split"):
        ex.explain(model, method)
    with pytest.raises(ex.NotApplicable, match="needs trees"):
        ex.explain(opaque(model), method)


def test_shuffled_targets_give_each_feature_its_own_depth_by_chance():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 6))).add_prefix("x")
    frame["cause"] = rng.random(300) < 0.5
    frame["y"] = frame["cause"] + rng.normal(size=300)
    model = ex.fit("forest", frame, "y", n_trees=40, max_features=3, min_samples_leaf=3)
    found = ex.explain(model, "minimal_depth", shuffles=19).table.set_index("feature")
    assert list(found.index[found["selected"]]) == ["cause"]
    assert found["within_threshold"].sum() > 1 and found["chance_depth"].idxmax() == "cause"
    with pytest.raises(ex.ExplainerError, match="Give 19 or more"):
        ex.explain(model, "minimal_depth", shuffles=5)
    grouped = ex.fit("forest", frame, "y", n_trees=10, group_by=np.arange(300) // 3)
    with pytest.raises(ex.NotApplicable, match="neither grouped"):
        ex.explain(grouped, "minimal_depth", shuffles=19)
