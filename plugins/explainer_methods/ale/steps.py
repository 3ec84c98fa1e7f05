"""The path through a feature's grid, and the rows that are moved along each step of it."""

from collections.abc import Sequence
from itertools import pairwise

import attrs
import numpy as np
import pandas as pd

from explainer_core.data import (
    Feature,
    Schema,
    Weights,
    even_steps,
    mean,
    part_of,
    quantile,
    relative,
)

_STAND_INS = 50
_PROFILE_LEVELS = 20


@attrs.frozen(eq=False)
class Step:
    """From one grid point to another. A path reaches each start before it steps on from there."""

    start: int
    end: int
    rows: np.ndarray
    #: Whether no row lies here, so that others stand in.
    is_empty: bool = False


def number_steps(column: np.ndarray, points: np.ndarray, weights: Weights) -> list[Step]:
    """Along sorted points, each step with the rows above its start and up to its end.

    A gap has no place in that order, so it is reached from the point at the median.
    """
    edges = points[~np.isnan(points)]
    order = np.argsort(column, kind="stable")
    order, gaps = np.split(order, [np.count_nonzero(~np.isnan(column))])
    values = column[order]
    stops = np.searchsorted(values, edges, "right")
    stops[:1] = np.searchsorted(values, edges[:1])
    steps = []
    for start, (low, high) in enumerate(pairwise(stops)):
        nearest = order[max(low - 1, 0) : high + 1] if len(order) else gaps[:_STAND_INS]
        steps.append(
            Step(start, start + 1, order[low:high] if low < high else nearest, low == high)
        )
    if 0 < len(edges) < len(points):
        median = quantile(values, 0.5, part_of(weights, order)) if len(values) else edges[0]
        middle = min(int(np.searchsorted(edges, median)), len(edges) - 1)
        beside = steps[max(middle - 1, 0)].rows if steps else order
        steps.append(Step(middle, len(edges), np.union1d(gaps, beside)))
    return steps


def level_steps(members: Sequence[np.ndarray], order: Sequence[int], n_rows: int) -> list[Step]:
    """From level to level, each step with the rows of both. `members` has each level's rows."""
    steps = []
    for start, end in pairwise(order):
        rows = np.concatenate([members[start], members[end]])
        stand_ins = even_steps(n_rows, _STAND_INS)
        steps.append(Step(start, end, rows if len(rows) else stand_ins, not len(rows)))
    return steps


def profiles(schema: Schema, X: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """The rows in columns from 0 to 1, in which levels are compared, and each column's feature."""
    parts = [
        _profile(feature, X[:, at], relative(weights, len(X)))
        for at, feature in enumerate(schema.features)
    ]
    return np.hstack(parts), np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])


def _profile(feature: Feature, column: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sizes = pd.Series(weights).groupby(column).sum()
    if feature.is_ordered:
        ranks = (sizes.cumsum() - sizes / 2) / sizes.sum()
        return pd.Series(column).map(ranks).fillna(0.5).to_numpy(np.float32)[:, None]
    return (column[:, None] == sizes.nlargest(_PROFILE_LEVELS).index.to_numpy()) * np.float32(0.5)


def order_by_likeness(
    members: Sequence[np.ndarray], others: np.ndarray, weights: Weights = None
) -> list[int]:
    """Levels along the first principal axis of their mean rows, so that neighbours are alike."""
    present = [level for level, rows in enumerate(members) if len(rows)]
    absent = [level for level, rows in enumerate(members) if not len(rows)]
    if len(present) < 3 or not others.shape[1]:
        return present + absent
    each = (members[level] for level in present)
    means = np.array([mean(others[rows].astype(float), part_of(weights, rows)) for rows in each])
    place = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)[0][:, 0]
    # The axis has no sign of its own, and libraries differ in the one that they give it.
    place *= np.sign(place[abs(place).argmax()])
    return [present[at] for at in np.argsort(place.round(9), kind="stable")] + absent
