"""Single rows against a feature: smooths and quartiles that sum them up, and their charts."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from explainer_core.charts.curves import HEIGHT, MAX_LEVELS, curve_chart
from explainer_core.charts.panel import Panel
from explainer_core.charts.style import MUTED, PRIMARY, clean, colour_by, heading, plot, tooltips
from explainer_core.data.association import spread_evenly
from explainer_core.data.feature import Feature
from explainer_core.data.grids import default_grid, positions, shares
from explainer_core.data.schema import Schema
from explainer_core.words import counted

#: The share of the rows that shapes the smooth at any one point.
SPAN = 0.5
QUARTILES = ("low", "q1", "median", "q3", "high")
_POINTS = 40
_BINS = 1000
_FEWEST_NEIGHBOURS = 12
#: A number with no more values than this gets their means, which need no smoothing.
_FEW_VALUES = 6
_DOTS_PER_PANEL, _DOTS_IN_ALL = 1000, 3000


def smooth(x: np.ndarray, y: np.ndarray, at: np.ndarray, span: float = SPAN) -> np.ndarray:
    """Local linear regression with tricube weights, as loess of degree 1: points × outputs.

    `x` has no gaps and `y` is rows × outputs. Past 1,000 distinct values, neighbours are pooled.
    The result stays within the range of `y`, so a chance stays a chance.
    """
    x, at, origin = x - x[0], at - x[0], y[0]
    distinct, which, sizes = np.unique(x, return_inverse=True, return_counts=True)
    if len(distinct) > _BINS:
        which = np.unique((sizes.cumsum() - 1) * _BINS // len(x), return_inverse=True)[1][which]
        sizes = np.bincount(which)
        distinct = np.bincount(which, x) / sizes
    means = np.column_stack([np.bincount(which, output) / sizes for output in (y - origin).T])

    offsets = distinct - at[:, None]
    nearest = np.argsort(abs(offsets), axis=1)
    wanted = min(len(x), max(int(span * len(x)), _FEWEST_NEIGHBOURS))
    # Two values must lie inside the window, even where one holds most of the rows.
    reach = np.maximum((sizes[nearest].cumsum(axis=1) < wanted).sum(axis=1), 2)
    each = np.arange(len(at))
    radius = abs(offsets[each, nearest[each, np.minimum(reach, len(distinct) - 1)]])
    offsets /= np.where(radius > 0, radius, 1)[:, None] * (1 + 1e-9)
    weights = sizes * np.maximum(1 - abs(offsets) ** 3, 0) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    centre = (weights * offsets).sum(axis=1, keepdims=True)
    variance = (weights * (offsets - centre) ** 2).sum(axis=1, keepdims=True)
    tilt = centre * (offsets - centre) / np.where(variance > 1e-12, variance, np.inf)
    return np.clip(origin + (weights * (1 - tilt)) @ means, y.min(axis=0), y.max(axis=0))


def smooth_points(x: np.ndarray, count: int) -> np.ndarray:
    """Observed values that cover both the range and the crowd. A smooth swings where none lie."""
    x = np.sort(x)
    by_value = np.searchsorted(x, np.linspace(x[0], x[-1], count // 2))
    by_rank = np.linspace(0, len(x) - 1, count // 2).astype(np.intp)
    return np.unique(x[np.append(by_value, by_rank)])


def bulk(x: np.ndarray) -> tuple[float, float]:
    """The range of values to draw: all, but for a far end that would squeeze the rest."""
    low, high = np.nanquantile(x, [0.01, 0.99], method="nearest")
    room = high - low or np.inf
    near = x[(x >= low - room / 2) & (x <= high + room / 2)]
    return near.min(), near.max()


def trend_table(
    schema: Schema, feature: Feature, column: np.ndarray, values: np.ndarray
) -> pd.DataFrame:
    """Rows × outputs against a column: a smooth along numbers, and the mean at a level or a gap."""
    points = default_grid(feature, column, _POINTS)
    seen = ~np.isnan(column)
    if feature.is_category or np.isfinite(points).sum() <= 1 or _is_discrete(column[seen]):
        estimate = np.array([values[_at(column, point)].mean(axis=0) for point in points])
    else:
        low, high = bulk(column)
        inside = (column >= low) & (column <= high)
        points = smooth_points(column[inside], _POINTS)
        estimate = smooth(column[inside], values[inside], points)
        if not seen.all():
            points, estimate = (
                np.append(points, np.nan),
                np.vstack([estimate, values[~seen].mean(0)]),
            )
    share = np.repeat(shares(feature, column, points), schema.n_outputs)
    return schema.by_class(positions(feature, points), estimate=estimate, share=share)


def box_table(
    schema: Schema, feature: Feature, column: np.ndarray, values: np.ndarray
) -> pd.DataFrame:
    """Quartiles at each level. Whiskers end at the last value within 1.5 boxes, as Tukey's do."""
    points = default_grid(feature, column, _POINTS)
    boxes = []
    for point in points:
        own = values[_at(column, point)]
        q1, median, q3 = np.quantile(own, [0.25, 0.5, 0.75], axis=0)
        low = np.where(own >= q1 - 1.5 * (q3 - q1), own, q1).min(axis=0)
        high = np.where(own <= q3 + 1.5 * (q3 - q1), own, q3).max(axis=0)
        boxes.append((np.full(len(low), len(own)), low, q1, median, q3, high))
    columns = dict(zip(("n_rows", *QUARTILES), zip(*boxes, strict=True), strict=True))
    return schema.by_class(positions(feature, points).drop(columns="value"), **columns)


def _is_discrete(seen: np.ndarray) -> bool:
    return len(pd.unique(seen)) <= _FEW_VALUES


def _at(column: np.ndarray, point: float) -> np.ndarray:
    return np.isnan(column) if np.isnan(point) else column == point


def dots_per_panel(n_panels: int) -> int:
    """How many rows each panel may draw, so that a page stays small."""
    return min(_DOTS_PER_PANEL, _DOTS_IN_ALL // max(n_panels, 1))


def thinned(rows: pd.DataFrame, most: int) -> tuple[pd.DataFrame, str]:
    """At most this many rows to draw, and a remark if that is not all of them."""
    remark = f"A sample of {most:,} dots is drawn." if len(rows) > most else ""
    return rows.iloc[spread_evenly(len(rows), most)], remark


def packed(table: pd.DataFrame, /, **fields: Any) -> alt.Chart:
    """As `plot`, with each field stored as one list, which takes under half the space."""
    records = plot(table, **fields).data["values"]
    lists = {name: [record[name] for record in records] for name in fields}
    return alt.Chart({"values": [lists]}).transform_flatten(list(fields))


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
    heights = pd.concat([t.filter(["estimate", "low", "high"]).stack() for t in drawn.values()])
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
        has_dots = "boxes" not in own and "rows" in own and own["trend"]["value"].notna().any()
        if has_dots:
            chart = scatter_chart(
                own["rows"], own["trend"], most=dots_per_panel(len(titles)), **looks
            )
        elif "boxes" in own:
            chart = box_chart(own["boxes"], **looks)
        else:
            chart = curve_chart(own["trend"], **looks)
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
    colour: Any = alt.value(MUTED)
    fields = {"estimate": "estimate"}
    if "class" in rows:
        fields["series"], colour = "class", colour_by("series", trend["class"])
    dots = packed(rows[rows["value"].notna()], value="date" if is_date else "value", **fields)
    x = "value:T" if is_date else "value:Q"
    layers = [dots.mark_circle(size=14, opacity=0.45).encode(x=x, y="estimate:Q", color=colour)]
    if len(gaps := rows[rows["value"].isna()]):
        ticks = packed(gaps, **fields).mark_circle(size=14, opacity=0.45, x="width", xOffset=9)
        layers.append(ticks.encode(y="estimate:Q", color=colour))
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
        "color": alt.value(PRIMARY),
        "tooltip": tooltips("level:N", *(f"{name}:Q" for name in ("n_rows", *QUARTILES))),
    }
    if "class" in boxes:
        fields["series"], shared["color"] = "class", colour_by("series", boxes["class"])
        shared["yOffset"] = alt.YOffset("series:N", sort=None)
    scale = alt.Scale(zero=False, domain=alt.Undefined if domain is None else list(domain))
    height = max(HEIGHT, len(order) * max(21, 9 * count + 8))
    size = min(22, 0.6 * height / len(boxes))

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", scale=scale, title=clean(axis))

    return alt.LayerChart(
        layer=[
            alt.Chart().mark_rule().encode(x=x("low"), x2="high:Q", **shared),
            alt.Chart().mark_bar(size=size, opacity=0.45).encode(x=x("q1"), x2="q3:Q", **shared),
            alt.Chart()
            .mark_tick(size=size, thickness=2.5, opacity=1)
            .encode(x=x("median"), **shared),
        ],
        data=plot(boxes, **fields).data,
        title=heading(title, remark),
        height=height,
    )
