"""Importance from blocks of a forest's trees, each scored on the rows that it did not see."""

from itertools import groupby, product
from typing import Any

import numpy as np

from explainer_core import Rows
from explainer_core.data.weighted import drawn_by_weight
from explainer_core.models.model import Model, decision_of
from explainer_core.parallel.runner import chunks, run_tasks
from explainer_core.plugin.capabilities import TREES
from explainer_methods.vimp import kernels
from explainer_methods.vimp.noise import kernel_trees, salt, shuffles, workspace
from explainer_methods.vimp.tally import Request, Tally, class_members, row_moments

#: Blocks are pooled in at most this many batches, whose spread gives the Monte Carlo error.
_BATCHES = 25
_WALKS_PER_TASK = 400_000
_CELLS_PER_TASK = 200_000
_KINDS = {"permute": kernels.SHUFFLED, "random": kernels.RANDOM, "anti": kernels.ANTI}


def batches_are_blocks(n_blocks: int, repeats: int) -> bool:
    """Whether the Monte Carlo error is taken over blocks of trees, or else over repeats."""
    return n_blocks > repeats


def tally_blocks(
    model: Model, rows: Rows, mask: np.ndarray, request: Request, block_size: int
) -> Tally:
    trees, rng = model.require(TREES), np.random.default_rng(request.seed)
    n_blocks, n_features = len(trees) // block_size, rows.X.shape[1]
    order = rng.permutation(len(rows))
    rows, mask = rows.take(order), mask[: n_blocks * block_size].take(order, axis=1)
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
    is_regression = rows.schema.task == "regression"
    scored = (
        trees.base + (0 if request.brier else decision_of(model).lead),
        _loss_kind(rows, request),
        rows.target,
        np.zeros(len(rows), np.int64) if is_regression else rows.target.astype(np.int64) + 1,
        rows.case_weights,
        _scales(rows, mask.reshape(n_blocks, block_size, -1).any(axis=1)),
        block_size,
    )
    shared = (kernel_trees(trees), noises, request, n_features, int(trees.depth.max()), scored)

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
    outcomes = zip(tasks, run_tasks(_score, shared, tasks, "Disturbing features"), strict=True)
    for part, of_part in groupby(outcomes, key=lambda outcome: outcome[0][0]):
        by_row: Any = 0
        for (_, repeat, (batch, _)), (singles, pairs) in of_part:
            by_row += singles
            differences[batch if by_blocks else repeat] += pairs
            weights[batch if by_blocks else repeat] += singles[0, :, -1].sum()
        rises += row_moments(rows.take(part), *by_row)
    return Tally(rises, differences, weights)


def _loss_kind(rows: Rows, request: Request) -> int:
    if rows.schema.task != "regression" and not request.brier:
        return kernels.MISCLASSIFIED
    return kernels.BRIER if rows.schema.task == "multiclass" else kernels.SQUARED


def _scales(rows: Rows, scored: np.ndarray) -> np.ndarray:
    """Blocks × (all rows, each class): one over the weight that a block scores, or 0 for none."""
    weights = np.column_stack([np.ones(len(rows)), class_members(rows)])
    weights *= rows.case_weights[:, None]
    parts = chunks(len(rows), _CELLS_PER_TASK // len(scored))
    totals = np.sum([scored[:, part].astype(float) @ weights[part] for part in parts], axis=0)
    return np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)


def _score(shared: Any, task: tuple[slice, int, tuple[int, slice]]) -> tuple[np.ndarray, ...]:
    trees, noises, request, n_features, depth, scored = shared
    rows, repeat, (_, blocks) = task
    count, n_outputs = len(request.features), len(scored[0])
    rises = np.zeros((2, rows.stop - rows.start, count + 2))
    differences = np.zeros(request.n_pairs)
    kernels.block_rises(
        trees,
        noises[repeat],
        workspace(request, n_features, depth),
        *scored,
        (blocks.start, blocks.stop),
        rows.start,
        np.zeros((1, count + request.n_pairs + 2, n_outputs)),
        rises,
        differences,
    )
    return rises, differences
