"""How each driver acts: its curve by the method that suits it, beside the observed outcomes."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainer_core import Claim, Context, Findings, FittedModel, Retelling, Rows
from explainer_core.base import listing, numbers_apart
from explainer_core.data import mean, partners
from explainer_core.models import band_wording, prediction_name
from explainer_core.plugin import ADDITIVE
from explainer_methods.partial_dependence import Effects
from explainer_methods.partial_dependence.sentences import (
    Write,
    describe,
    movement,
    percents,
    strongest_curves,
)

_CARDS = 6
#: An observed mean needs this many rows.
_FEWEST_ROWS = 10
#: A driver whose curve holds under this share of what it explains acts through other features.
_ON_ITS_OWN = 0.05


def plan(context: Context) -> dict[str, Any] | None:
    if context.has_skill() is None:
        return {}
    return {} if len(_drivers(context)) else None


def compute(context: Context, options: Effects) -> Findings:
    model, schema, drivers = context.model, context.schema, _drivers(context)
    names = options.features or list(drivers.index[:_CARDS]) or context.leading_features(_CARDS)
    features = schema.select(names)
    rows = context.sampled_rows(options.max_rows)
    local = _extrapolated(context, features) if context.can_run("ale") else []
    parts = []
    for method, own in {"partial_dependence": set(features) - set(local), "ale": local}.items():
        if own:
            wanted = [schema.names[at] for at in features if at in own]
            table = context.explain(method, features=wanted, max_rows=options.max_rows).table
            parts.append(
                (_raised(model, table, rows) if own is local else table).assign(method=method)
            )
    curves = dict(list(pd.concat(parts).groupby("feature", sort=False)))
    table = pd.concat(
        [_with_observed(curves[schema.names[at]], at, context.rows) for at in features],
        ignore_index=True,
    )
    if local:
        context.note(
            f"{listing(schema.names[at] for at in local)} {'go' if local[1:] else 'goes'} closely "
            "with another feature, so the curve is built from small steps in real rows (ALE)."
        )
    axis = prediction_name(model)
    write = percents if model.task.has_classes else numbers_apart
    sizes = {} if rows.y is None else (drivers * np.nanvar(rows.truth, axis=0).mean()).to_dict()
    source = judged.details.get("source") if (judged := context.verdicts()) else None
    tell = partial(_describe, axis=axis, write=write, sizes=sizes, source=source)
    interval = band_wording(model) if "lower" in table else ""
    return Findings(table, tell(table), axis=axis, interval=interval, retell=Retelling(tell))


def _drivers(context: Context) -> pd.Series:
    """By the first feature of each clear group, the share of the variation that it explains."""
    if (judged := context.verdicts()) is None:
        return pd.Series(dtype=float)
    first = judged.table[judged.table["clear"]].drop_duplicates("group").set_index("feature")
    is_alone = judged.table.groupby("group")["feature"].size()[first["group"]].to_numpy() == 1
    return (first["estimate"] / first["guess"]).clip(upper=1) * is_alone


def _extrapolated(context: Context, features: list[int]) -> list[int]:
    """The features whose partial dependence would rest on rows that do not occur."""
    model = context.model
    # An additive feature's two curves have the same shape, however the rows are mixed.
    additive = model.get(ADDITIVE) or ()
    return list(partners(context.rows, [at for at in features if at not in additive]))


def _raised(model: FittedModel, table: pd.DataFrame, rows: Rows) -> pd.DataFrame:
    """Effects around zero as predictions."""
    centre = mean(model.evaluate(rows.X), rows.weights)
    values = table["estimate"] + np.resize(centre, len(table))
    return table.assign(estimate=values.clip(0, 1) if model.task.has_classes else values)


def _with_observed(curve: pd.DataFrame, at: int, rows: Rows) -> pd.DataFrame:
    if rows.y is None:
        return curve
    schema, feature = rows.schema, rows.schema.features[at]
    known = rows.take(~np.isnan(rows.y)) if np.isnan(rows.y).any() else rows
    points = curve.iloc[:: schema.n_outputs]
    points = feature.encode(points["level"]) if feature.is_category else points["value"].to_numpy()
    column, weights = np.ascontiguousarray(known.X[:, at]), known.case_weights
    order = np.argsort(points)
    numbers = points[order][: np.count_nonzero(~np.isnan(points))]
    nearest = np.searchsorted((numbers[1:] + numbers[:-1]) / 2, column)
    place = order[np.where(np.isnan(column), -1, nearest)]
    if feature.is_category:
        weights = weights * (np.isnan(column) | (points[place] == column))
    sums = np.column_stack(
        [np.bincount(place, weights * own, len(points)) for own in known.truth.T]
    )
    is_solid = np.bincount(place, weights > 0, len(points)) >= _FEWEST_ROWS
    totals = np.where(is_solid, np.bincount(place, weights, len(points)), np.nan)
    return curve.assign(observed=(sums / totals[:, None]).ravel())


def _describe(
    table: pd.DataFrame, axis: str, write: Write, sizes: Mapping[str, float], source: str | None
) -> list[str]:
    sentences: list[str] = []
    for name, curve in strongest_curves(table).items():
        if name not in sizes:
            sentences.append(Claim(describe(curve, axis, write), features=[name]))
        elif movement(curve) <= _ON_ITS_OWN * sizes[name]:
            text = f"{name} does little on average: how it acts depends on other features."
            sentences.append(Claim(text, features=[name]))
        else:
            sentences.append(Claim(describe(curve, axis, write), "effect", [name], source))
    return sentences
