"""Draws a panel for each feature, with a ring where the row is now."""

from typing import Any

import altair as alt
import pandas as pd

from explainer_core import Result
from explainer_core.base import Units
from explainer_core.charts import (
    ACCENT,
    MAX_LEVELS,
    PALETTE,
    Panel,
    clean,
    curve_chart,
    plot,
    tooltips,
)
from explainer_core.data import holds_dates, point_name

_FEATURES = 9
_RING: dict[str, Any] = {"size": 150, "strokeWidth": 2.5, "opacity": 1, "color": ACCENT}


def chart(result: Result) -> list[Panel]:
    table, current, units = result.table, result.tables["current"], Units(result.axis)
    table, current, remarks = _curves_drawn(table, current)
    table, current = (t.assign(estimate=units.factor * t["estimate"]) for t in (table, current))
    each = table.groupby(["feature", *table.filter(["row", "class"])], sort=False)["estimate"]
    swings = (each.max() - each.min()).groupby("feature", sort=False).max()
    names = swings.nlargest(_FEATURES).index
    if len(names) < len(swings):
        remarks.append(f"The {len(names)} of {len(swings):,} features that move it most.")
    heights = pd.concat([table["estimate"][table["feature"].isin(names)], current["estimate"]])
    margin = 0.06 * (heights.max() - heights.min())
    domain = [heights.min() - 2 * margin, heights.max() + margin] if margin > 0 else None
    if domain and units.is_chance:
        domain = [max(domain[0], 0), min(domain[1], 100)]
    panels: list[Panel] = []
    for name in names:
        curve, marks = (t[t["feature"] == name] for t in (table, current))
        panels.append(_panel(curve, marks, units, domain, "" if panels else " ".join(remarks)))
    return panels


def _curves_drawn(
    table: pd.DataFrame, current: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """No more rows and classes than there are colours. Several rows are told apart by `group`."""
    remarks, n_classes = [], 1
    if "class" in table:
        chances = current.groupby("class", sort=False)["estimate"].max()
        classes = chances.nlargest(len(PALETTE) // 2).index
        table, current = (t[t["class"].isin(classes)] for t in (table, current))
        if (n_classes := len(classes)) < len(chances):
            remarks.append(f"The {n_classes} likeliest classes.")
    labels = current.groupby("row", sort=False)["label"].first()
    shown = labels.head(len(PALETTE) // n_classes)
    table, current = (t[t["row"].isin(shown.index)] for t in (table, current))
    if len(shown) < len(labels):
        remarks.append(f"The first {len(shown)} of {len(labels):,} rows.")
    if len(labels) > 1:
        table, current = (t.assign(group=t["row"].map(shown)) for t in (table, current))
    return table, current, remarks


def _panel(
    curve: pd.DataFrame, marks: pd.DataFrame, units: Units, domain: list[float] | None, remark: str
) -> Panel:
    first = marks.iloc[0]
    name, is_single = first["feature"], marks["row"].nunique() == 1
    if is_single:
        remark = f"{first['label']} has {point_name(first)}. {remark}"
    is_numeric = curve["value"].notna().any()
    if not is_numeric:
        # The rows' own levels are always among those drawn.
        share = curve.groupby("level", sort=False)["share"].max()
        kept = (share + share.index.isin(marks["level"])).nlargest(MAX_LEVELS).index
        if len(kept) < len(share):
            remark = f"{remark} {MAX_LEVELS} of {len(share)} levels."
        curve = curve[curve["level"].isin(kept)].drop(columns="share")
        marks = marks[marks["level"].isin(kept)]
    drawn = curve_chart(curve, title=name, axis=units.title, domain=domain, remark=remark)
    drawn.layer = [*drawn.layer, *_rings(marks, is_numeric, clean(name), clean(units.title))]
    description = f"The {units.axis} as {name} alone is changed."
    return Panel(drawn, description, row_level=True)


def _rings(marks: pd.DataFrame, is_numeric: bool, name: str, axis: str) -> list[alt.Chart]:
    marks = marks.assign(held=marks.apply(point_name, axis=1))
    fields = {"row": "label", "now": "held", "estimate": "estimate"}
    tips = tooltips("row:N", "now:N", "estimate:Q")
    if not is_numeric:
        place: dict[str, Any] = {"x": alt.X("estimate:Q", title=axis)}
        place["y"] = alt.Y("name:N", title=None)
        series = marks.filter(["group", "class"])
        if len(series.columns):
            # Named as `curve_chart` names them, so that each ring is on its own dot.
            marks = marks.assign(series=series.agg(": ".join, axis=1))
            fields["series"] = "series"
            place["yOffset"] = alt.YOffset("series:N")
        rings = plot(marks, name="level", **fields).mark_point(**_RING)
        return [rings.encode(tooltip=tips, **place)]
    y, is_gap, layers = alt.Y("estimate:Q", title=axis), marks["value"].isna(), []
    if is_gap.any():
        rings = plot(marks[is_gap], **fields).mark_point(x="width", xOffset=9, **_RING)
        layers.append(rings.encode(y=y, tooltip=tips))
    if not is_gap.all():
        is_date = holds_dates(marks)
        rings = plot(marks[~is_gap], value="date" if is_date else "value", **fields)
        x = alt.X("value:T" if is_date else "value:Q", title=name)
        layers.append(rings.mark_point(**_RING).encode(x=x, y=y, tooltip=tips))
    return layers
