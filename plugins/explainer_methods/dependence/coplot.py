"""From a model to one feature's effect within groups of others."""

from functools import partial

import numpy as np

from explainer_core import Context, Findings, Retelling
from explainer_core.base import listed_points
from explainer_core.data import stacked
from explainer_core.models import band_wording, curve_means, curve_table, prediction_name
from explainer_methods.dependence import Coplot
from explainer_methods.dependence.contrast import describe_contrast
from explainer_methods.dependence.groups import grouped
from explainer_methods.dependence.pairs import chosen_features
from explainer_methods.dependence.rows import Sample, Tables, dependence_tables


def compute(context: Context, options: Coplot) -> Findings:
    model, names = context.model, context.schema.names
    if not options.partial and options.grid is not None:
        context.note("The grid is not used, as it serves only partial=True.")
    feature, given, choice = chosen_features(context, options)
    out_of_bag = bool(options.out_of_bag) if options.partial else options.out_of_bag
    sample = Sample.of(context, out_of_bag, options.max_rows)
    groups, members = grouped(context, sample.rows, given, options.groups)
    context.rows_used = sum(map(len, members))

    axis, details = prediction_name(model, options.scale), sample.details(options.scale) | choice
    conditions = [names[at] for at in given]
    details |= {"feature": names[feature], "given": conditions}
    if options.partial:
        grid = context.grid(feature, options.grid)
        parts = [_partial(context, sample.take(rows), feature, grid, options) for rows in members]
    else:
        predictions = sample.predictions(model, options.scale)
        parts = [
            dependence_tables(sample.rows.take(rows), feature, predictions[rows])
            for rows in members
        ]
    for part, label in zip(parts, groups["group"], strict=True):
        for table in part.values():
            after = table.columns.get_loc("level") + 1
            table.insert(after, "group", label)
            table.insert(after, "given", groups["given"].iloc[0])

    tables = stacked(parts) | {"groups": groups}
    table = tables.pop("table")
    curves = tables.get("trend", table)
    along = context.schema.features[feature]
    describe = partial(describe_contrast, along, conditions, groups, axis)
    return Findings(
        table,
        describe(curves),
        retell=Retelling(describe, "table" if options.partial else "trend"),
        tables=tables,
        axis=axis,
        interval=band_wording(model, options.level) if options.partial else "",
        details=details,
        row_level=[] if options.partial else ["table"],
    )


def _partial(
    context: Context, group: Sample, feature: int, grid: np.ndarray, options: Coplot
) -> Tables:
    model, X = context.model, group.rows.X
    if context.schema.names[feature] not in listed_points(options.grid):
        grid = _within_reach(grid, X[:, feature], context.schema.features[feature].is_category)
    grids = {feature: grid}
    means = curve_means(model, X, group.rows.weights, grids, options.scale, group.out_of_bag)
    return {"table": curve_table(model, grids, means, group.rows, options.scale, options.level)}


def _within_reach(grid: np.ndarray, column: np.ndarray, is_category: bool) -> np.ndarray:
    """The part of a common grid that spans a group's rows: the model knows nothing beyond it."""
    gaps = np.isnan(column)
    if is_category or gaps.all():
        keep = np.isin(grid, column)
    else:
        low = grid[grid <= column[~gaps].min()].max(initial=-np.inf)
        high = grid[grid >= column[~gaps].max()].min(initial=np.inf)
        keep = (grid >= low) & (grid <= high)
    keep |= np.isnan(grid) & gaps.any()
    return grid[keep] if keep.any() else grid
