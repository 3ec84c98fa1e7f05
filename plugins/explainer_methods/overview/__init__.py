"""An overview of the data, with no model in it."""

import attrs

from explainer_core.base import FeatureNames, Level, Names, RowLimit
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


@attrs.frozen(kw_only=True)
class KaplanMeier:
    by: Names = option((), "Columns by whose levels, or thirds, the rows get a curve each.")
    level: Level = option(0.95, "The level of the bands.", above=0, below=1)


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
            ignores_model=True,
            chart="explainer_methods.overview.chart:chart",
            section=Section(
                chapter="data", order=10, plan=lambda _: {"top": 6, "pairs": 5}, folded=True
            ),
        ),
        Method(
            name="kaplan_meier",
            title="Survival over time",
            summary="Kaplan-Meier curves with bands and numbers at risk, overall or by groups.",
            reading="These are the data, with no model: the share of rows that have not yet had "
            "the event, allowing for those whose follow-up ended first. Trust a curve less where "
            "few rows are at risk.",
            options=KaplanMeier,
            compute="explainer_methods.overview.lifetimes:compute",
            tasks=("survival",),
            chart="explainer_methods.overview.lifetime_chart:chart",
            section=Section(chapter="data", order=5, headline=1),
            ignores_model=True,
        ),
    ]
