"""The summary of an additive model, and each of its smooths."""

from typing import TYPE_CHECKING, Any

import attrs

from explainer_core.base import GridSpec, Level, RowLimit
from explainer_core.plugin import SMOOTHS, Method, Section, hookimpl, option

if TYPE_CHECKING:
    from explainer_core import Context


@attrs.frozen(kw_only=True)
class SmoothTerms:
    grid: GridSpec | None = option(
        None,
        "How many even steps to draw a smooth at, or the values by feature. By default 40, and "
        "more for a curve with many bends.",
    )
    level: Level = option(0.95, "The level of the bands.", above=0, below=1)
    residuals: bool = option(True, "Add partial residuals, which show single rows of the data.")
    max_rows: RowLimit | None = option(
        2_000, "Give partial residuals for a sample of this many rows.", at_least=1
    )


def plan(context: Context) -> dict[str, Any]:
    # Residuals of two classes fall into two bands, which say little and crowd the curves.
    return {"residuals": not context.model.task.has_positive_class}


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="smooth_terms",
            summary="A GAM's summary as mgcv gives it, and each smooth with its band.",
            reading="Each curve is what one feature adds to the prediction, centred on zero. An "
            "edf of 1 is a straight line and more means more bends; a small p-value says that the "
            "curve is not flat. Any dots are the curve plus each row's residual.",
            options=SmoothTerms,
            compute="explainer_methods.smooth_terms.compute:compute",
            chart="explainer_methods.smooth_terms.chart:chart",
            needs=(SMOOTHS,),
            section=Section(chapter="effects", order=20, plan=plan),
        )
    ]
