"""Seeded divisions of rows that keep each class's share."""

import numpy as np

from explainer_core.data.rows import Rows


def spread_order(rows: Rows, rng: np.random.Generator) -> np.ndarray:
    """Row positions in a random order, class by class."""
    order = rng.permutation(len(rows))
    if rows.schema.task == "regression":
        return order
    return order[np.argsort(rows.target[order], kind="stable")]


def folds(rows: Rows, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold, from 0 to `count` - 1."""
    fold = np.empty(len(rows), dtype=np.intp)
    fold[spread_order(rows, rng)] = np.arange(len(rows)) % count
    return fold


def set_aside(rows: Rows, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of about `share` of the rows. At least one row of every class stays outside it."""
    order = spread_order(rows, rng)
    chosen = np.diff(np.floor(np.arange(len(rows) + 1) * share + 0.5)) > 0
    if rows.schema.task != "regression":
        classes = rows.target[order].astype(np.intp)
        remaining = np.bincount(classes, weights=~chosen)
        chosen &= remaining[classes] > 0
    mask = np.zeros(len(rows), dtype=bool)
    mask[order] = chosen
    return mask
