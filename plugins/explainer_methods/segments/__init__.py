"""Segments: how well the model does in each group, and where it does worst."""

from typing import TYPE_CHECKING, Any

import attrs

from explainer_core.base import Level, Names, RowLimit
from explainer_core.plugin import EVERY_TASK, JUDGED_ROWS, Method, Section, hookimpl, option

if TYPE_CHECKING:
    from explainer_core import Context


@attrs.frozen(kw_only=True)
class Segments:
    by: Names | None = option(
        None,
        "The columns that form the groups, in the model or not. By default weak ones are sought.",
    )
    level: Level = option(0.95, "The level of the intervals and the test.", above=0.5, below=1)
    max_rows: RowLimit | None = option(JUDGED_ROWS, "Score a sample of this many rows.", at_least=2)


def plan(context: Context) -> dict[str, Any] | None:
    return {} if context.has_skill() else None


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="segments",
            title="Where it does worst",
            summary="Scores, outcomes and predictions by group, or a search for the "
            "weakest groups.",
            options=Segments,
            compute="explainer_methods.segments.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.segments.chart:chart",
            section=Section(chapter="performance", order=25, plan=plan),
            may_find_nothing=True,
            keys=("segment", "metric", "class"),
        )
    ]
