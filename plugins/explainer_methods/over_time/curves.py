"""From a survival model to its mean curves, with a feature set to each of a few values."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainer_core import Claim, Context, ExplainerError, Findings, Retelling, Rows
from explainer_core.base import GridSpec, chunks, percent
from explainer_core.data import (
    FollowUp,
    as_time,
    part_of,
    point_name,
    positions,
    relative,
    round_quantiles,
    round_times,
)
from explainer_core.models import CELLS_PER_BATCH, SURVIVAL, Sweep, check_count
from explainer_methods.over_time import SurvivalCurves
from explainer_methods.over_time.choosing import chosen_features

_MOST_LEVELS, _USUAL_VALUES = 6, 3
#: Gaps get a curve if they are this share of the rows. Curves end when so few are still followed.
_A_FEW = 0.05


def compute(context: Context, options: SurvivalCurves) -> Findings:
    model, schema = context.model, context.schema
    features = chosen_features(context, options.features, options.grid)
    sweeps = [Sweep.along(at, _values(context, at, options.grid)) for at in features]
    followed = FollowUp.of(model.rows.target)
    times = _times(followed, model.horizon, options.times)
    means = _mean_curves(context, context.sampled_rows(options.max_rows), sweeps, times)
    table = pd.concat(
        [
            positions(schema.features[at], sweep.points.repeat(len(times)))
            for at, sweep in zip(features, sweeps, strict=True)
        ],
        ignore_index=True,
    )
    table["time"], table["estimate"] = np.tile(times, len(means)), means.ravel()
    table["at_risk"] = followed.at_risk(table["time"]).astype(np.int64)
    task: Any = model.task
    axis = f"chance of staying free of {task.event.wording}"
    tell = partial(_describe, axis=axis, time=schema.target.name, horizon=task.horizon)
    return Findings(
        table,
        tell(table),
        axis=axis,
        details={"time": schema.target.name, "horizon": task.horizon},
        retell=Retelling(tell),
    )


def _values(context: Context, at: int, grid: GridSpec | None) -> np.ndarray:
    feature = context.schema.features[at]
    every = context.grid(at, grid)
    if isinstance(grid, Mapping) and feature.name in grid:
        return pd.unique(every)
    count = grid if isinstance(grid, int) else None
    column, weights = context.shared_column(at)
    known = ~np.isnan(column)
    points, sizes = np.unique(column[known], return_counts=True)
    if not feature.is_category and len(points) > (count or _MOST_LEVELS):
        shares = np.linspace(0.1, 0.9, count or _USUAL_VALUES).tolist()
        rounded = round_quantiles(column[known], shares, part_of(weights, known))
        if len(rounded) == 1:
            # Nearly all rows share one value, so the others give the contrast.
            rest = known & (column != rounded[0])
            others = round_quantiles(column[rest], [0.5], part_of(weights, rest))
            rounded = np.union1d(rounded, others)
        points = rounded
    elif len(points) > (most := count or _MOST_LEVELS):
        context.note(
            f"{feature.name} has {len(points):,} levels, of which the commonest {most} get a "
            "curve. Name others in grid."
        )
        points = np.sort(points[np.argsort(-sizes, kind="stable")[:most]])
    has_gaps = (~known).mean() >= _A_FEW and np.isnan(every).any()
    return np.append(points, np.nan) if has_gaps else points


def _times(followed: FollowUp, horizon: Any, given: Sequence[float] | None) -> np.ndarray:
    if given is None:
        last = max(np.quantile(followed.times, 1 - _A_FEW, method="lower"), horizon)
        return np.union1d(round_times(last), [horizon])
    if not len(given):
        raise ExplainerError("The list of times is empty. Give one, or leave it unset.")
    return np.unique(np.array(given, dtype=float))


def _mean_curves(
    context: Context, rows: Rows, sweeps: list[Sweep], times: np.ndarray
) -> np.ndarray:
    """Curves × times. A forest's cost is mostly by the call, so all features share each one."""
    model, count = context.model, sum(len(sweep.points) for sweep in sweeps)
    check_count(count * len(times))
    curves, weights = model.require(SURVIVAL), relative(rows.weights, len(rows))
    total = np.zeros((count, len(times)))
    size = CELLS_PER_BATCH // (count * max(rows.X.shape[1], len(times)))
    for block in chunks(len(rows), max(size, 1)):
        X = rows.X[block]
        stack = np.hstack([sweep.applied(X).reshape(len(X), -1, X.shape[1]) for sweep in sweeps])
        values = curves.of_model(model, stack.reshape(-1, X.shape[1]), times)
        total += np.einsum("r,rct->ct", weights[block], values.reshape(len(X), count, -1))
    return total / len(rows)


def _describe(table: pd.DataFrame, axis: str, time: str, horizon: float) -> list[str]:
    sentences: list[str] = []
    for name, part in table.groupby("feature", sort=False):
        when = part["time"].iloc[(part["time"] - horizon).abs().argmin()]
        then = part[part["time"] == when].sort_values("estimate", kind="stable")
        low, high = then.iloc[0], then.iloc[-1]
        text = f"In the model, the {axis} to {time} {as_time(when)} is "
        if high["estimate"] - low["estimate"] < 1e-6:
            text += f"{percent(low['estimate'])} at each value of {name} that is shown."
        else:
            text += (
                f"{percent(high['estimate'], low['estimate'])} where {name} is "
                f"{point_name(high, then)}, and {percent(low['estimate'], high['estimate'])} "
                f"where it is {point_name(low, then)}."
            )
        sentences.append(Claim(text, features=[name]))
    return sentences
