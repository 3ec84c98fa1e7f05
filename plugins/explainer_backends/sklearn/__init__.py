"""Wrappers for scikit-learn's estimators, and for any function from rows to predictions."""

from explainer_core.plugin import ADDITIVE, OUT_OF_BAG, REFIT, TREES, Wrapper, hookimpl
from explainer_core.plugin.kinds import instance_of

_HERE = "explainer_backends.sklearn"
_BOOSTERS = [
    f"sklearn.ensemble:{family}GradientBoosting{role}"
    for family in ("", "Hist")
    for role in ("Regressor", "Classifier")
]


@hookimpl
def explainer_wrappers() -> list[Wrapper]:
    return [
        Wrapper(
            name="gradient_boosting",
            summary="scikit-learn's GradientBoosting and HistGradientBoosting.",
            accepts=instance_of(*_BOOSTERS),
            wrap=f"{_HERE}.boosting:wrap",
            describe=f"{_HERE}.settings:describe",
            provides=(TREES, REFIT),
        ),
        Wrapper(
            name="pipeline",
            summary="A scikit-learn Pipeline. Trees survive steps that work column by column.",
            accepts=instance_of("sklearn.pipeline:Pipeline"),
            wrap=f"{_HERE}.pipeline:wrap",
            describe=f"{_HERE}.pipeline:describe",
            provides=(TREES, OUT_OF_BAG, ADDITIVE, REFIT),
        ),
        Wrapper(
            name="search",
            summary="A fitted scikit-learn search, through its best estimator.",
            accepts=_is_search,
            wrap=f"{_HERE}.search:wrap",
            describe=f"{_HERE}.search:describe",
            provides=(TREES, OUT_OF_BAG, ADDITIVE, REFIT),
        ),
        Wrapper(
            name="sklearn",
            summary="Any other scikit-learn regressor or classifier, through its own predictions.",
            accepts=_follows_sklearn,
            wrap=f"{_HERE}.generic:wrap",
            describe=f"{_HERE}.settings:describe",
            priority=-10,
            provides=(ADDITIVE, REFIT),
        ),
        Wrapper(
            name="function",
            summary="A function from rows to predictions, or any object with a predict method.",
            accepts=_predicts,
            wrap=f"{_HERE}.function:wrap",
            describe=f"{_HERE}.function:describe",
            priority=-20,
        ),
    ]


def _is_search(estimator: object) -> bool:
    return any(kind.__name__ == "BaseSearchCV" for kind in type(estimator).__mro__)


def _follows_sklearn(estimator: object) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and hasattr(estimator, "predict")


def _predicts(estimator: object) -> bool:
    return callable(estimator) or hasattr(estimator, "predict")
