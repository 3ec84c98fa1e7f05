"""The rankings by minimal depth and by variable importance, against each other."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs

from explainer_core.plugin import EVERY_TASK, TREES, Method, Section, hookimpl, option

if TYPE_CHECKING:
    from explainer_core import Context


@attrs.frozen(kw_only=True)
class DepthVsVimp:
    vimp: Mapping[str, Any] | None = option(None, 'Options for vimp, such as {"noise": "anti"}.')
    minimal_depth: Mapping[str, Any] | None = option(None, "Options for minimal_depth.")


def plan(context: Context) -> dict[str, Any] | None:
    """The options of the report's own two sections, so that their results are used again."""
    if len(context.schema.features) < 3:
        return None
    options = {}
    for method in ("vimp", "minimal_depth"):
        if (result := context.section(method)) is None:
            return None
        options[method] = {**result.provenance["options"], "seed": result.provenance["seed"]}
    return options


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="depth_vs_vimp",
            title="Depth against importance",
            summary="Each feature's rank by minimal depth against its rank by importance.",
            reading="The two rankings agree for a feature on the dashed line. One to the right of "
            "it is split on early but adds less to accuracy, as often happens with many distinct "
            "values. One to the left matters more than its depth suggests.",
            options=DepthVsVimp,
            compute="explainer_methods.depth_vs_vimp.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.depth_vs_vimp.chart:chart",
            needs=(TREES,),
            section=Section(chapter="importance", order=30, plan=plan, folded=True),
        )
    ]
