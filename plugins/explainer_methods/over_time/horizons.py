"""From a survival model to its partial dependence at several horizons."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainer_core import Claim, Context, ExplainerError, Findings, FittedModel, Retelling
from explainer_core.base import listing
from explainer_core.data import FollowUp, as_time, round_times
from explainer_core.models import band_wording, curve_means, curve_table
from explainer_methods.over_time import HorizonEffects
from explainer_methods.over_time.choosing import chosen_features

_MOST_HORIZONS = 12
#: Of the events by the model's horizon, the shares that have come by the two earlier ones.
_EARLIER = (0.25, 0.6)
#: A sentence passes over this share of the rows at either end of a curve.
_TAIL = 0.05


def compute(context: Context, options: HorizonEffects) -> Findings:
    model, time = context.model, context.schema.target.name
    features = chosen_features(context, options.features, options.grid)
    grids = {at: context.grid(at, options.grid) for at in features}
    rows, parts = context.sampled_rows(options.max_rows), []
    for horizon in _horizons(model, options.horizons):
        there = model if horizon == model.horizon else model.at(horizon)
        part = curve_table(there, grids, curve_means(there, rows.X, rows.weights, grids), rows)
        part.insert(list(part).index("estimate"), "horizon", horizon)
        parts.append(part)
    # Point by point, as a table with classes has them.
    table = pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
    task: Any = model.task
    axis = f"chance of {task.event.wording}"
    tell = partial(_describe, axis=axis, time=time)
    return Findings(
        table,
        tell(table),
        axis=axis,
        interval=band_wording(model) if "lower" in table else "",
        details={"time": time},
        retell=Retelling(tell),
    )


def _horizons(model: FittedModel, given: Sequence[float] | None) -> list[float]:
    if given is None:
        seen, own = FollowUp.of(model.rows.target), float(model.horizon or 0)
        ended = seen.times[seen.events & (seen.times <= own) & (seen.times > 0)]
        times = round_times(own)
        times, given = times[times >= ended.min(initial=np.inf)], [own]
        if len(times):
            given = [own, *(times[abs(times - at).argmin()] for at in np.quantile(ended, _EARLIER))]
    if not 0 < len(horizons := sorted(set(map(float, given)))) <= _MOST_HORIZONS:
        raise ExplainerError(f"Give 1 to {_MOST_HORIZONS} horizons, not {len(horizons):,}.")
    return horizons


def _describe(table: pd.DataFrame, axis: str, time: str) -> list[str]:
    sentences: list[str] = []
    for name, part in table.groupby("feature", sort=False):
        spans = [
            f"{100 * _span(curve):.1f}{'' if place else ' percentage points'} at "
            f"{'' if place else f'{time} '}{as_time(horizon)}"
            for place, (horizon, curve) in enumerate(part.groupby("horizon"))
        ]
        text = f"In the model, {name} moves the {axis} by {listing(spans, _MOST_HORIZONS)}."
        sentences.append(Claim(text, features=[name]))
    return sentences


def _span(curve: pd.DataFrame) -> float:
    """From its lowest to its highest, where the rows lie."""
    shares = curve["share"].where(curve["value"].notna(), 0)
    is_tail = (shares.cumsum() < _TAIL) | (shares[::-1].cumsum() < _TAIL)
    inner = curve[~is_tail | curve["value"].isna()]
    return float(np.ptp((inner if len(inner) > 1 else curve)["estimate"].to_numpy()))
