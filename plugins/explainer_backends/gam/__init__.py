"""Generalised additive models with mgcv's smooths, and users' own pyGAM models."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal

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
    SMOOTHS,
    UNCERTAINTY,
    Backend,
    Wrapper,
    hookimpl,
    instance_of,
    option,
)


@attrs.frozen(kw_only=True)
class Gam:
    formula: str | None = option(
        None,
        "The terms, as in y ~ s(x) + s(z, k=20) + group. By default a smooth for each numeric "
        "column with at least 10 distinct values or a clear bend, and a plain term for "
        "every other.",
    )
    family: str | None = option(None, FAMILY_HELP, choices=FAMILY_NAMES)
    link: str | None = option(None, LINK_HELP, choices=LINK_NAMES)
    criterion: Literal["gcv", "reml"] | None = option(
        None,
        "What chooses the smoothness. By default gcv, which for binomial and Poisson models means "
        "UBRE; but reml for nb, tweedie and beta, and, with no family named, for "
        "random effects or overdispersion.",
    )
    select: bool = option(False, "Penalise straight lines too, so that a smooth can vanish.")
    knots: Mapping[str, Sequence[float]] | None = option(
        None, 'By column, the two ends of a bs="cc" or "cr" smooth, or all its k knots.'
    )
    random_effects: bool = option(
        True,
        "Whether predictions and explanations include the random effects. False gives them for a "
        "typical group, from the same fit.",
    )
    unconditional: bool = option(
        True, "Whether the bands of a REML fit allow for the uncertainty of the smoothness."
    )

    hints: ClassVar = {
        **KEYWORD_HINTS,
        "method": 'Use criterion="reml" or criterion="gcv"',
        "gamma": 'For smoother curves use criterion="reml", select=True or a lower k',
        "sp": "The criterion chooses it. For a fixed smoothness write s(x, k=5, fx=TRUE)",
        "discrete": "Large tables need no setting",
    }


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
            provides=(SMOOTHS, COEFFICIENTS, UNCERTAINTY, ADDITIVE, FITTED_MEANS, REFIT),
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
