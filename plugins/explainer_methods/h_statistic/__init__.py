"""Friedman's H: how much of a model's effects comes from features acting together."""

from typing import TYPE_CHECKING, Any

import attrs

from explainer_core.base import TEST_HELP, FeatureNames, RowLimit
from explainer_core.plugin import (
    ADDITIVE,
    EVERY_TASK,
    TREES,
    Method,
    Scale,
    Section,
    hookimpl,
    option,
)

if TYPE_CHECKING:
    from explainer_core import Context


@attrs.frozen(kw_only=True)
class HStatistic:
    features: FeatureNames | None = option(
        None, "The features to pair with each other. A single one is paired with the `top` others."
    )
    top: int = option(
        6, "Without `features`, pair this many: those that interact most.", at_least=2, at_most=50
    )
    scale: Scale = option("link", "The scale on which effects should add up.")
    max_rows: RowLimit | None = option(
        180, "Use a sample of this many rows. The work grows with its square.", at_least=2
    )
    test: bool = option(False, TEST_HELP)


def plan(context: Context) -> dict[str, Any] | None:
    names = context.schema.names
    additive = {names[at] for at in context.model.get(ADDITIVE) or ()}
    if len(names) - len(additive) < 2 or len(context.rows) < 2:
        return None
    leading = [name for name in context.leading_features(len(names)) if name not in additive]
    count = 5 if context.model.get(TREES) is None else 6
    return {"features": leading[:count], "max_rows": 100, "test": True}


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="h_statistic",
            title="Interaction strength",
            summary="Friedman's H for pairs of features, and for each feature with all the others.",
            reading="Strength is how far predictions typically stray from the sum of the separate "
            "effects. A bar shows H, which sets that against the joint effect: at 0 the effects "
            "simply add up, and near 1 the features matter only together.",
            options=HStatistic,
            compute="explainer_methods.h_statistic.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.h_statistic.chart:chart",
            section=Section(chapter="interactions", order=10, plan=plan, folded=True),
        )
    ]
