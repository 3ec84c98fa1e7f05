"""Draws accumulated local effects as curves around zero."""

from explainer_core import Result
from explainer_core.charts import Panel, curve_panels


def chart(result: Result) -> list[Panel]:
    return curve_panels(result.table, axis=result.axis, rule=0)
