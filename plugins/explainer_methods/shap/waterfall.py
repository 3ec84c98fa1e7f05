"""Draws one row's path from the baseline to its prediction."""

import altair as alt
import numpy as np
import pandas as pd

from explainer_core.base import Units, counted
from explainer_core.charts import (
    ACCENT,
    MUTED,
    PRIMARY,
    Panel,
    clean,
    features_shown,
    heading,
    layered,
    plot,
    tooltips,
)
from explainer_core.models import class_axis
from explainer_methods.shap.naming import held

_STEPS = 12
_MAX_CLASSES = 3
#: A longer label breaks in two at a hair space, so that a cut takes the name and not the value.
_LONGEST_LINE, _BREAK = 21, "\u200a"


def waterfalls(table: pd.DataFrame, axis: str, label: str) -> list[Panel]:
    if "class" not in table:
        return [_waterfall(table, label, Units(axis))]
    likeliest = table.groupby("class")["prediction"].first().nlargest(_MAX_CLASSES).index
    cut = table["class"].nunique() > len(likeliest)
    return [
        _waterfall(
            table[table["class"] == name],
            f"{label}: {name}",
            Units(class_axis(axis, name)),
            f"One of its {_MAX_CLASSES} likeliest classes." if cut else "",
        )
        for name in likeliest
    ]


def _steps(table: pd.DataFrame) -> tuple[list[str], np.ndarray]:
    """The largest parts first, after any offset, and then the rest as one."""
    table = table.iloc[np.argsort(-table["estimate"].abs().to_numpy(), kind="stable")]
    count = features_shown(len(table) if len(table) <= _STEPS else _STEPS - 1)
    steps = [("offset", table["offset"].iloc[0])] if "offset" in table else []
    for _, cell in table.iloc[:count].iterrows():
        between = _BREAK if len(held(cell)) > _LONGEST_LINE else " "
        steps.append((clean(held(cell, between)), cell["estimate"]))
    if count < len(table):
        rest = table["estimate"].iloc[count:]
        steps.append((counted(len(rest), "other feature"), rest.sum()))
    return [name for name, _ in steps], np.array([change for _, change in steps])


def _figures(changes: np.ndarray, units: Units) -> list[str]:
    """To the same decimal place, which is the largest one's third digit, or its second."""
    sizes = changes * units.factor
    largest = abs(sizes).max() or 1.0
    decimals = max(2 - int(np.floor(np.log10(largest))), 0)
    if units.is_chance and largest >= 1:
        decimals = 1
    form = f"+,.{decimals}f" if decimals < 7 and largest < 1e12 else "+.2e"
    return [format(size, form) if round(size, decimals) else "0" for size in sizes]


def _waterfall(table: pd.DataFrame, title: str, units: Units, remark: str = "") -> Panel:
    steps, changes = _steps(table)
    baseline, prediction = table[["baseline", "prediction"]].iloc[0]
    first, last = units.amounts(baseline, prediction)
    texts = [first, *_figures(changes, units), last]
    # A group may be named as the first or the last line is.
    names = ["baseline", *(f"{s} " if s in ("baseline", "prediction") else s for s in steps)]
    names.append("prediction")
    stops = units.factor * (baseline + np.cumsum([0, *changes]))
    room = 0.04 * (np.ptp(stops) or abs(stops[0]) or 1)
    domain = [float(stops.min() - room), float(stops.max() + room)]
    scale = alt.Scale(domain=domain, nice=False, zero=False)
    labels = alt.Axis(
        labelLimit=140,
        labelExpr=f"split(datum.label, '{_BREAK}')",
        labelOffset=alt.ExprRef(f"indexof(datum.value, '{_BREAK}') < 0 ? 0 : -6"),
        grid=True,
    )
    y = alt.Y("name:N", scale=alt.Scale(domain=names), axis=labels, title=None)

    def x(field: str) -> alt.X:
        ticks = alt.Axis(labelExpr="datum.label + '%'") if units.is_chance else alt.Axis()
        return alt.X(f"{field}:Q", scale=scale, axis=ticks, title=None)

    links = plot(end=stops, name=names[:-1], next=names[1:])
    bars = plot(name=names[1:-1], start=stops[:-1], end=stops[1:], part=texts[1:-1])
    colour = alt.condition("datum.end > datum.start", alt.value(ACCENT), alt.value(PRIMARY))
    # In a column of their own beside the plot, for which any width makes room.
    figures = plot(name=names, text=texts).mark_text(align="left", x="width", dx=8, fontSize=11)
    layers = [
        links.mark_rule(color=MUTED).encode(x=x("end"), y=y, y2="next:N"),
        bars.mark_bar(size=15).encode(
            x=x("start"), x2="end:Q", y=y, color=colour, tooltip=tooltips("name:N", "part:N")
        ),
        plot(name=[names[0], names[-1]], end=stops[[0, -1]])
        .mark_circle(size=70, opacity=1, color=MUTED)
        .encode(x=x("end"), y=y),
        figures.encode(y=y, text="text:N"),
    ]
    # The axis is named under the title, where a long name can wrap.
    course = f"The {units.axis} goes from {first} to {last}."
    in_points = "Parts are in percentage points." if units.is_chance else ""
    line = 29 if any(_BREAK in name for name in names) else 23
    title_lines = heading(title, course, in_points, remark)
    drawn = layered(*layers, title=title_lines, height=line * len(names))
    return Panel(drawn, f"{title}. {course}", wide=True, row_level=True)
