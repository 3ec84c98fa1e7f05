"""SHAP values of tree ensembles, from the covers that the trees recorded."""

from functools import cache, partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from explainer_core.base import aligned, chunks, run_tasks
from explainer_core.trees import TreeEnsemble
from explainer_methods.shap.kernels import SPLIT, add_shares, survey

#: The most rows that go down a tree together.
_LANES = 128
#: Work is counted in steps: one row at one split and one quadrature point.
_STEPS_PER_TASK = 40_000_000
_STEPS_BY_DEFAULT = 10_000_000_000
_CELLS_PER_BATCH, _NODES_PER_TASK = 4_000_000, 100_000
#: A report asks for the same ones three times.
_latest_outlines: WeakKeyDictionary[TreeEnsemble, Any] = WeakKeyDictionary()


class TreeShares:
    """Each input column plays for itself, unless its feature is in a group, which plays as one.

    `slot_of` says where each feature's values are added up.
    """

    algorithm = "trees"

    def __init__(
        self, trees: TreeEnsemble, slot_of: np.ndarray, is_group: np.ndarray | None = None
    ) -> None:
        self.trees, self.slot_of, self.n_slots = trees, slot_of, int(slot_of.max()) + 1
        player_of, slots = np.arange(len(trees.source)), slot_of[trees.source]
        if is_group is not None:
            player_of = np.where(is_group[slots], -1 - slots, player_of)
        self.player_of = player_of
        most_columns, means, live_splits = _outlines(trees, player_of)

        # n points are exact to degree 2n - 1, and a path over d columns has degree d - 1.
        # Past 40 columns fewer will do, as the error falls like exp(-4 n² / d).
        enough = np.ceil(3.2 * np.sqrt(most_columns)).astype(np.int64)
        self.sizes = np.minimum((most_columns + 1) // 2, enough)
        self.rules = np.zeros((self.sizes.max() + 1, max(self.sizes.max(), 1), 2))
        for size in set(self.sizes.tolist()) - {0}:
            self.rules[size, :size] = _gauss_legendre(size)

        totals = np.zeros(len(trees.base))
        np.add.at(totals, trees.outputs[:, None] + np.arange(means.shape[1]), means)
        self.baseline = trees.base + trees.weight * totals
        self.steps_per_row = max(int(live_splits @ self.sizes), 1)
        self.affordable_rows = _STEPS_BY_DEFAULT // self.steps_per_row

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self._summed(X, self.n_slots, in_pairs=False)

    def interactions(self, X: np.ndarray) -> np.ndarray:
        """Rows × slots × slots × outputs. Each line adds up to that slot's share."""
        slots = np.arange(self.n_slots)
        high, low = np.maximum.outer(slots, slots), np.minimum.outer(slots, slots)
        triangle = self._summed(X, self.n_slots * (self.n_slots + 1) // 2, in_pairs=True)
        square = triangle[:, high * (high + 1) // 2 + low]
        shares = square[:, slots, slots]
        square *= ((high != low) / 2)[..., None]
        square[:, slots, slots] = shares - square.sum(axis=2)
        return square

    def _summed(self, X: np.ndarray, n_slots: int, in_pairs: bool) -> np.ndarray:
        trees, n_outputs = self.trees, len(self.baseline)
        lanes = max(len(X), 1) if len(X) < 16 else _LANES
        blocks_per_task = min(-(-len(X) // lanes), 2 if in_pairs else 16)
        n_parts = -(-blocks_per_task * _LANES * self.steps_per_row // _STEPS_PER_TASK)
        tree_parts = chunks(len(trees), -(-len(trees) // max(n_parts, 1)))
        shares = np.empty((len(X), n_slots, n_outputs))
        widest = max(len(trees.source), n_slots * n_outputs)
        for rows in chunks(len(X), max(_CELLS_PER_BATCH // widest // lanes, 1) * lanes):
            count = rows.stop - rows.start
            n_blocks = -(-count // lanes)
            padded = np.zeros((n_blocks * lanes, len(trees.source)))
            padded[:count] = trees.inputs(X[rows])
            inputs = padded.reshape(n_blocks, lanes, -1).transpose(0, 2, 1).copy()
            block_parts = chunks(n_blocks, blocks_per_task)
            tiles = [(blocks, some_trees) for blocks in block_parts for some_trees in tree_parts]
            total = np.zeros((n_blocks, n_outputs, n_slots, lanes))
            job = partial(_tile, self, inputs, n_slots, in_pairs)
            outcomes = run_tasks(job, tiles, "Explaining rows")
            for (blocks, _), outcome in zip(tiles, outcomes, strict=True):
                total[blocks] += outcome.reshape(total[blocks].shape)
            by_row = total.transpose(0, 3, 2, 1).reshape(-1, n_slots, n_outputs)
            np.multiply(by_row[:count], trees.weight, out=shares[rows])
        return shares


class _Survey(NamedTuple):
    """Some trees with what no row changes. A whole forest's would take much memory."""

    nodes: np.ndarray
    roots: np.ndarray
    splits: np.ndarray
    mean: np.ndarray
    flat: np.ndarray
    most_columns: np.ndarray
    height: int

    @classmethod
    def of(cls, trees: TreeEnsemble, player_of: np.ndarray, some: slice) -> _Survey:
        roots = trees.roots[some.start : some.stop + 1]
        own, roots = slice(int(roots[0]), int(roots[-1])), roots - roots[0]
        # As plain bytes, since NumPy copies records field by field.
        nodes = trees.nodes[own].view(np.uint8).copy().view(trees.nodes.dtype)
        nodes["left"] -= own.start
        nodes["right"] -= own.start
        splits, most_columns = np.zeros(len(nodes), SPLIT), np.zeros(len(roots) - 1, np.int64)
        mean, depth = trees.value[own].copy(), trees.depth[own]
        flat, path = np.ones(mean.shape, bool), np.empty((depth.max() + 1, 2), np.int64)
        survey(
            nodes, roots, depth, player_of, trees.cover[own], splits, most_columns, mean, flat, path
        )
        return cls(nodes, roots, splits, mean, flat, most_columns, len(path))


def _outlines(trees: TreeEnsemble, player_of: np.ndarray) -> list[np.ndarray]:
    """By tree: the most players on a path, the mean leaf, and the splits that change a value."""
    players, found = _latest_outlines.get(trees, (None, []))
    if not np.array_equal(players, player_of):
        parts = chunks(len(trees), _NODES_PER_TASK * len(trees) // len(trees.nodes))
        outcomes = run_tasks(partial(_outline, trees, player_of), parts)
        found = list(map(np.concatenate, zip(*outcomes, strict=True)))
        _latest_outlines[trees] = player_of, found
    return found


def _outline(trees: TreeEnsemble, player_of: np.ndarray, some: slice) -> tuple[np.ndarray, ...]:
    found = _Survey.of(trees, player_of, some)
    starts = found.roots[:-1]
    live_splits = np.add.reduceat(~found.flat, starts, dtype=np.int64).sum(axis=1)
    return found.most_columns, found.mean[starts], live_splits


@cache
def _gauss_legendre(size: int) -> np.ndarray:
    """Points and weights on [0, 1]."""
    points, weights = np.polynomial.legendre.leggauss(size)
    return np.column_stack([(points + 1) / 2, weights / 2])


def _tile(
    plan: TreeShares, inputs: np.ndarray, n_slots: int, in_pairs: bool, tile: tuple[slice, slice]
) -> np.ndarray:
    blocks, some_trees = tile
    own = _Survey.of(plan.trees, plan.player_of, some_trees)
    own.nodes["feature"] = plan.slot_of[own.nodes["feature"]]
    trees, height, width, lanes = plan.trees, own.height, plan.rules.shape[1], inputs.shape[2]
    shares = aligned(blocks.stop - blocks.start, len(plan.baseline) * n_slots, lanes, fill=0.0)
    credits = aligned(width + 2, lanes, fill=0.0)
    scratch = (
        aligned(height + 1, lanes, fill=1.0),
        aligned(height * width, lanes, fill=1.0),
        aligned(2 * height * width, lanes, fill=0.0),
        np.empty((height, width, 2)),
        np.empty((height, 3), np.int64),
    )
    arrays = (own.nodes, trees.levels, own.splits, own.mean, own.flat, own.roots[:-1])
    for c in range(own.mean.shape[1]):
        first_slot = (trees.outputs[some_trees] + c) * n_slots
        rules = (plan.sizes[some_trees], plan.rules)
        for block, block_shares in zip(inputs[blocks], shares, strict=True):
            sums = (credits, block_shares) if in_pairs else (block_shares, None)
            add_shares(*arrays, first_slot, *rules, c, block, *sums, *scratch)
    return shares
