"""Performance: how well the model predicts rows that it has not seen."""

from collections.abc import Mapping
from typing import Literal

import attrs

from explainer_core.base import Level, RowLimit
from explainer_core.plugin import EVERY_TASK, JUDGED_ROWS, Method, Section, hookimpl, option


@attrs.frozen(kw_only=True)
class Performance:
    out_of_bag: bool = option(True, "Prefer out-of-bag rows to held-out ones, if there are both.")
    cross_validate: bool = option(
        True,
        "With neither, refit the model to score it. False scores the rows that it was fitted on.",
    )
    costs: Mapping[Literal["false_positive", "false_negative"], float] | None = option(
        None, "What a false_positive and a false_negative cost, to find the best cut-off."
    )
    level: Level = option(0.95, "The level of the intervals.", above=0, below=1)
    max_rows: RowLimit | None = option(None, "Score a sample of this many rows.", at_least=1)


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="performance",
            summary="Error and accuracy, on rows that the fit did not see, against a plain guess.",
            reading="Judge each figure against its baseline, which is what ignoring every feature "
            "would score. The source says which rows were scored.",
            options=Performance,
            compute="explainer_methods.performance.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.performance.chart:chart",
            section=Section(
                chapter="performance",
                order=10,
                plan=lambda _: {"max_rows": JUDGED_ROWS},
                headline=True,
            ),
            overlays=True,
            partitions=True,
            scores=True,
        )
    ]
