"""The error curve: how the error falls as trees are added."""

from typing import TYPE_CHECKING, Any

import attrs

from explainer_core.base import RowLimit
from explainer_core.plugin import EVERY_TASK, TREES, Method, Section, hookimpl, option

if TYPE_CHECKING:
    from explainer_core import Context


@attrs.frozen(kw_only=True)
class ErrorCurve:
    max_rows: RowLimit | None = option(None, "Score a sample of this many rows.", at_least=1)


def plan(context: Context) -> dict[str, Any] | None:
    # On the rows that it was fitted to, a model's error only ever falls.
    is_honest = context.out_of_bag is not None or context.model.holdout is not None
    trees = context.model.require(TREES)
    return {"max_rows": 20_000} if is_honest and len(trees) > trees.trees_per_round else None


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="error_curve",
            title="Error by number of trees",
            summary="The out-of-bag or held-out error as trees are added, per class too.",
            reading="Once the curve is flat, more trees will not predict better. A boosted model "
            "whose curve turns up again has begun to fit noise.",
            options=ErrorCurve,
            compute="explainer_methods.error_curve.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.error_curve.chart:chart",
            needs=(TREES,),
            section=Section(chapter="performance", order=30, plan=plan, folded=True),
            overlays=True,
        )
    ]
