"""Draws interaction strengths as bars, with H written beside each."""

import pandas as pd

from explainer_core import Result
from explainer_core.charts import Panel, plot, ranking

_SHOWN = 10


def chart(result: Result) -> list[Panel]:
    pairs, overall = result.table, result.tables["overall"]
    pairs = pairs.assign(feature=pairs["feature"] + " × " + pairs["feature_2"])
    unit = result.axis
    return [_bars(pairs, "Pairs", unit), _bars(overall, "Each feature with all others", unit)]


def _bars(table: pd.DataFrame, title: str, unit: str) -> Panel:
    by_class, longest = "class" in table, float(table["strength"].max())
    bars = ranking(
        table,
        title=title,
        axis="interaction strength",
        value="strength",
        series="class" if by_class else None,
        remark=f"In units of the {unit}.",
        domain=[0, longest * (1.05 if by_class else 1.45) or 1],
        top=_SHOWN,
    )
    if not by_class:
        shown = table.head(_SHOWN)
        text = shown["estimate"].map("H {:.2f}".format)
        labels = plot(shown, name="feature", estimate="strength", text=text)
        labels = labels.mark_text(align="left", dx=4, fontSize=10)
        y = bars.layer[0].encoding.y
        bars.layer = [*bars.layer, labels.encode(x="estimate:Q", y=y, text="text:N")]
    return Panel(bars, f"{title}: interaction strength, greatest for {table['feature'].iloc[0]}.")
