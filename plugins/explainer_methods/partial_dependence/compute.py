"""From a model to its partial dependence curves or surface."""

import math
from collections.abc import Mapping
from functools import partial

import attrs
import numpy as np
import pandas as pd

from explainer_core import (
    Context,
    ExplainerError,
    Findings,
    FittedModel,
    NotApplicable,
    Retelling,
    Rows,
)
from explainer_core.base import Units
from explainer_core.data import Weights, positions, typical_row
from explainer_core.models import (
    Sweep,
    band_wording,
    check_count,
    curve_means,
    curve_table,
    mean_predictions,
    prediction_name,
    row_predictions,
)
from explainer_methods.partial_dependence import PartialDependence
from explainer_methods.partial_dependence.sentences import (
    describe_curves,
    describe_surface,
)

ICE_ROWS = 50
MAX_SURFACE = 1_000_000


def compute(context: Context, options: PartialDependence) -> Findings:
    model, schema = context.model, context.schema
    wanted = options.features
    if wanted is None and isinstance(options.grid, Mapping):
        wanted = list(options.grid)
    grids = {feature: context.grid(feature, options.grid) for feature in schema.select(wanted)}
    if options.surface and (len(grids) != 2 or options.ice or options.centered):
        raise ExplainerError("A surface needs exactly two features, and neither ice nor centered.")
    if options.surface:
        check_count(math.prod(map(len, grids.values())), MAX_SURFACE)
    if options.typical and options.out_of_bag:
        raise ExplainerError(
            "A typical row is not out of any bag. Set only one of the two options."
        )

    chosen = np.arange(len(context.rows))
    if not (options.typical or context.is_partitioned):
        chosen = context.sample(len(chosen), options.max_rows)
    mask = None
    if options.out_of_bag:
        mask = context.require_out_of_bag()
        chosen = chosen[mask.any(axis=0)[chosen]]
        mask, context.rows_used = mask[:, chosen], len(chosen)
        context.note(f"Each of {len(chosen):,} rows is predicted by the trees that did not see it.")
    rows = context.rows if len(chosen) == len(context.rows) else context.rows.take(chosen)

    # First, as it is the likelier to be refused for its size.
    tables = {"ice": _ice(context, rows, grids, options, mask)} if options.ice else {}
    job = _Means(model, grids, options, mask)
    if options.typical:
        context.note("The other features are held at their medians and commonest levels.")
        means = job.over(typical_row(rows)[None], None)
    else:
        parts = list(context.each_partition(job.totals, rows))
        if not (weight := sum(own for _, own in parts)) > 0:
            raise NotApplicable("No row has a weight above zero. Give others as data=.")
        means = np.sum([totals for totals, _ in parts], axis=0) / weight

    axis = prediction_name(model, options.scale)
    details = {"scale": options.scale}
    if options.surface:
        table = schema.by_class(_surface_positions(context, grids), estimate=means)
        return Findings(
            table,
            describe_surface(table, axis),
            axis=axis,
            details=details,
            retell=Retelling(partial(describe_surface, axis=axis)),
        )

    shown = f"change in {axis}" if options.centered else axis
    table = curve_table(model, grids, means, rows, options.scale, options.level)
    if options.typical:
        table = table.drop(columns=["share", "n_rows"], errors="ignore")
    write = Units(axis).amounts
    sentences = describe_curves(table, axis, write)
    retell = Retelling(partial(describe_curves, axis=shown, write=write))
    if options.centered:
        # The band is for the curve's height, not for its change from the first point.
        table = _centred(table.drop(columns=["lower", "upper"], errors="ignore"))

    return Findings(
        table,
        sentences,
        tables=tables,
        axis=shown,
        interval="" if options.centered else band_wording(model, options.level),
        details=details,
        row_level=tuple(tables),
        retell=retell,
    )


def _pair(grids: Mapping[int, np.ndarray]) -> Sweep:
    mesh = np.meshgrid(*grids.values(), indexing="ij")
    return Sweep(tuple(grids), np.column_stack([axis.ravel() for axis in mesh]))


def _surface_positions(context: Context, grids: Mapping[int, np.ndarray]) -> pd.DataFrame:
    sides = zip(grids, _pair(grids).points.T, ("", "_2"), strict=True)
    features = context.schema.features
    return pd.concat([positions(features[at], points, end) for at, points, end in sides], axis=1)


def _centred(table: pd.DataFrame) -> pd.DataFrame:
    curve = [column for column in ("feature", "row", "class") if column in table]
    start = table.groupby(curve, sort=False)["estimate"].transform("first")
    return table.assign(estimate=table["estimate"] - start)


def _ice(
    context: Context,
    rows: Rows,
    grids: Mapping[int, np.ndarray],
    options: PartialDependence,
    mask: np.ndarray | None,
) -> pd.DataFrame:
    count = min(len(rows), ICE_ROWS if options.ice is True else options.ice)
    chosen = np.sort(context.rng("ice").choice(len(rows), count, replace=False))
    if count < len(rows):
        context.note(f"Single curves are given for {count:,} rows drawn at random.")
    sweeps = [Sweep.along(feature, points) for feature, points in grids.items()]
    curves = row_predictions(
        context.model,
        rows.X[chosen],
        sweeps,
        options.scale,
        None if mask is None else mask[:, chosen],
    )
    parts = []
    for (feature, points), values in zip(grids.items(), curves, strict=True):
        part = positions(context.schema.features[feature], np.tile(points, count))
        part.insert(0, "row", np.repeat(rows.positions[chosen], len(points)))
        parts.append(context.schema.by_class(part, estimate=values))
    table = pd.concat(parts, ignore_index=True)
    return _centred(table) if options.centered else table


@attrs.frozen(eq=False)
class _Means:
    model: FittedModel
    grids: dict[int, np.ndarray]
    options: PartialDependence
    out_of_bag: np.ndarray | None

    def over(self, X: np.ndarray, weights: Weights) -> np.ndarray:
        model, scale, mask = self.model, self.options.scale, self.out_of_bag
        if self.options.surface:
            return mean_predictions(model, X, [_pair(self.grids)], scale, mask, weights)[0]
        return curve_means(model, X, weights, self.grids, scale, mask)

    def totals(self, rows: Rows, _number: int) -> tuple[np.ndarray, float]:
        weight = rows.case_weights.sum()
        return self.over(rows.X, rows.weights) * weight, weight
