"""A number for each pair of names."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from explainer_core.charts.limits import features_shown
from explainer_core.charts.style import estimate_axis, heading, plot, tooltips
from explainer_core.charts.text import clean


def heatmap(
    table: pd.DataFrame,
    *,
    title: str,
    legend: str,
    rows: Sequence[object],
    columns: Sequence[object],
    y: str = "feature",
    x: str = "feature_2",
    value: str = "estimate",
    y_title: str | None = None,
    x_title: str | None = None,
    remark: str = "",
    reverse: bool = False,
    top: int = 25,
) -> alt.Chart:
    """Cells for the first `top` rows and columns. Darker is larger, or smaller if reversed."""
    if y == "feature":
        top = features_shown(top)
    ticks: dict[str, Any] = {} if estimate_axis(legend) is alt.Undefined else {"format": "%"}
    longest = max(len(rows), len(columns))
    cut = f"The first {top} of {longest:,} are shown." if longest > top else ""
    rows, columns = rows[:top], columns[:top]
    # Where they crowd, a grid's points may be skipped, but features must all be named.
    is_crowded, is_named = len(columns) > 16, x == "feature_2"
    table = table[table[y].isin(rows) & table[x].isin(columns)]
    return (
        plot(table, row=y, column=x, estimate=value)
        .mark_rect()
        .encode(
            x=alt.X(
                "column:N",
                scale=alt.Scale(domain=[clean(name) for name in columns]),
                axis=alt.Axis(
                    labelAngle=-90 if is_crowded and is_named else -45,
                    labelOverlap=is_crowded and not is_named,
                ),
                title=x_title and clean(x_title),
            ),
            y=alt.Y(
                "row:N",
                scale=alt.Scale(domain=[clean(name) for name in rows]),
                title=y_title and clean(y_title),
            ),
            color=alt.Color(
                "estimate:Q",
                scale=alt.Scale(scheme="blues", reverse=reverse),
                legend=alt.Legend(title=clean(legend), orient="bottom", titleLimit=420, **ticks),
            ),
            tooltip=tooltips(
                "row:N",
                "column:N",
                "estimate:Q",
                row=y_title or y,
                column=x_title or x,
                estimate=legend,
            ),
        )
        .properties(title=heading(title, remark, cut), height=max(90, 22 * len(rows)))
    )
