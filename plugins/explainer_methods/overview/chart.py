"""Draws each feature against the target, and the pairs plot."""

import math
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from explainer_core import Result
from explainer_core.charts import (
    ACCENT,
    MUTED,
    PRIMARY,
    Panel,
    clean,
    colour_by,
    heading,
    layered,
    packed,
    plot,
    ranking,
    row_panels,
    thinned,
    tooltips,
)
from explainer_core.data import bulk, smooth, smooth_points
from explainer_methods.overview.lifetime_chart import lifetime_panels

_PAIRS_DOTS = 1800
_BARS = 12
#: The part of a cell that is left free on each side.
_MARGIN = 0.06


def chart(result: Result) -> list[Panel]:
    tables, details = result.tables, result.details
    panels = []
    if "at_risk" in tables:
        panels = lifetime_panels(
            result, tables.get("survival"), [details["time"], *details["order"]]
        )
    if details["order"] and "trend" in tables:
        titles = {name: name for name in details["order"]}
        panels += row_panels(tables, "feature", titles, axis=result.axis)
    if "pairs" in tables:
        panels.append(_pairs(tables["pairs"], tables["correlation"], result.table["count"].max()))
    if not panels:
        gaps = ranking(result.table, title="Gaps", axis="share missing", value="share_missing")
        panels.append(Panel(gaps, "The share of each column that is missing."))
    return panels


def _pairs(long: pd.DataFrame, correlation: pd.DataFrame, n_rows: int) -> Panel:
    """All the cells in one view, so that the plot shrinks to any width. Cells are one unit wide."""
    names = list(long["feature"].unique())
    count = len(names)
    values = long.pivot(index="row", columns="feature", values="value")[names]
    wide = values.apply(_unit)
    if "class" in long:
        wide.index = pd.Index(long["class"].iloc[: len(wide)])
    cells = [(row, column) for row in range(count) for column in range(row)]
    drawn, _ = thinned(wide, _PAIRS_DOTS // len(cells))
    every = wide.to_numpy()

    def placed(row: int, column: int, x: Any, y: Any, **more: Any) -> pd.DataFrame:
        inner = 1 - 2 * _MARGIN
        across, up = column + _MARGIN + inner * x, count - 1 - row + _MARGIN + inner * y
        place = {"x": np.round(across, 2), "y": np.round(up, 2), "cell": row * count + column}
        return pd.DataFrame(place | more)

    curves, bars = [], []
    for row, column in cells:
        both = every[:, [column, row]]
        if len(both := both[~np.isnan(both).any(axis=1)]):
            at = smooth_points(both[:, 0], 14)
            curves.append(placed(row, column, at, smooth(both[:, 0], both[:, 1:], at, 0.75)[:, 0]))
    for place, name in enumerate(names):
        sizes, edges = np.histogram(wide[name].dropna(), _BARS, (0, 1))
        top = placed(place, place, edges[1:], 0.68 * sizes / sizes.max(initial=1))
        bars.append(placed(place, place, edges[:-1], 0, x2=top["x"], y2=top["y"]))

    scale = alt.Scale(domain=[0, count], nice=False)
    lines = alt.Axis(
        values=list(range(count + 1)),
        tickCount=2 * count,
        labels=False,
        ticks=False,
        domain=False,
        gridOpacity=0.4,
    )
    axes: dict[str, Any] = {
        "x": alt.X("x:Q", scale=scale, axis=lines, title=None),
        "y": alt.Y("y:Q", scale=scale, axis=lines, title=None),
    }
    colour: Any = alt.ColorValue(PRIMARY)
    if "class" in long:
        colour = colour_by("series", sorted(wide.index.unique()))
    words = _labels(names, correlation)
    layers = [
        _dots(drawn, thinned(values, len(drawn))[0], cells)
        .mark_circle(size=9, opacity=0.5)
        .encode(color=colour, tooltip=tooltips("first:N", "second:N", first="across", second="up")),
        packed(pd.concat(bars), x="x", y="y", x2="x2", y2="y2")
        .mark_rect(color=MUTED, opacity=0.7)
        .encode(x2=alt.X2("x2:Q"), y2=alt.Y2("y2:Q")),
        plot(words, x="x", y="y", text="text")
        .mark_text(fontSize=11, limit=alt.ExprRef(f"width / {count} - 2"))
        .encode(text=alt.Text("text:N"), tooltip=alt.Tooltip("text:N")),
    ]
    if curves:
        trend = packed(pd.concat(curves), x="x", y="y", cell="cell")
        ink = MUTED if "class" in long else ACCENT
        layers.append(
            trend.mark_line(color=ink, strokeWidth=1.5).encode(detail=alt.Detail("cell:N"))
        )
    remark = "Figures are rank correlations. Far outliers are left out."
    cut = f"A sample of {len(drawn):,} rows is drawn." if len(drawn) < n_rows else ""
    pairs = layered(
        *(layer.encode(**axes) for layer in layers),
        title=heading("Pairs", f"{remark} {cut}"),
        height=max(260, 72 * count),
    )
    return Panel(pairs, f"Pairs plot of {', '.join(names)}.", wide=True, row_level=True)


def _dots(units: pd.DataFrame, values: pd.DataFrame, cells: list[tuple[int, int]]) -> alt.Chart:
    """Each row is stored once, and Vega sets it in every cell."""
    count, inner = units.shape[1], 1 - 2 * _MARGIN
    columns = (units.round(2).to_numpy().tolist(), values.to_numpy(float).tolist(), units.index)
    rows = tuple(
        {"unit": _listed(unit), "own": _listed(own), "series": clean(series)}
        for unit, own, series in zip(*columns, strict=True)
    )
    names = plot(place=range(count), name=list(units.columns)).data
    dots = alt.Chart({"values": rows}).transform_calculate(
        row=str([row for row, _ in cells]), column=str([column for _, column in cells])
    )
    dots = dots.transform_flatten(["row", "column"]).transform_filter(
        "isValid(datum.unit[datum.row]) && isValid(datum.unit[datum.column])"
    )
    for key in ("column", "row"):
        lookup = alt.LookupData(names, "place", ["name"])
        dots = dots.transform_lookup(key, from_=lookup, as_=[f"{key}_name"])
    return dots.transform_calculate(
        x=f"datum.column + {_MARGIN} + {inner} * datum.unit[datum.column]",
        y=f"{count - 1} - datum.row + {_MARGIN} + {inner} * datum.unit[datum.row]",
        first="datum.column_name + ' = ' + datum.own[datum.column]",
        second="datum.row_name + ' = ' + datum.own[datum.row]",
    )


def _listed(numbers: list[float]) -> list[float | None]:
    return [float(f"{number:.7g}") if math.isfinite(number) else None for number in numbers]


def _unit(values: pd.Series) -> pd.Series:
    """A column scaled to run from 0 to 1, with far outliers as gaps."""
    if values.isna().all():
        return values
    low, high = bulk(values.to_numpy())
    return (values.where(values.between(low, high)) - low) / (high - low or 1)


def _labels(names: list[str], correlation: pd.DataFrame) -> pd.DataFrame:
    """Names along the diagonal, and correlations above it."""
    count, matrix = len(names), correlation.set_index(["feature", "feature_2"])["estimate"]
    labels = [(at + 0.5, count - at - 0.17, name) for at, name in enumerate(names)]
    for row, column in zip(*np.triu_indices(count, 1), strict=True):
        if pd.notna(value := matrix.get((names[row], names[column]))):
            labels.append((column + 0.5, count - row - 0.5, f"{value:.2f}".replace("-", "−")))
    return pd.DataFrame(labels, columns=["x", "y", "text"])
