"""An effect against a feature: a line for numbers, dots for levels, and where the data lie."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from explainer_core.base.words import number
from explainer_core.charts.bars import ranking
from explainer_core.charts.panel import Panel
from explainer_core.charts.style import (
    MUTED,
    PALETTE,
    PRIMARY,
    colour_by,
    heading,
    plot,
    position_axis,
    tooltips,
)
from explainer_core.charts.text import clean
from explainer_core.data.feature import MISSING
from explainer_core.data.grids import point_name

#: The most panels drawn for a result.
MAX_PANELS = 12
#: The most levels drawn in a panel.
MAX_LEVELS = 15
#: A panel's height in pixels.
HEIGHT = 190
_SERIES = ("model", "group", "class")


def curve_panels(
    table: pd.DataFrame, *, axis: str, shared_scale: bool = True, rule: float | None = None
) -> list[Panel]:
    """A panel for each feature of a table of feature, value, level and estimate.

    With more features than fit, those whose curves move most are drawn.
    """
    parts = dict(list(table.groupby("feature", sort=False)))
    remark = ""
    if len(parts) > MAX_PANELS:
        remark = f"The {MAX_PANELS} strongest of {len(parts):,} features are shown."
        strongest = sorted(parts, key=lambda name: -np.nan_to_num(parts[name]["estimate"].std()))
        parts = {name: parts[name] for name in strongest[:MAX_PANELS]}
    drawn = pd.concat(_without_far_ends(part)[0] for part in parts.values())
    domain = _domain(drawn) if shared_scale else None
    panels: list[Panel] = []
    for name, part in parts.items():
        chart = curve_chart(
            part,
            title=str(name),
            axis=axis,
            domain=domain,
            rule=rule,
            remark="" if panels else remark,
        )
        low, high = number(part["estimate"].min()), number(part["estimate"].max())
        panels.append(Panel(chart, f"{axis} against {name}, ranging from {low} to {high}."))
    return panels


def curve_chart(
    part: pd.DataFrame,
    *,
    title: str,
    axis: str,
    domain: Sequence[float] | None = None,
    rule: float | None = None,
    remark: str = "",
    legend: str | None = None,
    behind: Sequence[alt.Chart] = (),
) -> alt.LayerChart:
    """One feature's curve, with any band (`lower`, `upper`) and spread of the data (`share`).

    Columns named model, group or class give a curve each. Layers in `behind` are drawn first, and
    should encode quantitative x and y, or temporal x for a date.
    """
    part, cut = _with_series(part)
    remark = f"{remark} {cut}".strip()
    if part["value"].isna().all():
        return _levels(part, title, axis, domain, rule, remark)
    numbers, gaps = part[part["value"].notna()], part[part["value"].isna()]
    if not behind:
        numbers, trimmed = _without_far_ends(numbers)
        remark = f"{remark} {trimmed}".strip()
    is_date = "date" in numbers and numbers["date"].notna().any()
    x_field, x_type = ("date", "T") if is_date else ("value", "Q")
    x_scale = alt.Scale(type="utc") if is_date else alt.Scale(zero=False, nice=False, padding=6)
    ticks = position_axis(numbers["value"], is_date)
    x = alt.X(f"value:{x_type}", scale=x_scale, axis=ticks, title=clean(part["feature"].iloc[0]))
    y_scale = alt.Scale(zero=False, domain=alt.Undefined if domain is None else list(domain))

    def y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", scale=y_scale, title=clean(axis))

    values = {"estimate": "estimate"}
    colour: Any = alt.ColorValue(PRIMARY)
    if "series" in part:
        values["series"], colour = "series", colour_by("series", part["series"], legend)
    shown = [f"{field}:{'N' if field == 'series' else 'Q'}" for field in values]
    layers = list(behind)
    if "lower" in part and (banded := numbers[numbers["lower"].notna()]).size:
        band = plot(banded, value=x_field, lower="lower", upper="upper", **values)
        area = band.mark_area(opacity=0.18, clip=True)
        layers.append(area.encode(x=x, y=y("lower"), y2="upper:Q", color=colour))
    if rule is not None:
        line = plot(estimate=[float(rule)]).mark_rule(color=MUTED, strokeDash=[4, 3], clip=True)
        layers.append(line.encode(y=y("estimate")))
    if "share" in part:
        layers.append(_spread(numbers, x_field).encode(x=x))
    dots = alt.OverlayMarkDef(size=14, opacity=1 if numbers["value"].nunique() <= 30 else 0)
    # As text, since a tooltip would move a date into the reader's time zone.
    named = {"date": numbers.apply(point_name, axis=1)} if is_date else {}
    line = plot(numbers, value=x_field, **named, **values).mark_line(point=dots, strokeWidth=2)
    tips = tooltips("date:N" if is_date else "value:Q", *shown)

    layers.append(line.encode(x=x, y=y("estimate"), color=colour, tooltip=tips))
    if len(gaps):
        diamond = plot(gaps, level="level", **values).mark_point(
            shape="diamond", filled=True, size=90, opacity=1, x="width", xOffset=9
        )
        tips = tooltips("level:N", *shown)
        layers.append(diamond.encode(y=y("estimate"), color=colour, tooltip=tips))
        remark = f"{remark} The diamond is a missing value.".strip()
    return alt.LayerChart(layer=layers, title=heading(title, remark), height=HEIGHT)


def _with_series(part: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    if not (columns := [column for column in _SERIES if column in part]):
        return part, ""
    series = part[columns[0]].astype(str)
    for column in columns[1:]:
        series = series + ": " + part[column].astype(str)
    kept, most = series.unique(), len(PALETTE) + 4
    cut = f"The first {most} of {len(kept)} curves are shown." if len(kept) > most else ""
    return part.assign(series=series)[series.isin(kept[:most])], cut


def _domain(table: pd.DataFrame) -> list[float] | None:
    """One scale for all panels. Bands are cut where they would flatten the curves."""
    low, high = table["estimate"].min(), table["estimate"].max()
    if not low < high:
        return None
    if "lower" in table:
        room = (high - low) / 2
        low = max(np.fmin(table["lower"].min(), low), low - room)
        high = min(np.fmax(table["upper"].max(), high), high + room)
    margin = (high - low) * 0.04
    return [float(low - 2 * margin), float(high + margin)]


def _without_far_ends(numbers: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Leave an outlying end off the chart, as it would squeeze the rest into a corner."""
    points = np.unique(numbers["value"].dropna())
    if len(points) < 12:
        return numbers, ""
    bulk = points[-2] - points[1]
    far = [end for end, near in ((0, 1), (-1, -2)) if abs(points[end] - points[near]) > bulk]
    ends = " and ".join(point_name(numbers[numbers["value"] == points[end]].iloc[0]) for end in far)
    remark = f"The outlying end at {ends} is not drawn." if far else ""
    return numbers[~numbers["value"].isin(points[far])], remark


def _spread(numbers: pd.DataFrame, x_field: str) -> alt.Chart:
    """A rug along the bottom: a tick at each point, taller where more rows are nearest to it."""
    rug = numbers.groupby(x_field, as_index=False)["share"].mean()
    rug = rug[rug["share"] > 0]
    size = (4 + 12 * rug["share"] / max(rug["share"].max(), 0.12)).round()
    ticks = plot(rug, value=x_field, size=size).mark_rule(color=MUTED, strokeWidth=1.5)
    return ticks.encode(y=alt.YValue(alt.ExprRef("height - datum.size")), y2=alt.Y2Value("height"))


def _levels(
    part: pd.DataFrame,
    title: str,
    axis: str,
    domain: Sequence[float] | None,
    rule: float | None,
    remark: str,
) -> alt.LayerChart:
    if "share" in part:
        share = part.groupby("level", sort=False)["share"].mean()
        if len(share) > MAX_LEVELS:
            remark = f"{remark} The {MAX_LEVELS} commonest of {len(share)} levels.".strip()
            part = part[part["level"].isin(share.nlargest(MAX_LEVELS).index)]
        percent = share.map(lambda value: f"{value:.0%}" if value >= 0.005 else "<1%")
        # Labels are cut from the right, and the share should outlast a long name.
        short = part["level"].where(part["level"].str.len() <= 16, part["level"].str[:15] + "…")
        names = short if short.nunique() == part["level"].nunique() else part["level"]
        is_gap = part["level"] == MISSING
        part = part.assign(level=names + " · " + part["level"].map(percent))
        part = pd.concat([part[~is_gap], part[is_gap]])
    chart = ranking(
        part,
        title=title,
        axis=axis,
        name="level",
        series="series" if "series" in part else None,
        remark=remark,
        bars=False,
        zero=False,
        domain=domain,
        rule=rule,
        top=MAX_LEVELS,
    )
    chart.height = max(chart.height, HEIGHT)
    return chart
