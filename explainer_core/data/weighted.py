"""Means and quantiles in which a row of weight 2 counts as two rows. None means equal weights."""

from typing import Any

import numpy as np

#: Case weights, or None where all rows count alike.
Weights = np.ndarray | None


def part_of(weights: Weights, which: np.ndarray | slice) -> Weights:
    """The weights of some rows."""
    return None if weights is None else weights[which]


def relative(weights: Weights, count: int) -> np.ndarray:
    """Weights with a mean of 1. Rows that all weigh nothing count alike."""
    return np.ones(count) if weights is None or not weights.any() else weights / weights.mean()


def mean(values: np.ndarray, weights: Weights) -> Any:
    """Along the first axis."""
    if weights is None:
        return values.mean(axis=0)
    return np.average(values, axis=0, weights=relative(weights, len(values)))


def variance(values: np.ndarray, weights: Weights) -> Any:
    """The variance under any weights."""
    return mean((values - mean(values, weights)) ** 2, weights)


def as_counts(weights: np.ndarray) -> np.ndarray:
    """Whole weights count rows as they stand. The unit of any others must not matter."""
    is_whole = weights.any() and (weights == np.floor(weights)).all()
    return weights if is_whole else relative(weights, len(weights))


def quantile(values: np.ndarray, shares: Any, weights: Weights, method: Any = "linear") -> Any:
    """As `np.quantile` of one column, for the methods linear, lower, nearest and inverted_cdf."""
    if weights is None:
        # NumPy sorts a long column sooner than it picks several places from an unsorted one.
        return np.quantile(np.sort(values), shares, method=method)
    order = np.argsort(values, kind="stable")
    ends = as_counts(weights)[order].cumsum()
    rank = np.asarray(shares) * (ends[-1] - 1)

    def at(rank: np.ndarray) -> np.ndarray:
        return values[order[np.searchsorted(ends, rank, "right").clip(max=len(ends) - 1)]]

    if method == "inverted_cdf":
        return at(np.ceil(np.asarray(shares) * ends[-1]).clip(1) - 1)
    low = at(np.round(rank) if method == "nearest" else np.floor(rank))
    return low + (at(np.ceil(rank)) - low) * (rank % 1) if method == "linear" else low


def drawn_by_weight(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Sorted positions at even steps through the weight, so a heavy row may come more than once."""
    ends = relative(weights, len(weights)).cumsum()
    steps = (np.arange(count) + rng.random()) / count * ends[-1]
    return np.searchsorted(ends, steps, "right").clip(max=len(ends) - 1)
