"""Counts the pairs of rows whose order in time is known, and those that are ranked rightly."""

import numpy as np

from explainer_core.base.jit import kernel
from explainer_core.data.survival.follow_up import FollowUp


def pairs_of(seen: FollowUp, risks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the weight of its partners ranked rightly, a tie by half, and of them all."""
    order, ranks = seen.order, np.unique(risks, return_inverse=True)[1]
    right, known = np.zeros((2, len(order)))
    times, events, weights = seen.times[order], seen.events[order], seen.weights[order]
    # Two events at the same time have no order, but a row censored then outlasted them.
    blocks = np.cumsum(np.append(True, (times[1:] != times[:-1]) | (events[1:] != events[:-1])))
    ranks, ended = ranks[order], weights * events
    # Forwards, each row meets the events before it. Backwards, each event meets all later rows.
    for way, own_ranks, givers, takes in (
        (1, ranks.max(initial=0) - ranks, ended, 1.0),
        (-1, ranks, weights, events),
    ):
        lower, every = _earlier(*(np.array(part[::way]) for part in (blocks, own_ranks, givers)))
        right[order] += lower[::way] * takes
        known[order] += every[::way] * takes
    return right, known


@kernel
def _earlier(
    blocks: np.ndarray, ranks: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weight in earlier blocks with a lower rank, an equal one by half, and with any."""
    count = len(ranks)
    tree, tied = np.zeros(count + 1), np.zeros(count)
    lower, every = np.zeros(count), np.zeros(count)
    added, total = 0, 0.0
    for row in range(count):
        while blocks[added] != blocks[row]:  # Into a Fenwick tree.
            at = ranks[added] + 1
            while at <= count:
                tree[at] += weights[added]
                at += at & -at
            tied[ranks[added]] += weights[added]
            total, added = total + weights[added], added + 1
        at, lower[row], every[row] = ranks[row], tied[ranks[row]] / 2, total
        while at:
            lower[row] += tree[at]
            at -= at & -at
    return lower, every
