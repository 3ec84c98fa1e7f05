"""How strongly columns go together, on one scale for numbers and categories."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from explainer_core.data.rows import Rows

#: From this association up, two features are called strongly correlated.
STRONG = 0.6
#: Enough to place an association within about 0.02.
SAMPLED_ROWS = 10_000
_PARTNER_ROWS, _PARTNER_COLUMNS = 2_000, 300
#: Fewer rows than this line up perfectly by chance too often.
_FEWEST_ROWS = 5


def association(rows: Rows, features: Sequence[int] | None = None) -> np.ndarray:
    """A symmetric matrix in 0 to 1 for the features at these positions, or for all of them.

    Two numbers get their absolute Spearman correlation, a number and a category the correlation
    ratio of the ranks, and two categories Cramér's V. The last two are corrected for what many
    levels would explain by chance. A category's gap is a level; a number's is left out pair by
    pair. Long tables are read at `SAMPLED_ROWS` evenly spread rows.
    """
    chosen = list(range(len(rows.schema.features)) if features is None else features)
    sample = rows.X[np.ix_(spread_evenly(len(rows), SAMPLED_ROWS), np.array(chosen, np.intp))]
    return column_association(sample, [rows.schema.features[at].is_category for at in chosen])


def column_association(
    columns: np.ndarray, is_category: Sequence[bool], first_is_ranked: bool = False
) -> np.ndarray:
    """`association` for any encoded columns, on all their rows. The first may hold ranks."""
    # A number with one value can differ only by its gaps.
    is_flat = np.fmin.reduce(columns, initial=np.inf) == np.fmax.reduce(columns, initial=-np.inf)
    is_category = list(is_flat | np.array(is_category, dtype=bool))
    numbers = [at for at, category in enumerate(is_category) if not category]
    codes = {
        at: np.unique(columns[:, at], return_inverse=True)[1]
        for at, category in enumerate(is_category)
        if category
    }
    ranks = pd.DataFrame(columns[:, numbers]).rank().to_numpy(copy=True)
    if first_is_ranked and not is_category[0]:
        ranks[:, 0] = columns[:, 0]
    seen = np.isfinite(ranks).astype(float)
    ranks = np.nan_to_num(ranks - (seen.sum(axis=0) + 1) / 2)

    matrix = np.zeros((len(is_category), len(is_category)))
    if len(columns) >= _FEWEST_ROWS:
        with np.errstate(divide="ignore", invalid="ignore"):
            matrix[np.ix_(numbers, numbers)] = _spearman(ranks, seen)
            for at, levels in codes.items():
                matrix[at, numbers] = _correlation_ratios(levels, ranks, seen)
        for first, second in combinations(codes, 2):
            matrix[first, second] = _cramers_v(codes[first], codes[second])
    matrix = np.clip(np.nan_to_num(matrix, posinf=0), 0, 1)
    matrix = np.maximum(matrix, matrix.T)
    np.fill_diagonal(matrix, 1)
    return matrix


def spread_evenly(count: int, most: int) -> np.ndarray:
    """At most `most` sorted positions, one from each equal stretch, and always the same ones."""
    if count <= most:
        return np.arange(count)
    # A fixed stride would see only one phase of a column that repeats, such as a weekday.
    edges = np.arange(most + 1) * count // most
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def even_steps(count: int, most: int) -> np.ndarray:
    """At most `most` positions at a fixed stride, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).astype(np.intp)


def _spearman(ranks: np.ndarray, seen: np.ndarray) -> np.ndarray:
    count, sums = seen.T @ seen, ranks.T @ seen
    squares = (ranks**2).T @ seen - sums**2 / count
    correlation = (ranks.T @ ranks - sums * sums.T / count) / np.sqrt(squares * squares.T)
    varies = np.minimum(squares, squares.T) > 1e-3
    return np.where(varies & (count >= _FEWEST_ROWS), abs(correlation), 0)


def _correlation_ratios(codes: np.ndarray, ranks: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The root of Kelley's epsilon squared, for one category against every number."""
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    sums, sizes = (np.add.reduceat(values[order], starts) for values in (ranks, seen))
    count, total = sizes.sum(axis=0), (ranks**2).sum(axis=0)
    within = total - (sums**2 / np.maximum(sizes, 1)).sum(axis=0)
    spare = count - np.count_nonzero(sizes, axis=0)
    return np.where(spare >= _FEWEST_ROWS, np.sqrt(1 - within / spare * (count - 1) / total), 0)


def _cramers_v(first: np.ndarray, second: np.ndarray) -> float:
    """With Bergsma's correction."""
    across, down = np.bincount(first), np.bincount(second)
    count, shape = len(first), np.array([len(across), len(down)])
    if shape.min() < 2 or count - shape.max() < _FEWEST_ROWS:
        return 0.0
    joint = first * len(down) + second
    if shape.prod() <= count:
        sizes = np.bincount(joint)
        cells = np.arange(len(sizes))
    else:
        cells, sizes = np.unique(joint, return_counts=True)
    phi_squared = (sizes**2 / (across[cells // len(down)] * down[cells % len(down)])).sum() - 1
    beyond_chance = max(phi_squared - (shape - 1).prod() / (count - 1), 0)
    return float(np.sqrt(beyond_chance / (shape - 1 - (shape - 1) ** 2 / (count - 1)).min()))


def partners(rows: Rows, features: Sequence[int]) -> dict[int, tuple[int, float]]:
    """For each of these that has a strongly associated feature: the closest one, and how close."""
    every = range(len(rows.schema.features))
    columns = list(dict.fromkeys([*features, *every]))[:_PARTNER_COLUMNS]
    if not features or len(columns) < 2:
        return {}
    matrix = association(rows.take(spread_evenly(len(rows), _PARTNER_ROWS)), columns)
    np.fill_diagonal(matrix, 0)
    return {
        feature: (columns[row.argmax()], float(row.max()))
        for feature, row in zip(features, matrix, strict=False)
        if row.max() >= STRONG
    }
