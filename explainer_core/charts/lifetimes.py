"""Survival curves: the share that is free of an event, against time."""

from typing import Any

import altair as alt
import pandas as pd

from explainer_core.charts.curves import HEIGHT
from explainer_core.charts.scatter import packed
from explainer_core.charts.style import (
    GUIDE,
    PRIMARY,
    colour_by,
    heading,
    layered,
    plot,
    tooltips,
)
from explainer_core.charts.text import clean
from explainer_core.data.rounding import TICK_EVERY, round_times

#: In pixels: the time axis with its title, and a line of numbers under it.
_AXIS, _LINE = 36, 13


def survival_chart(
    curves: pd.DataFrame,
    *,
    title: str,
    axis: str,
    time: str,
    domain: tuple[float, float],
    horizon: float,
    remark: str = "",
    are_steps: bool = False,
    at_risk: pd.DataFrame | None = None,
) -> alt.LayerChart:
    """A curve for each `series` of a table of time and estimate, with any `lower` and `upper`.

    `domain` holds the last time and the lowest share. `at_risk` has series, time and at_risk,
    which is printed under the ticks.
    """
    last, lowest = domain
    names, ticks = list(curves["series"].unique()), round_times(last)[::TICK_EVERY]
    x = alt.X(
        "time:Q",
        scale=alt.Scale(domain=[0, last], nice=False),
        axis=alt.Axis(values=ticks.tolist(), tickCount=4 * len(ticks), labelFlush=False),
        title=clean(time),
    )

    def y(field: str) -> alt.Y:
        scale = alt.Scale(domain=[lowest, 1], nice=False)
        return alt.Y(f"{field}:Q", scale=scale, axis=alt.Axis(format="%"), title=clean(axis))

    colour: Any = alt.ColorValue(PRIMARY) if len(names) == 1 else colour_by("series", names)
    shown = list(curves.filter(["time", "estimate", "lower", "upper"]))
    tips = tooltips("series:N", *(f"{n}:Q" for n in shown), series=title, time=time, estimate=axis)
    shape: Any = "step-after" if are_steps else "linear"
    rule = plot(time=[horizon]).mark_rule(**GUIDE, clip=True)
    # As lists, which take under half the space, and to a hundredth of a point.
    lines = packed(
        curves.round(dict.fromkeys(shown[1:], 4)), series="series", **{n: n for n in shown}
    )
    layers = [rule.encode(x=x)]
    if "lower" in curves:
        band = alt.Chart().mark_area(opacity=0.16, interpolate=shape, clip=True)
        layers.append(band.encode(x=x, y=y("lower"), y2=alt.Y2("upper:Q"), color=colour))
    dots = alt.OverlayMarkDef(size=40, opacity=0)
    line = alt.Chart().mark_line(strokeWidth=2, interpolate=shape, point=dots)
    layers.append(line.encode(x=x, y=y("estimate"), color=colour, tooltip=tips))
    for layer in layers[1:]:
        layer.transform = lines.transform
    if at_risk is not None:
        numbers = at_risk[at_risk["time"].isin(ticks) & at_risk["series"].isin(names)]
        layers += _under_the_axis(numbers, names, x, colour)
        if len(names) > 1:
            colour["legend"]["offset"] = _LINE * (len(names) + 1) + 14
    return layered(*layers, data=lines.data, title=heading(title, remark), height=HEIGHT)


def _under_the_axis(numbers: pd.DataFrame, names: list[str], x: alt.X, colour: Any) -> list[Any]:
    drop = _AXIS + _LINE * (2 + pd.Index(names).get_indexer(numbers["series"]))
    # An offset, since in an expression `height` is that of a whole concatenation.
    cells = plot(numbers, time="time", at_risk="at_risk", series="series", drop=drop).mark_text(
        fontSize=11, baseline="bottom", dy=alt.ExprRef("datum.drop")
    )
    caption = plot(text=["Rows at risk"]).mark_text(
        fontSize=11, baseline="bottom", align="left", dx=-12, dy=_AXIS + _LINE
    )
    bottom = alt.YValue("height")
    return [
        caption.encode(x=alt.XValue(0), y=bottom, text=alt.Text("text:N")),
        cells.encode(x=x, y=bottom, text=alt.Text("at_risk:Q", format=",d"), color=colour),
    ]


def lowest_share(estimates: pd.Series) -> float:
    """Where the axis of shares starts: at zero, unless the event is so rare that all looks flat."""
    fall = 1 - estimates.min()
    return next((1 - room for room in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5) if 1.2 * fall < room), 0.0)
