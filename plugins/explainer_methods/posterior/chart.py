"""Draws posterior densities, pairs of draws and the predictive check."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from explainer_core import Result
from explainer_core.base import counted, number
from explainer_core.charts import (
    ACCENT,
    GUIDE,
    MUTED,
    PRIMARY,
    Panel,
    clean,
    heading,
    plot,
    tooltips,
)
from explainer_core.data import even_steps

MAX_COEFFICIENTS = 9
MAX_ROWS = 200


def densities(result: Result) -> list[Panel]:
    summary, symbols = result.tables["summary"], result.details["symbols"]
    coefficients = summary[~summary["term"].isin(list(symbols))]
    clarity = (coefficients["estimate"] / coefficients["se"]).abs()
    hidden = clarity.sort_values(ascending=False).index[MAX_COEFFICIENTS:]
    remark = (
        f"The {MAX_COEFFICIENTS} clearest of {len(clarity):,} coefficients are shown; name others "
        "in terms."
    )
    return [
        _density(result.table, row, symbols, remark if len(hidden) and at == 0 else "")
        for at, row in enumerate(summary.drop(hidden).itertuples())
    ]


def _density(table: pd.DataFrame, row: Any, symbols: dict[str, str], remark: str) -> Panel:
    curve, title = table[table["term"] == row.term], symbols.get(row.term, row.term)
    values, heights = curve["value"].to_numpy(), curve["estimate"].to_numpy()
    ends = np.clip([row.lower, row.upper], values[0], values[-1])
    inside = np.sort([*ends, *values[(values > ends[0]) & (values < ends[1])]])
    place = {
        "x": _axis(alt.X, "x", None, nice=False),
        "y": alt.Y("y:Q", axis=None, stack=None),
    }
    layers = [
        plot(x=inside, y=np.interp(inside, values, heights))
        .mark_area(color=PRIMARY, opacity=0.3)
        .encode(**place),
        plot(x=values, y=heights)
        .mark_line(color=PRIMARY)
        .encode(tooltip=tooltips("x:Q", "y:Q", x=title, y="density"), **place),
    ]
    if row.term not in symbols and values[0] < 0 < values[-1]:
        layers.append(plot(x=[0.0]).mark_rule(**GUIDE).encode(x=place["x"]))
    figures = f"mean {number(row.estimate)}, interval {number(row.lower)} to {number(row.upper)}"
    chart = alt.layer(*layers, title=heading(title, f"{figures.capitalize()}.", remark), height=110)
    return Panel(chart, f"The posterior density of {title}: {figures}.")


def pairs(result: Result) -> list[Panel]:
    draws = result.tables["draws"].pivot(index="draw", columns="term", values="value")
    symbols, panels = result.details["symbols"], []
    drawn = result.table[result.table[["term", "term_2"]].isin(list(draws)).all(axis=1)]
    for row in drawn.head(result.details["top"]).itertuples():
        across, up = (symbols.get(term, term) for term in (row.term, row.term_2))
        shown = f"{len(draws):,} of {result.details['n_draws']:,} draws"
        chart = (
            plot(x=draws[row.term], y=draws[row.term_2])
            .mark_circle(color=PRIMARY, size=18, opacity=0.5)
            .encode(
                x=_axis(alt.X, "x", across),
                y=_axis(alt.Y, "y", up),
                tooltip=tooltips("x:Q", "y:Q", x=across, y=up),
            )
            .properties(title=heading(f"Correlation {row.estimate:.2f}", shown), height=200)
        )
        panels.append(Panel(chart, f"Posterior draws of {up} against {across}."))
    return panels


def predictive_check(result: Result) -> list[Panel]:
    name, beyond = result.details["target"], result.details["beyond"]
    fields = ("value", "observed", "estimate", "lower", "upper")
    bins = alt.Chart().encode(x=_axis(alt.X, "value", name, nice=False))

    def share(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", title="share of rows", axis=alt.Axis(format="~%", tickCount=5))

    histogram = alt.layer(
        bins.mark_area(color=PRIMARY, opacity=0.2).encode(y=share("lower"), y2="upper:Q"),
        bins.mark_line(color=PRIMARY).encode(y=share("estimate")),
        bins.mark_circle(color=ACCENT, size=45, opacity=1).encode(
            y=share("observed"),
            tooltip=tooltips(*(f"{field}:Q" for field in fields), value=name, estimate="share"),
        ),
        data=plot(result.table, **{field: field for field in fields}).data,
        title=heading(
            f"Distribution of {name}",
            "Dots are observed; the line and band are simulated.",
            f"Beyond this range: {counted(beyond, 'row')}." if beyond else "",
        ),
        height=240,
    )
    panels = [Panel(histogram, f"The observed and the simulated distribution of {name}.")]
    if "rows" in result.tables:
        panels.append(_by_row(result.tables["rows"], name))
    return panels


def _by_row(rows: pd.DataFrame, name: str) -> Panel:
    remark = f"{MAX_ROWS} of {len(rows):,} rows are shown." if len(rows) > MAX_ROWS else ""
    rows = rows.iloc[even_steps(len(rows), MAX_ROWS)]
    rows = rows.assign(inside=rows["observed"].between(rows["lower"], rows["upper"]))
    base = alt.Chart().encode(x=_axis(alt.X, "estimate", f"predicted {name}"))
    chart = alt.layer(
        base.mark_rule(color=MUTED, opacity=0.4).encode(
            y=_axis(alt.Y, "lower", name), y2="upper:Q"
        ),
        base.mark_circle(size=28, opacity=0.9).encode(
            y=_axis(alt.Y, "observed", name),
            color=alt.condition("datum.inside", alt.value(PRIMARY), alt.value(ACCENT)),
            tooltip=tooltips(
                "row:N",
                "observed:Q",
                "estimate:Q",
                observed=f"observed {name}",
                estimate=f"predicted {name}",
            ),
        ),
        data=plot(rows, **{field: field for field in rows}).data,
        title=heading(
            "Rows and their intervals", "Orange dots lie outside their interval.", remark
        ),
        height=240,
    )
    return Panel(chart, f"Each row's {name} and its predictive interval.", row_level=True)


def _axis(channel: Any, field: str, title: str | None, nice: bool = True) -> Any:
    axis = alt.Axis(title=title and clean(title), tickCount=5)
    return channel(f"{field}:Q", axis=axis, scale=alt.Scale(zero=False, nice=nice))
