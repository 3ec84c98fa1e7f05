"""Screens a node's numeric features side by side, so that few need an exact search.

The sums are whole numbers and the gains have single precision. Whatever might be the best within
that rounding is searched, so the tree is the same as without the screen.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from explainer_backends.forest.lanes import LANES, each, in_lane, load, low_half, store, where
from explainer_core.base import aligned
from explainer_core.trees import inlined

#: The fewest numbers tried in a node for which the screen pays.
FEWEST_SCREENED = 4

u64: Any = np.uint64
i64: Any = np.int64
f32: Any = np.float32


class Screen(NamedTuple):
    #: Each item's centred score in 32 bits, its weight in 16 and a count in 16.
    words: np.ndarray
    #: By bin and then lane, the sum of the words. Zero between uses.
    cells: np.ndarray
    #: By item and then lane, the bins in a node of few rows.
    codes: np.ndarray
    #: The feature in each lane, and its best gain.
    features: np.ndarray
    gains: np.ndarray
    #: For each feature tried, about the root of its best gain. Infinite if it was not screened.
    promise: np.ndarray

    @classmethod
    def of(cls, n_rows: int, n_features: int, n_bins: int) -> Screen:
        # Up to this many rows, setting each against every other costs less than a pass over bins.
        few = 2 * math.isqrt(n_bins)
        return cls(
            words=np.empty(n_rows, np.int64),
            cells=aligned(n_bins * LANES, dtype=np.int64),
            codes=aligned(few * LANES, dtype=np.int64),
            features=np.zeros(LANES, np.uint32),
            gains=np.zeros(LANES, np.float32),
            promise=np.zeros(n_features),
        )


@inlined
def _pack(items: np.ndarray, words: np.ndarray, total: float, weight: float) -> bool:
    """Fill `words`, if the items fit in them."""
    mean, spread, is_whole = total / weight, 0.0, weight < 2**16
    for at in range(len(items)):
        item = items[at]
        spread += abs(item.score - item.weight * mean)
        is_whole &= item.weight == np.floor(item.weight)
    if not (is_whole and spread > 1e-6 * abs(total) + 1e-200):
        return False
    scale = 2**30 / spread
    for at in range(len(items)):
        item = items[at]
        words[at] = (
            i64((item.score - item.weight * mean) * scale) << 32 | i64(item.weight) << 16 | 1
        )
    return True


@inlined
def _better(best: Any, left: Any, size: int, weight: float, least: int) -> Any:
    """In each lane, the greater of `best` and the gain of a cut with this sum on its left."""
    score, rows = low_half(left >> each(32)), low_half(left & each(0xFFFF))
    held = low_half(left >> each(16) & each(0xFFFF))
    gain = score * score / (held * (each(f32(weight)) - held))
    is_allowed = (each(f32(least - 1)) < rows) & (rows < each(f32(size - least + 1)))
    return where(is_allowed & (best < gain), gain, best)


@inlined
def _by_rows(codes: np.ndarray, items: np.ndarray, screen: Any, weight: float, least: int) -> Any:
    """With few rows there is a cut at each, and every row is set against every other."""
    size, gap = len(items), len(screen.cells) // LANES - 1
    features = load(screen.features, 0)
    for at in range(size):
        row = items[at].row
        for lane in range(LANES):
            screen.codes[at * LANES + lane] = codes[in_lane(features, lane), row]
    best = each(f32(0))
    for at in range(size):
        cut, left = load(screen.codes, at * LANES), each(0)
        for other in range(size):
            is_left = load(screen.codes, other * LANES) <= cut
            left = left + where(is_left, each(screen.words[other]), each(0))
        best = where(each(gap) <= cut, each(f32(np.inf)), _better(best, left, size, weight, least))
    return best


@inlined
def _by_bins(codes: np.ndarray, items: np.ndarray, screen: Any, weight: float, least: int) -> Any:
    cells, gap, features = screen.cells, len(screen.cells) - LANES, load(screen.features, 0)
    for at in range(len(items)):
        row, word = items[at].row, screen.words[at]
        for lane in range(LANES):
            cells[u64(i64(codes[in_lane(features, lane), row]) * LANES + lane)] += word
    best, left = each(f32(0)), each(0)
    for at in range(0, gap, LANES):
        left = left + load(cells, at)
        store(cells, at, each(0))
        best = _better(best, left, len(items), weight, least)
    has_gaps = each(1) <= load(cells, gap) & each(0xFFFF)
    store(cells, gap, each(0))
    return where(has_gaps, each(f32(np.inf)), best)


@inlined
def screened(
    bins: Any,
    items: np.ndarray,
    features: np.ndarray,
    screen: Any,
    total: float,
    weight: float,
    least: int,
) -> float:
    """Fill `promise` for these features, and return the least that may yet prove the best.

    One with levels or gaps has other cuts too, and so is given an infinite promise.
    """
    if not _pack(items, screen.words, total, weight):
        return 0.0
    best, following = 0.0, 0
    while following < len(features):
        first, lanes = following, 0
        while following < len(features) and lanes < LANES:
            screen.features[lanes] = features[following]
            lanes, following = lanes + (bins.n_levels[features[following]] == 0), following + 1
        if len(items) * LANES <= len(screen.codes):
            store(screen.gains, 0, _by_rows(bins.codes, items, screen, weight, least))
        else:
            store(screen.gains, 0, _by_bins(bins.codes, items, screen, weight, least))
        lane = 0
        for tried in range(first, following):
            is_number = bins.n_levels[features[tried]] == 0
            own = screen.promise[tried] = np.sqrt(screen.gains[lane]) if is_number else np.inf
            best, lane = own if best < own < np.inf else best, lane + is_number
    # Each word's score is out by less than 1, and the gains have single precision.
    return best * (1 - 1e-5) - 2 * len(items) / np.sqrt(weight - 1)
