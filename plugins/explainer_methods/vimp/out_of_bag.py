"""Importance from blocks of a forest's trees, each scored on the rows that it did not see."""

from functools import partial
from itertools import groupby, product
from typing import Any

import attrs
import numpy as np

from explainer_core import FittedModel, Rows
from explainer_core.base import chunks, run_tasks
from explainer_core.data import Brier, Misclassification, SquaredError, drawn_by_weight
from explainer_core.models import Decision, decision_of
from explainer_core.plugin import TREES
from explainer_core.trees import TreeEnsemble
from explainer_methods.vimp import kernels
from explainer_methods.vimp.noise import by_group, kernel_trees, salt, shuffles, workspace
from explainer_methods.vimp.tally import Request, Tally, class_members, row_moments

#: Blocks are pooled in at most this many batches, whose spread gives the Monte Carlo error.
_BATCHES = 25
_WALKS_PER_TASK = 400_000
_CELLS_PER_TASK = 200_000
_KINDS = {"permute": kernels.SHUFFLED, "random": kernels.RANDOM, "anti": kernels.ANTI}


def batches_are_blocks(n_blocks: int, repeats: int) -> bool:
    """Whether the Monte Carlo error is taken over blocks of trees, or else over repeats."""
    return n_blocks > repeats


def _drawn(
    trees: TreeEnsemble, rows: Rows, mask: np.ndarray, request: Request
) -> tuple[np.ndarray, np.ndarray, list[kernels.Noise]]:
    """A random order of the rows, and in that order the mask and each repeat's noise."""
    rng = np.random.default_rng(request.seed)
    order, n_features = rng.permutation(len(rows)), rows.X.shape[1]
    rows, mask = rows.take(order), mask.take(order, axis=1)
    sizes = np.count_nonzero(mask, axis=1)
    members = np.broadcast_to(np.arange(len(rows), dtype=np.uint32), mask.shape)[mask]
    starts, Z = np.append(0, sizes.cumsum()), trees.inputs(rows.X)
    kind, givers = _KINDS[request.noise], members
    if rows.weights is not None:
        bags = [own for own in np.split(members, starts[1:-1]) if len(own)]
        drawn = (own[drawn_by_weight(rows.weights[own], len(own), rng)] for own in bags)
        givers = np.concatenate([rng.permutation(own) for own in drawn])
    noises = [
        kernels.Noise(kind, salt(rng), Z, members, givers, starts, shuffles(rng, sizes, n_features))
        for _ in range(request.repeats)
    ]
    return order, mask, noises


def forest_changes(
    model: FittedModel, rows: Rows, mask: np.ndarray, request: Request
) -> np.ndarray:
    """Rows × features × outputs: how shuffling moves a prediction. Each tree shuffles afresh."""
    trees = by_group(model.require(TREES), request)
    order, _, (noise, *_) = _drawn(trees, rows, mask, request)
    parts = chunks(len(rows), min(_WALKS_PER_TASK // len(trees), -(-len(rows) // 2)))
    job = partial(_changes, trees, int(trees.depth.max()), noise, request)
    return np.concatenate(list(run_tasks(job, parts, "Disturbing features")))[np.argsort(order)]


def _changes(
    trees: TreeEnsemble, depth: int, noise: kernels.Noise, request: Request, part: slice
) -> np.ndarray:
    voters = np.zeros(part.stop - part.start)
    sums = np.zeros((len(voters), 1 + len(request.features), len(trees.base)))
    work = workspace(request, len(request.leaders), depth)
    kernels.leaf_sums(kernel_trees(trees), noise, work, (0, len(trees)), part.start, sums, voters)
    return sums[:, 1:] / voters[:, None, None]


def tally_blocks(
    model: FittedModel, rows: Rows, mask: np.ndarray, request: Request, block_size: int
) -> Tally:
    trees = by_group(model.require(TREES), request)
    n_blocks = len(trees) // block_size
    order, mask, noises = _drawn(trees, rows, mask[: n_blocks * block_size], request)
    rows = rows.take(order)
    scales = _scales(rows, mask.reshape(n_blocks, block_size, -1).any(axis=1))
    job = _Blocks(
        trees, int(trees.depth.max()), noises, request, rows, decision_of(model), scales, block_size
    )

    batches = chunks(n_blocks, -(-n_blocks // _BATCHES))
    walks = batches[0].stop * (
        block_size * (1 + 5 * request.with_pairs) + request.n_pairs * len(trees.base) // 100
    )
    size = min(_WALKS_PER_TASK // walks, _CELLS_PER_TASK // len(request.features))
    tasks = list(product(chunks(len(rows), size), range(request.repeats), enumerate(batches)))
    by_blocks = batches_are_blocks(n_blocks, request.repeats)
    weights = np.zeros(len(batches) if by_blocks else request.repeats)
    differences = np.zeros((len(weights), request.n_pairs))
    rises: Any = 0
    outcomes = zip(tasks, run_tasks(job, tasks, "Disturbing features"), strict=True)
    for part, of_part in groupby(outcomes, key=lambda outcome: outcome[0][0]):
        by_row: Any = 0
        for (_, repeat, (batch, _)), (singles, pairs) in of_part:
            by_row += singles
            differences[batch if by_blocks else repeat] += pairs
            weights[batch if by_blocks else repeat] += singles[0, :, -1].sum()
        rises += row_moments(rows.take(part), *by_row)
    return Tally(rises, differences, weights)


def _scales(rows: Rows, scored: np.ndarray) -> np.ndarray:
    """Blocks × (all rows, each class): one over the weight that a block scores, or 0 for none."""
    weights = np.column_stack([np.ones(len(rows)), class_members(rows)])
    weights *= rows.case_weights[:, None]
    parts = chunks(len(rows), _CELLS_PER_TASK // len(scored))
    totals = np.sum([scored[:, part].astype(float) @ weights[part] for part in parts], axis=0)
    return np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)


@attrs.frozen(eq=False)
class _Blocks:
    """Gives the rises and the pairs' differences for some rows, one repeat and some blocks."""

    trees: TreeEnsemble
    depth: int
    noises: list[kernels.Noise]
    request: Request
    rows: Rows
    decision: Decision
    scales: np.ndarray
    block_size: int

    def __call__(self, task: tuple[slice, int, tuple[int, slice]]) -> tuple[np.ndarray, np.ndarray]:
        part, repeat, (_, blocks) = task
        request, rows, base = self.request, self.rows, self.trees.base
        count, noise = len(request.features), self.noises[repeat]
        rises = np.zeros((2, part.stop - part.start, count + 2))
        differences = np.zeros(request.n_pairs)
        work = workspace(request, rows.X.shape[1], self.depth)
        groups = np.zeros(len(rows), np.int64)
        if rows.schema.task.has_classes:
            groups[part] = rows.target[part] + 1
        if (kind := self._compiled_loss()) is None:
            for block in range(blocks.start, blocks.stop):
                losses = self._losses(noise, work, part, block)
                scales = self.scales[block, [np.zeros_like(groups[part]), groups[part]]]
                weights = (scales * rows.case_weights[part] * ~np.isnan(losses[:, 0]))[..., None]
                clean, losses = np.hsplit(np.nan_to_num(losses), [1])
                singles, pairs = np.hsplit(losses - clean, [count])
                rises += weights * np.hstack([singles, clean, np.ones_like(clean)])
                earlier, later = request.pairs()
                differences += weights[0, :, 0] @ (pairs - singles[:, earlier] - singles[:, later])
            return rises, differences
        kernels.block_rises(
            kernel_trees(self.trees),
            noise,
            work,
            base + (self.decision.lead if request.loss.counts_classes else 0),
            kind,
            rows.target,
            groups,
            rows.case_weights,
            self.scales,
            self.block_size,
            (blocks.start, blocks.stop),
            part.start,
            np.zeros((1, count + request.n_pairs + 2, len(base))),
            rises,
            differences,
        )
        return rises, differences

    def _compiled_loss(self) -> int | None:
        """The kernel's own form of the loss, if it has one. Any other is left to its class."""
        brier = kernels.BRIER if self.rows.schema.task.is_by_class else kernels.SQUARED
        kinds = {
            SquaredError: kernels.SQUARED,
            Misclassification: kernels.MISCLASSIFIED,
            Brier: brier,
        }
        return kinds.get(type(self.request.loss))

    def _losses(
        self, noise: kernels.Noise, work: kernels.Workspace, part: slice, block: int
    ) -> np.ndarray:
        """Rows × (undisturbed, singles, pairs), with NaN for a row that the whole block saw."""
        request, y, base = self.request, self.rows.target[part], self.trees.base
        sums = np.zeros((len(y), 1 + len(request.features) + request.n_pairs, len(base)))
        voters, own = np.zeros(len(y)), (block * self.block_size, (block + 1) * self.block_size)
        kernels.leaf_sums(kernel_trees(self.trees), noise, work, own, part.start, sums, voters)
        request.add_up(sums)
        losses, seen = np.full(sums.shape[:2], np.nan), voters > 0
        predictions = base + sums[seen] / voters[seen, None, None]
        losses[seen] = request.loss.by_row(y[seen, None], predictions, self.decision.of_chances)
        return losses
