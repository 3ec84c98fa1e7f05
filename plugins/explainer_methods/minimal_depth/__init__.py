"""Minimal depth: how near the root the trees first split on a feature, alone or under another."""

from typing import TYPE_CHECKING, Any, Literal

import attrs

from explainer_core.base import FeatureNames
from explainer_core.plugin import EVERY_TASK, TREES, Method, Section, hookimpl, option

if TYPE_CHECKING:
    from explainer_core import Context


@attrs.frozen(kw_only=True)
class MinimalDepth:
    rule: Literal["theorem", "legacy"] = option(
        "theorem",
        'How the threshold is derived. "legacy" repeats a slip in randomForestSRC before 3.5.0, '
        "to reproduce published work; it selects too many features.",
    )
    conservative: bool = option(
        False, "Derive the threshold from one tree of average shape, rather than from each tree."
    )
    one_se: bool = option(False, "Raise the threshold by one standard error.")
    shuffles: int = option(
        0,
        "Refit a forest to this many shuffled targets, such as 39, and select the features that "
        "lie clearly above their own depth in those.",
        at_least=0,
        at_most=10_000,
    )
    test: bool = option(
        False, "Select only what a test bears out. It may take refits. A report does."
    )


@attrs.frozen(kw_only=True)
class DepthInteractions:
    features: FeatureNames | None = option(
        None, "The matrix's rows and columns. By default all features."
    )


def plan(context: Context) -> dict[str, Any] | None:
    return {"test": True} if len(context.schema.features) > 1 else None


def plan_interactions(context: Context) -> dict[str, Any] | None:
    if len(context.schema.features) < 3 or not context.model.require(TREES).averaged:
        return None
    return {"features": context.leading_features(12)}


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="minimal_depth",
            summary="How near the root the trees first split on each feature.",
            reading="Features that the trees split on early lie to the left. The dashed line is "
            "the depth that a feature picked by chance would have. Depth favours features with "
            "many distinct values, so read it beside variable importance.",
            options=MinimalDepth,
            compute="explainer_methods.minimal_depth.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.minimal_depth.chart:chart",
            needs=(TREES,),
            section=Section(chapter="importance", order=20, plan=plan, folded=True),
            ranks_features=True,
        ),
        Method(
            name="depth_interactions",
            title="Interactions by depth",
            summary="How soon the trees split on one feature after a split on another.",
            reading="A dark cell means that a split on the row's feature is soon followed by one "
            "on the column's. Important features are dark throughout and two-valued ones pale, so "
            "look for cells that stand out from their row and column. The diagonal is each "
            "feature's own depth.",
            options=DepthInteractions,
            compute="explainer_methods.minimal_depth.interactions:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.minimal_depth.chart:interactions_chart",
            needs=(TREES,),
            section=Section(chapter="interactions", order=20, plan=plan_interactions, folded=True),
        ),
    ]
