"""Random trees with gaps, category splits and dummies, against a walk written out in Python."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from explainer_core.base.errors import NotApplicable
from explainer_core.trees import sweeping
from explainer_core.trees.ensemble import Tree, TreeEnsemble

SOURCE = [0, 1, 2, 2]


def inputs(X):
    return np.column_stack([X, abs(X[:, 2] - 2)])


def random_tree(rng, output):
    left, right = [-1], [-1]
    for _ in range(rng.integers(0, 25)):
        leaf = rng.choice(np.flatnonzero(np.array(left) < 0))
        left[leaf], right[leaf] = rng.permutation([len(left), len(left) + 1])
        left += [-1, -1]
        right += [-1, -1]
    size = len(left)
    column = rng.integers(0, 4, size)
    by_level = np.flatnonzero((column == 1) & (np.array(left) >= 0))
    return Tree(
        column=column,
        threshold=rng.integers(0, 5, size).astype(float),
        left=np.array(left),
        right=np.array(right),
        value=rng.normal(size=size),
        cover=np.ones(size),
        missing_left=rng.random(size) < 0.5,
        categories={at: (rng.choice(4, 2), rng.random() < 0.5) for at in by_level},
        output=output,
    )


def walk(trees, X):
    total = np.zeros((len(X), 2))
    for row, z in enumerate(inputs(X)):
        for tree in trees:
            at = 0
            while tree.left[at] >= 0:
                x = z[tree.column[at]]
                if np.isnan(x):
                    left = tree.missing_left[at]
                elif at in tree.categories:
                    left = (x in tree.categories[at][0]) == tree.categories[at][1]
                else:
                    left = x <= tree.threshold[at]
                at = tree.left[at] if left else tree.right[at]
            total[row, tree.output] += tree.value[at]
    return total + np.array([1, 2])


@pytest.mark.parametrize("seed", range(8))
def test_flat_trees_and_both_sweeps_equal_a_plain_walk(seed):
    rng = np.random.default_rng(seed)
    trees = [random_tree(rng, at % 2) for at in range(6)]
    flat = TreeEnsemble.build(trees, source=SOURCE, averaged=False, base=[1, 2], transform=inputs)
    X, points = (rng.choice([0, 1, 2, 3, 4, 5, np.nan], (n, 3)) for n in (70, 9))
    assert_allclose(flat.predict(X), walk(trees, X))
    groups = [([2], points[:, [2]]), ([0, 1], points[:, :2])]
    plan = sweeping.Pass.of(flat, X[0], groups)
    each, summed = sweeping.by_row(flat, X, plan, None), sweeping.summed(flat, X, plan, None)
    for g, (features, values) in enumerate(groups):
        for at, point in enumerate(values):
            moved = X.copy()
            moved[:, features] = point
            expected = walk(trees, moved)
            assert_allclose(each[:, g, at], expected, atol=1e-10)
            assert_allclose(summed[g, at], expected.sum(axis=0), atol=1e-9)


def test_trees_that_predict_otherwise_are_refused():
    rng = np.random.default_rng(0)
    flat = TreeEnsemble.build([random_tree(rng, 0)], source=SOURCE, averaged=True, transform=inputs)
    X = rng.random((20, 3))
    assert flat.checked(X, flat.predict) is flat
    with pytest.raises(NotApplicable):
        flat.checked(X, lambda X: flat.predict(X) + 1e-4)
