"""Named things against one number, the first on top."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from explainer_core.charts.limits import features_shown
from explainer_core.charts.style import (
    ACCENT,
    MUTED,
    PRIMARY,
    colour_by,
    estimate_axis,
    heading,
    layered,
    plot,
    tooltips,
)
from explainer_core.charts.text import clean

#: The columns of a table that each give it several curves.
SERIES = ("model", "group", "class")


def ranking(
    table: pd.DataFrame,
    *,
    title: str,
    axis: str,
    name: str = "feature",
    value: str = "estimate",
    series: str | None = None,
    remark: str = "",
    bars: bool = True,
    zero: bool = True,
    domain: Sequence[float] | None = None,
    rule: float | None = None,
    top: int = 25,
) -> alt.LayerChart:
    """Bars or dots in the table's order, with whiskers if it has `lower` and `upper`.

    A `model` column, or the `series` column, puts several marks beside each name. Beside dots, an
    `observed` column is drawn as fainter ones.
    """
    series = series or ("model" if "model" in table else None)
    names = list(dict.fromkeys(table[name].tolist()))
    if name in ("feature", "term", "pair"):
        top = features_shown(top)
    cut = f"The first {top} of {len(names):,} are shown." if len(names) > top else ""
    if cut:
        table = table[table[name].isin(names[:top])]
    fields = {"name": name, "estimate": value}
    if has_interval := value == "estimate" and "lower" in table and table["lower"].notna().any():
        fields |= {"lower": "lower", "upper": "upper"}
    if has_observed := not bars and "observed" in table and table["observed"].notna().any():
        fields["observed"] = "observed"
    shown = [f"{field}:{'N' if field == 'name' else 'Q'}" for field in fields]
    order = [clean(label) for label in names[:top]]
    shared: dict[str, Any] = {"y": alt.Y("name:N", scale=alt.Scale(domain=order), title=None)}
    colour: Any = alt.ColorValue(PRIMARY)
    count = 1
    if series:
        levels = list(dict.fromkeys(map(clean, table[series].tolist())))
        fields["series"], count = series, len(levels)
        colour = colour_by("series", levels)
        shared["yOffset"] = alt.YOffset("series:N", scale=alt.Scale(domain=levels))
        shown.append("series:N")
    tips = tooltips(
        *shown,
        name=title if name == "level" else name,
        estimate=axis,
        series=series_title(table, series),
    )
    scale = alt.Scale(zero=zero or bars, domain=alt.Undefined if domain is None else list(domain))

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title=clean(axis), scale=scale, axis=estimate_axis(axis))

    layers = []
    if has_observed:
        faint = alt.Chart(mark=alt.MarkDef("circle", size=40, opacity=0.55, clip=True))
        ink = colour if "class" in table or "group" in table else alt.ColorValue(MUTED)
        layers.append(faint.encode(x=x("observed"), color=ink, tooltip=tips, **shared))
    if bars:
        # Paler where there are whiskers, which would otherwise be lost inside the bar. A bar in a
        # group fills its band, since a narrower one is not centred on its whisker.
        height: Any = alt.Undefined if series else {"band": 0.8}
        main = alt.MarkDef("bar", opacity=0.5 if has_interval else 0.85, height=height)
    else:
        main = alt.MarkDef("circle", size=60, opacity=1)
    layers.append(
        alt.Chart(mark=main).encode(x=x("estimate"), color=colour, tooltip=tips, **shared)
    )
    if has_interval:
        whiskers = alt.Chart(mark=alt.MarkDef("rule", strokeWidth=1.5, clip=True))
        layers.append(whiskers.encode(x=x("lower"), x2=alt.X2("upper:Q"), color=colour, **shared))
    if rule is not None:
        line = plot(estimate=[float(rule)]).mark_rule(color=ACCENT, strokeDash=[4, 3])
        layers.append(line.encode(x=x("estimate")))
    return layered(
        *layers,
        data=plot(table, **fields).data,
        title=heading(title, remark, cut),
        height=len(order) * max(21, 8 * count + 8),
    )


def series_title(table: pd.DataFrame, series: str | None = "series") -> str:
    """What a tooltip calls the series, which may be made of several columns."""
    made_of = [column for column in SERIES if column in table] if series == "series" else []
    return ", ".join(made_of) or str(series)
