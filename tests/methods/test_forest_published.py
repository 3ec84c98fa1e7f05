"""A Boston forest of our own against the figures published with randomForestSRC 2.2.0."""

from functools import cache

import numpy as np
import pytest

import explainer_core as ex
from tests.support import table

ORDER = "rm lstat crim dis nox ptratio age tax indus black rad zn chas".split()  # noqa: SIM905
DEPTHS = [1.168, 1.196, 2.463, 2.596, 2.618, 2.945, 3.555, 3.659, 3.680, 3.769, 6.251]
#: In hundredths, with rows and columns in ORDER.
MATRIX = [
    [8, 15, 20, 19, 23, 25, 23, 25, 31, 25, 43, 57, 71],
    [15, 8, 18, 16, 20, 26, 22, 25, 30, 24, 44, 59, 68],
    [25, 21, 16, 26, 32, 47, 29, 48, 49, 32, 63, 78, 79],
    [21, 21, 28, 17, 33, 38, 27, 38, 41, 31, 57, 72, 81],
    [29, 25, 27, 29, 17, 51, 34, 50, 54, 36, 66, 79, 82],
    [26, 27, 34, 33, 43, 19, 33, 43, 47, 38, 62, 73, 85],
    [27, 29, 31, 32, 41, 45, 23, 45, 44, 36, 65, 78, 84],
    [32, 36, 42, 40, 50, 51, 41, 24, 54, 46, 66, 75, 88],
    [35, 36, 43, 41, 51, 52, 41, 53, 24, 46, 67, 77, 85],
    [37, 34, 39, 39, 52, 59, 39, 61, 58, 24, 73, 87, 88],
    [62, 65, 69, 69, 79, 77, 68, 77, 79, 72, 40, 91, 95],
    [80, 84, 84, 84, 90, 88, 83, 88, 89, 85, 93, 54, 99],
    [82, 80, 83, 83, 88, 91, 83, 91, 92, 85, 94, 98, 63],
]


@cache
def forest():
    options = {"n_trees": 1000, "max_features": 5, "min_samples_split": 6}
    return ex.fit("forest", table("boston"), "medv", seed=1, **options)


def test_size_and_error_of_the_forest():
    leaves = np.mean([tree.get_n_leaves() for tree in forest().estimator.estimators_])
    assert leaves == pytest.approx(104.16, abs=7)
    whole = ex.explain(forest(), "vimp", features=["rm"], block_size="all", repeats=1)
    assert whole.details["baseline"] == pytest.approx(10.83, abs=1.2)


def test_minimal_depths_and_thresholds():
    legacy = ex.explain(forest(), "minimal_depth", rule="legacy").table.set_index("feature")
    assert legacy["estimate"][ORDER[:11]].tolist() == pytest.approx(DEPTHS, abs=0.45)
    assert legacy["threshold"].iloc[0] == pytest.approx(6.749, abs=0.1)
    assert set(legacy.index[legacy["selected"]]) == set(ORDER[:11])
    default = ex.explain(forest(), "minimal_depth").table
    assert default["threshold"][0] == pytest.approx(2.919, abs=0.1)


def test_interaction_matrix():
    found = ex.explain(forest(), "depth_interactions").table
    matrix = found.pivot(index="feature", columns="feature_2", values="estimate").loc[ORDER, ORDER]
    np.testing.assert_allclose(matrix, np.array(MATRIX) / 100, rtol=0, atol=0.08)


def test_single_and_paired_importance():
    single = ex.explain(forest(), "vimp").table
    assert single["feature"][:2].tolist() == ["lstat", "rm"]
    assert single["estimate"][0] == pytest.approx(57.4, abs=12)
    assert single["estimate"][1] == pytest.approx(37.5, abs=4)
    pairs = ex.explain(forest(), "vimp_pairs").table.set_index(["feature", "feature_2"])
    assert len(pairs) == 78
    assert pairs["paired"]["lstat", "rm"] == pytest.approx(96.9, abs=9)
