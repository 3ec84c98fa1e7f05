"""Each segment's metrics with their intervals, and the ratios of their rates."""

from typing import Any

import numpy as np
import pandas as pd

from explainer_core import Rows
from explainer_core.data import Metric, part_of
from explainer_core.models import Scoring, scored, smooth_loss

RATES = {
    "share_flagged": "share flagged",
    "true_positive_rate": "true positive rate",
    "false_positive_rate": "false positive rate",
}
_SOLID_ROWS = 20
_SHARE = Metric("share", True, 0, 1)
_ANY = (-np.inf, np.inf)


def figures_of(scoring: Scoring, level: float) -> pd.DataFrame:
    """metric, estimate, lower and upper, for one segment's rows."""
    rows, predictions, task = scoring.rows, scoring.predictions(), scoring.model.task
    with np.errstate(all="ignore"):
        scores = scored(scoring, predictions, level)[0].reset_index().drop(columns="baseline")
    loss = smooth_loss(scoring.model).of_rows(rows, predictions, scoring.classes)
    every = np.ones(len(rows), dtype=bool)
    lines = [_mean("loss", loss, every, rows, level, Metric("loss", False))]
    outputs = rows.schema.classes if task.is_by_class else [None]
    bounds = (0, 1) if task.has_classes else _ANY
    for at, name in enumerate(outputs):
        actual, expected = rows.truth[:, at], predictions[:, at]
        for line in (
            _mean("actual", actual, every, rows, level, _SHARE if task.has_classes else None),
            _mean("predicted", expected, every, rows, level, bounds=bounds),
            _mean("actual_less_predicted", actual - expected, every, rows, level),
        ):
            lines.append(line | {"class": name} if name else line)
    if task.has_positive_class:
        flagged, is_positive = 1.0 * scoring.classes(predictions), rows.target == 1
        for metric, among in zip(RATES, (every, is_positive, ~is_positive), strict=True):
            lines.append(_mean(metric, flagged, among, rows, level, _SHARE))
    return pd.concat([scores, pd.DataFrame(lines)], ignore_index=True).dropna(subset="estimate")


def _mean(
    name: str,
    values: np.ndarray,
    among: np.ndarray,
    rows: Rows,
    level: float,
    kind: Metric | None = None,
    bounds: tuple[float, float] = _ANY,
) -> dict[str, Any]:
    """With the limits of its `kind` of metric, or else even ones that are cut at `bounds`."""
    if not rows.case_weights[among].any():
        return {"metric": name, "estimate": np.nan}
    found = rows.validation.take(among).mean(values[among, None], part_of(rows.weights, among))
    estimate, half = found.estimate[0], found.margin(level)[0]
    limits = np.clip([estimate - half, estimate + half], *bounds)
    lower, upper = kind.limits(estimate, found.se[0], found.df, level) if kind else limits
    return {"metric": name, "estimate": estimate, "lower": lower, "upper": upper}


def with_ratios(table: pd.DataFrame) -> pd.DataFrame:
    """Each rate over the highest one, with limits from the two rates' own (Zou and Donner)."""
    parts = [table]
    for name in RATES:
        rates = table[table["metric"] == name]
        if len(rates) < 2:
            continue
        top = rates.loc[solid(rates)["estimate"].idxmax()]
        if not top["estimate"] > 0:
            continue
        with np.errstate(all="ignore"):
            own, best = (
                np.log(np.array(t[["estimate", "lower", "upper"]], float)) for t in (rates, top)
            )
            ratio = np.exp(own[:, 0] - best[0])
            lower = ratio * np.exp(-np.hypot(own[:, 0] - own[:, 1], best[2] - best[0]))
            upper = ratio * np.exp(np.hypot(own[:, 2] - own[:, 0], best[0] - best[1]))
        limits = np.where(ratio > 0, [lower, upper], [0 * ratio, rates["upper"] / top["lower"]])
        limits[:, rates.index == top.name] = 1
        parts.append(
            rates.assign(metric=f"{name}_ratio", estimate=ratio, lower=limits[0], upper=limits[1])
        )
    return pd.concat(parts, ignore_index=True)


def solid(lines: pd.DataFrame) -> pd.DataFrame:
    """The lines of segments large enough to be held up as an extreme, unless there are not two."""
    large = lines[lines["n_rows"] >= _SOLID_ROWS]
    return large if len(large) > 1 else lines
