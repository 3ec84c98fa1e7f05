"""The rows that stand in for an absent feature. No seed has a say in which they are."""

from typing import Any

import numpy as np
import pandas as pd

from explainer_core import Context, ExplainerError, FittedModel, Rows
from explainer_core.base import counted
from explainer_core.data import Weights, drawn_by_weight
from explainer_core.models import predictable

#: Beyond this many rows, a plain draw is as good as a matched one.
_MOST_MATCHED = 1_000
_POOL_ROWS, _POOL_CELLS = 5_000, 200_000
_BINS = 64


def background_rows(
    context: Context, model: FittedModel, wanted: Any
) -> tuple[np.ndarray, Weights]:
    """A frame, or so many of the model's own rows: never those that are being explained."""
    if not isinstance(wanted, int):
        return _given(context, model, wanted)
    rows = context.own_rows
    if wanted >= len(rows):
        context.note(f"The background is all {len(rows):,} of the model's rows.")
        return rows.X, rows.weights
    context.note(
        f"The background is {counted(wanted, 'row')} that stand for the model's {len(rows):,}."
    )
    if wanted > _MOST_MATCHED:
        return _drawn(rows, wanted), None
    pool = _drawn(rows, max(min(_POOL_ROWS, _POOL_CELLS // rows.X.shape[1]), 4 * wanted))
    is_category = [column.is_category for column in rows.schema.columns]
    predictions = model.evaluate(pool, "link")[:, :3]
    is_category += [False] * predictions.shape[1]
    return pool[_matched(np.hstack([pool, predictions]), np.array(is_category), wanted)], None


def _given(context: Context, model: FittedModel, frame: Any) -> tuple[np.ndarray, Weights]:
    rows = Rows.encode(model.schema, frame)
    if not len(rows) or len(predictable(model, rows)) < len(rows):
        raise ExplainerError(
            f"The background needs one or more rows, with no gap that the {model.label} model "
            "cannot take. Fill them in, or give a count in place of the frame."
        )
    context.note(f"The background is the {counted(len(rows), 'row')} given.")
    return rows.X, rows.weights if context.weighted else None


def _drawn(rows: Rows, count: int) -> np.ndarray:
    """Rows of equal weight, the same on every call."""
    rng = np.random.default_rng(0)
    order = rng.permutation(len(rows))
    if rows.weights is None:
        return rows.X[np.sort(order[:count])]
    return rows.X[order[drawn_by_weight(rows.weights[order], count, rng)]]


def _matched(pool: np.ndarray, is_category: np.ndarray, count: int) -> np.ndarray:
    """The positions of rows whose every column is spread as the pool's is.

    This is kernel herding: each next row is near the pool, and far from those already taken.
    """
    frame = pd.DataFrame(pool)
    # Half by rank and half by value, so that a long tail is matched as well as the bulk.
    along = ((frame - frame.min()) / (frame.max() - frame.min()).replace(0, 1)).to_numpy()
    places = ((frame.rank(pct=True).to_numpy() + along) / 2 * (_BINS - 1)).round()
    for at in np.flatnonzero(is_category):
        commonest = frame[at].value_counts().index[: _BINS - 1]
        places[:, at] = commonest.get_indexer(frame[at]) + 1
    bins = np.nan_to_num(places, nan=_BINS).astype(np.intp)

    steps = np.arange(_BINS + 1)
    between_levels = 0.5 * (steps[:, None] != steps)
    between_ranks = abs(steps[:, None] - steps) / _BINS
    between_ranks[-1], between_ranks[:, -1] = between_levels[-1], between_levels[-1]
    distances = np.where(is_category[:, None, None], between_levels, between_ranks)

    columns = np.arange(pool.shape[1])
    cells = bins + columns * len(steps)
    shares = np.bincount(cells.ravel(), minlength=columns.size * len(steps)) / len(pool)
    to_pool = np.einsum("cb,cba->ca", shares.reshape(len(columns), -1), distances)
    to_taken = np.zeros_like(to_pool)
    taken: list[int] = []
    for size in range(1, count + 1):
        scores = (to_pool - to_taken / size).take(cells).sum(axis=1)
        scores[taken] = np.inf
        taken.append(int(scores.argmin()))
        to_taken += distances[columns, bins[taken[-1]]]
    return np.sort(taken)
