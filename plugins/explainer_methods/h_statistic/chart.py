"""Draws H as bars, with the interaction's strength written beside each."""

import altair as alt
import pandas as pd

from explainer_core import Result
from explainer_core.base import number
from explainer_core.charts import Panel, features_shown, plot, ranking

_SHOWN = 10


def chart(result: Result) -> list[Panel]:
    pairs, overall = result.table, result.tables["overall"]
    pairs = pairs.assign(feature=pairs["feature"] + " × " + pairs["feature_2"])
    unit = result.axis
    return [_bars(pairs, "Pairs", unit), _bars(overall, "Each feature with all others", unit)]


def _bars(table: pd.DataFrame, title: str, unit: str) -> Panel:
    by_class, most = "class" in table, features_shown(_SHOWN)
    shown = table[table["feature"].isin(table["feature"].unique()[:most])]
    figures = "" if by_class else f" Figures are strengths, in units of the {unit}."
    bars = ranking(
        table,
        title=title,
        axis="Friedman's H",
        series="class" if by_class else None,
        remark=f"The strongest come first.{figures}",
        domain=[0, float(shown["estimate"].max()) * (1.05 if by_class else 1.45) or 1],
        top=most,
    )
    if not by_class:
        text = [number(strength, 2) for strength in shown["strength"]]
        labels = plot(shown, name="feature", estimate="estimate", text=text)
        labels = labels.mark_text(align="left", dx=4, fontSize=10)
        place = {"x": alt.X("estimate:Q"), "y": bars.layer[0].encoding.y}
        bars.layer = [*bars.layer, labels.encode(text=alt.Text("text:N"), **place)]
    return Panel(bars, f"{title}: Friedman's H. The strongest is {table['feature'].iloc[0]}.")
