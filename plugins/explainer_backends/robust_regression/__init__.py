"""Bayesian linear regression with Student-t errors, which outliers barely move."""

from typing import ClassVar

import attrs

from explainer_core.linear import FORMULA_ROLES, KEYWORD_HINTS
from explainer_core.plugin import (
    ADDITIVE,
    COEFFICIENTS,
    POSTERIOR,
    REFIT,
    UNCERTAINTY,
    Backend,
    hookimpl,
    option,
)


@attrs.frozen(kw_only=True)
class RobustRegression:
    formula: str | None = option(None, "The terms, such as y ~ a + b. By default every feature.")
    draws: int | None = option(
        None,
        "Draws for each chain, after its warm-up. By default the chains run until they converge.",
        at_least=20,
    )
    chains: int = option(4, "How many chains to run.", at_least=2, at_most=100)
    prior_sd: float = option(
        2.0, "The prior sd of each standardised coefficient.", at_least=1e-6, at_most=1e6
    )
    sigma_min: float | None = option(
        None,
        "The lower end of σ's uniform prior, in sds of the target. By default 1e-5, or less where "
        "extreme outliers inflate that sd.",
        at_least=1e-14,
    )
    sigma_max: float = option(
        10.0, "The upper end of σ's uniform prior, in sds of the target.", above=0, at_most=1e6
    )
    nu_mean: float = option(
        30.0, "The mean of ν's exponential prior, above nu_min.", at_least=0.1, at_most=100_000
    )
    nu_min: float = option(0.0, "The lower end of ν's prior.", at_least=0, at_most=1_000)
    set_aside: bool = option(
        True,
        "Fit without the rows more than 10 MADs from a median regression, and name them. False "
        "gives Kruschke's model on every row.",
    )

    hints: ClassVar = {
        **KEYWORD_HINTS,
        "family": "The errors are always Student-t. For other families use the glm backend",
        "select": "To choose among terms use the averaged_glm backend",
    }


@hookimpl
def explainer_backends() -> list[Backend]:
    return [
        Backend(
            name="robust_regression",
            summary="Bayesian linear regression with Student-t errors, from a Gibbs sampler.",
            options=RobustRegression,
            fit="explainer_backends.robust_regression.fit:fit",
            roles=FORMULA_ROLES,
            # A posterior mean needs far fewer draws than its tails do.
            in_folds={"draws": 100, "chains": 2},
            tasks=("regression",),
            provides=(COEFFICIENTS, UNCERTAINTY, ADDITIVE, POSTERIOR, REFIT),
            accepts_weights=True,
            accepts_offsets=True,
        )
    ]
