"""A wrapper for scikit-survival's estimators."""

from explainer_core.plugin import ADDITIVE, REFIT, TREES, Wrapper, hookimpl

_HERE = "explainer_backends.sksurv"


@hookimpl
def explainer_wrappers() -> list[Wrapper]:
    return [
        Wrapper(
            name="sksurv",
            summary="scikit-survival's models, through their own survival curves.",
            accepts=_accepts,
            wrap=f"{_HERE}.wrap:wrap",
            describe=f"{_HERE}.wrap:describe",
            # Some of them descend from scikit-learn's regressors.
            priority=5,
            provides=(TREES, ADDITIVE, REFIT),
        )
    ]


def _accepts(thing: object) -> bool:
    is_theirs = any(kind.__module__.startswith("sksurv.") for kind in type(thing).__mro__)
    return is_theirs and hasattr(thing, "predict")
