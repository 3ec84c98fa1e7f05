"""Draws ratios against each feature, with a line at 1."""

from explainer_core import Result
from explainer_core.charts import Panel, curve_panels


def chart(result: Result) -> list[Panel]:
    table = result.table
    axis = result.details["axis" if "model" in table else "measure"]
    return curve_panels(table, axis=axis, rule=1)
