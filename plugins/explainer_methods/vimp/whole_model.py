"""Importance from a whole model's predictions, on rows in memory or on one partition."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from explainer_core import Model, Rows
from explainer_core.models.model import decision_of
from explainer_core.models.scoring import row_errors
from explainer_core.parallel.runner import chunks, run_tasks
from explainer_core.plugin import TREES
from explainer_core.trees.ensemble import TreeEnsemble
from explainer_methods.vimp import kernels
from explainer_methods.vimp.noise import kernel_trees, salt, shuffles, workspace
from explainer_methods.vimp.tally import Request, Tally, row_moments

_CELLS_PER_CALL = 1_000_000
_WALKS_PER_TASK = 1_000_000
_KINDS = {"permute": kernels.REPLACED, "random": kernels.RANDOM, "anti": kernels.ANTI}


def tally_rows(shared: tuple[Model, Request, np.ndarray], rows: Rows, number: int) -> Tally | None:
    """Score the rows that have a target, with shuffled values taken from the pool."""
    model, request, pool = shared
    if (unknown := np.isnan(rows.target)).any():
        rows = rows.take(~unknown)
    if not len(rows):
        return None
    rng = np.random.default_rng([request.seed, number])
    order = rng.permutation(len(pool))
    maps = shuffles(rng, np.full(request.repeats, len(pool)), pool.shape[1]).astype(np.int64)
    salts = [salt(rng) for _ in range(request.repeats)]

    copies = request.repeats * (1 + len(request.features) + request.n_pairs)
    size = _CELLS_PER_CALL // (copies * max(pool.shape[1], model.schema.n_outputs))
    trees, depth = _usable_trees(model, request), 0
    if trees is not None:
        walks = request.repeats * len(trees) * (1 + 5 * request.with_pairs)
        size = min(_WALKS_PER_TASK // walks, _CELLS_PER_CALL // (copies * len(trees.base)))
        size, depth = min(size, _CELLS_PER_CALL // pool.shape[1]), int(trees.depth.max())
    job = (model, trees, depth, request, rows, pool, order, maps, salts)
    return reduce(add, run_tasks(_score, job, chunks(len(rows), size), "Disturbing features"))


def _usable_trees(model: Model, request: Request) -> TreeEnsemble | None:
    schema = model.schema
    # Shuffling a feature that is also an offset changes more than the trees can see.
    moves_offset = any(offset.column in schema.names for offset in schema.offsets)
    is_hidden = moves_offset or _has_own_rule(model, request)
    return None if request.noise == "permute" and is_hidden else model.get(TREES)


def _score(job: Any, part: slice) -> Tally:
    model, trees, depth, request, rows, pool, order, maps, salts = job
    rows, count = rows.take(part), len(request.features)
    places = np.arange(part.start, part.stop)[:, None]
    donors = order[(maps[:, None, :, 0] * places + maps[:, None, :, 1]) % len(pool)]
    shuffled = pool[donors, np.arange(pool.shape[1])]
    if trees is None:
        predictions = _stacked(model, request, rows.X, shuffled)
    else:
        # The kernel numbers rows from 0, and keeps a row's number above bit 32 of its draw.
        own_salts = [drawn + (part.start << 32) for drawn in salts]
        links = [
            _walked(trees, depth, request, rows, *noise)
            for noise in zip(shuffled, own_salts, strict=True)
        ]
        predictions = model.link.inverse(np.stack(links))

    losses = _losses(model, request, rows.target[:, None], predictions)
    losses = losses * rows.case_weights[:, None]
    clean, rises = losses[..., 0], losses[..., 1:] - losses[..., :1]
    by_row = np.column_stack([rises[..., :count].mean(axis=0), clean[0], rows.case_weights])
    totals, (earlier, later) = rises.sum(axis=1), request.pairs()
    return Tally(
        row_moments(rows, by_row, by_row),
        totals[:, count:] - totals[:, earlier] - totals[:, later],
        np.full(request.repeats, rows.case_weights.sum()),
    )


def _losses(model: Model, request: Request, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    if not request.brier:
        losses = row_errors(model, y, predictions)
    else:
        classes = np.arange(len(model.schema.classes))[-model.schema.n_outputs :]
        losses = ((predictions - (y[..., None] == classes)) ** 2).sum(axis=-1)
    return np.where(np.isfinite(predictions).all(axis=-1), losses, np.nan)


def _stacked(model: Model, request: Request, X: np.ndarray, shuffled: np.ndarray) -> np.ndarray:
    """Repeats × rows × (undisturbed, singles, pairs) × outputs, from the model's own predict."""
    features = request.features
    members = [np.append(features, features[side]) for side in request.pairs()]
    parts = []
    for batch in chunks(len(members[0]), _CELLS_PER_CALL // shuffled.size):
        is_first = batch.start == 0
        copies = np.arange(batch.stop - batch.start) + is_first
        stack = np.empty((len(shuffled), len(X), copies[-1] + 1, X.shape[1]))
        stack[:] = X[:, None]
        for columns in members:
            stack[:, :, copies, columns[batch]] = shuffled[:, :, columns[batch]]
        flat = stack.reshape(-1, X.shape[1])
        values = model.evaluate(flat)
        if _has_own_rule(model, request):
            given = decision_of(model).of_rows(flat, values)
            values = np.eye(len(model.schema.classes))[given, -model.schema.n_outputs :]
        parts.append(values.reshape(*stack.shape[:3], -1))
    return np.concatenate(parts, axis=2)


def _walked(
    trees: TreeEnsemble, depth: int, request: Request, rows: Rows, shuffled: np.ndarray, drawn: int
) -> np.ndarray:
    """One repeat of what `_stacked` gives, on the link scale, from the trees."""
    count = len(request.features)
    sums = np.zeros((len(rows), 1 + count + request.n_pairs, len(trees.base)))
    kernels.leaf_sums(
        kernel_trees(trees),
        kernels.Noise(_KINDS[request.noise], drawn, trees.inputs(shuffled)),
        workspace(request, rows.X.shape[1], depth),
        trees.inputs(rows.X),
        sums,
    )
    earlier, later = request.pairs()
    sums[:, 1 + count :] += sums[:, 1 + earlier] + sums[:, 1 + later]
    sums[:, 1:] += sums[:, :1]
    return trees.base + rows.offset[:, None, None] + (sums / len(trees) if trees.averaged else sums)


def _has_own_rule(model: Model, request: Request) -> bool:
    """Whether wrong classes are counted, and the chances do not tell which class is given."""
    return not (request.brier or decision_of(model).follows_chances)
