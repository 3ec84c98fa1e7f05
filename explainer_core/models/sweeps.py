"""Predictions with features overwritten: the one engine behind every dependence method.

Trees and additive models take short cuts. Any other model predicts stacked copies of the rows.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import attrs
import numpy as np

from explainer_core.base.errors import ExplainerError
from explainer_core.base.roles import Scale
from explainer_core.base.runner import chunks, run_tasks
from explainer_core.data.weighted import Weights, part_of, relative
from explainer_core.models.capabilities import ADDITIVE, TREES
from explainer_core.models.model import FittedModel, is_link_scale
from explainer_core.trees import sweeping
from explainer_core.trees.ensemble import TreeEnsemble
from explainer_core.trees.sweep_kernels import POINTS_PER_PASS

#: How many values a stack of perturbed rows may hold: 32 MB.
CELLS_PER_BATCH = 4_000_000
#: The most values that a request may ask for, however its options multiply.
MAX_VALUES = 50_000_000


@attrs.frozen(eq=False)
class Sweep:
    """Features that are overwritten together, and the points × features that they are set to."""

    features: tuple[int, ...]
    points: np.ndarray

    @classmethod
    def along(cls, feature: int, points: np.ndarray) -> Sweep:
        return cls((feature,), points[:, None])

    def applied(self, X: np.ndarray) -> np.ndarray:
        """Every row at every point, row by row, as one matrix."""
        stack = np.repeat(X, len(self.points), axis=0)
        stack[:, list(self.features)] = np.tile(self.points, (len(X), 1))
        return stack


def mean_predictions(
    model: FittedModel,
    X: np.ndarray,
    sweeps: Sequence[Sweep],
    scale: Scale = "response",
    out_of_bag: np.ndarray | None = None,
    weights: Weights = None,
) -> list[np.ndarray]:
    """For each sweep, points × outputs: the mean over the rows of the prediction at each point.

    With a trees × rows mask, each row is predicted by its out-of-bag trees, and a row that has
    none is passed over.
    """
    if out_of_bag is not None and not (seen := out_of_bag.any(axis=0)).all():
        X, out_of_bag, weights = X[seen], out_of_bag[:, seen], part_of(weights, seen)
    weights = relative(weights, len(X))
    is_linear = is_link_scale(model, scale)
    totals = [np.zeros((len(sweep.points), model.schema.n_outputs)) for sweep in sweeps]
    if is_linear and (trees := _trees(model, sweeps)) is not None:
        offset = weights @ model.schema.offset(X)
        for plan, places in _passes(trees, X, sweeps):
            summed = sweeping.summed(trees, X, plan, out_of_bag, weights) + offset
            for curve, (number, points) in zip(summed, places, strict=True):
                totals[number][points] = curve[: points.stop - points.start]
    elif is_linear and all(is_additive(model, sweep) for sweep in sweeps):
        # The rest of the model only shifts an additive feature's curve.
        parts = [additive_parts(X, sweep, _link_of(model)) for sweep in sweeps]
        totals = [_added(of_rows, weights) + len(X) * of_points for of_rows, of_points in parts]
    else:
        for number, _, points, values in _blocks(model, X, sweeps, scale, out_of_bag, weights):
            totals[number][points] += values
    return [total / len(X) for total in totals]


def row_predictions(
    model: FittedModel,
    X: np.ndarray,
    sweeps: Sequence[Sweep],
    scale: Scale = "response",
    out_of_bag: np.ndarray | None = None,
) -> list[np.ndarray]:
    """For each sweep, rows × points × outputs: every row's own curve."""
    check_count(len(X) * sum(len(sweep.points) for sweep in sweeps) * model.schema.n_outputs)
    curves = [np.empty((len(X), len(sweep.points), model.schema.n_outputs)) for sweep in sweeps]
    for number, rows, points, values in _blocks(model, X, sweeps, scale, out_of_bag, None):
        curves[number][rows, points] = values
    return curves


def additive_parts(
    X: np.ndarray, sweep: Sweep, function: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Split a function that is additive in the swept features into a row part and a point part."""
    at_first = Sweep(sweep.features, sweep.points[:1])
    at_points = function(sweep.applied(X[:1]))
    return function(at_first.applied(X)), at_points - at_points[0]


def is_additive(model: FittedModel, sweep: Sweep) -> bool:
    return set(sweep.features) <= (model.get(ADDITIVE) or frozenset())


def _link_of(model: FittedModel) -> Callable[[np.ndarray], np.ndarray]:
    return lambda X: model.evaluate(X, "link")


def _trees(model: FittedModel, sweeps: Sequence[Sweep]) -> TreeEnsemble | None:
    """The model's trees, unless a swept feature also feeds an offset, which they leave out."""
    in_offsets = {model.schema.positions[offset.column] for offset in model.schema.offsets}
    return None if any(in_offsets & set(s.features) for s in sweeps) else model.get(TREES)


def _passes(
    trees: TreeEnsemble, X: np.ndarray, sweeps: Sequence[Sweep]
) -> Iterator[tuple[sweeping.Pass, list[tuple[int, slice]]]]:
    """Pack pieces of sweeps that share no feature into as few walks as they fit."""
    packed: list[tuple[set[int], list[tuple[int, slice]]]] = []
    for number, sweep in enumerate(sweeps):
        with_room = iter([p for p in packed if p[0].isdisjoint(sweep.features)])
        for points in chunks(len(sweep.points), POINTS_PER_PASS):
            free = next(with_room, None)
            if free is None:
                packed.append(free := (set(), []))
            free[0].update(sweep.features)
            free[1].append((number, points))
    for _, places in packed:
        groups = [(sweeps[number].features, sweeps[number].points[at]) for number, at in places]
        yield sweeping.Pass.of(trees, X[0], groups), places


def _blocks(
    model: FittedModel,
    X: np.ndarray,
    sweeps: Sequence[Sweep],
    scale: Scale,
    out_of_bag: np.ndarray | None,
    weights: Weights,
) -> Iterator[tuple[int, slice, slice, np.ndarray]]:
    """Pieces of (sweep, rows, points, predictions), with the rows added up by any weights."""
    job = _Job(model, X, scale, out_of_bag, weights)
    if (trees := _trees(model, sweeps)) is not None:
        for plan, places in _passes(trees, X, sweeps):
            cells = len(places) * len(plan.points) * model.schema.n_outputs
            blocks = chunks(len(X), min(sweeping.rows_per_task(trees), CELLS_PER_BATCH // cells))
            outcomes = run_tasks(partial(job.walked, trees, plan), blocks, "Sweeping trees")
            for rows, values in zip(blocks, outcomes, strict=True):
                for group, (number, at) in enumerate(places):
                    yield number, rows, at, values[..., group, : at.stop - at.start, :]
        return
    cells = X.shape[1] + model.schema.n_outputs
    tasks = [
        (number, rows, at)
        for number, sweep in enumerate(sweeps)
        for at in chunks(len(sweep.points), 1024)
        for rows in chunks(len(X), min(CELLS_PER_BATCH // cells, 100_000) // (at.stop - at.start))
    ]
    outcomes = run_tasks(partial(job.stacked, sweeps), tasks, "Predicting")
    for task, values in zip(tasks, outcomes, strict=True):
        yield *task, values


def _added(values: np.ndarray, weights: Weights) -> np.ndarray:
    # Not through BLAS, whose sums may vary with its threads.
    return values if weights is None else np.einsum("r,r...->...", weights, values)


def check_count(count: int, most: int = MAX_VALUES) -> None:
    """Refuse, before any is made, more values than memory holds."""
    if count > most:
        raise ExplainerError(
            f"These options together ask for {count:,} values, and the limit is {most:,}. "
            "Use a coarser grid, or fewer rows or features."
        )


@attrs.frozen(eq=False)
class _Job:
    model: FittedModel
    X: np.ndarray
    scale: Scale
    out_of_bag: np.ndarray | None
    #: None keeps the rows apart.
    weights: Weights

    def walked(self, trees: TreeEnsemble, plan: sweeping.Pass, rows: slice) -> np.ndarray:
        block, mask = self.X[rows], None if self.out_of_bag is None else self.out_of_bag[:, rows]
        values = sweeping.by_row(trees, block, plan, mask)
        values += self.model.schema.offset(block)[:, None, None, None]
        return _added(self._on_scale(values), part_of(self.weights, rows))

    def stacked(self, sweeps: Sequence[Sweep], task: tuple[int, slice, slice]) -> np.ndarray:
        number, rows, at = task
        sweep, block = Sweep(sweeps[number].features, sweeps[number].points[at]), self.X[rows]
        weights = part_of(self.weights, rows)
        if is_additive(self.model, sweep):
            of_rows, of_points = additive_parts(block, sweep, _link_of(self.model))
            return _added(self._on_scale(of_rows[:, None] + of_points), weights)
        # Rows that differ only in the swept features share one curve.
        blanked = Sweep(sweep.features, sweep.points[:1]).applied(block)
        keys = blanked.view(np.dtype((np.void, blanked.strides[0]))).ravel()
        _, first, which = np.unique(keys, True, True)
        values = self.model.evaluate(sweep.applied(block[first]), self.scale)
        values = values.reshape(len(first), len(sweep.points), -1)
        return values[which] if weights is None else _added(values, np.bincount(which, weights))

    def _on_scale(self, sums: np.ndarray) -> np.ndarray:
        return sums if self.scale == "link" else self.model.link.inverse(sums)
