"""Importance from a whole model's predictions, on rows in memory or on one partition."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import add
from typing import Any

import attrs
import numpy as np

from explainer_core import ExplainerError, FittedModel, NotApplicable, Rows
from explainer_core.base import chunks, run_tasks
from explainer_core.data import Loss, drawn_by_weight
from explainer_core.models import Scoring, decision_of
from explainer_core.plugin import ADDITIVE, TREES, Scale
from explainer_core.trees import TreeEnsemble
from explainer_methods.vimp import kernels
from explainer_methods.vimp.noise import by_group, kernel_trees, salt, shuffles, workspace
from explainer_methods.vimp.tally import Request, Tally, row_moments

_CELLS_PER_CALL = 1_000_000
_WALKS_PER_TASK = 1_000_000
_KINDS = {"permute": kernels.REPLACED, "random": kernels.RANDOM, "anti": kernels.ANTI}


def tally_rows(
    model: FittedModel, request: Request, pool: np.ndarray, rows: Rows, number: int
) -> Tally | None:
    """Score the rows that have a target, with shuffled values taken from the pool."""
    if (unknown := np.isnan(rows.target)).any():
        rows = rows.take(~unknown)
    if not len(rows):
        return None
    return reduce(add, _each_part(_score, model, request, pool, rows, number))


def model_changes(model: FittedModel, request: Request, rows: Rows) -> np.ndarray:
    """Rows × features × outputs: how shuffling moves a prediction, on average over the repeats."""
    pool = pool_of(rows, request)
    return np.concatenate(list(_each_part(_mean_changes, model, request, pool, rows, 0)))


def pool_of(rows: Rows, request: Request) -> np.ndarray:
    """The rows from which shuffled values are taken."""
    X, rng = np.asarray(rows.X), np.random.default_rng(request.seed)
    return X if rows.weights is None else X[drawn_by_weight(rows.weights, len(X), rng)]


def _each_part(
    use: Callable[..., Any],
    model: FittedModel,
    request: Request,
    pool: np.ndarray,
    rows: Rows,
    number: int,
) -> Iterator[Any]:
    rng = np.random.default_rng([request.seed, number])
    order = rng.permutation(len(pool))
    maps = shuffles(rng, np.full(request.repeats, len(pool)), pool.shape[1]).astype(np.int64)
    maps = maps[:, request.leaders]
    salts = [salt(rng) for _ in range(request.repeats)]

    copies = request.repeats * (1 + len(request.features) + request.n_pairs)
    predicted = (
        request.repeats * (1 + len(request.features)) if _adds_up(model, request) else copies
    )
    size = _CELLS_PER_CALL // max(predicted * pool.shape[1], copies * model.schema.n_outputs)
    trees, depth = _usable_trees(model, request), 0
    if trees is not None:
        trees = by_group(trees, request)
        walks = request.repeats * len(trees) * (1 + 5 * request.with_pairs)
        size = min(_WALKS_PER_TASK // walks, _CELLS_PER_CALL // (copies * len(trees.base)))
        size, depth = min(size, _CELLS_PER_CALL // pool.shape[1]), int(trees.depth.max())
    job = partial(_used, use, model, trees, depth, request, rows, _Draws(pool, order, maps, salts))
    return run_tasks(job, chunks(len(rows), size), "Disturbing features")


@attrs.frozen(eq=False)
class _Draws:
    """The noise of every repeat, in a form from which any rows can look up their own."""

    pool: np.ndarray
    order: np.ndarray
    maps: np.ndarray
    salts: list[int]

    def shuffled(self, part: slice) -> np.ndarray:
        """Repeats × rows × columns."""
        stride, shift = self.maps[:, None, :, 0], self.maps[:, None, :, 1]
        places = np.arange(part.start, part.stop)[:, None]
        donors = self.order[(stride * places + shift) % len(self.pool)]
        return self.pool[donors, np.arange(self.pool.shape[1])]


def _usable_trees(model: FittedModel, request: Request) -> TreeEnsemble | None:
    schema = model.schema
    # Shuffling a feature that is also an offset changes more than the trees can see.
    moves_offset = any(offset.column in schema.names for offset in schema.offsets)
    is_hidden = moves_offset or _has_own_rule(model, request)
    return None if request.noise == "permute" and is_hidden else model.get(TREES)


def _used(
    use: Callable[..., Any],
    model: FittedModel,
    trees: TreeEnsemble | None,
    depth: int,
    request: Request,
    rows: Rows,
    draws: _Draws,
    part: slice,
) -> Any:
    """What `use` makes of some rows' repeats × rows × (undisturbed, singles, pairs) × outputs."""
    rows, shuffled = rows.take(part), draws.shuffled(part)
    if trees is None:
        predictions = _stacked(model, request, rows.X, shuffled)
    else:
        # The kernel numbers rows from 0, and keeps a row's number above bit 32 of its draw.
        own_salts = [drawn + (part.start << 32) for drawn in draws.salts]
        links = [
            _walked(trees, depth, request, rows, *noise)
            for noise in zip(shuffled, own_salts, strict=True)
        ]
        predictions = model.link.inverse(np.stack(links))

    return use(model, request, rows, predictions)


def _mean_changes(
    _model: FittedModel, _request: Request, _rows: Rows, predictions: np.ndarray
) -> np.ndarray:
    return (predictions[:, :, 1:] - predictions[:, :, :1]).mean(axis=0)


def _score(model: FittedModel, request: Request, rows: Rows, predictions: np.ndarray) -> Tally:
    count = len(request.features)
    losses = request.loss.by_row(rows.target[:, None], predictions, decision_of(model).of_chances)
    losses = np.where(np.isfinite(predictions).all(axis=-1), losses, np.nan)
    losses = losses * rows.case_weights[:, None]
    clean, rises = losses[..., 0], losses[..., 1:] - losses[..., :1]
    by_row = np.column_stack([rises[..., :count].mean(axis=0), clean[0], rows.case_weights])
    totals, (earlier, later) = rises.sum(axis=1), request.pairs()
    return Tally(
        row_moments(rows, by_row, by_row),
        totals[:, count:] - totals[:, earlier] - totals[:, later],
        np.full(request.repeats, rows.case_weights.sum()),
    )


def _stacked(
    model: FittedModel,
    request: Request,
    X: np.ndarray,
    shuffled: np.ndarray,
    scale: Scale = "response",
) -> np.ndarray:
    """Repeats × rows × (undisturbed, singles, pairs) × outputs, from the model's own predict."""
    if request.with_pairs and _adds_up(model, request):
        # A pair changes the link by the sum of its two singles, so it needs no prediction.
        links = _stacked(model, attrs.evolve(request, with_pairs=False), X, shuffled, "link")
        earlier, later = (links[:, :, 1 + side] for side in request.pairs())
        return model.link.inverse(
            np.concatenate([links, earlier + later - links[:, :, :1]], axis=2)
        )
    members, (earlier, later) = request.members, request.pairs()
    members = np.vstack([members, members[earlier] | members[later]])
    parts = []
    for batch in chunks(len(members), _CELLS_PER_CALL // shuffled.size):
        is_first = batch.start == 0
        copies = np.arange(batch.stop - batch.start) + is_first
        stack = np.empty((len(shuffled), len(X), copies[-1] + 1, X.shape[1]))
        stack[:] = X[:, None]
        which, columns = np.nonzero(members[batch])
        stack[:, :, copies[which], columns] = shuffled[:, :, columns]
        flat = stack.reshape(-1, X.shape[1])
        values = model.evaluate(flat, scale)
        if _has_own_rule(model, request):
            given = decision_of(model).of_rows(flat, values)
            values = np.eye(len(model.schema.classes))[given, -model.schema.n_outputs :]
        parts.append(values.reshape(*stack.shape[:3], -1))
    return np.concatenate(parts, axis=2)


def _walked(
    trees: TreeEnsemble, depth: int, request: Request, rows: Rows, shuffled: np.ndarray, drawn: int
) -> np.ndarray:
    """One repeat of what `_stacked` gives, on the link scale, from the trees."""
    sums = np.zeros((len(rows), 1 + len(request.features) + request.n_pairs, len(trees.base)))
    kernels.leaf_sums(
        kernel_trees(trees),
        kernels.Noise(_KINDS[request.noise], drawn, trees.inputs(np.vstack([rows.X, shuffled]))),
        workspace(request, rows.X.shape[1], depth),
        (0, len(trees)),
        0,
        sums,
        np.zeros(len(rows)),
    )
    request.add_up(sums)
    return trees.base + rows.offset[:, None, None] + (sums / len(trees) if trees.averaged else sums)


def _has_own_rule(model: FittedModel, request: Request) -> bool:
    """Whether wrong classes are counted, and the chances do not tell which class is given."""
    return request.loss.counts_classes and not decision_of(model).follows_chances


def _adds_up(model: FittedModel, request: Request) -> bool:
    additive = model.get(ADDITIVE) or frozenset()
    disturbed = {*np.flatnonzero(request.members.any(axis=0))}
    return disturbed <= additive and not _has_own_rule(model, request)


def tally_pooled(scoring: Scoring, request: Request) -> Tally:
    """For a loss such as AUC, which takes all the rows' predictions at once."""
    if request.with_pairs or request.noise != "permute":
        raise NotApplicable(
            f"The {request.loss.wording} serves single features and groups, with "
            'noise="permute". Choose another loss.'
        )
    rows, loss, rng = scoring.rows, request.loss, np.random.default_rng(request.seed)
    times = loss.times(rows)

    def losses(X: np.ndarray) -> np.ndarray:
        values = scoring.evaluate(X) if times is None else 1 - scoring.curves(X, times)
        return loss.of_rows(rows, values, scoring.classes)

    clean = losses(rows.X)
    check_direction(loss, scoring)
    folds = np.zeros(len(rows)) if scoring.folds is None else scoring.folds
    by_row = np.zeros((len(rows), len(request.features) + 2))
    by_row[:, -2:] = np.column_stack([clean, np.ones(len(rows))])
    for _ in range(request.repeats):
        # Within its fold, as another's rows may hold a level that its refit cannot take.
        donors = np.empty(len(rows), dtype=np.intp)
        donors[np.argsort(folds, kind="stable")] = np.lexsort([rng.random(len(rows)), folds])
        for at, members in enumerate(request.members):
            shuffled = np.where(members, rows.X[donors], rows.X)
            by_row[:, at] += (losses(shuffled) - clean) / request.repeats
    by_row *= rows.case_weights[:, None]
    rises = row_moments(attrs.evolve(rows, groups=loss.units(rows).units), by_row, 0 * by_row)
    return Tally(rises, np.zeros((1, 0)), np.ones(1))


def check_direction(loss: Loss, scoring: Scoring) -> None:
    rows, choose = scoring.rows, decision_of(scoring.model).of_chances
    if loss.name == "own" and loss.overall(rows, rows.truth, choose) > loss.overall(
        rows, scoring.predictions(), choose
    ):
        raise ExplainerError(
            "The loss must be least for perfect predictions, and this one is not. If it is a "
            "score, where more is better, give its negative."
        )
