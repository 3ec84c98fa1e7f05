"""Draws interaction strengths as bars, with H written beside each."""

import pandas as pd

from explainer_core import Result
from explainer_core.charts import Panel, plot, ranking

_SHOWN = 10


def chart(result: Result) -> list[Panel]:
    pairs, overall = result.table, result.tables["overall"]
    pairs = pairs.assign(feature=_short(pairs["feature"]) + " × " + _short(pairs["feature_2"]))
    if pairs["feature"].nunique() < len(result.table.groupby(["feature", "feature_2"])):
        pairs["feature"] = result.table["feature"] + " × " + result.table["feature_2"]
    unit = result.details["axis"]
    return [_bars(pairs, "Pairs", unit), _bars(overall, "Each feature with all others", unit)]


def _short(names: pd.Series) -> pd.Series:
    """Labels are cut from the right, which would hide the second name behind a long first one."""
    return names.where(names.str.len() <= 11, names.str[:10] + "…")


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
        bars.layer = [*bars.layer, labels.encode(x="estimate:Q", y="name:N", text="text:N")]
    return Panel(bars, f"{title}: interaction strength, greatest for {table['feature'].iloc[0]}.")
