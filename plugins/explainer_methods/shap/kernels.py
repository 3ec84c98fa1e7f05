"""Quadrature-TreeSHAP: exact path-dependent Shapley values in one depth-first pass.

A Shapley value is an integral over t in [0, 1] of a polynomial, in which each input column is known
with chance t. Take a split whose left side holds the share r of its cover, below earlier splits on
the same column whose shares multiply to z. With F = z (1 - t) + t:

- `lean` is 1 - r for a row that goes left, -r for one that goes right, and 0 for one that those
  earlier splits have already sent elsewhere;
- the chance of going left is m = r + lean t / F;
- `reach`, the chance of arriving at a node, is the product of those chances on the way down;
- `worth`, a node's expected value, is m worth(left) + (1 - m) worth(right) on the way up;
- the split credits its column with the integral of lean z / F² reach (worth(left) - worth(right)).

For pairs, the integrand is differentiated once more, by each column that splits further up. That
multiplies it by (1 - z) / F if the row follows the path in that column, and by -1 / (1 - t) if not,
where z takes in that column's splits down to the present node.

Every innermost loop runs over a block of rows, with no branch or division, and writes to other
slots than it reads. That is what lets the compiler vectorise it.
"""

from typing import Any

import numpy as np

from explainer_core.base import kernel
from explainer_core.trees import goes_left, inlined

#: `share` is r and `above` is z. `earlier` is the depth of the last split on the same column, or
#: -1, and `side` is 1 if the path went left there and -1 if right.
SPLIT = np.dtype([("share", "f8"), ("above", "f8"), ("earlier", "i4"), ("side", "i4")])

# The sign of `lean` must show a row's side even where that side has all the cover.
_LEAST_SHARE = 1e-15


@kernel
def survey(
    nodes: np.ndarray,
    roots: np.ndarray,
    depth: np.ndarray,
    player_of: np.ndarray,
    cover: np.ndarray,
    splits: np.ndarray,
    most_columns: np.ndarray,
    mean: np.ndarray,
    flat: np.ndarray,
    path: np.ndarray,
) -> None:
    """Fill in what no row changes. `mean` arrives holding the leaves' values.

    A node is `flat` if all its leaves agree, and then serves as one leaf. Columns with the same
    `player_of` count as one column.
    """
    for tree in range(len(roots) - 1):
        for at in range(roots[tree], roots[tree + 1]):
            node, split, level = nodes[at], splits[at], depth[at]
            if node.column < 0:
                continue
            both = cover[node.left] + cover[node.right]
            share = cover[node.left] / both if both > 0 else 0.5
            split.share = min(max(share, _LEAST_SHARE), 1 - _LEAST_SHARE)
            split.above, split.earlier, split.side = 1.0, -1, 1
            path[level, 0] = at
            for up in range(level - 1, -1, -1):
                if player_of[nodes[path[up, 0]].column] == player_of[node.column]:
                    other = splits[path[up, 0]]
                    went_left = path[up + 1, 0] == nodes[path[up, 0]].left
                    split.above = other.above * (other.share if went_left else 1 - other.share)
                    split.earlier, split.side = up, 1 if went_left else -1
                    break
            path[level, 1] = (path[level - 1, 1] if level else 0) + (split.earlier < 0)
            most_columns[tree] = max(most_columns[tree], path[level, 1])
    for at in range(len(nodes) - 1, -1, -1):
        left, right = nodes[at].left, nodes[at].right
        for c in range(mean.shape[1]):
            gap = mean[left, c] - mean[right, c]
            mean[at, c] = mean[right, c] + splits[at].share * gap
            flat[at, c] = flat[left, c] & flat[right, c] & (gap == 0)


@inlined
def _set_lean(
    node: Any, split: Any, levels: np.ndarray, inputs: np.ndarray, lean: np.ndarray, level: int
) -> None:
    column, threshold, missing_left = np.uint64(node.column), node.threshold, node.missing_left
    here, earlier = np.uint64(level + 1), np.uint64(split.earlier + 1)
    share, side, lanes = split.share, np.float64(split.side), lean.shape[1]
    if node.levels_at >= 0:
        for lane in range(lanes):
            left = goes_left(node, levels, inputs[column, lane])
            lean[here, lane] = (left - share) * (lean[earlier, lane] * side > 0)
        return
    if_gap = missing_left - share
    for lane in range(lanes):
        x = inputs[column, lane]
        value = if_gap if x != x else (1 - share if x <= threshold else -share)
        lean[here, lane] = value if lean[earlier, lane] * side > 0 else 0.0


@inlined(fastmath={"contract"})
def _credit_pairs(
    nodes: np.ndarray,
    splits: np.ndarray,
    rule: np.ndarray,
    size: int,
    shares: np.ndarray,
    lean: np.ndarray,
    path: np.ndarray,
    level: int,
    pairs: np.ndarray,
    first: int,
) -> None:
    """Pass on a split's credit, which waits by quadrature point in the first slots of `shares`."""
    feature, lanes = nodes[path[level, 0]].feature, lean.shape[1]
    own = np.uint64(first + feature * (feature + 3) // 2)
    astray, ahead = np.uint64(size), np.uint64(size + 1)
    for lane in range(lanes):
        shares[astray, lane] = 0.0
    for q in range(size):
        slope = -1 / (1 - rule[q, 0])
        for lane in range(lanes):
            pairs[own, lane] += shares[q, lane]
        for lane in range(lanes):
            shares[astray, lane] += slope * shares[q, lane]
    # Only the lowest split on each column counts. The others are marked as they are passed over.
    for up in range(level):
        path[up, 2] = 0
    for up in range(level - 1, -1, -1):
        node, split = nodes[path[up, 0]], splits[path[up, 0]]
        if split.earlier >= 0:
            path[split.earlier, 2] = 1
        if path[up, 2] or node.feature == feature:
            continue
        side = 1.0 if path[up, 1] == 1 else -1.0
        z = split.above * (split.share if side > 0 else 1 - split.share)
        high, low = max(feature, node.feature), min(feature, node.feature)
        slot, there = np.uint64(first + high * (high + 1) // 2 + low), np.uint64(up + 1)
        for lane in range(lanes):
            shares[ahead, lane] = 0.0
        for q in range(size):
            slope = (1 - z) / (z * (1 - rule[q, 0]) + rule[q, 0])
            for lane in range(lanes):
                shares[ahead, lane] += slope * shares[q, lane]
        for lane in range(lanes):
            follows, strays = shares[ahead, lane], shares[astray, lane]
            pairs[slot, lane] += follows if lean[there, lane] * side > 0 else strays
    for q in range(size + 2):
        for lane in range(lanes):
            shares[q, lane] = 0.0


@kernel(_nrt=False, fastmath={"contract"})
def add_shares(
    nodes: np.ndarray,
    levels: np.ndarray,
    splits: np.ndarray,
    mean: np.ndarray,
    flat: np.ndarray,
    roots: np.ndarray,
    first_slot: np.ndarray,
    sizes: np.ndarray,
    rules: np.ndarray,
    c: int,
    inputs: np.ndarray,
    shares: np.ndarray,
    pairs: np.ndarray | None,
    lean: np.ndarray,
    reach: np.ndarray,
    worth: np.ndarray,
    factors: np.ndarray,
    path: np.ndarray,
) -> None:
    """Add value `c` of some trees to `shares`, for one block of rows.

    `inputs` is columns × lanes and `shares` is slots × lanes, where a tree's feature f has the slot
    `first_slot[tree] + f`. `rules[size]` holds the points and weights of a quadrature. The rest is
    scratch space, in which `lean[0]` and the root's `reach` hold ones.

    With `pairs`, `shares` is scratch space too. A tree's slots are then a lower triangle, with each
    pair's whole value, and each feature's share on the diagonal.
    """
    width, lanes = rules.shape[1], lean.shape[1]
    for tree in range(len(roots)):
        size = sizes[tree]
        level = -1 if flat[roots[tree], c] else 0
        path[0, 0], path[0, 1] = roots[tree], 0
        while level >= 0:
            at, visits = path[level, 0], path[level, 1]
            node, split, here = nodes[at], splits[at], np.uint64(level + 1)
            share = split.share
            left_flat, right_flat = flat[node.left, c], flat[node.right, c]
            if visits == 0:
                _set_lean(node, split, levels, inputs, lean, level)
                for q in range(size):
                    t = rules[size, q, 0]
                    inverse = 1 / (split.above * (1 - t) + t)
                    factors[level, q, 0] = t * inverse
                    factors[level, q, 1] = rules[size, q, 1] * split.above * inverse * inverse
            visits += (visits == 0) & left_flat
            visits += (visits == 1) & right_flat

            if visits < 2:
                chance, sign = (1 - share, -1.0) if visits else (share, 1.0)
                for q in range(size):
                    slope = sign * factors[level, q, 0]
                    own, below = np.uint64(level * width + q), np.uint64((level + 1) * width + q)
                    for lane in range(lanes):
                        reach[below, lane] = reach[own, lane] * (chance + slope * lean[here, lane])
                path[level, 1] = visits + 1
                level += 1
                path[level, 0], path[level, 1] = node.right if visits else node.left, 0
                continue

            # Each depth has two sets of `worth` slots: for a left child, and for a right one.
            is_right = level > 0 and path[level - 1, 1] == 2
            slot = np.uint64(first_slot[tree] + node.feature)
            left_value, right_value = mean[node.left, c], mean[node.right, c]
            for q in range(size):
                if pairs is not None:
                    slot = np.uint64(q)
                slope, credit = factors[level, q, 0], factors[level, q, 1]
                own = np.uint64(level * width + q)
                out = np.uint64((2 * level + is_right) * width + q)
                left = np.uint64((2 * level + 2) * width + q)
                right = np.uint64((2 * level + 3) * width + q)
                if left_flat & right_flat:
                    gap, centre = left_value - right_value, mean[at, c]
                    for lane in range(lanes):
                        tilt = lean[here, lane] * gap
                        shares[slot, lane] += credit * reach[own, lane] * tilt
                        worth[out, lane] = centre + slope * tilt
                elif left_flat | right_flat:
                    inner, leaf = (right, left_value) if left_flat else (left, right_value)
                    chance, sign = (1 - share, -1.0) if left_flat else (share, 1.0)
                    slope, credit = sign * slope, sign * credit
                    for lane in range(lanes):
                        gap = worth[inner, lane] - leaf
                        tilt = lean[here, lane] * gap
                        shares[slot, lane] += credit * reach[own, lane] * tilt
                        worth[out, lane] = leaf + chance * gap + slope * tilt
                else:
                    for lane in range(lanes):
                        other = worth[right, lane]
                        gap = worth[left, lane] - other
                        tilt = lean[here, lane] * gap
                        shares[slot, lane] += credit * reach[own, lane] * tilt
                        worth[out, lane] = other + share * gap + slope * tilt
            if pairs is not None:
                rule, first = rules[size], first_slot[tree]
                _credit_pairs(nodes, splits, rule, size, shares, lean, path, level, pairs, first)
            level -= 1
