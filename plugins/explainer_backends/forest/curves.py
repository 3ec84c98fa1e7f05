"""A survival forest's curves: the mean of its leaves' Kaplan-Meier curves.

No curve is stored. Each tree's bag is drawn again and sent down it in time order, so memory grows
with the leaves or with the times, and never with both.
"""

from functools import partial
from typing import Any

import attrs
import numpy as np

from explainer_core.base import SentOnce, chunks, kernel, run_tasks
from explainer_core.data import FollowUp, Validation
from explainer_core.models import AtHorizon, SurvivalCurves
from explainer_core.plugin import TREES
from explainer_core.trees import TreeEnsemble, find_leaves

#: The trees are added up in this many parts, however many threads there are.
_PARTS = 4


@attrs.frozen(eq=False, repr=False)
class LeafCurves(SurvivalCurves, SentOnce):
    trees: TreeEnsemble
    #: The rows that were fitted, and their follow-up.
    X: np.ndarray
    seen: FollowUp
    #: What each tree's bag is drawn from.
    validation: Validation
    drawn: int
    seeds: np.ndarray

    def __repr__(self) -> str:
        return f"<survival forest of {len(self.trees):,} trees>"

    def survival(
        self, X: np.ndarray, times: np.ndarray, out_of_bag: np.ndarray | None = None
    ) -> np.ndarray:
        Z = self.trees.inputs(X)
        total = sum(self._each_part(_summed_curves, Z, times, out_of_bag))
        votes = len(self.trees) if out_of_bag is None else out_of_bag.sum(axis=0)
        with np.errstate(invalid="ignore"):
            return np.transpose(total / votes)

    def at(self, horizon: float) -> AtHorizon:
        chances = np.concatenate(list(self._each_part(_leaf_chances, horizon)))
        trees = attrs.evolve(self.trees, value=chances[:, None])
        return AtHorizon(trees.predict, {TREES: trees})

    def _each_part(self, job: Any, *more: Any) -> Any:
        parts = chunks(len(self.trees), -(-len(self.trees) // _PARTS))
        return run_tasks(partial(job, self, self.trees.inputs(self.X), *more), parts, "Predicting")

    def add_tree(
        self,
        tree: int,
        fitted: np.ndarray,
        times: np.ndarray,
        wanted: tuple[np.ndarray, np.ndarray],
        total: np.ndarray,
    ) -> None:
        """Add to times × columns of `total`. `wanted` has some columns and the leaf of each."""
        trees, seen = self.trees, self.seen
        draws = self.validation.bag(self.drawn, np.random.RandomState(self.seeds[tree]))
        weights = draws * seen.weights
        in_bag = seen.order[weights[seen.order] > 0]
        _add_curves(
            self.leaves(tree, fitted, in_bag),
            weights[in_bag],
            seen.events[in_bag],
            np.searchsorted(seen.times[in_bag], times, "right"),
            trees.roots[tree + 1] - trees.roots[tree],
            *wanted,
            total,
        )

    def leaves(self, tree: int, Z: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Counted from the tree's root."""
        trees, reached = self.trees, np.empty(len(rows), np.int64)
        find_leaves(trees.nodes, trees.levels, trees.roots[tree], Z, rows, reached)
        return reached - trees.roots[tree]


def _summed_curves(
    forest: LeafCurves,
    fitted: np.ndarray,
    Z: np.ndarray,
    times: np.ndarray,
    out_of_bag: np.ndarray | None,
    part: slice,
) -> np.ndarray:
    total = np.zeros((len(times), len(Z)))
    for tree in range(part.start, part.stop):
        rows = np.arange(len(Z)) if out_of_bag is None else np.flatnonzero(out_of_bag[tree])
        forest.add_tree(tree, fitted, times, (rows, forest.leaves(tree, Z, rows)), total)
    return total


def _leaf_chances(
    forest: LeafCurves, fitted: np.ndarray, horizon: float, part: slice
) -> np.ndarray:
    roots = forest.trees.roots - forest.trees.roots[part.start]
    total = np.zeros((1, roots[part.stop]))
    for tree in range(part.start, part.stop):
        nodes = np.arange(roots[tree], roots[tree + 1])
        forest.add_tree(tree, fitted, np.array([horizon]), (nodes, nodes - roots[tree]), total)
    return 1 - total[0]


@kernel
def _add_curves(
    reached: np.ndarray,
    weights: np.ndarray,
    events: np.ndarray,
    passed: np.ndarray,
    n_nodes: int,
    columns: np.ndarray,
    leaves: np.ndarray,
    total: np.ndarray,
) -> None:
    """`passed` has how many of the bag's rows, which are in time order, end by each time.

    Once a leaf's last row is lost, its curve falls at the whole bag's rate. Left flat, it would
    promise no further events just where nobody was followed.
    """
    later, survival, has_ended = np.zeros(n_nodes), np.ones(n_nodes), np.zeros(n_nodes, np.uint8)
    factors, is_last = np.ones((len(reached), 2)), np.zeros(len(reached), np.bool_)
    all_later = 0.0
    for row in range(len(reached) - 1, -1, -1):
        # Tied events leave one by one, which gives the same product as all at once.
        leaf = reached[row]
        if events[row]:
            factors[row, 0] = later[leaf] / (later[leaf] + weights[row])
            factors[row, 1] = all_later / (all_later + weights[row])
        else:
            is_last[row] = later[leaf] == 0
        later[leaf] += weights[row]
        all_later += weights[row]
    row, overall = 0, 1.0
    for time in range(len(passed)):
        while row < passed[time]:
            leaf = reached[row]
            survival[leaf] *= factors[row, 0]
            overall *= factors[row, 1]
            if is_last[row]:
                survival[leaf] /= overall
                has_ended[leaf] = 1
            row += 1
        for at in range(len(columns)):
            own = np.uint64(leaves[at])
            scale = overall if has_ended[own] else 1.0
            total[time, np.uint64(columns[at])] += survival[own] * scale
