"""Exact SHAP values of trees against background rows.

A row fails a player on the way to a leaf if one of that player's splits sends it elsewhere. A
mixture of a row and a background row reaches the leaf only if no player fails both. The players
that the background row fails must then all be known, and those that the row fails all unknown,
which gives the Shapley values in closed form. They depend only on the two patterns of failures,
and few patterns occur at a leaf, so each is worked out once.
"""

from functools import partial
from math import comb

import numpy as np

from explainer_core.base import chunks, kernel, run_tasks
from explainer_core.data import Weights, mean, relative
from explainer_core.trees import TreeEnsemble, count_bits, goes_left, inlined, number_goes_left
from explainer_methods.shap.players import Players

#: A pattern is one whole number, with a bit for each player on the path.
_MOST_BITS = 62
_REMEMBERED = 1024
_ROWS_PER_TASK = 2_048
_CELLS_PER_TASK = 500_000
#: Work is counted in visits: one row at one node.
_VISITS_PER_TASK = 8_000_000
_VISITS_BY_DEFAULT = 200_000_000


def paths_fit(trees: TreeEnsemble, players: Players) -> bool:
    return min(int(trees.depth.max()), len(players)) <= _MOST_BITS


class TreeBackgroundShares:
    algorithm = "trees_background"

    def __init__(
        self, trees: TreeEnsemble, players: Players, background: np.ndarray, weights: Weights
    ) -> None:
        self.trees, self.players = trees, players
        self.background = trees.inputs(background)
        self.weights = relative(weights, len(background)) / len(background)
        self.baseline = mean(trees.predict(background), weights)
        self.bits = max(min(int(trees.depth.max()), len(players)), 1)
        # The chance that one of `a` players comes last of them, and before all of `b` others.
        sizes = range(self.bits + 1)
        self.chances = np.array([[a and 1 / (a * comb(a + b, a)) for b in sizes] for a in sizes])
        # On long paths patterns seldom repeat, and each row meets the whole background.
        meetings = 1 + len(background) // 16 if self.bits > 8 else 1
        self.visits = len(trees.nodes) * meetings
        self.affordable_rows = _VISITS_BY_DEFAULT // self.visits

    def __call__(self, X: np.ndarray) -> np.ndarray:
        trees = self.trees
        shares = np.zeros((len(X), len(self.baseline), len(self.players)))
        size = min(_ROWS_PER_TASK, max(_CELLS_PER_TASK // shares[0].size, 1))
        per_task = _VISITS_PER_TASK * len(trees) // (self.visits * size)
        tiles = [
            (rows, some) for rows in chunks(len(X), size) for some in chunks(len(trees), per_task)
        ]
        outcomes = run_tasks(partial(self._tile, trees.inputs(X)), tiles, "Explaining rows")
        for (rows, _), outcome in zip(tiles, outcomes, strict=True):
            shares[rows] += outcome
        return trees.weight * shares.transpose(0, 2, 1)

    def _tile(self, inputs: np.ndarray, tile: tuple[slice, slice]) -> np.ndarray:
        (rows, some), trees = tile, self.trees
        both = np.ascontiguousarray(np.vstack([self.background, inputs[rows]]).T)
        shares = np.zeros((rows.stop - rows.start, len(self.baseline), len(self.players)))
        _add_leaves(
            trees.nodes,
            trees.levels,
            trees.depth,
            trees.value,
            trees.roots[some.start : some.stop + 1],
            trees.outputs[some],
            self.players.of_column,
            both,
            self.weights,
            self.chances,
            shares,
        )
        return shares


@inlined
def _slot(pattern: int) -> int:
    return np.uint64((pattern ^ pattern >> 10 ^ pattern >> 20) & (_REMEMBERED - 1))  # type: ignore[return-value]


@kernel
def _add_leaves(
    nodes: np.ndarray,
    levels: np.ndarray,
    depth: np.ndarray,
    value: np.ndarray,
    roots: np.ndarray,
    outputs: np.ndarray,
    player_of: np.ndarray,
    inputs: np.ndarray,
    weights: np.ndarray,
    chances: np.ndarray,
    shares: np.ndarray,
) -> None:
    """`inputs` is columns × rows, the background first. `shares` is rows × outputs × players."""
    n_background, height = len(weights), 1
    for at in range(roots[0], roots[-1]):
        height = max(height, depth[at] + 1)
    failed = np.zeros((height, inputs.shape[1]), np.int64)
    # By depth: the node there, and how many players the path has met above it.
    path, n_met = np.zeros(height, np.int64), np.zeros(height, np.int64)
    met = np.zeros(len(chances), np.int64)
    patterns, sizes = np.zeros(n_background, np.int64), np.zeros(n_background, np.int64)
    masses, places = np.zeros(n_background), np.zeros(_REMEMBERED, np.int64)
    # For a remembered pattern of a row: the leaf that it was met at, itself, and its shares.
    leaf_of, known = np.zeros(_REMEMBERED, np.int64), np.zeros(_REMEMBERED, np.int64)
    worked = np.zeros((_REMEMBERED, len(chances)))
    is_reached = np.zeros(_REMEMBERED, np.int64)

    for tree in range(len(outputs)):
        for at in range(roots[tree] + 1, roots[tree + 1]):
            level = depth[at]
            path[0], path[level] = roots[tree], at
            parent, count = nodes[path[level - 1]], n_met[level - 1]
            bit, player = 0, player_of[parent.feature]
            while bit < count and met[bit] != player:
                bit += 1
            met[bit], count = player, max(count, bit + 1)
            n_met[level] = count
            column, above, here = inputs[parent.column], failed[level - 1], failed[level]
            is_left, threshold, gap_left = parent.left == at, parent.threshold, parent.missing_left
            if parent.levels_at >= 0:
                for row in range(len(here)):
                    here[row] = (
                        above[row] | (goes_left(parent, levels, column[row]) != is_left) << bit
                    )
            else:
                for row in range(len(here)):
                    left = number_goes_left(column[row], threshold, gap_left)
                    here[row] = above[row] | (left != is_left) << bit
            if nodes[at].column >= 0:
                continue

            n_patterns = 0
            for row in range(n_background):
                place = places[_slot(here[row])]
                if place >= n_patterns or patterns[place] != here[row]:
                    place = places[_slot(here[row])] = n_patterns
                    patterns[place], sizes[place] = here[row], count_bits(here[row])
                    masses[place] = 0
                    n_patterns += 1
                masses[place] += weights[row]

            for row in range(len(shares)):
                own = here[n_background + row]
                slot = _slot(own)
                if leaf_of[slot] != at or known[slot] != own:
                    leaf_of[slot], known[slot], is_reached[slot] = at, own, 0
                    n_own, loss = count_bits(own), 0.0
                    for bit in range(count):
                        worked[slot, bit] = 0
                    for other in range(n_patterns):
                        if not patterns[other] & own:
                            is_reached[slot] = 1
                            gain = masses[other] * chances[sizes[other], n_own]
                            loss += masses[other] * chances[n_own, sizes[other]]
                            for bit in range(count):
                                worked[slot, bit] += gain * (patterns[other] >> bit & 1)
                    for bit in range(count):
                        worked[slot, bit] -= loss * (own >> bit & 1)
                for c in range(value.shape[1] * is_reached[slot]):
                    leaf, output = value[at, c], np.uint64(outputs[tree] + c)
                    for bit in range(count):
                        shares[row, output, np.uint64(met[bit])] += leaf * worked[slot, bit]
