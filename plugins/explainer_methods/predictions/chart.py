"""Draws predictions against the truth: single rows or the confusion table, and calibration."""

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
    dots_per_panel,
    estimate_axis,
    heading,
    layered,
    packed,
    plot,
    thinned,
    tooltips,
)

_HEIGHT = 230


def chart(result: Result) -> list[Panel]:
    details, tables = result.details, result.tables
    target, remark = details["target"], f"The predictions are {details['source']}."
    if "confusion" in tables:
        first, outcome = [_confusion(tables["confusion"], target, remark)], "observed share"

    elif "event" in result.table:
        first, outcome = [], "observed share"
    else:
        outcome = f"mean observed {target}"
        first = [_rows(result.table, target, remark)] if len(result.table) else []
    return [*first, _calibration(tables["calibration"], result.axis, outcome)]


def _diagonal(table: pd.DataFrame, across: str, up: str) -> tuple[alt.Chart, dict[str, Any]]:
    """The line on which prediction and truth agree, and the two axes."""
    both = table[["estimate", "observed"]].to_numpy()
    ends, scale = [both.min(), both.max()], alt.Scale(zero=False)
    axes = {
        "x": alt.X("estimate:Q", scale=scale, title=clean(across), axis=estimate_axis(across)),
        "y": alt.Y("observed:Q", scale=scale, title=clean(up), axis=estimate_axis(up)),
    }
    line = plot(estimate=ends, observed=ends).mark_line(**GUIDE)
    return line.encode(**axes), axes


def _rows(table: pd.DataFrame, target: str, remark: str) -> Panel:
    table, cut = thinned(table, dots_per_panel(1))
    line, axes = _diagonal(table, f"predicted {target}", f"observed {target}")
    tips = tooltips(
        "estimate:Q", "observed:Q", estimate=f"predicted {target}", observed=f"observed {target}"
    )
    dots = packed(table, estimate="estimate", observed="observed")
    dots = dots.mark_circle(size=18, opacity=0.45, color=PRIMARY)
    dots = dots.encode(tooltip=tips, **axes)
    drawn = layered(dots, line, title=heading("Row by row", f"{remark} {cut}"), height=_HEIGHT)
    return Panel(drawn, f"Each row's observed {target} against its prediction.", row_level=True)


def _calibration(table: pd.DataFrame, axis: str, outcome: str) -> Panel:
    remark = "Each dot is a bin of rows with like predictions."
    fields = {name: name for name in ("estimate", "observed", "lower", "upper", "n_rows")}
    tips = tooltips(*(f"{name}:Q" for name in fields), estimate=axis, observed=outcome)
    colour: Any = alt.ColorValue(PRIMARY)
    if "class" in table:
        if len(classes := table["class"].unique()) > len(PALETTE):
            remark += f" The first {len(PALETTE)} of {len(classes)} classes."
            table = table[table["class"].isin(classes[: len(PALETTE)])]
        fields["series"], colour = "class", colour_by("series", table["class"])
    line, axes = _diagonal(table, axis, outcome)
    bins = plot(table, **fields).encode(color=colour, tooltip=tips, **axes)
    drawn = layered(
        line,
        bins.mark_rule(opacity=0.6).encode(
            y=alt.Y("lower:Q", title=clean(outcome)), y2=alt.Y2("upper:Q")
        ),
        bins.mark_circle(size=45, opacity=1),
        title=heading("Calibration", remark),
        height=_HEIGHT,
    )
    return Panel(drawn, f"The {outcome} against the {axis}, in bins.")


def _confusion(table: pd.DataFrame, target: str, remark: str) -> Panel:
    sizes = table.groupby("observed", sort=False)["n_rows"].sum()
    kept = sizes.index[sizes.index.isin(sizes.nlargest(len(PALETTE)).index)]
    if len(kept) < len(sizes):
        remark += f" The {len(kept)} commonest of {len(sizes)} classes."
    table = table[table["observed"].isin(kept) & table["predicted"].isin(kept)].fillna({"share": 0})
    order = alt.Scale(domain=[clean(name) for name in kept])
    slanted = sum(map(len, kept)) > 30
    cells = plot(table, **{name: name for name in ("observed", "predicted", "n_rows", "share")})
    cells = cells.encode(
        x=alt.X(
            "predicted:N",
            scale=order,
            axis=alt.Axis(labelAngle=-40 * slanted),
            title=clean(f"predicted {target}"),
        ),
        y=alt.Y("observed:N", scale=order, title=clean(f"observed {target}")),
        tooltip=tooltips(
            "observed:N",
            "predicted:N",
            "n_rows:Q",
            "share:Q",
            observed=f"observed {target}",
            predicted=f"predicted {target}",
        ),
    )
    # A tint rather than a colour scheme keeps the counts legible on a light or a dark page.
    tint = alt.Opacity("share:Q", scale=alt.Scale(domain=[0, 1], range=[0.04, 0.65]), legend=None)
    drawn = layered(
        cells.mark_rect(color=PRIMARY).encode(opacity=tint),
        cells.mark_text(fontSize=13 if len(kept) < 5 else 10).encode(
            text=alt.Text("n_rows:Q", format=",d")
        ),
        title=heading("Confusion table", remark),
        height=_HEIGHT,
    )
    description = f"How many rows of each {target} class are given each class."
    return Panel(drawn, description, wide=len(kept) > 4)
