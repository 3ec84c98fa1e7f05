"""Draws the residuals: against the normal, against the prediction, and against their past."""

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
from explainer_methods.diagnostics.hazards_chart import over_time

_DOTS, _BINS = 1000, 12


def chart(result: Result) -> list[Panel]:
    tables, name = result.tables, result.details["residual"]
    if "over_time" in tables:
        return over_time(result)
    panels = []
    if "residuals" in tables:
        drawn = _quantiles(tables["quantiles"], name)
        panels.append(Panel(drawn, f"Each {name} against the normal's.", row_level=True))
        drawn = _against_prediction(tables["residuals"], name, result.details["prediction"])
        panels.append(Panel(drawn, f"Each {name} against its prediction.", row_level=True))
    if "autocorrelation" in tables:
        drawn = _lags(tables["autocorrelation"])
        panels.append(Panel(drawn, "The correlation of the residuals at each lag."))
    return panels


def _quantiles(table: pd.DataFrame, name: str) -> alt.LayerChart | alt.FacetChart:
    x = alt.X("expected:Q", title="normal quantile")
    base = packed(table, **{column: column for column in table}).encode(x=x)
    return alt.layer(
        base.mark_area(color=MUTED, opacity=0.25).encode(y="lower:Q", y2="upper:Q"),
        base.mark_line(**GUIDE, strokeWidth=1).encode(y="expected:Q"),
        base.mark_circle(color=PRIMARY, size=16, opacity=0.9).encode(
            y=alt.Y("estimate:Q", title=name), tooltip=tooltips("expected:Q", "estimate:Q")
        ),
        title=heading("Residuals against the normal", "The band holds 95% at each rank."),
        height=HEIGHT,
    )


def _against_prediction(
    table: pd.DataFrame, name: str, axis: str
) -> alt.LayerChart | alt.FacetChart:
    dots, remark = thinned(table, _DOTS)
    fields = {"prediction": "prediction", "estimate": "estimate"}
    bins = table["prediction"].rank(pct=True) * min(_BINS, max(len(table) // 15, 2))
    means = table.groupby((bins - 1e-9) // 1)[list(fields)].mean()
    place = {
        "x": alt.X("prediction:Q", title=clean(axis), scale=alt.Scale(zero=False)),
        "y": alt.Y("estimate:Q", title=name),
    }
    return alt.layer(
        packed(dots, **fields).mark_circle(size=14, opacity=0.45, color=MUTED).encode(**place),
        plot(estimate=[0.0]).mark_rule(**GUIDE).encode(y=place["y"]),
        plot(means, **fields).mark_line(color=PRIMARY, strokeWidth=2).encode(**place),
        title=heading("Residuals against the prediction", f"The line is their mean. {remark}"),
        height=HEIGHT,
    )


def _lags(table: pd.DataFrame) -> alt.LayerChart | alt.FacetChart:
    limit, y = float(table["limit"].iloc[0]), alt.Y("estimate:Q", title="correlation")
    x = alt.X("lag:Q", title="rows apart", axis=alt.Axis(tickMinStep=1), scale=alt.Scale(padding=6))
    bars = plot(table, lag="lag", estimate="estimate").mark_bar(color=PRIMARY, size=6)
    return alt.layer(
        bars.encode(x=x, y=y, tooltip=tooltips("lag:Q", "estimate:Q")),
        plot(estimate=[-limit, limit]).mark_rule(**GUIDE).encode(y=y),
        title=heading("Autocorrelation", "Chance stays between the lines 95% of the time."),
        height=HEIGHT,
    )
