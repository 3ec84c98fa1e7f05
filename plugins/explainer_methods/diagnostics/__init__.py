"""Checks of a fit's assumptions, from its residuals and its design."""

import attrs

from explainer_core.base import RowLimit
from explainer_core.linear import FITTED_MEANS
from explainer_core.plugin import EVERY_TASK, Method, Section, hookimpl, option


@attrs.frozen(kw_only=True)
class Diagnostics:
    order_by: str | None = option(
        None,
        "The column that puts the rows in time order, for the autocorrelation. By default a date "
        "that differs in every row, or else the table's own order.",
    )
    max_rows: RowLimit | None = option(
        2_000, "List and draw the residuals of a sample of this many rows.", at_least=1
    )


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="diagnostics",
            summary="Checks of a GAM, GLM or Cox model: its residuals and its assumptions.",
            reading="If the model is right, the residuals show no pattern: they scatter evenly "
            "around each dashed line, and do not resemble their neighbours.",
            options=Diagnostics,
            compute="explainer_methods.diagnostics.compute:compute",
            chart="explainer_methods.diagnostics.chart:chart",
            tasks=EVERY_TASK,
            needs=(FITTED_MEANS,),
            section=Section(chapter="model", order=15, folded=True),
            keys=("check", "term"),
        )
    ]
