"""Single rows' values as dots: in strips by name, or against a feature."""

import json
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from explainer_core.base import counted, number
from explainer_core.charts import (
    ACCENT,
    HEIGHT,
    MAX_LEVELS,
    MUTED,
    PALETTE,
    PRIMARY,
    clean,
    packed,
    plot,
    position_axis,
    tooltips,
)
from explainer_core.data import MISSING, bulk

_GAP: dict[str, Any] = {"shape": "diamond", "filled": True, "size": 36, "opacity": 0.8}
_GAP_COLOUR = PALETTE[2]


def _rounded(values: pd.Series) -> pd.Series:
    """No more digits than a pixel shows, which keeps a page small."""
    spread = values.max() - values.min()
    return values.round(3 - int(np.floor(np.log10(spread)))) if spread > 0 else values


def _stacked(x: pd.Series, low: float, high: float) -> pd.Series:
    """Offsets within ±0.4 that fan out where dots would overlap."""
    place = x.groupby(((x - low) / ((high - low) or 1) * 90).round()).cumcount()
    offset = (place + 1) // 2 * (-1) ** place
    return offset * min(0.1, 0.4 / max(abs(offset).max(), 1))


def strips(
    dots: pd.DataFrame, names: list[str], axis: str, coloured: Any, feature: str | None = None
) -> list[alt.Chart]:
    """A line of dots for each name: a level of the `feature`, or else a feature.

    `dots` has `line`, `estimate`, `value`, `level` and `shade`.
    """
    # Stacked in sorted order, the dots would line up in chevrons.
    dots = dots.sample(frac=1, random_state=0)
    x = _rounded(dots["estimate"])
    offsets = x.groupby(dots["line"]).transform(_stacked, x.min(), x.max())
    dots = dots.assign(x=x, y=(dots["line"] + offsets).round(2))
    labels = [clean(name) for name in names]
    lookup = alt.LookupData(plot(line=range(len(names)), name=labels).data, "line", ["name"])
    place = {
        "x": alt.X("x:Q", title=clean(axis)),
        "y": alt.Y("name:N", scale=alt.Scale(domain=labels), title=None),
        "yOffset": alt.YOffset("offset:Q", scale=alt.Scale(domain=[-0.5, 0.5])),
    }
    is_gap, is_shaded = dots["level"] == MISSING, dots["shade"].notna()
    fields = {"x": "x", "y": "y"}
    about = ("datum.name", "datum.v") if feature is None else (_quoted(feature), "datum.name")
    if feature is None:
        dots, fields["v"] = dots.assign(held=_held(dots)), "held"
    marks = [
        packed(dots[~is_gap & ~is_shaded], **fields).mark_circle(size=16, color=MUTED),
        packed(dots[~is_gap & is_shaded], **fields, c="shade")
        .mark_circle(size=16, opacity=0.85)
        .encode(color=coloured),
        packed(dots[is_gap], **fields).mark_point(color=_GAP_COLOUR, **_GAP),
    ]
    zero = plot(x=[0.0]).mark_rule(color=MUTED).encode(x=place["x"])
    return [zero] + [
        _with_tips(
            mark.transform_calculate(line="round(datum.y)", offset="datum.y - round(datum.y)")
            .transform_lookup("line", from_=lookup)
            .encode(**place),
            *about,
            "x",
        )
        for mark in marks
        if mark.data["values"][0]["x"]
    ]


def _held(dots: pd.DataFrame) -> pd.Series:
    """Each dot's value in a few characters."""
    numbers = dots["value"].map(lambda value: number(value, 4), na_action="ignore")
    if "date" in dots:
        numbers = dots["date"].dt.strftime("%Y-%m-%d").astype(object).fillna(numbers)
    return dots["level"].astype(object).fillna(numbers).fillna("(several)")


def shades(values: pd.Series) -> pd.Series:
    """Ranks rather than values, so that one outlier does not take the whole colour range."""
    rank = values.rank()
    return ((rank - rank.min()) / (rank.max() - rank.min())).round(1)


def low_to_high(title: str) -> alt.Color:
    """The colours of `shades`, which are in the field `c`."""
    legend = alt.Legend(
        title=clean(title),
        orient="bottom",
        values=[0, 1],
        labelExpr="datum.value ? 'high' : 'low'",
        gradientLength=120,
        gradientThickness=8,
    )
    scale = alt.Scale(domain=[0, 1], range=[PRIMARY, PALETTE[6], ACCENT], interpolate="rgb")
    return alt.Color("c:Q", scale=scale, legend=legend)


def against_feature(
    dots: pd.DataFrame, name: str, axis: str, colour: alt.Color | None
) -> tuple[list[alt.Chart], int, list[str]]:
    """Layers, their height and remarks, for dots with `value`, `level`, `estimate` and `shade`."""
    remarks = []
    if dots["value"].notna().any():
        low, high = bulk(dots["value"].to_numpy())
        is_far = (dots["value"] < low) | (dots["value"] > high)
        if is_far.any():
            remarks.append(f"{counted(int(is_far.sum()), 'outlying dot')} left out.")
        if (dots["level"] == MISSING).any():
            remarks.append("Diamonds are missing values.")
        return _scatter(dots[~is_far], name, axis, colour), HEIGHT, remarks
    sizes = dots["level"].value_counts()
    if len(sizes) > MAX_LEVELS:
        remarks.append(f"The {MAX_LEVELS} commonest levels.")
    dots = dots[dots["level"].isin(sizes.index[:MAX_LEVELS])]
    levels = list(dots.groupby("level")["estimate"].mean().sort_values().index[::-1])
    dots = dots.assign(line=pd.Index(levels).get_indexer(dots["level"]), level=None)
    layers = strips(dots, levels, axis, colour or alt.ColorValue(PRIMARY), name)
    return layers, max(HEIGHT, 18 * len(levels)), remarks


def _scatter(dots: pd.DataFrame, name: str, axis: str, colour: alt.Color | None) -> list[alt.Chart]:
    dots = dots.assign(estimate=_rounded(dots["estimate"]))
    is_date, is_gap = "date" in dots and dots["date"].notna().any(), dots["value"].isna()
    scale = alt.Scale(type="utc") if is_date else alt.Scale(zero=False, nice=False, padding=6)
    x = alt.X(
        "x:T" if is_date else "x:Q",
        scale=scale,
        title=clean(name),
        axis=position_axis(dots["value"], is_date),
    )
    y = alt.Y("y:Q", title=axis)
    fields = {"y": "estimate"} | ({} if colour is None else {"c": "shade"})
    layers = [plot(y=[0.0]).mark_rule(color=MUTED).encode(y=y)]
    is_shaded = dots["shade"].notna()
    for shaded, paint in (
        (False, alt.ColorValue(MUTED)),
        (True, colour or alt.ColorValue(PRIMARY)),
    ):
        if len(some := dots[~is_gap & (is_shaded == shaded)]):
            points = packed(some, x="date" if is_date else "value", **fields)
            value = "utcFormat(datum.x, '%Y-%m-%d')" if is_date else "format(datum.x, '.6~r')"
            circles = points.mark_circle(size=16, opacity=0.6).encode(x=x, y=y, color=paint)
            layers.append(_with_tips(circles, _quoted(name), value, "y"))
    if is_gap.any():
        gaps = packed(dots[is_gap], **fields).mark_point(x="width", xOffset=9, **_GAP)
        gaps = gaps.encode(y=y, color=colour or alt.ColorValue(_GAP_COLOUR))
        layers.append(_with_tips(gaps, _quoted(name), _quoted(MISSING), "y"))
    return layers


def _quoted(text: str) -> str:
    """Text as a constant in a Vega expression."""
    return json.dumps(clean(text))


def _with_tips(dots: alt.Chart, feature: str, value: str, part: str) -> alt.Chart:
    """From expressions for the feature and its value, and the field that holds its part."""
    tips = [*tooltips("feature:N", "value:N"), alt.Tooltip(f"{part}:Q", title="SHAP value")]
    return dots.transform_calculate(feature=feature, value=value).encode(tooltip=tips)
