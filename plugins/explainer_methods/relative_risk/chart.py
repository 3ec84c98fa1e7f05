"""Draws ratios against each feature, with a line at 1."""

import attrs

from explainer_core import Result
from explainer_core.charts import Panel, curve_panels

_WARNING = "gamRR's limits, not a confidence interval."


def chart(result: Result) -> list[Panel]:
    table = result.table
    axis = result.axis if "model" in table else result.details["measure"]
    panels = curve_panels(table, axis=axis, rule=1)
    if result.details["style"] == "gamrr":
        # A chart may travel without its page, so it carries the warning itself.
        for title in (panel.chart.title for panel in panels):
            title["subtitle"] = [_WARNING, *title.to_dict().get("subtitle", [])]
    return [attrs.evolve(panel, row_level="table" in result.row_level) for panel in panels]
