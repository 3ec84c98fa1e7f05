"""From a model to ratios of its predictions, with their intervals."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from explainer_core import Context, ExplainerError, Findings, FittedModel, NotApplicable, Retelling
from explainer_core.base import listed_points, listing, number
from explainer_core.data import Weights, part_of, positions, support
from explainer_core.linear import FAMILIES
from explainer_core.models import (
    LOG,
    LOGIT,
    Sweep,
    band_wording,
    mean_gradient,
    mean_predictions,
    prediction_name,
    ratio_band,
)
from explainer_core.plugin import UNCERTAINTY
from explainer_methods.relative_risk import RelativeRisk, gamrr
from explainer_methods.relative_risk.reference import private_tables, reference_row
from explainer_methods.relative_risk.sentences import describe

_MOST_PRINTED = 8


def compute(context: Context, options: RelativeRisk) -> Findings:
    model, schema, is_gamrr = context.model, context.schema, options.style == "gamrr"
    if is_gamrr and options.marginal:
        raise ExplainerError('gamRR has no marginal form. Drop style="gamrr" or marginal.')
    wanted = options.features
    if wanted is None and isinstance(options.grid, Mapping):
        wanted = list(options.grid)
    reference = reference_row(context, options.reference)
    pool = gamrr.complete_rows(context) if is_gamrr else context.rows.X
    grids = {at: _grid(context, at, reference[at], pool, options) for at in schema.select(wanted)}
    pool_weights = None if is_gamrr else context.rows.weights
    sample, weights = pool, None
    if is_gamrr or options.marginal:
        context.rows_used = len(pool)
        drawn = context.sample(len(pool), options.max_rows)
        sample, weights = pool[drawn], part_of(pool_weights, drawn)
    X = sample if options.marginal else reference[None]

    # The last point of each sweep is the reference, which gives the denominator.
    sweeps = [Sweep.along(at, np.append(grid[0], reference[at])) for at, grid in grids.items()]
    curves = mean_predictions(model, X, sweeps, weights=weights)
    parts = []
    for at, sweep, means in zip(grids, sweeps, curves, strict=True):
        points, is_reference = grids[at]
        if model.link.name == "identity":
            # Sums over trees leave rounding error where a prediction is exactly zero.
            means[np.abs(means) < 1e-13 * np.abs(means).max()] = 0
        base = _checked_base(context, means[-1])
        ratio = means[:-1] / base
        if is_gamrr:
            spread = gamrr.half_widths(model, sample, sweep, len(pool), options.level)[:-1] / base
            lower, upper = ratio - spread, ratio + spread
        else:
            lower, upper = _band(model, X, weights, sweep, means, options.level)
        for column in (ratio, lower, upper):
            column[is_reference[:, None] & ~np.isnan(column)] = 1
        feature = schema.features[at]
        spread_of_rows = support(feature, pool[:, at], points, pool_weights, schema.n_outputs)
        table = positions(feature, points).assign(is_reference=is_reference)
        values = {"estimate": ratio, "lower": lower, "upper": upper, "prediction": means[:-1]}
        table = schema.by_class(table, **values, **spread_of_rows)
        parts.append(table[table["estimate"].notna()])
    table = pd.concat(parts, ignore_index=True)
    table["is_reference"] = table.pop("is_reference")
    if (table["estimate"] < 0).any():
        context.note("Some predictions are below zero, where a ratio has no useful meaning.")
    return _findings(context, options, table, reference, list(grids))


def _findings(
    context: Context,
    options: RelativeRisk,
    table: pd.DataFrame,
    reference: np.ndarray,
    varied: list[int],
) -> Findings:
    model, schema, is_gamrr = context.model, context.schema, options.style == "gamrr"
    measure, axis = _names(model)
    shown = varied if options.marginal else range(len(schema.columns))
    held = pd.concat(
        [positions(schema.columns[at], reference[[at]]) for at in shown], ignore_index=True
    )
    labels = {schema.columns[at].name: schema.columns[at].describe(reference[at]) for at in shown}
    retell = partial(describe, reference=labels, measure=measure, options=options)
    return Findings(
        table,
        retell(table),
        retell=Retelling(retell),
        tables={"reference": held},
        axis=axis,
        interval=gamrr.INTERVAL if is_gamrr else band_wording(model, options.level),
        details={"measure": measure, "style": options.style},
        row_level=private_tables(context, options.reference),
        printed=["reference"] if len(held) <= _MOST_PRINTED and not options.marginal else [],
    )


def _grid(
    context: Context, at: int, reference: float, pool: np.ndarray, options: RelativeRisk
) -> tuple[np.ndarray, np.ndarray]:
    """A feature's points, and a mask of those that stand for the reference."""
    feature, spec, is_gamrr = context.schema.features[at], options.grid, options.style == "gamrr"
    count = spec if isinstance(spec, int) else gamrr.POINTS
    is_given = feature.name in listed_points(spec)
    points = context.grid(at, spec)
    if is_gamrr and not (is_given or feature.is_category):
        return gamrr.grid(pool[:, at], reference, count)
    if not is_given:
        points = np.unique(np.append(points, reference))
    return points, (points == reference) | (np.isnan(points) & np.isnan(reference))


def _checked_base(context: Context, base: np.ndarray) -> np.ndarray:
    """The denominators, with NaN for a class that has no chance at the reference."""
    if not (usable := base > 0).any():
        raise NotApplicable(
            f"The {prediction_name(context.model)} at the reference is {number(base[0])}, and a "
            "ratio needs it above zero. Choose another reference, or use partial_dependence for "
            "differences."
        )
    if not usable.all():
        absent = listing(np.array(context.schema.classes)[~usable])
        context.note(
            f"There is no ratio for {absent}, whose chance at the reference is zero. Choose "
            "another reference, or set marginal."
        )
    return np.where(usable, base, np.nan)


def _band(
    model: FittedModel,
    X: np.ndarray,
    weights: Weights,
    sweep: Sweep,
    means: np.ndarray,
    level: float,
) -> tuple[np.ndarray, np.ndarray]:
    if model.get(UNCERTAINTY) is None:
        return np.full_like(means[:-1], np.nan), np.full_like(means[:-1], np.nan)
    gradient = mean_gradient(model, X, sweep, "response", weights)
    lower, upper = ratio_band(
        model, means[:-1, 0], gradient[:-1], means[-1, 0], gradient[-1], level
    )
    return lower[:, None], upper[:, None]


def _names(model: FittedModel) -> tuple[str, str]:
    """What this model's ratio is called, and a name that holds for any model of the target."""
    target = model.schema.target
    if model.task.predicts_chances:
        name = prediction_name(model).replace("chance", "relative risk", 1)
        return name, name
    general = f"ratio of means of {target.name}"
    made = {**model.provenance, **model.provenance.get("options", {})}
    family = FAMILIES.get(made.get("family") or "poisson")
    is_count = model.link == LOG and family and family.counts_events and target.kind == "integer"
    is_chance = family.takes_classes if family and made.get("family") else model.link == LOGIT
    is_risk = is_count or is_chance
    return f"relative risk of {target.name}" if is_risk else general, general
