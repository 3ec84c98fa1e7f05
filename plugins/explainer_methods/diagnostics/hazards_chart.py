"""Draws each effect of a Cox model over time, through its scaled Schoenfeld residuals."""

from typing import Any

import altair as alt
import pandas as pd

from explainer_core import Result
from explainer_core.charts import (
    GUIDE,
    HEIGHT,
    MUTED,
    PRIMARY,
    Panel,
    clean,
    heading,
    packed,
    plot,
    thinned,
    tooltips,
)

_TERMS, _DOTS = 6, 400


def over_time(result: Result) -> list[Panel]:
    curves, residuals = result.tables["over_time"], result.tables.get("residuals")
    tests = result.table[:-1].sort_values("p_value", kind="stable")
    panels: list[Panel] = []
    for test in tests.head(_TERMS).itertuples():
        p_value = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.2g}"
        remarks = [f"It changes ({p_value})." if test.failed else f"For a trend, {p_value}."]
        if not panels:
            remarks.append("The model assumes the dashed line. The band is 95%.")
            if len(tests) > _TERMS:
                remarks.append(f"The {_TERMS} least steady of {len(tests):,} terms are drawn.")
        curve = curves[curves["term"] == test.term]
        dots = None if residuals is None else residuals[residuals["term"] == test.term]
        drawn = _course(curve, dots, result.details["time"], remarks)
        panels.append(
            Panel(drawn, f"The effect of {test.term} over time.", row_level=dots is not None)
        )
    return panels


def _course(
    curve: pd.DataFrame, dots: pd.DataFrame | None, time: str, remarks: list[str]
) -> alt.LayerChart | alt.FacetChart:
    # Most events come early, and would crowd into a corner.
    is_skewed = curve["time"].max() > 5 * curve["time"].median()
    ticks: Any = [float(f"{curve['time'].max() * part:.1g}") for part in (0, 0.04, 0.15, 0.4, 0.8)]
    x = alt.X(
        "time:Q",
        title=clean(f"{time} (square-root scale)" if is_skewed else time),
        scale=alt.Scale(type="sqrt" if is_skewed else "linear", nice=False),
        axis=alt.Axis(values=ticks, format=",~r") if is_skewed else alt.Axis(),
    )

    def y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", title=curve["scale"].iloc[0], scale=alt.Scale(zero=False))

    line = plot(curve, **{name: name for name in ("time", "estimate", "lower", "upper")}).encode(
        x=x
    )
    constant = plot(constant=[curve["constant"].iloc[0]])
    layers = [
        line.mark_area(color=PRIMARY, opacity=0.16).encode(y=y("lower"), y2="upper:Q"),
        constant.mark_rule(**GUIDE).encode(y=y("constant")),
        line.mark_line(color=PRIMARY, strokeWidth=2).encode(
            y=y("estimate"), tooltip=tooltips("time:Q", "estimate:Q")
        ),
    ]
    if dots is not None:
        # A few far residuals would flatten the curve.
        low, high = curve["lower"].min(), curve["upper"].max()
        near = dots[dots["estimate"].between(2 * low - high, 2 * high - low)]
        shown, remark = thinned(near, _DOTS)
        if len(near) < len(dots):
            remarks = [
                *remarks,
                f"Off the chart: {len(dots) - len(near):,} of {len(dots):,} events.",
            ]
        remarks = [*remarks, remark]
        points = packed(shown, time="time", estimate="estimate")
        layers.insert(
            0, points.mark_circle(size=14, opacity=0.45, color=MUTED).encode(x=x, y=y("estimate"))
        )
    title = heading(f"Effect of {curve['term'].iloc[0]} over time", *remarks)
    return alt.layer(*layers, title=title, height=HEIGHT)
