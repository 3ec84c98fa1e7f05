"""Draws single rows against a feature, with the trends and boxes that sum them up."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from explainer_core.base.words import counted
from explainer_core.charts.curves import HEIGHT, MAX_LEVELS, curve_chart
from explainer_core.charts.panel import Panel
from explainer_core.charts.style import (
    MUTED,
    PRIMARY,
    colour_by,
    estimate_axis,
    heading,
    layered,
    plain_columns,
    plot,
    tooltips,
)
from explainer_core.charts.text import clean
from explainer_core.data.associations import spread_evenly
from explainer_core.data.trends import QUARTILES

_DOTS_PER_PANEL, _DOTS_IN_ALL = 1000, 3000


def dots_per_panel(n_panels: int) -> int:
    """How many rows each panel may draw, so that a page stays small."""
    return min(_DOTS_PER_PANEL, _DOTS_IN_ALL // max(n_panels, 1))


def thinned(rows: pd.DataFrame, most: int) -> tuple[pd.DataFrame, str]:
    """At most this many rows to draw, and a remark if that is not all of them."""
    remark = f"A sample of {most:,} dots is drawn." if len(rows) > most else ""
    return rows.iloc[spread_evenly(len(rows), most)], remark


def packed(table: pd.DataFrame, /, **fields: Any) -> alt.Chart:
    """As `plot`, with each field stored as one list, which takes under half the space."""
    flatten = alt.FlattenTransform(flatten=list(fields))
    return alt.Chart({"values": (plain_columns(table, fields),)}, transform=[flatten])


def row_panels(
    tables: Mapping[str, pd.DataFrame],
    key: str,
    titles: Mapping[str, str],
    *,
    axis: str,
    remark: str = "",
) -> list[Panel]:
    """A panel on one scale for each titled value of the `key` column, from the tables by name.

    It draws the `boxes` if there are any, or else the `trend`, in front of any `rows`.
    """
    drawn = {
        name: tables[name][tables[name][key].isin(titles)]
        for name in ("rows", "trend", "boxes")
        if name in tables
    }
    ends = [t.filter(["estimate", "low", "high"]).to_numpy(float).ravel() for t in drawn.values()]
    heights = pd.Series(np.concatenate(ends))
    margin = 0.04 * (heights.max() - heights.min())
    domain = [heights.min() - 2 * margin, heights.max() + margin] if margin > 0 else None
    panels: list[Panel] = []
    for value, title in titles.items():
        own = {
            name: part.drop(columns="group", errors="ignore")
            for name, table in drawn.items()
            if len(part := table[table[key] == value])
        }
        looks: dict[str, Any] = {"title": title, "axis": axis, "domain": domain}
        looks["remark"] = "" if panels else remark
        has_dots = (
            "boxes" not in own
            and "rows" in own
            and "trend" in own
            and own["trend"]["value"].notna().any()
        )
        if has_dots:
            chart = scatter_chart(
                own["rows"], own["trend"], most=dots_per_panel(len(titles)), **looks
            )
        elif "boxes" in own:
            chart = box_chart(own["boxes"], **looks)
        elif "trend" in own:
            chart = curve_chart(own["trend"], **looks)
        else:
            continue
        panels.append(Panel(chart, f"{axis}: {title}.", row_level=bool(has_dots)))
    return panels


def scatter_chart(
    rows: pd.DataFrame,
    trend: pd.DataFrame,
    *,
    title: str,
    axis: str,
    most: int = _DOTS_PER_PANEL,
    domain: Sequence[float] | None = None,
    remark: str = "",
) -> alt.LayerChart:
    """A numeric feature's rows (value, estimate) behind their `trend_table`."""
    far = (rows["value"] < trend["value"].min()) | (rows["value"] > trend["value"].max())
    if count := int(far.sum()) // (rows["class"].nunique() if "class" in rows else 1):
        remark += f" {counted(count, 'outlying row')} left out."
    rows, cut = thinned(rows[~far], most)
    is_date = "date" in rows and rows["date"].notna().any()
    colour: Any = alt.ColorValue(MUTED)
    fields = {"estimate": "estimate"}
    if "class" in rows:
        fields["series"], colour = "class", colour_by("series", trend["class"])
    shown = ["estimate:Q", *(["series:N"] if "class" in rows else [])]
    titles = {"estimate": axis, "series": "class", "value": trend["feature"].iloc[0]}
    place = {"y": alt.Y("estimate:Q"), "color": colour}
    dots = packed(rows[rows["value"].notna()], value="date" if is_date else "value", **fields)
    if is_date:
        # As text, since a tooltip would move a date into the reader's time zone.
        dots = dots.transform_calculate(date="utcFormat(datum.value, '%Y-%m-%d')")
    tips = tooltips("date:N" if is_date else "value:Q", *shown, date=titles["value"], **titles)
    x = alt.X("value:T" if is_date else "value:Q")
    layers = [dots.mark_circle(size=14, opacity=0.45).encode(x=x, tooltip=tips, **place)]
    if len(gaps := rows[rows["value"].isna()]):
        ticks = packed(gaps, **fields).mark_circle(size=14, opacity=0.45, x="width", xOffset=9)
        layers.append(ticks.encode(tooltip=tooltips(*shown, **titles), **place))
    return curve_chart(
        trend.drop(columns="share"),
        title=title,
        axis=axis,
        domain=domain,
        remark=f"{remark} {cut}".strip(),
        behind=layers,
    )


def box_chart(
    boxes: pd.DataFrame,
    *,
    title: str,
    axis: str,
    domain: Sequence[float] | None = None,
    remark: str = "",
) -> alt.LayerChart:
    """One feature's `box_table`, with a box for each class if it has them."""
    sizes = boxes.groupby("level", sort=False)["n_rows"].first()
    count = len(boxes) // len(sizes)
    most = max(3, min(MAX_LEVELS, 3 * MAX_LEVELS // count))
    if len(sizes) > most:
        remark = f"{remark} The {most} commonest levels are shown.".strip()
        boxes = boxes[boxes["level"].isin(sizes.nlargest(most).index)]
    order = [clean(level) for level in boxes["level"].unique()]
    fields = {name: name for name in ("level", "n_rows", *QUARTILES)}
    shared: dict[str, Any] = {
        "y": alt.Y("level:N", scale=alt.Scale(domain=order), title=None),
        "color": alt.ColorValue(PRIMARY),
        "tooltip": tooltips(
            "level:N",
            *(f"{name}:Q" for name in ("n_rows", *QUARTILES)),
            level=title,
            median=f"median {axis}",
            q1="lower quartile",
            q3="upper quartile",
        ),
    }
    if "class" in boxes:
        fields["series"], shared["color"] = "class", colour_by("series", boxes["class"])
        shared["yOffset"] = alt.YOffset("series:N", sort=None)
    scale = alt.Scale(zero=False, domain=alt.Undefined if domain is None else list(domain))
    height = max(HEIGHT, len(order) * max(21, 9 * count + 8))
    size = min(22, 0.6 * height / len(boxes))

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", scale=scale, title=clean(axis), axis=estimate_axis(axis))

    return layered(
        alt.Chart().mark_rule().encode(x=x("low"), x2=alt.X2("high:Q"), **shared),
        alt.Chart()
        .mark_bar(size=size, opacity=0.45)
        .encode(x=x("q1"), x2=alt.X2("q3:Q"), **shared),
        alt.Chart().mark_tick(size=size, thickness=2.5, opacity=1).encode(x=x("median"), **shared),
        data=plot(boxes, **fields).data,
        title=heading(title, remark),
        height=height,
    )
