"""The knots of a smooth: its distinct values, or the very sample of them that mgcv takes."""

from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np

MAX_KNOTS = 2000


def choose_knots(distinct: np.ndarray) -> np.ndarray:
    return distinct if len(distinct) <= MAX_KNOTS else distinct[_sampled(len(distinct))]


def few_knots(distinct: np.ndarray, count: int) -> np.ndarray:
    """Knots by rank, and on both sides of the widest gap so that no value lies within it."""
    widest = np.diff(distinct).argmax()
    ranks = list({0, widest, widest + 1, len(distinct) - 1})
    # Ranks crowd towards the ends, where the values thin out.
    shares = np.sin(np.linspace(0, np.pi / 2, max(count - len(ranks), 0) + 2)) ** 2
    return distinct[np.unique([*ranks, *np.round(shares * (len(distinct) - 1))]).astype(np.intp)]


@lru_cache(maxsize=32)
def _sampled(count: int) -> np.ndarray:
    """The positions that R draws with `set.seed(1); sample(count, 2000)`, sorted.

    Any even sample would make a sound basis. This one makes large fits equal to mgcv's.
    """
    words, drawn = _random_words(), []
    moved: dict[int, int] = {}
    for left in range(count, count - MAX_KNOTS, -1):
        bits, pick = (left - 1).bit_length(), left
        while pick >= left:
            pick = 0
            for _ in range(bits // 16 + 1):
                pick = pick << 16 | next(words)
            pick &= (1 << bits) - 1
        drawn.append(moved.get(pick, pick))
        moved[pick] = moved.get(left - 1, left - 1)
    return np.sort(drawn)


def _random_words() -> Iterator[int]:
    """16 bits at a time from the Mersenne Twister."""
    twister = np.random.MT19937(0)
    twister.state = {"bit_generator": "MT19937", "state": {"key": _seeded_key(), "pos": 624}}
    while True:
        yield from (twister.random_raw(4096) >> 16).tolist()


@cache
def _seeded_key() -> np.ndarray:
    """R fills the twister from a congruential sequence, after passing over its first terms."""
    sequence = [1]
    for _ in range(51 + 624):
        sequence.append((69069 * sequence[-1] + 1) % 2**32)
    return np.array(sequence[-624:], dtype=np.uint32)
