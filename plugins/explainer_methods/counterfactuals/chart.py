"""Draws each option: its changes in words, and where they take the prediction."""

import altair as alt
import pandas as pd

from explainer_core import Result
from explainer_core.base import Units
from explainer_core.charts import (
    GUIDE,
    MAX_PANELS,
    MUTED,
    PRIMARY,
    Panel,
    clean,
    heading,
    layered,
    plot,
    tooltips,
)

_LONGEST_LINE = 44


def chart(result: Result) -> list[Panel]:
    table, goals = result.table, result.tables["goals"].set_index("row")
    options = list(table.groupby(["row", "option"], sort=False))
    cut = ""
    if len(options) > MAX_PANELS:
        cut = f"The first {MAX_PANELS} of {len(options):,} options."
    panels: list[Panel] = []
    for (row, number), lines in options[:MAX_PANELS]:
        goal, ends = goals.loc[row], table["prediction"][table["row"] == row]
        title = f"{goal['label']}: option {number}"
        panels.append(_option(lines, goal, ends, title, "" if panels else cut))
    # A row with no option still shows where it stands.
    for _, goal in goals[goals["n_options"] == 0].head(MAX_PANELS - len(panels)).iterrows():
        verdict = "already there" if goal["already"] else "no change found"
        title = f"{goal['label']}: {verdict}"
        panels.append(_option(table.iloc[:0], goal, table["prediction"].iloc[:0], title, ""))
    return panels


def _in_lines(lines: pd.DataFrame) -> list[str]:
    """A long change has its name on one line and its values on the next, so that none is cut."""
    texts = []
    for name, change in zip(lines["feature"], lines["change"], strict=True):
        texts += [change] if len(change) <= _LONGEST_LINE else [name, change[len(name) + 1 :]]
    return texts


def _option(
    lines: pd.DataFrame, goal: pd.Series, others: pd.Series, title: str, remark: str
) -> Panel:
    units, edges = Units(goal["axis"]), goal[["edge", "edge_2"]].dropna().astype(float).tolist()
    ends = [goal["prediction"], *lines["prediction"].head(1)]
    span = units.factor * pd.Series([*ends, *others, *edges])
    room = 0.15 * (span.max() - span.min()) or 1
    scale = alt.Scale(domain=[span.min() - room, span.max() + room], nice=False, zero=False)
    x = alt.X("x:Q", scale=scale, title=clean(units.title))
    texts = units.amounts(*ends, *edges)[: len(ends)]
    points = plot(
        x=[units.factor * end for end in ends],
        prediction=texts,
        when=["now", "changed"][: len(ends)],
    )
    is_now = "datum.when == 'now'"
    colour = alt.condition(is_now, alt.value(MUTED), alt.value(PRIMARY))
    layers = [
        plot(x=[units.factor * edge for edge in edges]).mark_rule(**GUIDE).encode(x=x),
        points.mark_line(color=PRIMARY, strokeWidth=2).encode(x=x),
        points.mark_circle(size=110, opacity=1).encode(
            x=x, color=colour, tooltip=tooltips("when:N", "prediction:N")
        ),
        points.transform_calculate(text=f"({is_now} ? 'now ' : '') + datum.prediction")
        .mark_text(dy=alt.ExprRef(f"{is_now} ? 15 : -14"), fontSize=11)
        .encode(x=x, text="text:N"),
    ]
    drawn = layered(*layers, title=heading(title, *_in_lines(lines), remark), height=56)
    description = f"{title}. {'; '.join(lines['change'])}. The {units.axis}: {' to '.join(texts)}."
    return Panel(drawn, description, row_level=True)
