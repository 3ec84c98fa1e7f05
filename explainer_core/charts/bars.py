"""Named things against one number, the first on top."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from explainer_core.charts.style import ACCENT, PRIMARY, colour_by, heading, plot, tooltips
from explainer_core.charts.text import clean

_PAIR_IN_TWO_LINES = "[split(datum.label, ' × ')[0] + ' ×', split(datum.label, ' × ')[1]]"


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

    A `model` column, or the `series` column, puts several marks beside each name.
    """
    series = series or ("model" if "model" in table else None)
    names = list(dict.fromkeys(table[name]))
    cut = f"The first {top} of {len(names):,} are shown." if len(names) > top else ""
    table = table[table[name].isin(names[:top])]
    fields = {"name": name, "estimate": value}
    if has_interval := value == "estimate" and "lower" in table and table["lower"].notna().any():
        fields |= {"lower": "lower", "upper": "upper"}
    shown = [f"{field}:{'N' if field == 'name' else 'Q'}" for field in fields]
    order = [clean(label) for label in names[:top]]
    # A long pair of names takes two lines, since cutting it short would hide the second.
    two_lines = max(map(len, order), default=0) > 24 and all(n.count(" × ") == 1 for n in order)
    labels = alt.Axis(labelExpr=_PAIR_IN_TWO_LINES, labelOffset=-6) if two_lines else alt.Undefined
    y = alt.Y("name:N", scale=alt.Scale(domain=order), title=None, axis=labels)
    shared: dict[str, Any] = {"y": y}
    colour: Any = alt.ColorValue(PRIMARY)
    count = 1
    if series:
        fields["series"], count = series, table[series].nunique()
        levels = list(dict.fromkeys(map(clean, table[series])))
        colour = colour_by("series", levels)
        shared["yOffset"] = alt.YOffset("series:N", scale=alt.Scale(domain=levels))
        shown.append("series:N")

    scale = alt.Scale(zero=zero or bars, domain=alt.Undefined if domain is None else list(domain))

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title=clean(axis), scale=scale)

    if bars:
        # Paler where there are whiskers, which would otherwise be lost inside the bar.
        main = alt.Chart().mark_bar(opacity=0.5 if has_interval else 0.85, height={"band": 0.8})
    else:
        main = alt.Chart().mark_circle(size=60, opacity=1)
    layers = [main.encode(x=x("estimate"), color=colour, tooltip=tooltips(*shown), **shared)]
    if has_interval:
        whiskers = alt.Chart().mark_rule(strokeWidth=1.5, clip=True)
        layers.append(whiskers.encode(x=x("lower"), x2="upper:Q", color=colour, **shared))
    if rule is not None:
        line = plot(estimate=[float(rule)]).mark_rule(color=ACCENT, strokeDash=[4, 3])
        layers.append(line.encode(x=x("estimate")))
    return alt.LayerChart(
        layer=layers,
        data=plot(table, **fields).data,
        title=heading(title, remark, cut),
        height=len(order) * max(31 if two_lines else 21, 8 * count + 8),
    )
