"""A wrapper for the results of statsmodels' linear and generalised linear models."""

from explainer_core.plugin import (
    ADDITIVE,
    COEFFICIENTS,
    REFIT,
    UNCERTAINTY,
    Wrapper,
    hookimpl,
    instance_of,
)

_HERE = "explainer_backends.statsmodels"
_is_refit = instance_of(f"{_HERE}.reading:Reading")
_is_results = instance_of(
    "statsmodels.base.wrapper:ResultsWrapper", "statsmodels.base.model:Results"
)
#: Those whose mean is a link's inverse of the design times the coefficients, and nothing more.
_MODELS = {
    *("OLS", "WLS", "GLS", "QuantReg", "RLM", "GLM", "GEE"),
    *("Logit", "Probit", "Poisson", "NegativeBinomial", "NegativeBinomialP"),
}


@hookimpl
def explainer_wrappers() -> list[Wrapper]:
    return [
        Wrapper(
            name="statsmodels",
            summary="The results of statsmodels' OLS, GLM, Logit and their kin.",
            accepts=_accepts,
            wrap=f"{_HERE}.wrap:wrap",
            describe=f"{_HERE}.wrap:describe",
            provides=(COEFFICIENTS, UNCERTAINTY, ADDITIVE, REFIT),
        )
    ]


def _accepts(thing: object) -> bool:
    """A model that is not yet fitted too, so that its user is told so."""
    if _is_refit(thing):
        return True
    kind = type(getattr(thing, "model", None) if _is_results(thing) else thing)
    return kind.__module__.startswith("statsmodels.") and kind.__name__ in _MODELS
