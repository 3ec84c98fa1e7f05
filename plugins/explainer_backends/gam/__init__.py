"""Generalised additive models with mgcv's smooths, and users' own pyGAM models."""

from typing import Literal

import attrs

from explainer_core.linear import FAMILY_NAMES, FORMULA_ROLES, LINK_NAMES
from explainer_core.plugin import (
    ADDITIVE,
    COEFFICIENTS,
    REFIT,
    SMOOTHS,
    UNCERTAINTY,
    Backend,
    Wrapper,
    hookimpl,
    instance_of,
    option,
)
from explainer_core.plugin import Capability as Capability


@attrs.frozen(kw_only=True)
class Gam:
    formula: str | None = option(
        None,
        "The terms, as in y ~ s(x) + s(z, k=20) + group. By default a smooth for each numeric "
        "column with at least 10 distinct values, and a plain term for every other.",
    )
    family: str | None = option(
        None,
        "By default binomial for two classes, Poisson with an exposure, otherwise Gaussian.",
        choices=FAMILY_NAMES,
    )
    link: str | None = option(
        None, "By default R's for the family: inverse for Gamma.", choices=LINK_NAMES
    )
    criterion: Literal["gcv", "reml"] = option(
        "gcv", "What chooses the smoothness. For binomial and Poisson models gcv means UBRE."
    )


@hookimpl
def explainer_backends() -> list[Backend]:
    return [
        Backend(
            name="gam",
            summary="Generalised additive model: a smooth curve a feature, with confidence bands.",
            options=Gam,
            fit="explainer_backends.gam.fit:fit",
            roles=FORMULA_ROLES,
            tasks=("regression", "binary"),
            provides=(SMOOTHS, COEFFICIENTS, UNCERTAINTY, ADDITIVE, REFIT),
            accepts_weights=True,
            accepts_offsets=True,
        )
    ]


@hookimpl
def explainer_wrappers() -> list[Wrapper]:
    return [
        Wrapper(
            name="pygam",
            summary="A fitted pyGAM model, with any terms and constraints.",
            accepts=instance_of("pygam:GAM"),
            describe="explainer_backends.gam.wrapping:describe",
            wrap="explainer_backends.gam.wrapping:wrap",
            priority=10,
            provides=(SMOOTHS, UNCERTAINTY, ADDITIVE),
        )
    ]
