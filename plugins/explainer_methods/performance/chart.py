"""Draws performance: the error beside a plain guess's, or the ROC curve."""

from typing import Any

import altair as alt
import pandas as pd

from explainer_core import Result
from explainer_core.charts import (
    MUTED,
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


def chart(result: Result) -> list[Panel]:
    table, target = result.table, result.details["target"]
    if "model" in table and table["source"].nunique() > 1:
        sources = table.drop_duplicates("model")
        remark = "; ".join(sources["model"] + " " + sources["source"]) + "."
    else:
        remark = f"Scored {table['source'].iloc[0]}."
    if len(result.tables.get("roc", ())):
        has_cutoffs = len(result.tables.get("thresholds", ())) and "model" not in table
        return [
            _roc(result.tables["roc"], target, remark),
            *([_cutoffs(result)] if has_cutoffs else []),
        ]
    is_regression = (table["metric"] == "rmse").any()
    errors = table[table["metric"] == ("rmse" if is_regression else "error_rate")]
    bars = pd.DataFrame(
        {
            "feature": [*errors.get("model", ["this model"]), "a plain guess"],
            "estimate": [*errors["estimate"], errors["baseline"].iloc[0]],
        }
    )
    axis = "root mean squared error" if is_regression else "error rate"
    drawn = ranking(bars, title=f"Error in {target}", axis=axis, remark=remark)
    drawn.height = 32 * len(bars)
    return [Panel(drawn, f"The {axis} beside that of a plain guess.")]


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
    guess = plot(flagged=[0, 1], found=[0, 1]).mark_line(color=MUTED, strokeDash=[4, 3])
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
    mark = plot(threshold=[best or result.details["threshold"]]).mark_rule(
        color=MUTED, strokeDash=[4, 3]
    )
    remark = f"Dashed: {'the least costly' if best else 'the one in use'}."
    drawn = layered(mark.encode(x=x), lines, title=heading("Which cut-off?", remark), height=220)
    return Panel(drawn, "The positives found and the flags that are right, by cut-off.")
