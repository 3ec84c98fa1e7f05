"""An effect against a feature: a line for numbers, dots for levels, and where the data lie."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from explainer_core.base.words import number
from explainer_core.charts.bars import SERIES, ranking, series_title
from explainer_core.charts.limits import features_shown
from explainer_core.charts.panel import Panel
from explainer_core.charts.style import (
    GUIDE,
    MUTED,
    PALETTE,
    PRIMARY,
    colour_by,
    estimate_axis,
    heading,
    layered,
    plot,
    position_axis,
    tooltips,
)
from explainer_core.charts.text import clean
from explainer_core.data.feature import MISSING
from explainer_core.data.grids import point_name, point_names, well_founded

#: The most panels drawn for a result.
MAX_PANELS = 12
#: The most levels drawn in a panel.
MAX_LEVELS = 15
#: A panel's height in pixels.
HEIGHT = 190
#: A tail is thin if it holds no more than this share of the rows.
_THIN_TAIL = 0.03


def curve_panels(
    table: pd.DataFrame,
    *,
    axis: str,
    shared_scale: bool = True,
    rule: float | None = None,
    captions: Mapping[str, str] | None = None,
    top: int = MAX_PANELS,
    scaled_by: Sequence[str] = (),
    remarks: Mapping[str, str] | None = None,
) -> list[Panel]:
    """A panel for each feature of a table of feature, value, level and estimate.

    With more features than `top`, those whose curves move most are drawn. `captions` has a sentence
    by feature, which makes its panel a card. If some features are named in `scaled_by`, they alone
    set the shared scale, which any other stretches only for itself. `remarks` stand under panels.
    """
    parts = dict(list(table.groupby("feature", sort=False)))
    remark, most = "", features_shown(top)
    if len(parts) > most:
        remark = f"The {most} strongest of {len(parts):,} features are shown."
        strongest = sorted(parts, key=lambda name: -_movement(parts[name]))
        parts = {name: parts[name] for name in strongest[:most]}
    drawn = {name: _where_data_lie(part) for name, part in parts.items()}
    leading = [drawn[name] for name in scaled_by if name in drawn] or list(drawn.values())
    shared = _domain(pd.concat(leading)) if shared_scale else None
    panels: list[Panel] = []
    for name, part in parts.items():
        domain = shared
        if shared and not drawn[name]["estimate"].dropna().between(*shared).all():
            domain = _domain(pd.concat([*leading, drawn[name]]))
        chart = curve_chart(
            part,
            title=str(name),
            axis=axis,
            domain=domain,
            rule=rule,
            remark=f"{'' if panels else remark} {(remarks or {}).get(str(name), '')}".strip(),
        )
        low, high = (_written(end, axis) for end in drawn[name]["estimate"].agg(["min", "max"]))
        description = f"{axis} against {name}, ranging from {low} to {high}."
        panels.append(Panel(chart, description, caption=(captions or {}).get(str(name), "")))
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

    Columns named model, group or class give a curve each, and `observed` gives faint dots. Layers
    in `behind` are drawn first, and should encode quantitative x and y, or temporal x for a date.
    """
    part, cut = _with_series(part)
    remarks = [remark, cut]
    if not behind:
        whole, part = part, _where_data_lie(part)
        remarks.append(_about_ends(whole, part, axis) if len(part) < len(whole) else "")
    if has_observed := "observed" in part and part["observed"].notna().any():
        remarks.append(_about_observed(part, domain))
    is_number = part["value"].notna()
    if not is_number.any():
        return _levels(part, title, axis, domain, rule, " ".join(filter(None, remarks)))
    numbers, gaps = (part, part[:0]) if is_number.all() else (part[is_number], part[~is_number])
    feature = part["feature"].iloc[0]
    is_date = "date" in numbers and numbers["date"].notna().any()
    x_field, x_type = ("date", "T") if is_date else ("value", "Q")
    x_scale = alt.Scale(type="utc") if is_date else alt.Scale(zero=False, nice=False, padding=6)
    ticks = position_axis(numbers["value"], is_date)
    x = alt.X(f"value:{x_type}", scale=x_scale, axis=ticks, title=clean(feature))
    y_scale = alt.Scale(zero=False, domain=alt.Undefined if domain is None else list(domain))

    def y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", scale=y_scale, title=clean(axis), axis=estimate_axis(axis))

    values = {"estimate": "estimate"}
    if has_band := "lower" in part and numbers["lower"].notna().any():
        values |= {"lower": "lower", "upper": "upper"}
    if has_observed:
        values["observed"] = "observed"
    colour: Any = alt.ColorValue(PRIMARY)
    if "series" in part:
        values["series"], colour = "series", colour_by("series", part["series"].unique(), legend)
    shown = [f"{field}:{'N' if field == 'series' else 'Q'}" for field in values]
    titles = dict.fromkeys(("value", "date", "level"), feature)
    titles |= {"estimate": axis, "series": legend or series_title(part)}
    # As text, since a tooltip would move a date into the reader's time zone.
    named = {"date": numbers.apply(point_name, axis=1)} if is_date else {}
    points, data = alt.Chart(), plot(numbers, value=x_field, **named, **values).data
    tips = tooltips("date:N" if is_date else "value:Q", *shown, **titles)

    layers = list(behind)
    if has_band:
        area = points.mark_area(opacity=0.18, clip=True)
        layers.append(area.encode(x=x, y=y("lower"), y2=alt.Y2("upper:Q"), color=colour))
    if rule is not None:
        line = plot(estimate=[float(rule)]).mark_rule(**GUIDE, clip=True)
        layers.append(line.encode(y=y("estimate")))
    if "share" in part:
        layers.append(_spread(numbers, x_field, x))
    ink = colour if "class" in part or "group" in part else alt.ColorValue(MUTED)
    if has_observed:
        faint = points.mark_circle(size=26, opacity=0.55, clip=True)
        layers.append(faint.encode(x=x, y=y("observed"), color=ink, tooltip=tips))
    dots = alt.OverlayMarkDef(size=14, opacity=1 if numbers["value"].nunique() <= 30 else 0)
    line = points.mark_line(point=dots, strokeWidth=2)
    layers.append(line.encode(x=x, y=y("estimate"), color=colour, tooltip=tips))
    if len(gaps):
        tips = tooltips("level:N", *shown, **titles)
        aside = plot(gaps, level="level", **values)
        looks: dict[str, Any] = {"shape": "diamond", "filled": True, "x": "width", "xOffset": 9}
        if has_observed and len(seen := gaps[_is_within(gaps["observed"], domain)]):
            faint = plot(seen, level="level", **values).mark_point(size=45, opacity=0.55, **looks)
            layers.append(faint.encode(y=y("observed"), color=ink, tooltip=tips))
        diamond = aside.mark_point(size=90, opacity=1, **looks)
        layers.append(diamond.encode(y=y("estimate"), color=colour, tooltip=tips))
        remarks.append("The diamond is a missing value.")
    remark = " ".join(filter(None, remarks))
    return layered(*layers, data=data, title=heading(title, remark), height=HEIGHT)


def _movement(part: pd.DataFrame) -> float:
    """How far a feature's curves stray from their means, counting each point by its rows."""
    estimates = part["estimate"].to_numpy(float)
    weights = part["share"].to_numpy(float) if "share" in part else np.ones(len(part))
    weights = np.where(np.isfinite(estimates), np.nan_to_num(weights), 0)
    estimates = np.where(weights > 0, estimates, 0)
    columns = [column for column in SERIES if column in part]
    curves = part.groupby(columns).indices.values() if columns else [np.arange(len(part))]
    return sum(
        np.cov(estimates[at], aweights=weights[at], ddof=0).item()
        for at in curves
        if weights[at].any()
    )


def _is_within(values: pd.Series, domain: Sequence[float] | None) -> pd.Series:
    return values.notna() if domain is None else values.between(*domain)


def _about_observed(part: pd.DataFrame, domain: Sequence[float] | None) -> str:
    seen = part.drop_duplicates(list(part.filter(["value", "level", "class", "group"])))["observed"]
    beyond = seen.count() - _is_within(seen, domain).sum()
    return f"Faint dots are observed{f', with {beyond} off the scale' if beyond else ''}."


def _with_series(part: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    if not (columns := [column for column in SERIES if column in part]):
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
    reach = table.filter(["lower", "upper", "observed"])
    if reach.notna().any(axis=None):
        room = (high - low) / (1 if "observed" in reach else 2)
        low = max(min(reach.min(axis=None), low), low - room)
        high = min(max(reach.max(axis=None), high), high + room)
    margin = (high - low) * 0.04
    return [float(low - 2 * margin), float(high + margin)]


def _where_data_lie(part: pd.DataFrame) -> pd.DataFrame:
    """Leave thin tails and outlying ends off the chart, if they squeeze the rest into a corner."""
    values = part["value"].to_numpy(float, na_value=np.nan)
    is_number = ~np.isnan(values)
    points, place = np.unique(values[is_number], return_inverse=True)
    if len(points) < 8:
        return part
    shares = np.zeros(len(points))
    if "share" in part:
        shares = np.bincount(place, np.nan_to_num(part["share"].to_numpy(float)[is_number]))
    first, last = _dense_run(points, shares) if shares.any() else _run_without_outliers(points)
    if (first, last) == (0, len(points) - 1):
        return part
    return part[~((values < points[first]) | (values > points[last]))]


def _about_ends(whole: pd.DataFrame, drawn: pd.DataFrame, axis: str) -> str:
    """Says what is not drawn, and how far the curve goes there if that would change the picture."""
    ends = [whole.iloc[at] for at in (whole["value"].argmin(), whole["value"].argmax())]
    span = " to ".join(point_names(*ends))
    remark = f"The curve runs from {span}, and its outlying end is not drawn."
    if "share" in whole and (total := whole["share"].sum()) > 0:
        held = min(int(100 * drawn["share"].sum() / total), 99)
        remark = f"Drawn where {held}% of the rows lie, out of a range of {span}."
    low, high = drawn["estimate"].min(), drawn["estimate"].max()
    whole = well_founded(whole)
    beyond = np.fmax(whole["estimate"] - high, low - whole["estimate"])
    if beyond.max() > (high - low) / 2:
        far = whole.iloc[beyond.argmax()]
        which = "one curve" if "series" in whole else "it"
        place = point_name(far) if pd.isna(far["value"]) else point_names(far, *ends)[0]
        remark += f" At {place} {which} reaches {_written(far['estimate'], axis)}."
    return remark


def _written(estimate: float, axis: str) -> str:
    is_chance = estimate_axis(axis) is not alt.Undefined
    return f"{number(100 * estimate, 2)}%" if is_chance else number(estimate)


def _dense_run(points: np.ndarray, shares: np.ndarray) -> tuple[int, int]:
    """The first and last points to draw. A thin tail goes if it is longer than the rest."""
    # A value that most rows share, such as zero, would make a tail of all the others.
    weights = np.minimum(shares, np.sort(shares)[-2]) if np.count_nonzero(shares) > 1 else shares
    so_far = np.cumsum(weights) / weights.sum()
    first, last = map(int, np.searchsorted(so_far, [_THIN_TAIL, 1 - _THIN_TAIL]))
    if last - first < 4:
        return 0, len(points) - 1
    dense = points[last] - points[first]
    return (
        first if points[first] - points[0] > dense else 0,
        last if points[-1] - points[last] > dense else len(points) - 1,
    )


def _run_without_outliers(points: np.ndarray) -> tuple[int, int]:
    bulk = points[-2] - points[1] if len(points) >= 12 else np.inf
    return int(points[1] - points[0] > bulk), len(points) - 1 - int(points[-1] - points[-2] > bulk)


def _spread(numbers: pd.DataFrame, x_field: str, x: alt.X) -> alt.Chart:
    """A rug along the bottom: a tick at each point, taller where more rows are nearest to it."""
    shares = numbers["share"].groupby(numbers[x_field]).mean()
    shares = shares[shares > 0]
    size = np.round(4 + 12 * shares.to_numpy() / max(shares.max(), 0.12))
    # An offset, since in an expression `height` is that of a whole concatenation.
    rise = alt.ExprRef("-datum.size")
    ticks = plot(value=shares.index, size=size).mark_rule(
        color=MUTED, strokeWidth=1.5, yOffset=rise
    )
    return ticks.encode(x=x, y=alt.YValue("height"), y2=alt.Y2Value("height"))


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
            # A grid may itself hold only the commonest.
            among = f"of {len(share)} " if share.sum() > 1 - 1e-6 else ""
            remark = f"{remark} The {MAX_LEVELS} commonest {among}levels.".strip()
            part = part[part["level"].isin(share.nlargest(MAX_LEVELS).index)]
        percent = {level: f"{n:.0%}" if n >= 0.005 else "<1%" for level, n in share.items()}
        is_gap = (part["level"] == MISSING).to_numpy(bool)
        labels = [f"{level} · {percent[level]} of rows" for level in part["level"].tolist()]
        part = part.assign(level=labels).iloc[np.argsort(is_gap, kind="stable")]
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
