"""Grows batches of trees on the task runner, and joins them into one ensemble."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import attrs
import numpy as np

from explainer_backends.forest.binning import Bins, Pooling, binned
from explainer_backends.forest.kernels import ITEM, Grown, Limits, Workspace, grow_tree
from explainer_backends.forest.rules import SplitRule, split_rule
from explainer_backends.forest.screening import FEWEST_SCREENED, Screen
from explainer_core import Rows
from explainer_core.base import SentOnce, chunks, run_tasks
from explainer_core.data import Validation, relative
from explainer_core.trees import NODE, TreeEnsemble

#: Rows drawn × features tried, for the trees of one task: about 20 ms.
_WORK_PER_TASK = 400_000
#: A tree with less work takes no longer to grow than to ask for, which threads cannot share.
_WORK_OF_A_CALL = 1_000
#: Past this many rows, a tree is quicker on a copy of its own.
_ROWS_IN_CACHE = 30_000
#: Rows drawn × numeric features from which they are screened.
_SCREENED_CELLS = 100_000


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
    #: By seed, the bags that several forests share.
    shared_bags: dict[int, np.ndarray] = attrs.field(factory=dict)

    @classmethod
    def of(cls, rows: Rows, drawn: int) -> Grower:
        pooling, weights = Pooling.of(rows), relative(rows.weights, len(rows))
        return cls(
            binned(rows, pooling), pooling, split_rule(rows), weights, rows.validation, drawn
        )

    def grow(self, limits: Limits, seeds: np.ndarray, label: str = "") -> list[Grove]:
        work = max(self.drawn * limits.max_features, len(self.weights))
        size = min(_WORK_PER_TASK // work, -(-len(seeds) // (1 + (work > _WORK_OF_A_CALL))))
        batches = [seeds[part] for part in chunks(len(seeds), size)]
        return [_merged(run_tasks(partial(_batch, self, limits), batches, label), len(seeds))]

    def bag(self, seed: int, rng: np.random.RandomState) -> np.ndarray:
        """How often a tree draws each row."""
        if seed in self.shared_bags:
            return self.shared_bags[seed]
        rng.seed(seed)
        return self.validation.bag(self.drawn, rng)

    def sharing(self, seeds: np.ndarray) -> Grower:
        rng = np.random.RandomState(0)
        return attrs.evolve(self, shared_bags={seed: self.bag(seed, rng) for seed in seeds})

    def joined(self, groves: list[Grove]) -> TreeEnsemble:
        count = sum(len(one.sizes) for one in groves)
        whole, sizes, _ = _merged(groves, count) if groves[1:] else groves[0]
        return TreeEnsemble(
            nodes=whole.nodes,
            levels=np.append(whole.levels, False),
            roots=np.append(0, sizes.cumsum()),
            value=whole.value,
            outputs=np.zeros(count, np.int64),
            cover=whole.cover,
            gain=whole.gain,
            depth=whole.depth,
            base=np.zeros(self.rule.n_slots),
            averaged=True,
            source=np.arange(self.pooling.n_features, dtype=np.int32),
            float32=False,
            transform=self.pooling if self.pooling.tables else None,
            trees_per_round=1,
        )

    def out_of_bag(self, groves: list[Grove]) -> np.ndarray:
        packed = np.concatenate([one.out_of_bag for one in groves])
        return np.unpackbits(packed, axis=1, count=len(self.weights)).view(bool)

    def part(self, which: np.ndarray, drawn: int) -> Grower:
        """The same for some of the rows."""
        rule = self.rule.part(which)
        bins = self.bins._replace(codes=self.bins.codes.take(which, axis=1))
        return Grower(
            bins, self.pooling, rule, self.weights[which], self.validation.take(which), drawn
        )


class Grove(NamedTuple):
    """Some trees end to end."""

    trees: Grown
    #: How many nodes each has.
    sizes: np.ndarray
    #: Trees × rows, in bits.
    out_of_bag: np.ndarray


def tree_seeds(seed: int, count: int) -> np.ndarray:
    """Those of a scikit-learn forest with this seed, so that `model.estimator` knows its bags."""
    return np.random.RandomState(seed).randint(np.iinfo(np.int32).max, size=count)


def _merged(groves: Iterable[Grove], n_trees: int) -> Grove:
    """Each is copied into place as it comes, so that a large forest is never held twice."""
    whole: list[np.ndarray] = []
    sizes: list[int] = []
    out_of_bag = []
    used: np.ndarray = np.zeros(len(Grown._fields), np.int64)
    for grove in groves:
        sizes.extend(grove.sizes)
        out_of_bag.append(grove.out_of_bag)
        whole = whole or [part[:0] for part in grove.trees]
        starts, used = used, used + [len(part) for part in grove.trees]
        for at, (part, start, stop) in enumerate(zip(grove.trees, starts, used, strict=True)):
            if stop > len(whole[at]):
                # With room for the trees to come, which costs no memory until it is written to.
                room = int(1.2 * stop * n_trees / len(sizes))
                before, whole[at] = whole[at], np.empty((room, *part.shape[1:]), part.dtype)
                _copy(before[:start], whole[at][:start])
            _copy(part, whole[at][start:stop])
        _shift(whole[0][starts[0] : used[0]], starts[0], starts[-1])
    trees = Grown(*(part[:stop] for part, stop in zip(whole, used, strict=True)))
    return Grove(trees, np.array(sizes), np.concatenate(out_of_bag))


def _copy(source: np.ndarray, target: np.ndarray) -> None:
    # As plain bytes, since NumPy copies records field by field.
    target.view(np.uint8)[:] = source.view(np.uint8)


def _shift(nodes: np.ndarray, first: Any, first_level: Any) -> None:
    """Have nodes that count from 0 count from these places."""
    nodes["left"] += np.int32(first)
    nodes["right"] += np.int32(first)
    if np.any(first_level):
        nodes["levels_at"] += np.int32(first_level) * (nodes["levels_at"] >= 0)


def _batch(grower: Grower, limits: Limits, seeds: np.ndarray) -> Grove:
    n_rows, n_slots, rng = len(grower.weights), grower.rule.n_slots, np.random.RandomState(0)
    draws = _writable(grower.bag(seed, rng) for seed in seeds)
    most, (n_features, n_bins) = int(max(map(np.count_nonzero, draws))), grower.bins.low.shape
    work, room = _workspace(most, n_features, n_bins, n_slots), 2 * most * len(seeds)
    screen = _screen(grower, most)
    trees = Grown(
        np.empty(room, NODE),
        np.empty((room, n_slots)),
        np.empty(room),
        np.empty(room),
        np.empty(room, np.int64),
        np.empty(room // 2 * (grower.bins.n_levels.max() + 1), bool),
    )
    sizes, n_nodes, n_levels = np.empty((len(seeds), 2), np.int64), 0, 0
    order, inputs = grower.rule.order, _inputs(grower)
    for at, (seed, drawn) in enumerate(zip(seeds, draws, strict=True)):
        if n_rows > _ROWS_IN_CACHE or order is not None:
            in_bag = np.flatnonzero(drawn > 0) if order is None else order[drawn[order] > 0]
            inputs, drawn = _inputs(grower.part(in_bag, grower.drawn)), drawn[in_bag]
        free = Grown._make([*(part[n_nodes:] for part in trees[:-1]), trees.levels[n_levels:]])
        sizes[at] = grow_tree(*inputs, drawn, limits, int(seed), work, screen, free)
        n_nodes, n_levels = n_nodes + sizes[at, 0], n_levels + sizes[at, 1]
    trees = Grown._make([*(part[:n_nodes] for part in trees[:-1]), trees.levels[:n_levels]])
    _shift(trees.nodes, *np.repeat(sizes.cumsum(axis=0) - sizes, sizes[:, 0], axis=0).T)
    trees.value[:] = trees.value * grower.rule.scale + grower.rule.shift
    trees.gain[:] *= grower.rule.impurity
    out_of_bag = np.array([np.packbits(drawn == 0) for drawn in draws])
    return Grove(trees, sizes[:, 0], out_of_bag)


def _inputs(grower: Grower) -> list[Any]:
    rule = grower.rule
    by_row = _writable([rule.target, rule.slots, rule.times, grower.weights])
    return [Bins(*_writable(grower.bins)), *by_row]


def _writable(arrays: Iterable[np.ndarray]) -> list[np.ndarray]:
    """A cluster hands over read-only arrays, for which the kernel would be compiled again."""
    return [array if array.flags.writeable else array.copy() for array in arrays]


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


def _screen(grower: Grower, n_rows: int) -> Screen | None:
    """None where it would save less time than it takes to compile."""
    (n_features, n_bins), n_numbers = grower.bins.low.shape, np.sum(grower.bins.n_levels == 0)
    is_large = n_numbers > FEWEST_SCREENED and grower.drawn * n_numbers >= _SCREENED_CELLS
    return Screen.of(n_rows, n_features, n_bins) if is_large and grower.rule.n_slots == 1 else None
