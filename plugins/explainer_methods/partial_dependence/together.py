"""The curve of a group of features that move as one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from explainer_core import FittedModel, Rows
from explainer_core.data import mean, part_of, positions, spread_evenly, support
from explainer_core.models import mean_band
from explainer_core.plugin import UNCERTAINTY

_FEWEST_POINTS, _MOST_POINTS = 5, 25
_AVERAGED_ROWS = 500


def group_curve(
    model: FittedModel, rows: Rows, members: Sequence[int], grid: np.ndarray
) -> pd.DataFrame:
    """Partial dependence along the first member, with the whole group taken from real rows.

    Held still, the other members would hide whatever part of the effect the model gave to them.
    """
    schema, members = rows.schema, list(members)
    rows = rows.take(rows.case_weights > 0)
    feature, column = schema.features[members[0]], rows.X[:, members[0]]
    if feature.is_category:
        lenders = [np.flatnonzero(column == point) for point in grid]
    else:
        lenders = _stretches(column)
    lenders = [own for own in (*lenders, np.flatnonzero(np.isnan(column))) if len(own)]
    points = np.array([column[own[len(own) // 2]] for own in lenders])

    averaged = spread_evenly(len(rows), _AVERAGED_ROWS)
    averaged = np.tile(averaged, _AVERAGED_ROWS // len(averaged))
    # In a fixed random order, or a sorted table would pair each row with its own kind.
    turns = (np.random.default_rng(0).permutation(len(averaged)) + 0.5) / len(averaged)
    weights, uncertainty = part_of(rows.weights, averaged), model.get(UNCERTAINTY)
    blocks = []
    for own in lenders:
        reach = rows.case_weights[own].cumsum()
        X = rows.X[averaged]
        X[:, members] = rows.X[np.ix_(own[np.searchsorted(reach, turns * reach[-1])], members)]
        blocks.append(X)
    predictions = np.split(model.evaluate(np.vstack(blocks)), len(blocks))
    values = {"estimate": (estimate := np.array([mean(own, weights) for own in predictions]))}
    if uncertainty is not None:
        gradients = [
            mean(uncertainty.design(X) * model.link.slope(model.evaluate(X, "link")), weights)
            for X in blocks
        ]
        band = mean_band(model, estimate[:, 0], np.array(gradients), "response", 0.95)
        values["lower"], values["upper"] = band
    spread = support(feature, column, points, rows.weights, schema.n_outputs)
    return schema.by_class(positions(feature, points), **values, **spread)


def _stretches(column: np.ndarray) -> list[np.ndarray]:
    """The rows with a number in rising order, in about equal parts that split no tie."""
    order = np.argsort(column, kind="stable")[: np.count_nonzero(~np.isnan(column))]
    values = column[order]
    if not len(order):
        return []
    # As with a histogram's bins, any more would mostly add noise.
    count = int(np.clip(np.cbrt(len(order)), _FEWEST_POINTS, _MOST_POINTS))
    starts = np.flatnonzero(np.diff(values)) + 1
    if len(starts) >= count:
        wanted = np.arange(1, count) * len(order) / count
        starts = np.unique(starts[np.searchsorted((starts[1:] + starts[:-1]) / 2, wanted)])
    parts = np.split(order, starts)
    # Only the middle of each end, or a long tail would speak for its point.
    for end in {0, len(parts) - 1}:
        if np.ptp(column[parts[end]]):
            quarter = len(parts[end]) // 4
            parts[end] = parts[end][quarter : len(parts[end]) - quarter]
    return parts
