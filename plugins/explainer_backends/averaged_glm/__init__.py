"""Generalised linear models over all subsets of the terms, ranked and averaged."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import attrs

from explainer_core.base import Names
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
    AVERAGING,
    COEFFICIENTS,
    REFIT,
    UNCERTAINTY,
    Backend,
    hookimpl,
    option,
)

AverageKind = Literal["full", "conditional"]
CriterionName = Literal["AICc", "AIC", "BIC", "QAICc", "QAIC", "QBIC"]
Weighting = Literal[
    "criterion", "bootstrap", "stacking", "jackknife", "bates_granger", "arm", "cos_squared"
]


@attrs.frozen(kw_only=True)
class AveragedGlm:
    formula: str | None = option(None, "The largest model. By default one term for each feature.")
    family: str | None = option(None, FAMILY_HELP, choices=FAMILY_NAMES)
    link: str | None = option(None, LINK_HELP, choices=LINK_NAMES)
    criterion: CriterionName = option(
        "AICc", "What ranks the models. A quasi-family takes the form with a Q."
    )
    dispersion: float | None = option(
        None,
        "The overdispersion for QAICc. By default Pearson's estimate from the largest model.",
        at_least=1,
        below=1e300,
    )
    fixed: Names = option((), "Terms that every candidate holds.")
    apart: Names | Sequence[Names] = option(
        (), "Terms of which a candidate may hold only one, or several such lists."
    )
    max_correlation: float | None = option(
        None, "Keep apart any two terms that are more strongly correlated.", above=0, below=1
    )
    max_terms: int | None = option(
        None, "Most terms in a candidate, fixed ones included.", at_least=1
    )
    narrow: bool | None = option(
        None,
        "Screen the terms first if all subsets would take long. By default only with no formula.",
    )
    rank_all: bool = option(
        True,
        "False passes over candidates that are sure to have next to no weight, as the folds of a "
        "cross-validation do. It is quicker, and predicts all but the same.",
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
    interval: Literal["covering", "mumin"] = option(
        "covering",
        "Intervals and bands: allowing for the shrinkage of an average, or MuMIn's, which "
        "often miss a weak term.",
    )

    hints: ClassVar = {
        **KEYWORD_HINTS,
        "rank": "Use criterion",
        "method": "Use criterion to rank the models, and weighting to weigh them",
        "chat": "Use dispersion",
        "m.lim": "Use max_terms",
        "m_lim": "Use max_terms",
        "select": "It always searches the subsets. To let smooths vanish, use the gam backend",
        "subset": "To keep terms out of the same model use apart or max_correlation. To fit on "
        "some rows, filter the table",
    }


@hookimpl
def explainer_backends() -> list[Backend]:
    return [
        Backend(
            name="averaged_glm",
            summary="GLMs or Cox models on all subsets of the terms, ranked by AICc and averaged.",
            options=AveragedGlm,
            fit="explainer_backends.averaged_glm.fit:fit",
            roles=FORMULA_ROLES,
            tasks=("regression", "binary", "survival"),
            provides=(AVERAGING, COEFFICIENTS, UNCERTAINTY, ADDITIVE, FITTED_MEANS, REFIT),
            accepts_weights=True,
            accepts_offsets=True,
            in_folds={"rank_all": False},
        )
    ]
