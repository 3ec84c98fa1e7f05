"""Which pairs of features act together, beyond what chance and their separate effects explain."""

from typing import TYPE_CHECKING, Any

import attrs

from explainer_core.base import FeatureNames, Level, RowLimit
from explainer_core.plugin import ADDITIVE, EVERY_TASK, Method, Section, hookimpl, option

if TYPE_CHECKING:
    from explainer_core import Context


@attrs.frozen(kw_only=True)
class Interactions:
    features: FeatureNames | None = option(
        None, "The features to pair with each other. By default the eight leading drivers."
    )
    level: Level = option(0.99, "The level of the test.", above=0.5, below=1)
    max_rows: RowLimit | None = option(5_000, "Use a sample of this many rows.", at_least=10)


def plan(context: Context) -> dict[str, Any] | None:
    interacting = len(context.schema.features) - len(context.model.get(ADDITIVE) or ())
    return {} if interacting > 1 and context.has_skill() else None


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="interactions",
            title="Pairs that act together",
            summary="A test of each pair of drivers against the sum of their separate effects.",
            reading="A bar is the share of the variation that a pair explains beyond the separate "
            "effects of all the drivers.",
            options=Interactions,
            compute="explainer_methods.interactions.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.interactions.chart:chart",
            section=Section(chapter="interactions", order=5, plan=plan, headline=1),
            judges="pairs",
        )
    ]
