"""Draws performance: the error beside a plain guess's, or the ROC curve."""

from typing import Any

import altair as alt
import pandas as pd

from explainer_core import Result
from explainer_core.charts import (
    GUIDE,
    PALETTE,
    PRIMARY,
    Panel,
    clean,
    colour_by,
    heading,
    layered,
    plot,
    ranking,
    tooltips,
)
from explainer_core.data import METRICS


def chart(result: Result) -> list[Panel]:
    table, target = result.table, result.details["target"]
    if "model" in table and table["source"].nunique() > 1:
        sources = table.drop_duplicates("model")
        remark = "; ".join(sources["model"] + " " + sources["source"]) + "."
    else:
        remark = f"The scores are {table['source'].iloc[0]}."
    if len(result.tables.get("roc", ())):
        has_cutoffs = len(result.tables.get("thresholds", ())) and "model" not in table
        return [
            _roc(result.tables["roc"], target, remark),
            *([_cutoffs(result)] if has_cutoffs else []),
        ]
    if len(result.tables.get("over_time", ())):
        return [_over_time(result.tables["over_time"], target, remark)]
    metric = next(name for name in ("rmse", "error_rate", "brier") if name in {*table["metric"]})
    errors = table[table["metric"] == metric]
    bars = pd.DataFrame(
        {
            "feature": [*errors.get("model", ["this model"]), "a plain guess"],
            "estimate": [*errors["estimate"], errors["baseline"].iloc[0]],
        }
    )
    axis = METRICS[metric].wording
    drawn = ranking(bars, title=f"Error in {target}", axis=axis, remark=remark)
    drawn.height = 32 * len(bars)
    return [Panel(drawn, f"The {axis} beside that of a plain guess.")]


def _over_time(errors: pd.DataFrame, target: str, remark: str) -> Panel:
    errors = errors.assign(series=errors.get("model", "this model"))
    x = alt.X("time:Q", title=clean(target))
    y = alt.Y("error:Q", title="Brier score (lower is better)")
    first = errors[errors["series"] == errors["series"].iloc[0]]
    guess = plot(first, time="time", error="baseline").mark_line(**GUIDE)
    colour: Any = alt.ColorValue(PRIMARY)
    if "model" in errors:
        colour = colour_by("series", errors["series"])
    lines = plot(errors, time="time", error="estimate", series="series").mark_line(strokeWidth=2)
    tips = tooltips("time:Q", "error:Q", "series:N", time=target, error="Brier score")
    drawn = layered(
        guess.encode(x=x, y=y),
        lines.encode(x=x, y=y, color=colour, tooltip=tips),
        title=heading("Error over time", f"{remark} Dashed: the same chance for every row."),
        height=220,
    )
    return Panel(drawn, "The Brier score at each time, beside that of a plain guess.")


def _roc(roc: pd.DataFrame, target: str, remark: str) -> Panel:
    varying = [key for key in ("model", "class") if key in roc and roc[key].nunique() > 1]
    series = roc[varying or ["class"]].agg(": ".join, axis=1)
    if (count := series.nunique()) > len(PALETTE):
        remark += f" The first {len(PALETTE)} of {count} curves are shown."
    roc = roc.assign(series=series)[series.isin(series.unique()[: len(PALETTE)])]
    subject = "each class" if "class" in varying else f"{target} = {roc['class'].iloc[0]}"
    colour: Any = colour_by("series", roc["series"]) if varying else alt.ColorValue(PRIMARY)
    unit, percent = alt.Scale(domain=[0, 1]), alt.Axis(format="%")
    x = alt.X("flagged:Q", scale=unit, axis=percent, title="other rows flagged by mistake")
    y = alt.Y("found:Q", scale=unit, axis=percent, title=clean(f"{subject} found"))
    guess = plot(flagged=[0, 1], found=[0, 1]).mark_line(**GUIDE)
    curves = plot(roc, flagged="false_positive_rate", found="true_positive_rate", series="series")
    curves = curves.mark_line(strokeWidth=2).encode(
        color=colour,
        tooltip=tooltips("flagged:Q", "found:Q", "series:N", flagged="flagged by mistake"),
    )
    drawn = layered(
        guess.encode(x=x, y=y),
        curves.encode(x=x, y=y),
        title=heading("ROC curve", f"{remark} Dashed: a plain guess."),
        height=220,
    )
    return Panel(drawn, f"The ROC curve for {subject}.")


def _cutoffs(result: Result) -> Panel:
    """What moving the cut-off trades, with the one in use or the best marked."""
    names = {
        "recall": "positives found",
        "precision": "flags that are right",
        "share_flagged": "rows flagged",
    }
    long = result.tables["thresholds"].rename(columns=names).melt("threshold", list(names.values()))
    unit, percent = alt.Scale(domain=[0, 1]), alt.Axis(format="%")
    x = alt.X("threshold:Q", scale=unit, axis=percent, title="chance from which a row is flagged")
    lines = plot(long.dropna(), threshold="threshold", share="value", series="variable")
    lines = lines.mark_line(strokeWidth=2).encode(
        x=x,
        y=alt.Y("share:Q", scale=unit, axis=percent, title=None),
        color=colour_by("series", names.values()),
        tooltip=tooltips("threshold:Q", "share:Q", "series:N"),
    )
    best = result.details.get("best_threshold")
    mark = plot(threshold=[best or result.details["threshold"]]).mark_rule(**GUIDE)
    remark = f"Dashed: {'the least costly' if best else 'the one in use'}."
    drawn = layered(mark.encode(x=x), lines, title=heading("Which cut-off?", remark), height=220)
    return Panel(drawn, "The positives found and the flags that are right, by cut-off.")
