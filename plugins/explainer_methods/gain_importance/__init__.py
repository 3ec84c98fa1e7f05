"""Gain, cover and frequency: what each feature's splits did while the trees were grown."""

from typing import TYPE_CHECKING, Any

import attrs

from explainer_core.base import TEST_HELP
from explainer_core.plugin import EVERY_TASK, TREES, Method, Section, hookimpl, option

if TYPE_CHECKING:
    from explainer_core import Context


@attrs.frozen(kw_only=True)
class GainImportance:
    test: bool = option(False, TEST_HELP)


def plan(context: Context) -> dict[str, Any] | None:
    is_boosted = not context.model.require(TREES).averaged
    return {"test": True} if is_boosted and len(context.schema.features) > 1 else None


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="gain_importance",
            title="Gain, cover and frequency",
            summary="Each feature's share of the gain, of the rows split, and of the splits.",
            reading="Gain is a feature's share of the fall in training loss, cover its share of "
            "the rows that pass through splits, and frequency its share of the splits. All three "
            "describe the fit, so they also credit splits that only learned noise.",
            options=GainImportance,
            compute="explainer_methods.gain_importance.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.gain_importance.chart:chart",
            needs=(TREES,),
            section=Section(chapter="importance", order=40, plan=plan, folded=True),
            ranks_features=True,
        )
    ]
