"""Draws coefficients as dots with whiskers, on one axis or each on a scale of its own."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from explainer_core import Result
from explainer_core.base import number, numbers_apart
from explainer_core.charts import (
    GUIDE,
    PRIMARY,
    Panel,
    clean,
    colour_by,
    heading,
    plot,
    tooltips,
)
from explainer_core.linear import INTERCEPT
from explainer_methods.coefficients.ratios import names_of

MAX_TERMS = 30
#: Past this ratio of the longest reach to the shortest, one axis would hide the small terms.
_MAX_RATIO = 25
_KINDS = ("full", "conditional")


def chart(result: Result) -> list[Panel]:
    table, remarks = _with_series(result)
    if (table["term"] != INTERCEPT).any():
        table = table[table["term"] != INTERCEPT]
    table = table.assign(term=names_of(table))
    clarity = (table["estimate"] / table["se"]).abs().groupby(table["term"], sort=False).max()
    if is_untested := table["se"].isna().all():
        clarity = table["estimate"].abs().groupby(table["term"], sort=False).max()
    if len(clarity) > MAX_TERMS:
        kind = "largest" if is_untested else "clearest"
        remarks.append(f"The {MAX_TERMS} {kind} of {len(clarity):,} are shown.")
        table = table[table["term"].isin(clarity.fillna(0).nlargest(MAX_TERMS).index)]

    ends = table[["estimate", "lower", "upper"]].abs().replace(np.inf, np.nan).max(axis=1)
    reach = ends.groupby(table["term"]).transform("max").replace(0, np.nan)
    axis = result.axis
    x_axis, x_scale = alt.Axis(title=clean(axis)), alt.Scale(zero=True)
    ratio = result.details.get("drawn") if "ratio" in table else None
    axis = ratio or axis
    # With no interval beside it, a dot on a scale of its own would show only its sign.
    is_uneven = not is_untested and reach.max() > _MAX_RATIO * reach.min()
    if is_uneven:
        centre = "1" if ratio else "zero"
        remarks.append(f"Sizes differ widely, so each term has its own scale around {centre}.")
        label = "'1'" if ratio else "'0'"
        x_axis = alt.Axis(title=clean(axis), values=[0], labelExpr=label, grid=False)
        x_scale, unit = alt.Scale(domain=[-1.05, 1.05], nice=False), reach.fillna(1)
    else:
        unit = 1
    table = table.assign(
        at=table["estimate"] / unit,
        start=table["lower"] / unit,
        end=table["upper"] / unit,
        text=table["estimate"].map(number),
    )
    no_change = 0.0
    if ratio:
        limits = table[["ratio", "ratio_lower", "ratio_upper"]].to_numpy()
        table[["estimate", "lower", "upper"]] = limits
        table["text"] = [numbers_apart(*own)[0] for own in limits]
        if not is_uneven:
            table[["at", "start", "end"]], no_change = limits.clip(1e-30, 1e30), 1.0
            x_axis = alt.Axis(title=clean(axis), format="~g", labelOverlap=True)
            x_scale = alt.Scale(type="log", nice=False, padding=8)
    fields = ["term", "at", "start", "end", "text", "estimate", "lower", "upper"]
    terms = [clean(term) for term in table["term"].unique()]
    place: dict[str, Any] = {"y": alt.Y("term:N", scale=alt.Scale(domain=terms), title=None)}
    colour: Any = alt.ColorValue(PRIMARY)
    shown, count = ["term:N", "estimate:Q", "lower:Q", "upper:Q"], 1
    if "series" in table:
        series = [clean(name) for name in table["series"].unique()]
        place["yOffset"] = alt.YOffset("series:N", scale=alt.Scale(domain=series))
        colour, count = colour_by("series", series), len(series)
        fields.append("series")
        shown.append("series:N")

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", axis=x_axis, scale=x_scale)

    rows = alt.Chart().encode(color=colour, tooltip=tooltips(*shown), **place)
    figures = alt.Chart().mark_text(align="left", x="width", dx=6, fontSize=11)
    drawn = alt.layer(
        plot(at=[no_change]).mark_rule(**GUIDE).encode(x=x("at")),
        rows.mark_rule(strokeWidth=2).encode(x=x("start"), x2="end:Q"),
        rows.mark_circle(size=60, opacity=1).encode(x=x("at")),
        figures.encode(text="text:N", **place),
        data=plot(table, **{field: field for field in fields}).data,
        title=heading(f"Coefficients{f', each as its {ratio}' if ratio else ''}", *remarks),
        height=len(terms) * max(22, 13 * count + 8),
    )
    return [Panel(drawn, f"Coefficients with their intervals, as {axis}.", wide=True)]


def _with_series(result: Result) -> tuple[pd.DataFrame, list[str]]:
    """The rows to draw: compared models side by side, or else both kinds of average."""
    table = result.table.reset_index(drop=True)
    if by := [name for name in ("model", "class") if name in table]:
        series = table[by].astype(str).agg(": ".join, axis=1)
        if "average" in table:
            series += (" (" + table["average"] + " average)").fillna("")
        return table.assign(series=series), []
    if not all(kind in result.tables for kind in _KINDS):
        return table, []
    both = [result.tables[kind].assign(series=f"{kind} average") for kind in _KINDS]
    used = f"The model predicts with the {result.details.get('average', 'full')} average."
    return pd.concat(both, ignore_index=True), [used]
