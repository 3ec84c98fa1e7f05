"""Each segment's error, its outcomes beside its predictions, and any rates."""

from collections.abc import Mapping
from typing import Any

from explainer_core import Result
from explainer_core.charts import Panel, ranking
from explainer_methods.segments.figures import RATES, solid


def chart(result: Result) -> list[Panel]:
    table, error = result.table, result.details["error"]
    if table.empty:
        return []

    # The interval of a handful of rows would set the scale for all the others.
    drawn_segments = solid(table.drop_duplicates("segment"))["segment"]
    few = table["segment"].nunique() - len(drawn_segments)
    aside = f"Segments too small to draw, but in the table: {few:,}." if few else ""
    table = table[table["segment"].isin(drawn_segments)]

    def panel(metrics: Mapping[str, str], title: str, axis: str, **looks: Any) -> Panel:
        part = table[table["metric"].isin(metrics)]
        part = part.assign(figure=part["metric"].map(metrics))
        series = "figure" if len(metrics) > 1 else None
        looks["remark"] = f"{looks.get('remark', '')} {aside}".strip()
        drawn = ranking(part, name="segment", title=title, axis=axis, series=series, **looks)
        return Panel(drawn, f"{title} in each segment.", wide=True)

    usual = {"rule": result.details["usual"], "remark": "Dashed: all rows."}
    panels = [panel({"loss": error}, "Error", error, **usual)]
    if "class" not in table:
        both = {"actual": "observed", "predicted": "predicted"}
        panels.append(panel(both, "Observed and predicted", result.axis, bars=False, zero=False))
    if (table["metric"] == "share_flagged_ratio").any():
        panels.append(panel(RATES, "Rows flagged", "share of rows flagged", bars=False))
    return panels
