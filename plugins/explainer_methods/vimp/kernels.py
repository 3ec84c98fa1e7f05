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

#: SHUFFLED takes values from the tree's other out-of-bag rows, REPLACED from the same row in the
#: second half of `inputs`.
SHUFFLED, REPLACED, RANDOM, ANTI = range(4)
SQUARED, BRIER, MISCLASSIFIED = range(3)
#: A tie must stay one although its shares were added up from differences.
_TIE = 1e-12
#: `node` is where it stands, and in the end its leaf. It reads its `feature` from the row `donor`,
#: and leaves the walk `parent`, whose feature is its `partner`. A row's own walk has no feature,
#: and is its own parent.
WALK = np.dtype([(name, "i8") for name in ("node", "row", "feature", "donor", "parent", "partner")])
#: One row in one tree, where it has this `rank` out of bag. Its walks are from `start` to `stop`.
VISIT = np.dtype([(name, "i8") for name in ("tree", "row", "rank", "start", "stop")])
u64: Any = np.uint64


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
    inputs: np.ndarray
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
    #: Some visits that are made together, their walks, and those walks that are under way.
    visits: np.ndarray
    walks: np.ndarray
    moving: np.ndarray
    #: By walk, the rows that it reads: as a rule, for its feature and for its partner.
    sources: np.ndarray
    #: How many slots the row has changed, then those slots.
    touched: np.ndarray
    is_touched: np.ndarray


@inlined
def _donor(noise: Any, visit: Any, feature: int) -> Any:
    """The row whose values stand in for a disturbed feature's."""
    if noise.kind != SHUFFLED:
        return visit.row + (len(noise.inputs) >> 1) * (noise.kind == REPLACED)
    t, f = u64(visit.tree), u64(feature)
    start = u64(noise.starts[t])
    size = u64(noise.starts[t + u64(1)]) - start
    place = (noise.shuffles[t, f, 0] * u64(visit.rank) + noise.shuffles[t, f, 1]) % size
    return np.int64(noise.givers[start + place])


@inlined
def _goes_left(trees: Any, noise: Any, node: Any, row: int, is_disturbed: bool) -> bool:
    """`row` is the donor where the split's feature is disturbed."""
    left = goes_left(node, trees.levels, noise.inputs[u64(row), u64(max(node.column, 0))])
    if noise.kind == RANDOM and is_disturbed:
        # SplitMix64 of the row and the split, so that singles and pairs meet the same draw.
        bits = u64(noise.salt + (row << 32) + node.left) * u64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> u64(30))) * u64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
        share = trees.cover[node.left]
        return (bits >> u64(11)) * 2.0**-53 * (share + trees.cover[node.right]) < share
    return left ^ (is_disturbed & (noise.kind == ANTI))


@inlined
def _branch(trees: Any, noise: Any, work: Any, visit: Any, done: int) -> None:
    """Take a walk to its leaf, and start another wherever an open feature's noise diverts it."""
    walks, closed, walk, count = work.walks, work.closed, work.walks[done], visit.stop
    at, row, feature = walk.node, walk.row, walk.feature
    node = trees.nodes[u64(at)]
    while node.column >= 0:
        donor, f = _donor(noise, visit, node.feature), u64(node.feature)
        left = _goes_left(trees, noise, node, row, np.bool_(False))
        turned = _goes_left(trees, noise, node, donor, np.bool_(True))
        # Written always and kept sometimes, which costs less than a branch.
        new = walks[u64(count)]
        new.node, new.row, new.feature = child(node, turned), row, node.feature
        new.donor, new.parent = donor, done
        diverts = (turned != left) & (not closed[f])
        closed[f] |= diverts
        count += diverts
        if work.with_pairs and node.feature == feature:
            left = turned
        at = child(node, left)
        node = trees.nodes[u64(at)]
    for added in range(visit.stop, count):
        closed[walks[added].feature] = False
    walk.node, visit.stop = at, count


@inlined
def _walk(trees: Any, noise: Any, work: Any, n_visits: int) -> None:
    """Give each visit its walks, at their leaves: the row's own, the singles', then the pairs'."""
    # From a plain 0, numba would compile each helper for that constant too.
    walks, moving, count, n_moving = work.walks, work.moving, np.int64(0), np.int64(0)
    for place in range(n_visits):
        visit, own = work.visits[place], walks[count]
        own.node, own.row, own.donor = trees.roots[visit.tree], visit.row, visit.row
        own.feature, own.parent = -1, count
        visit.start, visit.stop, done = count, count + 1, count
        while done < visit.stop and walks[done].parent == count:
            if done > count:
                if not work.with_pairs:
                    break
                # It stays closed for the later singles: a pair belongs to whichever diverts first.
                work.closed[walks[done].feature] = True
            _branch(trees, noise, work, visit, done)
            done += 1
        for single in range(count + 1, done):
            work.closed[walks[single].feature] = False
        for rest in range(done, visit.stop):
            moving[n_moving] = rest
            n_moving += 1
        count = visit.stop
    _finish(trees, noise, work, n_moving)


@inlined
def _finish(trees: Any, noise: Any, work: Any, count: int) -> None:
    """Walks that start no others step in turn, with no branch, so the processor overlaps them."""
    walks, moving, sources = work.walks, work.moving, work.sources
    for place in range(count):
        at = moving[place]
        walk, parent = walks[at], walks[walks[at].parent]
        sources[at, 0], sources[at, 1], sources[at, 2] = walk.row, walk.donor, parent.donor
        walk.partner = parent.feature
    while count:
        kept = 0
        for place in range(count):
            at = u64(moving[place])
            walk = walks[at]
            node = trees.nodes[u64(walk.node)]
            source = (node.feature == walk.feature) + 2 * (node.feature == walk.partner)
            left = _goes_left(trees, noise, node, sources[at, u64(source)], source > 0)
            walk.node, moving[u64(kept)] = child(node, left), at
            kept += node.column >= 0
        count = kept


@inlined
def _fetch(trees: Any, tree: int, n_rows: int) -> None:
    fetch(trees.nodes, trees.roots[tree], trees.roots[tree + 1], 2 * n_rows)
    fetch(trees.value, trees.roots[tree], trees.roots[tree + 1], 2 * n_rows)


@inlined
def _pair(n_slots: int, one: int, other: int) -> int:
    later = max(one, other)
    return n_slots + (((later - 1) * (later - 2)) >> 1) + min(one, other)


@inlined
def _add(trees: Any, work: Any, visit: Any, sums: np.ndarray, line: int) -> None:
    """Add the leaves of one visit's walks to a line of `sums`."""
    walks, value, first = work.walks, trees.value, trees.outputs[visit.tree]
    for c in range(value.shape[1]):
        sums[line, 0, first + c] += value[walks[visit.start].node, c]
    for at in range(visit.start + 1, visit.stop):
        walk = walks[u64(at)]
        slot, parent = work.slot[u64(walk.feature)], walks[u64(walk.parent)]
        work.touched[u64(work.touched[0] + 1)] = slot
        work.touched[0] += not work.is_touched[u64(slot)]
        work.is_touched[u64(slot)] = True
        is_single = walk.parent == visit.start
        entry = slot if is_single else _pair(work.n_slots, slot, work.slot[parent.feature])
        for c in range(value.shape[1]):
            change = value[u64(walk.node), c] - value[u64(parent.node), c]
            sums[u64(line), u64(entry), u64(first + c)] += change
            if work.with_pairs and is_single:
                # Paired with a feature that diverts it sooner, the row never gets to this turn.
                for sooner in range(visit.start + 1, at):
                    pair = _pair(work.n_slots, slot, work.slot[walks[sooner].feature])
                    sums[line, pair, first + c] -= change


@kernel(_nrt=False)
def leaf_sums(
    trees: Trees,
    noise: Noise,
    work: Workspace,
    block: tuple[int, int],
    first_row: int,
    sums: np.ndarray,
    voters: np.ndarray,
) -> None:
    """Fill some rows × entries × outputs from a block of trees, and count each row's trees.

    Where the noise lists out-of-bag rows, a tree takes only those.
    """
    is_listed = len(noise.starts) > 0
    for tree in range(block[0], block[1]):
        _fetch(trees, tree, len(sums))
        start, stop = (noise.starts[tree], noise.starts[tree + 1]) if is_listed else (0, len(sums))
        at = start
        while at < stop:
            count = np.int64(0)
            while at < stop and count < len(work.visits):
                visit, row = work.visits[count], np.int64(noise.members[at]) if is_listed else at
                visit.tree, visit.row, visit.rank = tree, row, at - start
                count += first_row <= row < first_row + len(sums)
                at += 1
            _walk(trees, noise, work, count)
            for place in range(count):
                visit = work.visits[place]
                _add(trees, work, visit, sums, visit.row - first_row)
                voters[visit.row - first_row] += 1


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
        # Visits are made some way ahead of the row that is being scored.
        ahead, k, count, place = first_row, 0, np.int64(0), 0
        for line in range(rises.shape[1]):
            row, voters = first_row + line, 0
            while True:
                if place == count:
                    count, place = np.int64(0), 0
                    while count < len(work.visits) and ahead < first_row + rises.shape[1]:
                        visit, tree, at = work.visits[count], first_tree + k, cursor[k]
                        visit.tree, visit.row, visit.rank = tree, ahead, at - starts[tree]
                        is_out = at < starts[tree + 1] and members[at] == ahead
                        count, cursor[k] = count + is_out, at + is_out
                        ahead, k = (ahead + 1, 0) if k + 1 == block_size else (ahead, k + 1)
                    _walk(trees, noise, work, count)
                if place == count or work.visits[place].row != row:
                    break
                _add(trees, work, work.visits[place], sums, np.int64(0))
                place, voters = place + 1, voters + 1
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
