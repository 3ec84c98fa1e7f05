"""Sends rows down trees with features disturbed, singly and in pairs.

A disturbed row follows its own path until the noise first turns it the other way, so only the rest
is walked again. A pair needs a walk of its own only where one feature diverts the other's path.

A row's leaves are added into `sums`. Entry 0 is the undisturbed total. Each chosen feature has a
slot from 1 on, for the change that it makes. Then each pair has what it changes beyond its two
singles, and a last entry stays zero.
"""

from typing import Any, NamedTuple

import numpy as np

from explainer_core.base import kernel
from explainer_core.trees import child, fetch, goes_left, inlined

#: SHUFFLED takes values from the tree's other out-of-bag rows, REPLACED from the same row of
#: `donors`.
SHUFFLED, REPLACED, RANDOM, ANTI = range(4)
SQUARED, BRIER, MISCLASSIFIED = range(3)
#: A tie must stay one although its shares were added up from differences.
_TIE = 1e-12


class Trees(NamedTuple):
    nodes: np.ndarray
    levels: np.ndarray
    roots: np.ndarray
    value: np.ndarray
    outputs: np.ndarray
    cover: np.ndarray


class Noise(NamedTuple):
    kind: int
    salt: int
    donors: np.ndarray
    #: The out-of-bag rows, tree by tree, and where each tree's start.
    members: np.ndarray = np.zeros(0, np.uint32)
    #: The rows whose values are shuffled: the members, as often as their weights say.
    givers: np.ndarray = np.zeros(0, np.uint32)
    starts: np.ndarray = np.zeros(0, np.int64)
    shuffles: np.ndarray = np.zeros((0, 0, 2), np.uint64)


class Workspace(NamedTuple):
    n_slots: int
    with_pairs: bool
    #: Each feature's slot, or 0 if it is left alone.
    slot: np.ndarray
    #: The features that may not start a new walk from the present one.
    closed: np.ndarray
    #: For each walk: its first node and later its leaf, its feature, and the walk that it leaves.
    walks: np.ndarray
    #: How many slots the row has changed, then those slots.
    touched: np.ndarray
    is_touched: np.ndarray


@inlined
def _turn(trees: Any, noise: Any, tree: int, node: Any, row: int, rank: int, own: bool) -> bool:
    """Whether a row goes left when this split's feature is disturbed."""
    if noise.kind == ANTI:
        return not own
    if noise.kind == RANDOM:
        # SplitMix64 of the row and the split, so that singles and pairs meet the same draw.
        bits = np.uint64(noise.salt + (row << 32) + node.left) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        share = trees.cover[node.left]
        return (bits >> np.uint64(11)) * 2.0**-53 * (share + trees.cover[node.right]) < share
    donor = np.uint64(row)
    if noise.kind == SHUFFLED:
        t, f = np.uint64(tree), np.uint64(node.feature)
        start = np.uint64(noise.starts[t])
        size = np.uint64(noise.starts[t + np.uint64(1)]) - start
        place = (noise.shuffles[t, f, 0] * np.uint64(rank) + noise.shuffles[t, f, 1]) % size
        donor = np.uint64(noise.givers[start + place])
    return goes_left(node, trees.levels, noise.donors[donor, np.uint64(node.column)])


@inlined
def _walk(trees: Any, noise: Any, work: Any, Z: np.ndarray, tree: int, row: int, rank: int) -> int:
    """Fill `walks` with the row's own, then the singles', then the pairs'. Return their number."""
    walks, closed = work.walks, work.closed
    walks[0, 0], walks[0, 1], walks[0, 2] = trees.roots[tree], -1, 0
    count, done = 1, 0
    while done < count:
        at, feature, parent = walks[done, 0], walks[done, 1], walks[done, 2]
        partner, before = walks[parent, 1], count
        branches = done == 0 or (work.with_pairs and parent == 0)
        if branches and done:
            # It stays closed for the later singles: a pair belongs to whichever diverts first.
            closed[feature] = True
        node = trees.nodes[np.uint64(at)]
        while node.column >= 0:
            left = goes_left(node, trees.levels, Z[np.uint64(row), np.uint64(node.column)])
            disturbed = (node.feature == feature) | (node.feature == partner)
            if branches or disturbed:
                turned = _turn(trees, noise, tree, node, row, rank, left)
                if branches:
                    # Written always and kept sometimes, which costs less than a branch.
                    new, f = np.uint64(count), np.uint64(node.feature)
                    walks[new, 0], walks[new, 1] = child(node, turned), node.feature
                    walks[new, 2] = done
                    diverts = (turned != left) & (not closed[f])
                    closed[f] |= diverts
                    count += diverts
                left = turned if disturbed else left
            at = child(node, left)
            node = trees.nodes[np.uint64(at)]
        walks[done, 0] = at
        for added in range(before, count):
            closed[walks[added, 1]] = False
        done += 1
    if work.with_pairs:
        for added in range(1, count):
            closed[walks[added, 1]] = False
    return count


@inlined
def _fetch(trees: Any, tree: int, n_rows: int) -> None:
    fetch(trees.nodes, trees.roots[tree], trees.roots[tree + 1], 2 * n_rows)
    fetch(trees.value, trees.roots[tree], trees.roots[tree + 1], 2 * n_rows)


@inlined
def _pair(n_slots: int, one: int, other: int) -> int:
    later = max(one, other)
    return n_slots + (((later - 1) * (later - 2)) >> 1) + min(one, other)


@inlined
def _add(trees: Any, work: Any, tree: int, count: int, sums: np.ndarray, line: int) -> None:
    """Add the leaves of one tree's walks to a line of `sums`."""
    walks, value, first = work.walks, trees.value, trees.outputs[tree]
    for c in range(value.shape[1]):
        sums[line, 0, first + c] += value[walks[0, 0], c]
    for walk in range(1, count):
        slot, parent = work.slot[walks[walk, 1]], walks[walk, 2]
        work.touched[work.touched[0] + 1] = slot
        work.touched[0] += not work.is_touched[slot]
        work.is_touched[slot] = True
        entry = _pair(work.n_slots, slot, work.slot[walks[parent, 1]]) if parent else slot
        for c in range(value.shape[1]):
            change = value[walks[walk, 0], c] - value[walks[parent, 0], c]
            sums[line, entry, first + c] += change
            if work.with_pairs and parent == 0:
                # Paired with a feature that diverts it sooner, the row never gets to this turn.
                for sooner in range(1, walk):
                    pair = _pair(work.n_slots, slot, work.slot[walks[sooner, 1]])
                    sums[line, pair, first + c] -= change


@kernel
def leaf_sums(trees: Trees, noise: Noise, work: Workspace, Z: np.ndarray, sums: np.ndarray) -> None:
    """Fill rows × entries × outputs from every tree."""
    for tree in range(len(trees.outputs)):
        _fetch(trees, tree, len(Z))
        for row in range(len(Z)):
            _add(trees, work, tree, _walk(trees, noise, work, Z, tree, row, row), sums, row)


@kernel
def block_sums(
    trees: Trees,
    noise: Noise,
    work: Workspace,
    block: tuple[int, int],
    first_row: int,
    sums: np.ndarray,
    voters: np.ndarray,
) -> None:
    """As `leaf_sums`, for some rows, from those of one block's trees that did not see each."""
    for tree in range(block[0], block[1]):
        _fetch(trees, tree, len(sums))
        for at in range(noise.starts[tree], noise.starts[tree + 1]):
            row = np.int64(noise.members[at])
            if first_row <= row < first_row + len(sums):
                count = _walk(trees, noise, work, noise.donors, tree, row, at - noise.starts[tree])
                _add(trees, work, tree, count, sums, row - first_row)
                voters[row - first_row] += 1


@inlined
def _loss(kind: int, y: float, sums: np.ndarray, scale: float, a: int, b: int, pair: int) -> float:
    """The loss of the mean leaf with three entries added to it."""
    squares, best, likeliest = 0.0, -np.inf, 0
    for c in range(sums.shape[2]):
        predicted = (sums[0, 0, c] + sums[0, a, c] + sums[0, b, c] + sums[0, pair, c]) * scale
        if kind == SQUARED:
            return (predicted - y) ** 2
        squares += (predicted - (c == y)) ** 2
        if predicted >= best - _TIE:
            best, likeliest = predicted, c
    if kind == BRIER:
        return squares
    return 1.0 * ((best >= 0.5 - _TIE) != y if sums.shape[2] == 1 else likeliest != y)


@kernel
def block_rises(
    trees: Trees,
    noise: Noise,
    work: Workspace,
    base: np.ndarray,
    loss: int,
    y: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    scales: np.ndarray,
    block_size: int,
    blocks: tuple[int, int],
    first_row: int,
    sums: np.ndarray,
    rises: np.ndarray,
    differences: np.ndarray,
) -> None:
    """Score some rows by some blocks' out-of-bag predictions.

    `rises` is (overall, in class) × rows × (features, undisturbed error, weight). Each row counts
    by its weight times `scales[block, group]`, where group 0 is all rows.
    """
    members, starts, touched = noise.members, noise.starts, work.touched
    n_slots, zero = work.n_slots, sums.shape[1] - 1
    cursor, rise = np.empty(block_size, np.int64), np.empty(n_slots + 1)
    for block in range(blocks[0], blocks[1]):
        first_tree = block * block_size
        for k in range(block_size):
            low, high = starts[first_tree + k], starts[first_tree + k + 1]
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if members[middle] < first_row else (low, middle)
            cursor[k] = low
            _fetch(trees, first_tree + k, rises.shape[1] // block_size)
        for line in range(rises.shape[1]):
            row, voters = first_row + line, 0
            for k in range(block_size):
                tree, at = first_tree + k, cursor[k]
                if at < starts[tree + 1] and members[at] == row:
                    count = _walk(trees, noise, work, noise.donors, tree, row, at - starts[tree])
                    _add(trees, work, tree, count, sums, 0)
                    cursor[k] += 1
                    voters += 1
            if voters == 0:
                continue
            for c in range(len(base)):
                sums[0, 0, c] += base[c] * voters
            scale, truth = 1 / voters, y[row]
            overall = weights[row] * scales[block, 0]
            in_class = weights[row] * scales[block, groups[row]]
            clean = _loss(loss, truth, sums, scale, zero, zero, zero)
            rises[0, line, n_slots] += overall * clean
            rises[1, line, n_slots] += in_class * clean
            rises[0, line, n_slots + 1] += overall
            rises[1, line, n_slots + 1] += in_class
            for i in range(1, touched[0] + 1):
                a = touched[i]
                rise[a] = _loss(loss, truth, sums, scale, a, zero, zero) - clean
                rises[0, line, a - 1] += overall * rise[a]
                rises[1, line, a - 1] += in_class * rise[a]
                for j in range(1, i if work.with_pairs else 0):
                    b = touched[j]
                    pair = _pair(n_slots, a, b)
                    paired = _loss(loss, truth, sums, scale, a, b, pair) - clean
                    differences[pair - n_slots - 1] += overall * (paired - rise[a] - rise[b])
                    for c in range(len(base)):
                        sums[0, pair, c] = 0
            for i in range(touched[0] + 1):
                entry = touched[i] if i else 0
                work.is_touched[entry] = False
                for c in range(len(base)):
                    sums[0, entry, c] = 0
            touched[0] = 0
