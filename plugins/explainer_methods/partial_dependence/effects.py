"""How each driver acts: its curve by the method that suits it, beside the observed outcomes."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainer_core import Claim, Context, Findings, FittedModel, Retelling, Rows
from explainer_core.base import Units, listing
from explainer_core.data import has_exposure, mean, relative, spread_evenly
from explainer_core.models import LOG, band_wording, extrapolated, prediction_name
from explainer_methods.partial_dependence import LEADING, Effects
from explainer_methods.partial_dependence.sentences import (
    Write,
    describe,
    movement,
    strongest_curves,
)
from explainer_methods.partial_dependence.together import group_curve

#: The rows that an observed mean needs, those that it aims for, and the most that are read.
_FEWEST_ROWS, _ROWS_OF_A_DOT, _OBSERVED_ROWS = 10, 20, 100_000
#: A driver whose curve holds under this share of what it explains acts through other features.
_ON_ITS_OWN, _SHOWN_ON_AVERAGE = 0.08, 0.02
#: The most features that get a curve, and the rows on which those past the leading ones rest.
_MOST_FEATURES, _ROWS_OF_THE_REST = 100, 500


def plan(context: Context) -> dict[str, Any] | None:
    return None if context.has_skill() is False else {}


def compute(context: Context, options: Effects) -> Findings:
    model, schema, drivers = context.model, context.schema, _drivers(context)
    ranked = context.leading_features(_MOST_FEATURES)
    if not (drivers is None or context.is_report):
        ranked = list(dict.fromkeys([*drivers.index, *ranked]))
    features = schema.select(options.features or ranked)
    names = [schema.names[at] for at in features]
    if options.features is None and len(features) < len(schema.features):
        context.note(f"The leading {len(features)} features are drawn. Name others in features.")
    count = len(features) if options.features else LEADING
    rows = context.sampled_rows(options.max_rows)
    judged = context.verdicts()
    groups = _clear_groups(judged)
    joint = [at for at in features if groups.get(schema.names[at], [])[1:]]
    local = extrapolated(model, context.rows, features) if context.can_run("ale") else []
    local = [at for at in local if at not in joint]
    centre = mean(model.evaluate(rows.X), rows.weights) if local else None
    curves: dict[Any, pd.DataFrame] = {}
    # The leading features are asked for just as the report's own sections ask, and so cost nothing.
    for some, most in ((features[:count], options.max_rows), (features[count:], _ROWS_OF_THE_REST)):
        for method, own in (
            ("partial_dependence", some),
            ("ale", [at for at in some if at in local]),
        ):
            if own:
                wanted = [schema.names[at] for at in own]
                # Steps in a count itself could add up to less than nothing.
                scale = {"scale": "link"} if method == "ale" and model.link == LOG else {}
                table = context.explain(method, features=wanted, max_rows=most, **scale).table
                table = _raised(model, table, centre) if method == "ale" else table
                curves |= dict(list(table.assign(method=method).groupby("feature", sort=False)))
    seen = context.rows.take(spread_evenly(len(context.rows), _OBSERVED_ROWS))
    for at in joint:
        members = schema.select(groups[schema.names[at]])
        curve = group_curve(model, seen, members, context.grid(at))
        curves[schema.names[at]] = curve.assign(method="group")
    table = pd.concat(
        [_with_observed(curves[schema.names[at]], at, seen) for at in features], ignore_index=True
    )
    shown = names[: count if options.features or drivers is None else min(len(drivers), LEADING)]
    if stepped := [schema.names[at] for at in local if schema.names[at] in shown]:
        context.note(
            f"{listing(stepped)} {'go' if stepped[1:] else 'goes'} closely with another feature, "
            "so the curve is built from small steps in real rows (ALE)."
        )
    axis = prediction_name(model)
    if exposures := [offset.column for offset in schema.offsets if offset.log]:
        axis += f" at the mean {listing(exposures)}"
    sizes = None
    if drivers is not None:
        # With an offset, most of the target's variance is that offset's.
        spread = 1e-300 if schema.offsets else np.nanvar(rows.truth, axis=0).mean()
        sizes = (drivers * spread).to_dict()
    source = None if judged is None else judged.details.get("source")
    tell = partial(
        _describe, axis=axis, write=Units(axis).amounts, sizes=sizes, groups=groups, source=source
    )
    return Findings(
        table,
        tell(table),
        axis=axis,
        interval=band_wording(model) if "lower" in table else "",
        details={"shown": shown},
        retell=Retelling(tell),
    )


def _drivers(context: Context) -> pd.Series | None:
    """By the first feature of each clear group, the share of the variation that is its own."""
    if context.has_skill() is None or (judged := context.verdicts()) is None:
        return None
    first = judged.table[judged.table["clear"]].drop_duplicates("group").set_index("feature")
    sizes = (first["estimate"] / first["guess"]).clip(upper=1)
    # No curve is large enough to be told where the data show no effect on average.
    return sizes.mask(first.get("p_on_average", 0 * sizes) > _SHOWN_ON_AVERAGE, np.inf)


def _clear_groups(judged: Any) -> dict[str, list[str]]:
    """The features of each clear group, by its first."""
    if judged is None:
        return {}
    members = judged.table[judged.table["clear"]].groupby("group")["feature"].agg(list)
    return {own[0]: own for own in members}


def _raised(model: FittedModel, table: pd.DataFrame, centre: Any) -> pd.DataFrame:
    """Effects around zero as predictions."""
    if model.link == LOG:
        ratios, feature = np.exp(table["estimate"]), table["feature"]
        usual = (ratios * table["share"]).groupby(feature).transform("sum")
        usual /= table["share"].groupby(feature).transform("sum")
        return table.assign(estimate=ratios / usual * np.resize(centre, len(table)))
    values = table["estimate"] + np.resize(centre, len(table))
    return table.assign(estimate=values.clip(0, 1) if model.task.predicts_chances else values)


def _with_observed(curve: pd.DataFrame, at: int, rows: Rows) -> pd.DataFrame:
    if rows.y is None:
        return curve
    schema, feature = rows.schema, rows.schema.features[at]
    known = rows.take(~np.isnan(rows.y)) if np.isnan(rows.y).any() else rows
    points = curve.iloc[:: schema.n_outputs]
    points = feature.encode(points["level"]) if feature.is_category else points["value"].to_numpy()
    column, weights, truth = np.ascontiguousarray(known.X[:, at]), known.case_weights, known.truth
    if has_exposure(schema.offsets):
        # At the mean exposure, as the curve is.
        exposure = relative(np.exp(known.offset), len(known))
        weights, truth = weights * exposure, truth / exposure[:, None]
    order = np.argsort(points)
    order, gap = np.split(order, [np.count_nonzero(~np.isnan(points))])
    if not feature.is_category and len(order) > _FEWEST_ROWS:
        # On a short table every second or third point gathers its neighbours' rows too.
        stretches = np.array_split(order, np.clip(len(column) // _ROWS_OF_A_DOT, 1, len(order)))
        order = np.array([stretch[len(stretch) // 2] for stretch in stretches])
    numbers, order = points[order], np.concatenate([order, gap])
    nearest = np.searchsorted((numbers[1:] + numbers[:-1]) / 2, column)
    place = order[np.where(np.isnan(column), -1, nearest)]
    if feature.is_category:
        weights = weights * (np.isnan(column) | (points[place] == column))
    sums = np.column_stack([np.bincount(place, weights * own, len(points)) for own in truth.T])
    is_solid = np.bincount(place, weights > 0, len(points)) >= _FEWEST_ROWS
    totals = np.where(is_solid, np.bincount(place, weights, len(points)), np.nan)
    observed = (sums / totals[:, None]).ravel()
    curve = curve.assign(observed=observed.clip(0, 1) if schema.task.is_timed else observed)
    is_free = feature.is_category and not feature.is_ordered and schema.n_outputs == 1
    return curve.sort_values("estimate", ascending=False, kind="stable") if is_free else curve


def _describe(
    table: pd.DataFrame,
    axis: str,
    write: Write,
    sizes: Mapping[str, float] | None,
    groups: Mapping[str, list[str]],
    source: str | None,
) -> list[str]:
    """`sizes` has the drivers, or is None where nothing could be tested."""
    sentences: list[str] = []
    leaders = {name: leader for leader, members in groups.items() for name in members}
    for name, curve in strongest_curves(table).items():
        if sizes is None:
            text = describe(curve, axis, write)
            sentences.append(Claim(f"In the model, {text[0].lower()}{text[1:]}", features=[name]))
        elif name not in sizes:
            text = f"{name} is not a clear driver, so this curve may be chance."
            if name in leaders:
                text = f"{name} goes with {leaders[name]}, so they were tested as one driver."
            sentences.append(Claim(text, features=[name]))
        elif movement(curve) <= _ON_ITS_OWN * sizes[name]:
            course = describe(curve, axis, write)
            how = " more than its average effect shows"
            how = how if np.isfinite(sizes[name]) else ", but the data do not settle how"
            text = f"{name} matters{how}. In the model, {course[0].lower()}{course[1:]}"
            sentences.append(Claim(text, features=[name]))
        else:
            text = describe(curve, axis, write)
            if others := groups[name][1:]:
                text += f" That includes the effect of {listing(others)}, which "
                text += f"{'go' if others[1:] else 'goes'} with it."
            sentences.append(Claim(text, "effect", [name], source))
    return sentences
