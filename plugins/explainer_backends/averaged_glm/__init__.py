"""Generalised linear models over all subsets of the terms, ranked and averaged."""

from typing import Literal

import attrs

from explainer_core.base import Names
from explainer_core.linear import FAMILY_NAMES, FORMULA_ROLES, LINK_NAMES
from explainer_core.plugin import (
    ADDITIVE,
    AVERAGING,
    COEFFICIENTS,
    REFIT,
    UNCERTAINTY,
    Backend,
    hookimpl,
    option,
)
from explainer_core.plugin import Capability as Capability

AverageKind = Literal["full", "conditional"]
Weighting = Literal[
    "criterion", "bootstrap", "stacking", "jackknife", "bates_granger", "arm", "cos_squared"
]


@attrs.frozen(kw_only=True)
class AveragedGlm:
    formula: str | None = option(None, "The largest model. By default one term for each feature.")
    family: str | None = option(
        None,
        "By default binomial for two classes, Poisson with an exposure, else Gaussian.",
        choices=FAMILY_NAMES,
    )
    link: str | None = option(
        None, "By default R's for the family. Gaussian and Gamma also take log.", choices=LINK_NAMES
    )
    criterion: Literal["AICc", "AIC", "BIC", "QAICc"] = option("AICc", "What ranks the models.")
    dispersion: float | None = option(
        None,
        "The overdispersion for QAICc. By default Pearson's estimate from the largest model.",
        at_least=1,
        below=1e300,
    )
    fixed: Names = option((), "Terms that every candidate holds.")
    max_terms: int | None = option(
        None, "Most terms in a candidate, fixed ones included.", at_least=1
    )
    narrow: bool | None = option(
        None,
        "Screen the terms first if all subsets would take long. By default only with no formula.",
    )
    separated: Literal["auto", "keep", "drop"] = option(
        "auto",
        "What becomes of candidates with an infinite coefficient. By default those that separate "
        "the classes completely are left out, and the others are kept and named.",
    )
    top: int | None = option(None, "Average this many of the best models.", at_least=1)
    delta: float | None = option(
        None, "Average the models within this distance of the best criterion.", at_least=0
    )
    cumulative_weight: float | None = option(
        None,
        "Average the smallest set that reaches this share of the weight. By default 0.95.",
        above=0,
        at_most=1,
    )
    average: AverageKind = option(
        "full", "Whether an absent coefficient counts as zero (full) or is passed over."
    )
    weighting: Weighting = option("criterion", "How the models in the set are weighted.")
    resamples: int = option(
        200, "Resamples for the bootstrap, stacking and arm.", at_least=1, at_most=100_000
    )
    tune: bool = option(False, "Choose `top` and `average` by repeated cross-validation.")


@hookimpl
def explainer_backends() -> list[Backend]:
    return [
        Backend(
            name="averaged_glm",
            summary="GLMs on all subsets of the terms, ranked by AICc and averaged.",
            options=AveragedGlm,
            fit="explainer_backends.averaged_glm.fit:fit",
            roles=FORMULA_ROLES,
            tasks=("regression", "binary"),
            provides=(AVERAGING, COEFFICIENTS, UNCERTAINTY, ADDITIVE, REFIT),
            accepts_weights=True,
            accepts_offsets=True,
        )
    ]
