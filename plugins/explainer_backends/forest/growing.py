"""Grows batches of trees on the task runner, and joins them into one ensemble."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import attrs
import numpy as np

from explainer_backends.forest.binning import Bins, Pooling, binned
from explainer_backends.forest.kernels import ITEM, Grown, Limits, Workspace, grow_tree
from explainer_backends.forest.rules import SplitRule, split_rule
from explainer_core import Rows
from explainer_core.base import SentOnce, chunks, run_tasks
from explainer_core.data import Validation, relative
from explainer_core.trees import NODE, TreeEnsemble

#: Rows drawn × features tried, for the trees of one task: about 20 ms.
_WORK_PER_TASK = 400_000
#: Past this many rows, a tree is quicker on a copy of its own.
_ROWS_IN_CACHE = 30_000


@attrs.frozen(eq=False)
class Grower(SentOnce):
    """One table, ready for any number of forests. A tree depends only on its number and limits."""

    bins: Bins
    pooling: Pooling
    rule: SplitRule
    #: With a mean of 1.
    weights: np.ndarray
    validation: Validation
    #: The rows drawn for each tree.
    drawn: int

    @classmethod
    def of(cls, rows: Rows, drawn: int) -> "Grower":
        pooling, weights = Pooling.of(rows), relative(rows.weights, len(rows))
        return cls(
            binned(rows, pooling), pooling, split_rule(rows), weights, rows.validation, drawn
        )

    def grow(self, limits: Limits, seeds: np.ndarray, label: str = "") -> list["Grove"]:
        work = max(self.drawn * limits.max_features, len(self.weights))
        size = min(_WORK_PER_TASK // work, -(-len(seeds) // 2))
        batches = [seeds[part] for part in chunks(len(seeds), size)]
        return list(run_tasks(partial(_batch, self, limits), batches, label))

    def bag(self, seed: int, rng: np.random.RandomState) -> np.ndarray:
        """How often a tree draws each row."""
        rng.seed(seed)
        return self.validation.bag(self.drawn, rng)

    def joined(self, groves: list["Grove"]) -> TreeEnsemble:
        whole = Grown(*map(_concatenated, zip(*(one.trees for one in groves), strict=True)))
        n_nodes, n_levels = np.concatenate([one.sizes for one in groves]).T
        roots, nodes, rule = np.append(0, n_nodes.cumsum()), whole.nodes, self.rule
        firsts = np.repeat(roots[:-1].astype(np.int32), n_nodes)
        nodes["left"] += firsts
        nodes["right"] += firsts
        if len(whole.levels):
            tables = np.repeat((n_levels.cumsum() - n_levels).astype(np.int32), n_nodes)
            nodes["levels_at"] += tables * (nodes["levels_at"] >= 0)
        whole.value[:] *= rule.scale
        whole.value[:] += rule.shift
        whole.gain[:] *= rule.impurity
        return TreeEnsemble(
            nodes=nodes,
            levels=np.append(whole.levels, False),
            roots=roots,
            value=whole.value,
            outputs=np.zeros(len(n_nodes), np.int64),
            cover=whole.cover,
            gain=whole.gain,
            depth=whole.depth,
            base=np.zeros(rule.n_slots),
            averaged=True,
            source=np.arange(self.pooling.n_features, dtype=np.int32),
            float32=False,
            transform=self.pooling if self.pooling.tables else None,
            trees_per_round=1,
        )

    def out_of_bag(self, groves: list["Grove"]) -> np.ndarray:
        packed = np.concatenate([one.out_of_bag for one in groves])
        return np.unpackbits(packed, axis=1, count=len(self.weights)).view(bool)

    def part(self, which: np.ndarray, drawn: int) -> "Grower":
        """The same for some of the rows."""
        rule = self.rule.part(which)

        bins = self.bins._replace(codes=self.bins.codes.take(which, axis=1))
        return Grower(
            bins, self.pooling, rule, self.weights[which], self.validation.take(which), drawn
        )


class Grove(NamedTuple):
    """Some trees end to end, each with its nodes and its levels counted from 0."""

    trees: Grown
    #: Trees × (nodes, entries of `levels`).
    sizes: np.ndarray
    #: Trees × rows, in bits.
    out_of_bag: np.ndarray


def tree_seeds(seed: int, count: int) -> np.ndarray:
    """Those of a scikit-learn forest with this seed, so that `model.estimator` knows its bags."""
    return np.random.RandomState(seed).randint(np.iinfo(np.int32).max, size=count)


def _concatenated(parts: Sequence[np.ndarray]) -> np.ndarray:
    # As plain bytes, since NumPy copies records field by field.
    joined = np.concatenate([part.view(np.uint8) for part in parts])
    return joined.view(parts[0].dtype)


def _batch(grower: Grower, limits: Limits, seeds: np.ndarray) -> Grove:
    n_rows, n_slots, rng = len(grower.weights), grower.rule.n_slots, np.random.RandomState(0)
    draws = [grower.bag(seed, rng) for seed in seeds]
    most, (n_features, n_bins) = int(max(map(np.count_nonzero, draws))), grower.bins.low.shape
    work, room = _workspace(most, n_features, n_bins, n_slots), 2 * most * len(seeds)
    trees = Grown(
        np.empty(room, NODE),
        np.empty((room, n_slots)),
        np.empty(room),
        np.empty(room),
        np.empty(room, np.int64),
        np.empty(room // 2 * (grower.bins.n_levels.max() + 1), bool),
    )
    sizes, n_nodes, n_levels = np.empty((len(seeds), 2), np.int64), 0, 0
    order = grower.rule.order
    for at, (seed, drawn) in enumerate(zip(seeds, draws, strict=True)):
        own = grower
        if n_rows > _ROWS_IN_CACHE or order is not None:
            in_bag = np.flatnonzero(drawn > 0) if order is None else order[drawn[order] > 0]
            own, drawn = grower.part(in_bag, grower.drawn), drawn[in_bag]
        free = Grown._make([*(part[n_nodes:] for part in trees[:-1]), trees.levels[n_levels:]])
        # A cluster hands over read-only arrays, for which the kernel would be compiled again.
        arrays = (*own.bins, own.rule.target, own.rule.slots, own.rule.times, own.weights)
        *bins, target, slots, times, weights = (
            np.require(part, requirements="W") for part in arrays
        )
        sizes[at] = grow_tree(
            Bins(*bins), target, slots, times, weights, drawn, limits, int(seed), work, free
        )
        n_nodes, n_levels = n_nodes + sizes[at, 0], n_levels + sizes[at, 1]
    used = [*(part[:n_nodes] for part in trees[:-1]), trees.levels[:n_levels]]
    out_of_bag = np.array([np.packbits(drawn == 0) for drawn in draws])
    return Grove(Grown(*(_concatenated([part]) for part in used)), sizes, out_of_bag)


def _workspace(n_rows: int, n_features: int, n_bins: int, n_slots: int) -> Workspace:
    return Workspace(
        items=np.empty(n_rows + 1, ITEM),
        spare=np.empty(n_rows + 1, ITEM),
        cells=np.zeros(n_bins * (2 + n_slots)),
        met=np.zeros(n_bins // 64, np.uint64),
        order=np.zeros(n_bins + 2, np.int64),
        best=np.zeros(n_bins + 2, np.int64),
        keys=np.zeros(n_bins),
        goes_left=np.zeros(n_bins, np.uint8),
        totals=np.zeros(n_slots),
        running=np.zeros(n_slots),
        features=np.zeros(n_features, np.int64),
        stack=np.empty((n_rows + 1, 3), np.int64),
    )
