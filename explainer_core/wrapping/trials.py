"""Rows with which to try out an estimator, or a conversion of it."""

import numpy as np
import pandas as pd

from explainer_core.data.associations import even_steps
from explainer_core.data.rows import Rows


def typical_rows(rows: Rows, most: int) -> np.ndarray:
    """The positions of evenly spread rows, and of the first gap in each column."""
    gaps = np.isnan(rows.X)
    first_gaps = gaps.argmax(axis=0) if gaps.any() else np.empty(0, dtype=np.intp)
    return np.union1d(even_steps(len(rows), most), first_gaps)


def trial_rows(rows: Rows, most: int = 500) -> np.ndarray:
    """Some of the user's rows, and as many again that mix their columns, as methods do.

    The mixed rows hold every level, each column's extremes, values between those in the data, and
    gaps wherever the data have one.
    """
    rng = np.random.default_rng(0)
    own = rows.X[typical_rows(rows, most)]
    features = rows.schema.features
    count = max(most, *(min(2 * len(feature.levels), 20_000) for feature in features))
    mixed = np.take_along_axis(own, rng.integers(len(own), size=(count, own.shape[1])), axis=0)
    many = rows.X[:: max(1, len(rows) // 10_000)]
    extremes = np.stack([np.fmin.reduce(many), np.fmax.reduce(many)])
    for at, feature in enumerate(features):
        column, some = mixed[:, at], rng.permutation(count)[: count // 2]
        if feature.levels:
            column[some] = np.arange(len(some)) % len(feature.levels)
        elif not feature.is_category:
            if feature.kind == "number":
                column[some] = (column[some] + column[rng.permutation(some)]) / 2
            column[some[:2]] = extremes[:, at]
        if np.isnan(own[:, at]).any():
            column[np.setdiff1d(np.arange(count), some)[::10]] = np.nan
    return np.concatenate([own, mixed])


def agree(ours: np.ndarray, theirs: np.ndarray, tolerance: float = 1e-6) -> bool:
    """Whether two sets of predictions are the same, up to rounding at their own size."""
    if ours.shape != theirs.shape:
        return False
    return bool(np.all(abs(ours - theirs) <= tolerance * abs(theirs).max(initial=0)))


def complete_rows(rows: Rows, most: int = 50) -> np.ndarray:
    """A few rows, without gaps if there are any such."""
    some = rows.X[even_steps(len(rows), 1_000)]
    complete = some[~np.isnan(some).any(axis=1)]
    if not len(complete):
        complete = rows.X[~np.isnan(rows.X).any(axis=1)]
    some = complete if len(complete) else some
    return some[even_steps(len(some), most)]


def few_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy of some raw rows, without gaps if there are any such."""
    trial = frame.iloc[even_steps(len(frame), 1_000)]
    return (trial.dropna() if len(trial.dropna()) else trial).iloc[:20].copy()
