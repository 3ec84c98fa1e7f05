"""The coefficients of any model that has them, with their intervals."""

from collections.abc import Mapping

import attrs

from explainer_core.base import Level
from explainer_core.plugin import COEFFICIENTS, EVERY_TASK, Method, Section, hookimpl, option


@attrs.frozen(kw_only=True)
class Coefficients:
    level: Level = option(0.95, "The level of the intervals.", above=0, below=1)
    per: float | Mapping[str, float] | None = option(
        None, "The step, such as 10 units, for which to give each term named, or every number."
    )
    ratios: bool | None = option(
        None,
        "Draw odds, rate or hazard ratios, where the link has them. By default if per is given, "
        "and for a Cox model.",
    )


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="coefficients",
            summary="Each coefficient with its interval, also as an odds, rate or hazard ratio.",
            reading="A coefficient is the change for one more unit of its term, or for a level "
            "against the first, with the other terms held still. Where an interval crosses the "
            "dashed line, the data leave the direction open.",
            options=Coefficients,
            compute="explainer_methods.coefficients.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.coefficients.chart:chart",
            needs=(COEFFICIENTS,),
            section=Section(
                chapter="effects", order=30, plan="explainer_methods.coefficients.compute:plan"
            ),
            overlays=True,
        )
    ]
