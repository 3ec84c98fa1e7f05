"""An overview of the data, with no model in it."""

import attrs

from explainer_core.base import FeatureNames, RowLimit
from explainer_core.base import Names as Names
from explainer_core.plugin import EVERY_TASK, Method, Section, hookimpl, option


@attrs.frozen(kw_only=True)
class Overview:
    features: FeatureNames | None = option(
        None, "The columns to describe beside the target. By default the model's features."
    )
    top: int = option(
        12,
        "How many features to set against the target: those most associated with it.",
        at_least=1,
        at_most=50,
    )
    pairs: int = option(
        7, "How many numeric columns the pairs plot holds. 0 leaves it out.", at_least=0, at_most=10
    )
    max_rows: RowLimit | None = option(
        100_000, "Make the charts from a sample of this many rows. The table uses all.", at_least=1
    )


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="overview",
            title="Overview of the data",
            summary="A summary table, each feature against the target, and a pairs plot.",
            reading="These are the data as they stand, with no model. A trend here may be owed to "
            "other features that change along with this one.",
            options=Overview,
            compute="explainer_methods.overview.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.overview.chart:chart",
            section=Section(
                chapter="data", order=10, plan=lambda _: {"top": 6, "pairs": 5}, folded=True
            ),
        )
    ]
