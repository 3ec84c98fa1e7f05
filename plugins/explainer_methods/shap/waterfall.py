"""Draws one row's path from the baseline to its prediction."""

import altair as alt
import numpy as np
import pandas as pd

from explainer_core.base import counted, number
from explainer_core.charts import ACCENT, MUTED, PRIMARY, Panel, clean, heading, plot, tooltips
from explainer_core.data import point_name
from explainer_core.models import class_axis

_STEPS = 12
_MAX_CLASSES = 3


def waterfalls(table: pd.DataFrame, axis: str) -> list[Panel]:
    if "class" not in table:
        return [_waterfall(table, f"Row {table['row'].iloc[0]}", axis)]
    likeliest = table.groupby("class")["prediction"].first().nlargest(_MAX_CLASSES).index
    cut = table["class"].nunique() > len(likeliest)
    return [
        _waterfall(
            table[table["class"] == label],
            f"Row {table['row'].iloc[0]}: {label}",
            class_axis(axis, label),
            f"One of its {_MAX_CLASSES} likeliest classes." if cut else "",
        )
        for label in likeliest
    ]


def _waterfall(table: pd.DataFrame, title: str, axis: str, remark: str = "") -> Panel:
    table = table.iloc[np.argsort(-table["estimate"].abs().to_numpy(), kind="stable")]
    first, count = table.iloc[0], len(table) if len(table) <= _STEPS else _STEPS - 1
    steps = {"offset": first["offset"]} if "offset" in table else {}
    steps |= {
        f"{cell['feature']} = {point_name(cell)}": cell["estimate"]
        for _, cell in table.iloc[:count].iterrows()
    }
    if count < len(table):
        steps[counted(len(table) - count, "other feature")] = table["estimate"].iloc[count:].sum()

    change = np.array(list(steps.values()))
    end = first["baseline"] + np.cumsum(change)
    ends = np.array([first["baseline"], first["prediction"]])
    names = ["baseline", *map(clean, steps), "prediction"]
    stops = np.append(ends, end)
    room = np.ptp(stops) or abs(ends[0]) or 1
    # The room on the right is for the figures.
    domain = [float(stops.min() - 0.04 * room), float(stops.max() + 0.3 * room)]
    scale = alt.Scale(domain=domain, nice=False, zero=False)
    y = alt.Y("name:N", scale=alt.Scale(domain=names), axis=alt.Axis(labelLimit=170), title=None)

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", scale=scale, title=clean(axis))

    links = plot(end=[ends[0], *end], name=names[:-1], next=names[1:])
    bars = plot(name=names[1:-1], start=end - change, end=end, estimate=change)
    colour = alt.condition("datum.estimate > 0", alt.value(ACCENT), alt.value(PRIMARY))
    figures = plot(
        name=names,
        end=[ends[0], *np.maximum(end, end - change), ends[1]],
        text=[
            number(ends[0]),
            *(("+" if c > 0 else "") + number(c) for c in change),
            number(ends[1]),
        ],
    )
    layers = [
        links.mark_rule(color=MUTED).encode(x=x("end"), y=y, y2="next:N"),
        bars.mark_bar(size=15).encode(
            x=x("start"), x2="end:Q", y=y, color=colour, tooltip=tooltips("name:N", "estimate:Q")
        ),
        plot(name=[names[0], names[-1]], end=ends)
        .mark_circle(size=70, opacity=1, color=MUTED)
        .encode(x=x("end"), y=y),
        figures.mark_text(align="left", dx=7, fontSize=11).encode(x=x("end"), y=y, text="text:N"),
    ]
    description = f"From a baseline of {number(ends[0])} to a {axis} of {number(ends[1])}."
    drawn = alt.layer(*layers, title=heading(title, remark), height=23 * len(names))
    return Panel(drawn, description, wide=True, row_level=True)
