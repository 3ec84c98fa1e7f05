import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from explainer_core.data.associations import STRONG, association
from explainer_core.data.preparation import Roles, prepare
from tests.support import mixed_table, table


def rows_of(**columns):
    frame = pd.DataFrame(columns)
    roles = Roles(target="y", features=tuple(columns))
    return prepare(frame.assign(y=np.arange(len(frame))), roles)[0]


def test_numbers_get_absolute_spearman():
    frame = table("boston").drop(columns="medv")
    expected = frame.corr(method="spearman").abs()
    assert_allclose(association(rows_of(**frame)), expected, atol=1e-12)


def test_a_number_and_a_category_get_the_adjusted_correlation_ratio():
    frame = table("credit")[["Job", "Income"]]
    known = frame.fillna({"Job": "gap"}).dropna()
    groups = [part for _, part in known["Income"].rank().groupby(known["Job"])]
    f, between = stats.f_oneway(*groups).statistic, len(groups) - 1
    expected = np.sqrt((f - 1) / (f + (len(known) - len(groups)) / between))
    assert association(rows_of(**frame))[0, 1] == pytest.approx(expected, abs=1e-12)


def test_categories_get_corrected_cramers_v():
    frame = table("credit")[["Home", "Marital"]]
    counts = pd.crosstab(*(frame[name].fillna("gap") for name in frame))
    n, (r, k) = len(frame), counts.shape
    phi2 = stats.chi2_contingency(counts).statistic / n - (r - 1) * (k - 1) / (n - 1)
    expected = np.sqrt(phi2 / min(size - (size - 1) ** 2 / (n - 1) - 1 for size in (r, k)))
    assert association(rows_of(**frame))[0, 1] == pytest.approx(expected, abs=1e-12)


def test_many_levels_alone_are_no_association():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 1500, (2, 3000)).astype(str)
    matrix = association(rows_of(a=a, b=b, x=rng.normal(size=3000), copy=a))
    assert max(matrix[0, 1], matrix[0, 2], matrix[1, 2]) < STRONG / 2
    assert matrix[0, 3] == pytest.approx(1)


def test_numbers_that_hardly_overlap_get_zero():
    x = np.arange(20.0)
    rows = rows_of(a=np.where(x < 11, x, np.nan), b=np.where(x > 8, x, np.nan), c=1e12 + x)
    assert_allclose(association(rows), [[1, 0, 1], [0, 1, 1], [1, 1, 1]])


def test_a_number_that_differs_only_by_its_gaps_counts_as_a_category():
    x = np.arange(100.0)
    assert association(rows_of(x=x, flag=np.where(x < 50, 1, np.nan)))[0, 1] > STRONG


def test_the_subsample_does_not_fall_in_step_with_a_cycle():
    phase = np.arange(40_000) % 4
    assert association(rows_of(a=phase, b=phase * 2.0))[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("n_rows", [4, 10, 300])
def test_is_symmetric_bounded_and_follows_the_features_asked_for(n_rows):
    rows = rows_of(**mixed_table(n_rows=n_rows).drop(columns="y"))
    matrix = association(rows)
    assert np.array_equal(matrix, matrix.T)
    assert ((matrix >= 0) & (matrix <= 1)).all()
    for chosen in ([2, 0], [2], [3, 2], []):
        assert_allclose(association(rows, chosen), matrix[np.ix_(chosen, chosen)], atol=1e-12)
