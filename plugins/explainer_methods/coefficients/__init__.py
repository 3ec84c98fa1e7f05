"""The coefficients of any model that has them, with their intervals."""

import attrs

from explainer_core.base import Level
from explainer_core.plugin import COEFFICIENTS, Method, Section, hookimpl, option


@attrs.frozen(kw_only=True)
class Coefficients:
    level: Level = option(0.95, "The level of the intervals.", above=0, below=1)


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="coefficients",
            summary="Each coefficient with its standard error and interval.",
            reading="A coefficient is the change for one more unit of its term, or for a level "
            "against the first, with the other terms held still. Where an interval crosses the "
            "dashed line at zero, the data leave the direction open.",
            options=Coefficients,
            compute="explainer_methods.coefficients.compute:compute",
            chart="explainer_methods.coefficients.chart:chart",
            needs=(COEFFICIENTS,),
            section=Section(chapter="model", order=10),
            overlays=True,
        )
    ]
