"""Sends rows down trees at many points at once: by walking each row, or by counting sets of them.

Each swept split holds a bit mask of the points that it sends left. A mask, unlike a range, serves
categories, gaps, dummies and several features at once alike.
"""

from typing import Any

import numpy as np

from explainer_core.base.jit import kernel
from explainer_core.trees.routing import child, count_bits, fetch, goes_left, inlined

#: One bit of the 64 stays free, to mark where the last run of points ends.
POINTS_PER_PASS = 63
_LANES = 32
_NODE_BITS, _GROUP_BITS = 2**32 - 1, 2**24 - 1
u64: Any = np.uint64


@inlined
def _add_step(steps: np.ndarray, slot: int, g: int, points: int, output: int, size: float) -> None:
    """Add `size` at the points in a mask: up where a run of them starts, down where it ends."""
    edges = points ^ (points << 1)
    while edges:
        lowest = edges & -edges
        steps[u64(slot), u64(g), u64(count_bits(lowest - 1)), u64(output)] += size
        size = -size
        edges ^= lowest


@kernel
def point_masks(
    nodes: np.ndarray,
    levels: np.ndarray,
    roots: np.ndarray,
    group: np.ndarray,
    by_column: np.ndarray,
    sizes: np.ndarray,
) -> np.ndarray:
    sent_left, word = np.empty(roots[-1] - roots[0], np.int64), np.empty(1, np.int64)
    for at in range(roots[0], roots[-1]):
        node, bits = nodes[at], np.int64(0)
        if group[node.feature] >= 0:
            _rows_left(node, levels, by_column, word)
            bits = word[0] & ((np.int64(1) << sizes[group[node.feature]]) - 1)
        sent_left[at - roots[0]] = bits
    return sent_left


@kernel
def walk_rows(
    nodes: np.ndarray,
    levels: np.ndarray,
    roots: np.ndarray,
    value: np.ndarray,
    outputs: np.ndarray,
    group: np.ndarray,
    sent_left: np.ndarray,
    every_point: np.ndarray,
    steps: np.ndarray,
    Z: np.ndarray,
    mask: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Walk each row down once, then follow only the points that leave its path.

    All the walks of a block of rows take a step in turn. None waits for another or takes a branch,
    so the processor overlaps them. A walk is its row's lane, its group and its node in one word,
    and its points in a second.
    """
    n_groups, first = len(every_point), roots[0]
    rows, own = np.empty(_LANES + 1, np.int64), np.empty(_LANES, np.int64)
    staying = np.empty((_LANES, n_groups + 1), np.int64)
    # Each walk holds points that no other of its row and group does, which bounds their number.
    room = 2 * (_LANES * n_groups * POINTS_PER_PASS + 1)
    walks, ended = np.empty(2 * room, np.int64), np.empty(room, np.int64)
    for tree in range(len(outputs)):
        fetch(nodes, roots[tree], roots[tree + 1], 4 * len(Z))
        fetch(value, roots[tree], roots[tree + 1], 4 * len(Z))
        following = 0
        while following < len(Z):
            lanes = 0
            while following < len(Z) and lanes < _LANES:
                rows[lanes], own[lanes] = following, roots[tree]
                lanes += len(mask) == 0 or mask[tree, following]
                following += 1
            for lane in range(lanes):
                staying[lane, 0] = 0
                for g in range(n_groups):
                    staying[lane, g + 1] = every_point[g]
            start, stop, moving = 0, 0, True
            while moving:
                moving = False
                for lane in range(lanes):
                    node = nodes[u64(own[lane])]
                    left = goes_left(node, levels, Z[u64(rows[lane]), u64(max(node.column, 0))])
                    g = group[node.feature] + 1
                    sent = sent_left[u64(own[lane] - first)]
                    leaving = staying[lane, u64(g)] & (sent ^ -np.int64(left))
                    staying[lane, u64(g)] ^= leaving
                    walks[u64(stop)] = lane << 56 | g << 32 | child(node, not left)
                    walks[u64(stop + 1)] = leaving
                    stop += 2 * (leaving != 0)
                    own[lane] = child(node, left)
                    moving |= node.column >= 0
            n_ended = 0
            while stop > start:
                top = room - start
                for place in range(start, stop, 2):
                    walk, points = walks[u64(place)], walks[u64(place + 1)]
                    at = walk & _NODE_BITS
                    node, whose = nodes[u64(at)], walk - at
                    x = Z[u64(rows[u64(walk >> 56)]), u64(max(node.column, 0))]
                    follows = -np.int64(goes_left(node, levels, x))
                    swept = -np.int64(group[node.feature] + 1 == walk >> 32 & _GROUP_BITS)
                    to_left = points & ((sent_left[u64(at - first)] & swept) | (follows & ~swept))
                    to_right, goes_on = points ^ to_left, 2 * (node.column >= 0)
                    walks[u64(top)], walks[u64(top + 1)] = whose + node.left, to_left
                    top += goes_on * (to_left != 0)
                    walks[u64(top)], walks[u64(top + 1)] = whose + node.right, to_right
                    top += goes_on * (to_right != 0)
                    ended[u64(n_ended)], ended[u64(n_ended + 1)] = walk, points
                    n_ended += 2 - goes_on
                start, stop = room - start, top
            apart = len(steps) > 1
            for c in range(value.shape[1]):
                output = outputs[tree] + c
                for lane in range(lanes):
                    row = rows[lane]
                    steps[row * apart, n_groups, 0, output] += weights[row] * value[own[lane], c]
                for place in range(0, n_ended, 2):
                    walk, points = ended[u64(place)], ended[u64(place + 1)]
                    row, g = rows[u64(walk >> 56)], (walk >> 32 & _GROUP_BITS) - 1
                    change = value[u64(walk & _NODE_BITS), c] - value[u64(own[u64(walk >> 56)]), c]
                    _add_step(steps, row * apart, g, points, output, weights[u64(row)] * change)


@inlined
def _rows_left(node: Any, levels: np.ndarray, by_column: np.ndarray, bits: np.ndarray) -> None:
    column, threshold, missing_left = np.uint64(node.column), node.threshold, node.missing_left
    for word in range(len(bits)):
        packed, start = np.int64(0), np.uint64(64 * word)
        if node.levels_at >= 0 or missing_left:
            for bit in range(64):
                x = by_column[column, start + np.uint64(bit)]
                left = goes_left(node, levels, x) if node.levels_at >= 0 else not x > threshold
                packed |= np.int64(left) << bit
        else:
            for bit in range(64):
                packed |= np.int64(by_column[column, start + np.uint64(bit)] <= threshold) << bit
        bits[word] = packed


@kernel
def count_rows(
    nodes: np.ndarray,
    levels: np.ndarray,
    roots: np.ndarray,
    value: np.ndarray,
    outputs: np.ndarray,
    group: np.ndarray,
    sent_left: np.ndarray,
    every_point: np.ndarray,
    steps: np.ndarray,
    by_column: np.ndarray,
    n_rows: int,
    depth: np.ndarray,
) -> None:
    """Carry bitsets of rows down the tree, so that a leaf needs only their counts.

    Set 0 holds the rows that meet every condition so far. Each group on the path has a set of the
    rows that meet all but its own.
    """
    n_groups, n_words, first = len(every_point), by_column.shape[1] // 64, roots[0]
    height = 0
    for at in range(first, roots[-1]):
        height = max(height, depth[at])
    width = min(height, n_groups) + 1
    sets = np.empty((height + 1, width, n_words), np.int64)
    set_group = np.empty(width, np.int64)
    set_points = np.empty((height + 1, width), np.int64)
    n_sets = np.empty(height + 1, np.int64)
    parent = np.empty(height + 1, np.int64)
    #: Where the subtree at each level of the path ends.
    ends = np.empty(height + 1, np.int64)
    split = np.empty((height + 1, n_words), np.int64)
    for word in range(n_words):
        sets[0, 0, word] = -1 if n_rows >= 64 * (word + 1) else (1 << (n_rows - 64 * word)) - 1
    n_sets[0], set_group[0] = 1, -2
    for tree in range(len(outputs)):
        following = roots[tree]
        ends[0] = roots[tree + 1]
        while following < roots[tree + 1]:
            at, following = following, following + 1
            level = depth[at]
            if level:
                above = parent[level - 1]
                g, count = group[nodes[above].feature], n_sets[level - 1]
                flip = -np.int64(nodes[above].right == at)
                points, is_new = sent_left[above - first] ^ flip, g >= 0
                ends[level], is_reached = ends[level - 1] if flip else nodes[above].right, False
                for s in range(count):
                    exempt = -np.int64(set_group[s] == g)
                    is_new &= exempt == 0
                    set_points[level, s] = set_points[level - 1, s] & (points | ~exempt)
                    before, after, rule = sets[level - 1, s], sets[level, s], split[level - 1]
                    anyone = np.int64(0)
                    for word in range(n_words):
                        after[word] = before[word] & ((rule[word] ^ flip) | exempt)
                        anyone |= after[word]
                    is_reached |= (anyone != 0) & ((s == 0) | (set_points[level, s] != 0))
                if is_new:
                    set_group[count], set_points[level, count] = g, every_point[g] & points
                    anyone = np.int64(0)
                    for word in range(n_words):
                        sets[level, count, word] = sets[level - 1, 0, word]
                        anyone |= sets[level - 1, 0, word]
                    is_reached |= (anyone != 0) & (set_points[level, count] != 0)
                n_sets[level] = count + is_new
                if not is_reached:
                    following = ends[level]
                    continue
            if nodes[at].column >= 0:
                parent[level] = at
                _rows_left(nodes[at], levels, by_column, split[level])
                continue
            here = 0
            for s in range(n_sets[level]):
                size, members = 0, sets[level, s]
                for word in range(n_words):
                    size += count_bits(members[word])
                for c in range(value.shape[1]):
                    output = outputs[tree] + c
                    if s == 0:
                        here = size
                        steps[0, n_groups, 0, output] += size * value[at, c]
                    else:
                        g = set_group[s]
                        steps[0, g, 0, output] -= here * value[at, c]
                        _add_step(
                            steps, np.int64(0), g, set_points[level, s], output, size * value[at, c]
                        )
