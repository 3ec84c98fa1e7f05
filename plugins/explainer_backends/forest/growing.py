"""Grows batches of trees on the task runner, and joins them into one ensemble."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import attrs
import numpy as np

from explainer_backends.forest.binning import Bins, Pooling, binned
from explainer_backends.forest.kernels import ITEM, Grown, Limits, Workspace, grow_tree
from explainer_backends.forest.rules import SplitRule, split_rule
from explainer_core import Rows
from explainer_core.base import SentOnce, chunks, run_tasks
from explainer_core.data import Validation
from explainer_core.trees import NODE, TreeEnsemble

#: Rows drawn × features tried, for the trees of one task: about 20 ms.
_WORK_PER_TASK = 400_000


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
        pooling, weights = Pooling.of(rows), rows.case_weights / rows.case_weights.mean()
        return cls(
            binned(rows, pooling), pooling, split_rule(rows), weights, rows.validation, drawn
        )

    def grow(self, limits: Limits, seeds: np.ndarray, label: str = "") -> list["Sapling"]:
        size = min(_WORK_PER_TASK // (self.drawn * limits.max_features), -(-len(seeds) // 4))
        batches = [seeds[part] for part in chunks(len(seeds), size)]
        return list(chain.from_iterable(run_tasks(partial(_batch, self, limits), batches, label)))

    def bag(self, seed: int, rng: np.random.RandomState) -> np.ndarray:
        """How often a tree draws each row. One that drew no weight at all takes every row."""
        rng.seed(seed)
        draws = self.validation.bag(self.drawn, rng)
        return draws if self.weights.all() or self.weights[draws > 0].any() else np.ones_like(draws)

    def joined(self, saplings: list["Sapling"]) -> TreeEnsemble:
        whole = Grown(
            *(_concatenated(part) for part in zip(*(one.tree for one in saplings), strict=True))
        )
        sizes = [len(one.tree.nodes) for one in saplings]
        roots, nodes, rule = np.cumsum([0, *sizes]), whole.nodes, self.rule
        firsts = np.repeat(roots[:-1].astype(np.int32), sizes)
        nodes["left"] += firsts
        nodes["right"] += firsts
        if len(whole.levels):
            tables = np.repeat(
                np.cumsum([0, *(len(one.tree.levels) for one in saplings[:-1])]), sizes
            )
            nodes["levels_at"] += np.where(nodes["levels_at"] >= 0, tables, 0)
        np.add(whole.value * rule.scale, rule.shift, out=whole.value)
        return TreeEnsemble(
            nodes=nodes,
            levels=np.append(whole.levels, False),
            roots=roots,
            value=whole.value,
            outputs=np.zeros(len(sizes), np.int64),
            cover=whole.cover,
            gain=whole.gain * rule.impurity,
            depth=whole.depth,
            base=np.zeros(rule.n_slots),
            averaged=True,
            source=np.arange(self.pooling.n_features, dtype=np.int32),
            float32=False,
            transform=self.pooling if self.pooling.tables else None,
            trees_per_round=1,
        )

    def out_of_bag(self, saplings: list["Sapling"]) -> np.ndarray:
        packed = np.stack([one.out_of_bag for one in saplings])
        return np.unpackbits(packed, axis=1, count=len(self.weights)).view(bool)


class Sapling(NamedTuple):
    """One tree, whose nodes count from 0."""

    tree: Grown
    #: A bit for each row.
    out_of_bag: np.ndarray


def tree_seeds(seed: int, count: int) -> np.ndarray:
    """Those of a scikit-learn forest with this seed, so that `model.estimator` knows its bags."""
    return np.random.RandomState(seed).randint(np.iinfo(np.int32).max, size=count)


def _concatenated(parts: Sequence[np.ndarray]) -> np.ndarray:
    # As plain bytes, since NumPy copies records field by field.
    joined = np.concatenate([part.view(np.uint8) for part in parts])
    return joined.view(parts[0].dtype)


def _batch(grower: Grower, limits: Limits, seeds: np.ndarray) -> list[Sapling]:
    # A cluster hands over read-only arrays, for which the kernel would be compiled again.
    bins = Bins(*(np.require(part, requirements=["C", "W"]) for part in grower.bins))
    rule, rng, saplings = grower.rule, np.random.RandomState(0), []
    by_row = [
        np.require(part, requirements=["C", "W"])
        for part in (rule.target, rule.slots, grower.weights)
    ]
    most = (
        len(grower.weights) if not grower.weights.all() else min(grower.drawn, len(grower.weights))
    )
    work, room = _workspace(most, *bins.low.shape, rule.n_slots), 2 * most
    tree = Grown(
        np.zeros(room, NODE),
        np.empty((room, rule.n_slots)),
        np.empty(room),
        np.empty(room),
        np.empty(room, np.int64),
        np.empty(most * (bins.n_levels.max() + 1), bool),
    )
    for seed in map(int, seeds):
        draws = grower.bag(seed, rng)
        n_nodes, n_levels = grow_tree(bins, *by_row, draws, limits, seed, work, tree)
        parts = [_concatenated([part[:n_nodes]]) for part in tree[:-1]]
        saplings.append(
            Sapling(Grown(*parts, tree.levels[:n_levels].copy()), np.packbits(draws == 0))
        )
    return saplings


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
