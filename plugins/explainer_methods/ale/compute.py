"""From a model to its accumulated local effects."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, partial

import numpy as np
import pandas as pd

from explainer_core import Context, ExplainerError, Findings, FittedModel, Rows
from explainer_core.base import chunks, listed_points, number, run_tasks
from explainer_core.data import Weights, mean, part_of, positions, quantile, support
from explainer_core.models import CELLS_PER_BATCH, prediction_name
from explainer_core.plugin import Scale
from explainer_methods.ale import Ale
from explainer_methods.ale.correlated import describe_partners
from explainer_methods.ale.steps import (
    Step,
    level_steps,
    number_steps,
    order_by_likeness,
    profiles,
)

_ROWS_PER_TASK = 2_500
_PROFILED_ROWS = 10_000
#: By feature, what `_moves` gives.
Moves = Mapping[int, tuple[np.ndarray, np.ndarray]]


def compute(context: Context, options: Ale) -> Findings:
    schema = context.schema
    wanted = options.features
    if wanted is None:
        wanted = list(listed_points(options.grid)) or None
    chosen = schema.select(wanted)
    grids = {at: context.grid(at, options.grid) for at in chosen}
    sample = context.sampled_rows(options.max_rows)
    X, weights = sample.X, sample.weights

    # A grid is walked in order and once, whatever order and repeats it was given in.
    distinct = {at: np.unique(points, return_inverse=True) for at, points in grids.items()}
    paths = _paths(context, sample, {at: points for at, (points, _) in distinct.items()})
    moves = {at: _moves(distinct[at][0], steps) for at, steps in paths.items()}
    changes = _all_changes(context.model, X, moves, options.scale)

    parts, spans = [], {}
    for at, (points, which) in distinct.items():
        feature, column = schema.features[at], X[:, at]
        effect = _accumulated(len(points), paths[at], changes[at], weights)
        of_rows, row_weights = _at_rows(effect, points, column, feature.is_category, weights)
        usual = max(np.ptp(quantile(output, [0.05, 0.95], row_weights)) for output in of_rows.T)
        spans[feature.name] = usual, np.ptp(effect, axis=0).max()
        spread = support(feature, column, grids[at], weights, schema.n_outputs)
        estimate = (effect - mean(of_rows, row_weights))[which]
        parts.append(schema.by_class(positions(feature, grids[at]), estimate=estimate, **spread))

    axis = prediction_name(context.model, options.scale)
    return Findings(
        pd.concat(parts, ignore_index=True),
        [_describe_strongest(spans, axis), *describe_partners(context, chosen)],
        axis=f"effect on {axis}",
        details={"scale": options.scale},
    )


def _paths(context: Context, rows: Rows, grids: Mapping[int, np.ndarray]) -> dict[int, list[Step]]:
    X, stride = rows.X, slice(None, None, math.ceil(len(rows) / _PROFILED_ROWS))
    some, weights = X[stride], part_of(rows.weights, stride)
    profiled = cache(lambda: profiles(context.schema, some, weights))
    paths = {}
    for at, points in grids.items():
        feature = context.schema.features[at]
        if not feature.is_category:
            paths[at] = number_steps(X[:, at], points, rows.weights)
        else:
            order = list(range(len(points)))
            if not feature.is_ordered and len(points) > 2:
                columns, source = profiled()
                order = order_by_likeness(
                    _members(some[:, at], points), columns[:, source != at], weights
                )
            paths[at] = level_steps(_members(X[:, at], points), order, len(X))
        if any(step.is_empty for step in paths[at]):
            context.note(f"No row lies on part of the grid for {feature.name}, so others stand in.")
    return paths


def _members(column: np.ndarray, points: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(np.isnan(column) if np.isnan(p) else column == p) for p in points]


def _moves(points: np.ndarray, steps: Sequence[Step]) -> tuple[np.ndarray, np.ndarray]:
    """The rows of all the steps, and for each the two values that it is predicted at."""
    rows = np.concatenate([np.empty(0, np.intp), *(step.rows for step in steps)])
    ends = np.array([(step.start, step.end) for step in steps], np.intp).reshape(-1, 2)
    return rows, points[ends].repeat([len(step.rows) for step in steps], axis=0)


def _all_changes(
    model: FittedModel, X: np.ndarray, moves: Moves, scale: Scale
) -> dict[int, np.ndarray]:
    """By feature, moves × outputs: what each move does to the prediction."""
    size = min(_ROWS_PER_TASK, CELLS_PER_BATCH // (2 * X.shape[1]))
    tasks = [(at, part) for at, (rows, _) in moves.items() for part in chunks(len(rows), size)]
    outcomes = run_tasks(partial(_changes, model, X, moves, scale), tasks, "Predicting")
    parts = {at: [np.empty((0, model.schema.n_outputs))] for at in moves}
    for (at, _), outcome in zip(tasks, outcomes, strict=True):
        parts[at].append(outcome)
    return {at: np.concatenate(own) for at, own in parts.items()}


def _changes(
    model: FittedModel, X: np.ndarray, moves: Moves, scale: Scale, task: tuple[int, slice]
) -> np.ndarray:
    at, part = task
    rows, ends = moves[at]
    stack = X[rows[part]].repeat(2, axis=0)
    stack[:, at] = ends[part].ravel()
    values = model.evaluate(stack, scale)
    if not np.isfinite(values).all():
        raise ExplainerError(
            f"The {model.label} model gives no finite prediction on the {scale} scale for some "
            f"values of {model.schema.names[at]!r}. Try another grid, or the other scale."
        )
    return values[1::2] - values[::2]


def _accumulated(
    n_points: int, steps: Sequence[Step], changes: np.ndarray, weights: Weights
) -> np.ndarray:
    effect = np.zeros((n_points, changes.shape[1]))
    by_step = np.split(changes, np.cumsum([len(step.rows) for step in steps], dtype=np.intp))
    for step, change in zip(steps, by_step, strict=False):
        effect[step.end] = effect[step.start] + mean(change, part_of(weights, step.rows))
    return effect


def _at_rows(
    effect: np.ndarray, points: np.ndarray, column: np.ndarray, is_category: bool, weights: Weights
) -> tuple[np.ndarray, Weights]:
    """Effects and weights of the rows that the grid covers, or of its points if it covers none."""
    members = _members(column, points[np.isnan(points) | is_category])
    found = effect[np.isnan(points) | is_category].repeat(list(map(len, members)), axis=0)
    if not is_category and len(edges := points[~np.isnan(points)]):
        members.append(np.flatnonzero((edges[0] <= column) & (column <= edges[-1])))
        between = [np.interp(column[members[-1]], edges, curve) for curve in effect[: len(edges)].T]
        found = np.vstack([found, np.column_stack(between)])
    return (found, part_of(weights, np.concatenate(members))) if len(found) else (effect, None)


def _describe_strongest(spans: Mapping[str, tuple[float, float]], axis: str) -> str:
    """Each span is that of nine rows in ten, and that of the whole curve."""
    name = max(spans, key=lambda name: spans[name])
    widest = max(spans, key=lambda name: spans[name][1])
    (usual, _), (_, whole) = spans[name], spans[widest]
    if not whole:
        return f"The {axis} does not change with the features shown."
    rarely = f"over all its values, {widest} moves it over a range of {number(whole)}"
    if not usual:
        return (
            f"For nine rows in ten the {axis} does not change with the features shown, "
            f"but {rarely}."
        )
    lead = f"For nine rows in ten, {name} moves the {axis} over a range of {number(usual)}"
    lead += ", the most of the features shown" if len(spans) > 1 else ""
    return f"{lead}; {rarely}." if whole > 2 * usual else f"{lead}."
