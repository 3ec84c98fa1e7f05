"""Predictions against the truth."""

import attrs

from explainer_core.base import RowLimit
from explainer_core.plugin import EVERY_TASK, JUDGED_ROWS, Method, Section, hookimpl, option


@attrs.frozen(kw_only=True)
class Predictions:
    bins: int = option(
        10, "The most bins of like predictions in the calibration table.", at_least=1, at_most=1000
    )
    out_of_bag: bool = option(True, "Prefer out-of-bag rows to held-out ones, if there are both.")
    cross_validate: bool = option(True, "With neither, refit the model to predict its rows.")
    max_rows: RowLimit | None = option(None, "Use a sample of this many rows.", at_least=1)


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="predictions",
            title="Predictions against the truth",
            summary="Out-of-bag or held-out predictions, with calibration and the confusion table.",
            reading="A good model keeps to the diagonal. In the calibration chart, a dot above the "
            "dashed line means that those rows were predicted too low, and one below too high.",
            options=Predictions,
            compute="explainer_methods.predictions.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.predictions.chart:chart",
            section=Section(
                chapter="performance", order=20, plan=lambda _: {"max_rows": JUDGED_ROWS}
            ),
        )
    ]
