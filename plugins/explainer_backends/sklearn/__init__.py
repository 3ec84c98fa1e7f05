"""Wrappers for scikit-learn's estimators."""

import sys
from functools import partial
from typing import Any

from explainer_core.base import carry_along
from explainer_core.plugin import (
    ADDITIVE,
    COEFFICIENTS,
    OUT_OF_BAG,
    REFIT,
    TREES,
    Wrapper,
    hookimpl,
    instance_of,
)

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
            provides=(TREES, OUT_OF_BAG, COEFFICIENTS, ADDITIVE, REFIT),
        ),
        Wrapper(
            name="search",
            summary="A fitted scikit-learn search, through its best estimator.",
            accepts=_is_search,
            wrap=f"{_HERE}.search:wrap",
            describe=f"{_HERE}.search:describe",
            provides=(TREES, OUT_OF_BAG, COEFFICIENTS, ADDITIVE, REFIT),
        ),
        Wrapper(
            name="sklearn",
            summary="Any other scikit-learn regressor or classifier, through its own predictions.",
            accepts=_follows_sklearn,
            wrap=f"{_HERE}.generic:wrap",
            describe=f"{_HERE}.settings:describe",
            load=f"{_HERE}.saved:load",
            priority=-10,
            provides=(COEFFICIENTS, ADDITIVE, REFIT),
        ),
    ]


def _is_search(estimator: object) -> bool:
    return any(kind.__name__ == "BaseSearchCV" for kind in type(estimator).__mro__)


def _follows_sklearn(estimator: object) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and hasattr(estimator, "predict")


def _present_config() -> Any:
    """scikit-learn keeps its own for each thread, and a pipeline may rely on `transform_output`."""
    sklearn = sys.modules.get("sklearn")
    if sklearn is None or not hasattr(sklearn, "get_config"):
        return None
    return partial(_under, sklearn.get_config())


def _under(config: dict[str, Any]) -> Any:
    from sklearn import config_context

    return config_context(**config)


carry_along(_present_config)
