"""One generalised linear model, as R's glm fits it, or a Cox model, as coxph does."""

from typing import ClassVar

import attrs

from explainer_core.linear import (
    FAMILY_HELP,
    FAMILY_NAMES,
    FITTED_MEANS,
    FORMULA_ROLES,
    KEYWORD_HINTS,
    LINK_HELP,
    LINK_NAMES,
)
from explainer_core.plugin import (
    ADDITIVE,
    COEFFICIENTS,
    REFIT,
    UNCERTAINTY,
    Backend,
    hookimpl,
    option,
)


@attrs.frozen(kw_only=True)
class Glm:
    formula: str | None = option(
        None, "The terms, as in y ~ a*b + ns(x, 4). By default one term for each feature."
    )
    family: str | None = option(None, FAMILY_HELP, choices=FAMILY_NAMES)
    link: str | None = option(None, LINK_HELP, choices=LINK_NAMES)

    hints: ClassVar = {
        **KEYWORD_HINTS,
        "method": "It is always maximum likelihood. For REML use the gam backend's criterion",
        "select": "To choose among terms use the averaged_glm backend, or the gam backend",
        "start": "It finds its own starting values",
    }


@hookimpl
def explainer_backends() -> list[Backend]:
    return [
        Backend(
            name="glm",
            summary="One generalised linear or Cox model, with odds, rate or hazard ratios.",
            options=Glm,
            fit="explainer_backends.glm.fit:fit",
            roles=FORMULA_ROLES,
            tasks=("regression", "binary", "survival"),
            provides=(COEFFICIENTS, UNCERTAINTY, ADDITIVE, FITTED_MEANS, REFIT),
            accepts_weights=True,
            accepts_offsets=True,
        )
    ]
