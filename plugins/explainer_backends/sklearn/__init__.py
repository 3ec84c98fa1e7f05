"""Wrappers for scikit-learn's estimators, and for any function from rows to predictions."""

from explainer_core.plugin import ADDITIVE, REFIT, Wrapper, hookimpl

_HERE = "explainer_backends.sklearn"


@hookimpl
def explainer_wrappers() -> list[Wrapper]:
    return [
        Wrapper(
            name="function",
            summary="A function from rows to predictions, or any object with a predict method.",
            accepts=lambda estimator: callable(estimator) or hasattr(estimator, "predict"),
            wrap=f"{_HERE}.function:wrap",
            # DESCRIBE describe=f"{_HERE}.function:describe",
            priority=-20,
        ),
        Wrapper(
            name="sklearn",
            summary="Any scikit-learn regressor or classifier, through its own predictions.",
            accepts=_follows_sklearn,
            wrap=f"{_HERE}.generic:wrap",
            priority=-10,
            provides=(ADDITIVE, REFIT),
        ),
    ]


def _follows_sklearn(estimator: object) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and hasattr(estimator, "predict")
