"""Sums up single rows against a feature: a smooth along numbers, and quartiles at levels."""

import numpy as np
import pandas as pd

from explainer_core.data.feature import Feature
from explainer_core.data.grids import default_grid, positions, shares
from explainer_core.data.schema import Schema

#: The share of the rows that shapes the smooth at any one point.
SPAN = 0.5
QUARTILES = ("low", "q1", "median", "q3", "high")
_POINTS = 40
_BINS = 1000
_FEWEST_NEIGHBOURS = 12
#: A number with no more values than this gets their means, which need no smoothing.
_FEW_VALUES = 6


def smooth(x: np.ndarray, y: np.ndarray, at: np.ndarray, span: float = SPAN) -> np.ndarray:
    """Local linear regression with tricube weights, as loess of degree 1: points × outputs.

    `x` has no gaps and `y` is rows × outputs. Past 1,000 distinct values, neighbours are pooled.
    The result stays within the range of `y`, so a chance stays a chance.
    """
    x, at, origin = x - x[0], at - x[0], y[0]
    distinct, which, sizes = np.unique(x, return_inverse=True, return_counts=True)
    if len(distinct) > _BINS:
        which = np.unique((sizes.cumsum() - 1) * _BINS // len(x), return_inverse=True)[1][which]
        sizes = np.bincount(which)
        distinct = np.bincount(which, x) / sizes
    means = np.column_stack([np.bincount(which, output) / sizes for output in (y - origin).T])

    offsets = distinct - at[:, None]
    nearest = np.argsort(abs(offsets), axis=1)
    wanted = min(len(x), max(int(span * len(x)), _FEWEST_NEIGHBOURS))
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


def smooth_points(x: np.ndarray, count: int) -> np.ndarray:
    """Observed values that cover both the range and the crowd. A smooth swings where none lie."""
    x = np.sort(x)
    by_value = np.searchsorted(x, np.linspace(x[0], x[-1], count // 2))
    by_rank = np.linspace(0, len(x) - 1, count // 2).astype(np.intp)
    return np.unique(x[np.append(by_value, by_rank)])


def bulk(x: np.ndarray) -> tuple[float, float]:
    """The range of values to draw: all, but for a far end that would squeeze the rest."""
    low, high = np.nanquantile(x, [0.01, 0.99], method="nearest")
    room = high - low or np.inf
    near = x[(x >= low - room / 2) & (x <= high + room / 2)]
    return near.min(), near.max()


def trend_table(
    schema: Schema, feature: Feature, column: np.ndarray, values: np.ndarray
) -> pd.DataFrame:
    """Rows × outputs against a column: a smooth along numbers, and the mean at a level or a gap."""
    points = default_grid(feature, column, _POINTS)
    seen = ~np.isnan(column)
    if feature.is_category or np.isfinite(points).sum() <= 1 or _is_discrete(column[seen]):
        estimate = np.array([values[_at(column, point)].mean(axis=0) for point in points])
    else:
        low, high = bulk(column)
        inside = (column >= low) & (column <= high)
        points = smooth_points(column[inside], _POINTS)
        estimate = smooth(column[inside], values[inside], points)
        if not seen.all():
            points, estimate = (
                np.append(points, np.nan),
                np.vstack([estimate, values[~seen].mean(0)]),
            )
    share = np.repeat(shares(feature, column, points), schema.n_outputs)
    return schema.by_class(positions(feature, points), estimate=estimate, share=share)


def box_table(
    schema: Schema, feature: Feature, column: np.ndarray, values: np.ndarray
) -> pd.DataFrame:
    """Quartiles at each level. Whiskers end at the last value within 1.5 boxes, as Tukey's do."""
    points = default_grid(feature, column, _POINTS)
    boxes = []
    for point in points:
        own = values[_at(column, point)]
        q1, median, q3 = np.quantile(own, [0.25, 0.5, 0.75], axis=0)
        low = np.where(own >= q1 - 1.5 * (q3 - q1), own, q1).min(axis=0)
        high = np.where(own <= q3 + 1.5 * (q3 - q1), own, q3).max(axis=0)
        boxes.append((np.full(len(low), len(own)), low, q1, median, q3, high))
    columns = dict(zip(("n_rows", *QUARTILES), zip(*boxes, strict=True), strict=True))
    return schema.by_class(positions(feature, points).drop(columns="value"), **columns)


def _is_discrete(seen: np.ndarray) -> bool:
    return len(pd.unique(seen)) <= _FEW_VALUES


def _at(column: np.ndarray, point: float) -> np.ndarray:
    return np.isnan(column) if np.isnan(point) else column == point
