"""Each column as a small whole number a row, which is all that growing a tree reads."""

from functools import partial
from itertools import chain
from typing import NamedTuple

import attrs
import numpy as np

from explainer_core import Rows
from explainer_core.base import chunks, kernel, run_tasks
from explainer_core.data import Feature

#: The bins of a column, the last being for gaps. A short table can afford one for every value.
_BINS, _BINS_IF_SHORT = 256, 1_024
MOST_LEVELS = _BINS - 1
_TAIL_BINS, _EVEN_BINS = 24, 32


class Bins(NamedTuple):
    #: Features × rows.
    codes: np.ndarray
    #: Features × bins: the least and the greatest value in each.
    low: np.ndarray
    high: np.ndarray
    #: For a category with no order and over two levels, how many bins it has. Otherwise 0.
    n_levels: np.ndarray


@attrs.frozen(eq=False)
class Pooling:
    """The trees' inputs, where a category has more levels than bins: its rarest share the last."""

    n_features: int
    #: By column, the bin of each level and then a gap.
    tables: dict[int, np.ndarray]

    @classmethod
    def of(cls, rows: Rows) -> Pooling:
        tables = {}
        for at, feature in enumerate(rows.schema.features):
            if _is_nominal(feature) and (count := len(feature.levels)) > MOST_LEVELS:
                codes = rows.X[~np.isnan(rows.X[:, at]), at].astype(np.intp)
                ranks = np.argsort(np.argsort(-np.bincount(codes, minlength=count), kind="stable"))
                tables[at] = np.append(np.minimum(ranks, MOST_LEVELS - 1), np.nan)
        return cls(len(rows.schema.features), tables)

    def column(self, X: np.ndarray, at: int) -> np.ndarray:
        if at not in self.tables:
            return np.ascontiguousarray(X[:, at])
        return self.tables[at][np.nan_to_num(X[:, at], nan=-1).astype(np.intp)]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        Z = X[:, : self.n_features].copy()
        for at in self.tables:
            Z[:, at] = self.column(X, at)
        return Z


def binned(rows: Rows, pooling: Pooling) -> Bins:
    features = rows.schema.features
    n_levels = np.array(
        [min(len(f.levels), MOST_LEVELS) if _is_nominal(f) else 0 for f in features]
    )
    size = _BINS_IF_SHORT if _BINS <= len(rows) < _BINS_IF_SHORT else _BINS
    shape = (len(features), size)
    bins = Bins(
        np.empty((len(features), len(rows)), np.uint16), np.zeros(shape), np.zeros(shape), n_levels
    )
    groups = chunks(len(features), 50_000 // len(rows))
    parts = run_tasks(partial(_binned_columns, rows.X, pooling, n_levels, size), groups, "Binning")
    for at, column in enumerate(chain.from_iterable(parts)):
        bins.codes[at], bins.low[at], bins.high[at] = column
    return bins


def _is_nominal(feature: Feature) -> bool:
    return len(feature.levels) > 2 and not feature.is_ordered


def _binned_columns(
    X: np.ndarray, pooling: Pooling, n_levels: np.ndarray, size: int, group: slice
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    columns = []
    for at in range(group.start, group.stop):
        values, low, high = (
            pooling.column(X, at),
            np.full(size, np.inf),
            np.full(size, np.inf),
        )
        if n_levels[at]:
            high[:MOST_LEVELS] = np.arange(MOST_LEVELS)
        elif len(known := np.sort(values)[: np.count_nonzero(values == values)]):
            ends = _bin_ends(known, size - 1)
            high[: len(ends)], low[: len(ends)] = known[ends - 1], known[np.append(0, ends[:-1])]
        codes = np.zeros(len(values), np.uint16)
        _find_bins(values, high, size.bit_length() - 1, codes)
        columns.append((codes, low, high))
    return columns


@kernel
def _find_bins(values: np.ndarray, high: np.ndarray, n_bits: int, codes: np.ndarray) -> None:
    """A binary search, each step of which is taken for many rows. `codes` must start as zeros."""
    for start in range(0, len(values), 1_024):
        some, found = values[start : start + 1_024], codes[start:]
        for bit in range(n_bits - 1, -1, -1):
            for at in range(len(some)):
                # A gap passes every bin, and so ends in the last.
                found[at] += (not some[at] <= high[np.uint64(found[at] + (1 << bit) - 1)]) << bit


def _bin_ends(known: np.ndarray, most: int) -> np.ndarray:
    """Where each bin ends among sorted values. A column with few distinct ones loses nothing."""
    ends = np.append(np.flatnonzero(known[1:] != known[:-1]) + 1, len(known))
    if (count := len(ends)) <= most:
        return ends
    sizes = np.diff(ends, prepend=0)
    # A value that many rows share has a bin to itself, and takes no share of the others.
    crowded = np.flatnonzero(sizes > len(known) / _EVEN_BINS)
    # Towards either end bins shrink to single values, and none spans much of the range.
    tail = np.geomspace(1, max(_TAIL_BINS / 2, count / 50), _TAIL_BINS).round().astype(int)
    steps = np.linspace(known[0] / 2, known[-1] / 2, _EVEN_BINS + 1)[1:] * 2
    even = np.searchsorted(known[ends - 1], steps, "right") - 1
    chosen = np.unique(
        np.r_[crowded, crowded - 1, tail - 1, count - 1 - tail, even, count - 1].clip(0)
    )
    sizes[crowded] = 0
    passed = np.minimum(sizes, np.ceil(sizes.sum() / most)).cumsum()
    quantiles = np.searchsorted(passed, np.linspace(0, passed[-1], most - len(chosen) + 2)[1:-1])
    return ends[np.union1d(chosen, quantiles)]
