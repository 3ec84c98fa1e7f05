"""Sums up single rows against a feature: a smooth along numbers, and quartiles at levels."""

import numpy as np
import pandas as pd

from explainer_core.data.feature import Feature
from explainer_core.data.grids import default_grid, positions, support
from explainer_core.data.schema import Schema
from explainer_core.data.weighted import Weights, as_counts, mean, part_of, quantile, relative

#: The share of the rows that shapes the smooth at any one point.
SPAN = 0.5
QUARTILES = ("low", "q1", "median", "q3", "high")
_POINTS = 40
_BINS = 1000
_FEWEST_NEIGHBOURS = 12
#: A number with no more values than this gets their means, which need no smoothing.
_FEW_VALUES = 6


def smooth(
    x: np.ndarray, y: np.ndarray, at: np.ndarray, span: float = SPAN, weights: Weights = None
) -> np.ndarray:
    """Local linear regression with tricube weights, as loess of degree 1: points × outputs.

    `x` has no gaps and `y` is rows × outputs. Past 1,000 distinct values, neighbours are pooled.
    The result stays within the range of `y`, so a chance stays a chance.
    """
    x, at, origin = x - x[0], at - x[0], y[0]
    counts = np.ones(len(x)) if weights is None else np.maximum(as_counts(weights), 1e-12)
    distinct, sizes, means = _pooled(x, y - origin, counts)
    offsets = distinct - at[:, None]
    nearest = np.argsort(abs(offsets), axis=1)
    wanted = min(counts.sum(), max(int(span * counts.sum()), _FEWEST_NEIGHBOURS))
    # Two values must lie inside the window, even where one holds most of the rows.
    reach = np.maximum((sizes[nearest].cumsum(axis=1) < wanted).sum(axis=1), 2)
    each = np.arange(len(at))
    radius = abs(offsets[each, nearest[each, np.minimum(reach, len(distinct) - 1)]])
    offsets /= np.where(radius > 0, radius, 1)[:, None] * (1 + 1e-9)
    weights = sizes * np.maximum(1 - abs(offsets) ** 3, 0) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    centre = (weights * offsets).sum(axis=1, keepdims=True)
    variance = (weights * (offsets - centre) ** 2).sum(axis=1, keepdims=True)
    tilt = centre * (offsets - centre) / np.where(variance > 1e-12, variance, np.inf)
    return np.clip(origin + (weights * (1 - tilt)) @ means, y.min(axis=0), y.max(axis=0))


def _pooled(
    x: np.ndarray, y: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct values of `x`, or pools of them: each one's place, size and mean of `y`."""
    distinct, which = np.unique(x, return_inverse=True)
    sizes = np.bincount(which, counts)
    if len(distinct) > _BINS:
        pools = (sizes.cumsum() - 1).clip(0) * _BINS // counts.sum()
        which = np.unique(pools, return_inverse=True)[1][which]
        sizes = np.bincount(which, counts)
        distinct = np.bincount(which, counts * x) / sizes
    totals = [np.bincount(which, counts * output) for output in y.T]
    return distinct, sizes, np.column_stack(totals) / sizes[:, None]


def smooth_points(x: np.ndarray, count: int) -> np.ndarray:
    """Observed values that cover both the range and the crowd. A smooth swings where none lie."""
    x = np.sort(x)
    by_value = np.searchsorted(x, np.linspace(x[0], x[-1], count // 2))
    by_rank = np.linspace(0, len(x) - 1, count // 2).astype(np.intp)
    return np.unique(x[np.append(by_value, by_rank)])


def bulk(x: np.ndarray) -> tuple[float, float]:
    """The range of values to draw: all, but for a far end that would squeeze the rest."""
    low, high = np.quantile(x[_apart_from_the_crowd(x)], [0.01, 0.99], method="nearest")
    low, high = min(low, np.nanmedian(x)), max(high, np.nanmedian(x))
    room = high - low or np.inf
    near = x[(x >= low - room / 2) & (x <= high + room / 2)]
    return near.min(), near.max()


def trend_table(
    schema: Schema,
    feature: Feature,
    column: np.ndarray,
    values: np.ndarray,
    weights: Weights = None,
) -> pd.DataFrame:
    """Rows × outputs against a column: a smooth along numbers, and the mean at a level or a gap."""

    def means(points: np.ndarray) -> np.ndarray:
        found = (_at(column, point) for point in points)
        each = [mean(values[own], part_of(weights, own)) for own in found]
        return np.reshape(each, (len(points), values.shape[1]))

    points = default_grid(feature, column, _POINTS, weights)
    if feature.is_category or _is_discrete(column[~np.isnan(column)]):
        estimate = means(points)
    else:
        low, high = bulk(column)
        # A value that most rows hold, like a gap, stands alone and would flatten the smooth.
        spread = _apart_from_the_crowd(column)
        inside, alone = spread & (column >= low) & (column <= high), np.unique(column[~spread])
        along = smooth_points(column[inside], _POINTS)
        smoothed = smooth(column[inside], values[inside], along, weights=part_of(weights, inside))
        points = np.append(along, alone)
        order = np.argsort(points)
        points, estimate = points[order], np.vstack([smoothed, means(alone)])[order]
    weights = relative(weights, len(column))
    spread_of_rows = support(feature, column, points, weights, schema.n_outputs)
    return schema.by_class(positions(feature, points), estimate=estimate, **spread_of_rows)


def _apart_from_the_crowd(x: np.ndarray) -> np.ndarray:
    """The rows with a value, less those of one that most rows share, such as zero."""
    known = ~np.isnan(x)
    crowd = x == np.median(x[known])
    return known & ~crowd if known.sum() / 2 < crowd.sum() < known.sum() else known


def box_table(
    schema: Schema,
    feature: Feature,
    column: np.ndarray,
    values: np.ndarray,
    weights: Weights = None,
) -> pd.DataFrame:
    """Quartiles at each level. Whiskers end at the last value within 1.5 boxes, as Tukey's do."""
    points = default_grid(feature, column, _POINTS)
    boxes = []
    for point in points:
        here = _at(column, point)
        own, own_weights = values[here], part_of(weights, here)
        quartiles = [quantile(output, [0.25, 0.5, 0.75], own_weights) for output in own.T]
        q1, median, q3 = np.transpose(quartiles)
        low = np.where(own >= q1 - 1.5 * (q3 - q1), own, q1).min(axis=0)
        high = np.where(own <= q3 + 1.5 * (q3 - q1), own, q3).max(axis=0)
        boxes.append((np.full(len(low), len(own)), low, q1, median, q3, high))
    columns = dict(zip(("n_rows", *QUARTILES), zip(*boxes, strict=True), strict=True))
    return schema.by_class(positions(feature, points).drop(columns="value"), **columns)


def _is_discrete(seen: np.ndarray) -> bool:
    return len(pd.unique(seen)) <= _FEW_VALUES


def _at(column: np.ndarray, point: float) -> np.ndarray:
    return np.isnan(column) if np.isnan(point) else column == point
