"""Predictions of trees with some features overwritten, in passes of up to 63 points."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from explainer_core.base.jit import aligned
from explainer_core.base.runner import chunks, run_tasks
from explainer_core.data.weighted import Weights, relative
from explainer_core.trees.ensemble import TreeEnsemble, mask_of
from explainer_core.trees.sweep_kernels import count_rows, point_masks, walk_rows

_ROWS_PER_TILE = 8192
_ROW_TREES_PER_TASK = 200_000


@attrs.frozen(eq=False)
class Pass:
    """Groups of features, each overwritten on its own by its own points."""

    #: The group of each feature, or -1. The last entry stands for leaves.
    group: np.ndarray
    #: The points as tree inputs. A group reads its own columns of its first `sizes[g]` rows.
    points: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(
        cls,
        trees: TreeEnsemble,
        row: np.ndarray,
        groups: Sequence[tuple[Sequence[int], np.ndarray]],
    ) -> Pass:
        """`row` is any valid row: it fills the columns that no group overwrites."""
        sizes = np.array([len(points) for _, points in groups], dtype=np.int64)
        matrix = np.tile(row, (int(sizes.max()), 1))
        group = np.full(len(row) + 1, -1, dtype=np.int64)
        for number, (features, points) in enumerate(groups):
            matrix[: len(points), list(features)] = points
            group[list(features)] = number
        return cls(group, trees.inputs(matrix), sizes)


def summed(
    trees: TreeEnsemble,
    X: np.ndarray,
    plan: Pass,
    out_of_bag: np.ndarray | None,
    weights: Weights = None,
) -> np.ndarray:
    """Groups × points × outputs: the link-scale prediction, summed with weights of mean 1."""
    weights = relative(weights, len(X))
    n_rows = min(len(X), _ROWS_PER_TILE)
    # Bitsets pay for every node and word; walking pays for the nodes near each row's path.
    depth = trees.depth[:: 1 + 2 * (len(trees.depth) // 50_000)].mean() + 1
    rows_count_alike = out_of_bag is None and (weights == 1).all()
    by_bits = rows_count_alike and len(trees.nodes) / len(trees) < min(128 * depth**2, 4 * n_rows)
    per_task = max(1, _ROW_TREES_PER_TASK * (8 if by_bits else 1) // max(n_rows, 4096))
    # Eight tasks at least, so that a small job still keeps every core busy.
    per_task = min(per_task, max(16, -(-len(trees) // 8)))
    tiles = [
        (rows, some_trees)
        for rows in chunks(len(X), _ROWS_PER_TILE)
        for some_trees in chunks(len(trees), per_task)
    ]
    job = _Job(trees, X, plan, out_of_bag, weights * _row_weights(trees, len(X), out_of_bag))
    steps = sum(run_tasks(job.counted if by_bits else job.walked, tiles, "Sweeping trees"))
    return _from_steps(steps)[0] + trees.base * len(X)


def by_row(
    trees: TreeEnsemble, X: np.ndarray, plan: Pass, out_of_bag: np.ndarray | None
) -> np.ndarray:
    """Rows × groups × points × outputs on the link scale, for as few rows as one task holds."""
    job = _Job(trees, X, plan, out_of_bag, _row_weights(trees, len(X), out_of_bag))
    tile = (slice(0, len(X)), slice(0, len(trees)))
    return _from_steps(job.walked(tile, apart=True)) + trees.base


def rows_per_task(trees: TreeEnsemble) -> int:
    return max(64, _ROW_TREES_PER_TASK // len(trees))


def _row_weights(trees: TreeEnsemble, count: int, out_of_bag: np.ndarray | None) -> np.ndarray:
    return np.full(count, trees.weight) if out_of_bag is None else 1 / out_of_bag.sum(axis=0)


def _from_steps(steps: Any) -> np.ndarray:
    """Kernels record where a curve steps. The last group holds the level that all start from."""
    return np.cumsum(steps[:, :-1, :-1], axis=2) + steps[:, -1:, :1]


@attrs.frozen(eq=False)
class _Job:
    """A tile is some of the rows and some of the trees."""

    trees: TreeEnsemble
    X: np.ndarray
    plan: Pass
    out_of_bag: np.ndarray | None
    weights: np.ndarray

    def walked(self, tile: tuple[slice, slice], apart: bool = False) -> np.ndarray:
        rows, some_trees = tile
        Z = self.trees.inputs(self.X[rows])
        mask = mask_of(None if self.out_of_bag is None else self.out_of_bag[some_trees], rows)
        arguments = self._start(some_trees, len(Z) if apart else 1)
        walk_rows(*arguments, Z, mask, self.weights[rows])
        return arguments[-1]

    def counted(self, tile: tuple[slice, slice]) -> np.ndarray:
        rows, some_trees = tile
        Z = self.trees.inputs(self.X[rows])
        arguments = self._start(some_trees, 1)
        count_rows(*arguments, _by_column(Z), len(Z), self.trees.depth)
        return arguments[-1] * self.trees.weight

    def _start(self, some_trees: slice, slots: int) -> tuple[np.ndarray, ...]:
        trees, plan = self.trees, self.plan
        roots = trees.roots[some_trees.start : some_trees.stop + 1]
        sent_left = point_masks(
            trees.nodes, trees.levels, roots, plan.group, _by_column(plan.points), plan.sizes
        )
        steps = np.zeros((slots, len(plan.sizes) + 1, len(plan.points) + 1, len(trees.base)))
        every_point = (np.int64(1) << plan.sizes) - 1
        tree_arrays = (trees.nodes, trees.levels, roots, trees.value, trees.outputs[some_trees])
        return *tree_arrays, plan.group, sent_left, every_point, steps


def _by_column(Z: np.ndarray) -> np.ndarray:
    """Padded to whole words of 64 rows."""
    padded = aligned(Z.shape[1], -(-len(Z) // 64) * 64)
    padded[:, : len(Z)] = Z.T
    return padded
