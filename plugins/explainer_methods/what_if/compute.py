"""From rows to their curves, and the sentences on the first row's."""

import numpy as np
import pandas as pd

from explainer_core import Context, Findings, Rows
from explainer_core.base import Units, listed_points, listing
from explainer_core.data import lies_outside, point_name, positions, support
from explainer_core.models import Sweep, class_axis, prediction_name, row_predictions
from explainer_methods.what_if import WhatIf

_NAMED = 3


def compute(context: Context, options: WhatIf) -> Findings:
    picked = context.picked(options.rows)
    model, rows, known = picked.model, picked.rows, context.own_rows
    schema = model.schema
    grids = {at: context.grid(at, options.grid) for at in schema.select(options.features)}
    sweeps = [Sweep.along(at, points) for at, points in grids.items()]
    curves = row_predictions(model, rows.X, sweeps, options.scale)
    now = model.evaluate(rows.X, options.scale)
    listed = listed_points(options.grid)

    lines, marks = [], []
    for (at, grid), curve in zip(grids.items(), curves, strict=True):
        feature, own = schema.features[at], rows.X[:, at]
        points = np.column_stack([np.tile(grid, (len(rows), 1)), own])
        row, point = _drawn(points, is_listed=feature.name in listed)
        share = np.append(support(feature, known.X[:, at], grid, known.weights)["share"], 0)
        line = positions(feature, points[row, point])
        line.insert(0, "row", rows.positions[row])
        estimates = np.concatenate([curve, now[:, None]], axis=1)[row, point]
        lines.append(schema.by_class(line.assign(share=share[point]), estimate=estimates))
        mark = positions(feature, own)
        mark.insert(0, "row", rows.positions)
        marks.append(schema.by_class(mark.assign(label=picked.labels), estimate=now))
    _note_strays(context, rows, list(grids))

    table, current = (pd.concat(parts, ignore_index=True) for parts in (lines, marks))
    units = Units(prediction_name(model, options.scale))
    return Findings(
        table,
        _describe(table, current, units),
        tables={"current": current},
        axis=units.axis,
        row_level=("table", "current"),
    )


def _drawn(points: np.ndarray, is_listed: bool) -> tuple[np.ndarray, np.ndarray]:
    """The places to keep among rows × points, whose last column holds each row's own value.

    Each curve passes through its own row, unless the user has listed the points.
    """
    grid, own = points[:, :-1], points[:, -1:]
    is_on_grid = ((grid == own) | (np.isnan(grid) & np.isnan(own))).any(axis=1)
    is_kept = np.ones(points.shape, bool)
    is_kept[:, -1] = False if is_listed else ~is_on_grid
    row, point = np.nonzero(is_kept)
    if is_listed:
        return row, point
    order = np.lexsort((points[row, point], row))
    return row[order], point[order]


def _note_strays(context: Context, rows: Rows, columns: list[int]) -> None:
    known, names = context.own_rows.X, rows.schema.names
    strays = [names[at] for at in columns if lies_outside(rows.X[:, at], known[:, at])]
    if strays:
        context.note(f"A row lies outside what the model was made with in {listing(strays)}.")


def _describe(table: pd.DataFrame, current: pd.DataFrame, units: Units) -> list[str]:
    current = current[current["row"] == current["row"].iloc[0]]
    subject = "this row" if table["row"].nunique() == 1 else current["label"].iloc[0]
    table = table[table["row"] == current["row"].iloc[0]]
    if "class" in table:
        likeliest = current["class"].iloc[current["estimate"].argmax()]
        table, current = (t[t["class"] == likeliest] for t in (table, current))
        units = Units(class_axis(units.axis, likeliest))
    now = current["estimate"].iloc[0]
    ends = table.groupby("feature", sort=False)["estimate"].agg(["min", "max"])
    swings = ends["max"].clip(lower=now) - ends["min"].clip(upper=now)
    leading = swings[swings > 1e-6 * swings.max() + 1e-12 * abs(now)].nlargest(_NAMED).index
    if leading.empty:
        return [f"No one of these features moves the {units.axis} of {subject}."]

    def course(name: str) -> str:
        curve = table[table["feature"] == name]
        # Where a curve is all but flat at an end, the commonest value there stands for it.
        heights, slack = curve["estimate"], 0.01 * swings[name]
        at_ends = heights <= heights.min() + slack, heights >= heights.max() - slack
        low, high = (curve.loc[curve["share"][at_end].idxmax()] for at_end in at_ends)
        least, most = units.amounts(low["estimate"], high["estimate"])
        return f"from {least} at {point_name(low, curve)} to {most} at {point_name(high, curve)}"

    def named(name: str) -> str:
        return f"{name}, now {point_name(current[current['feature'] == name].iloc[0])},"

    first, *others = leading
    return [
        f"Changed alone, {named(first)} moves the {units.axis} most for {subject}: "
        f"{course(first)}.",
        *(f"{named(name)} takes it {course(name)}." for name in others),
    ]
