"""The options with which the standard report measures importance."""

from typing import Any

import numpy as np

from explainer_core import Context
from explainer_core.data import rare_class
from explainer_core.plugin import TREES

_PAIRED_FEATURES = 8
#: The rows times features that the report spends on a model that it can only ask to predict.
_PREDICTIONS = 60_000


def plan(context: Context) -> dict[str, Any]:
    max_rows = 5_000
    if context.model.get(TREES) is None:
        max_rows = int(np.clip(_PREDICTIONS // len(context.schema.features), 2_000, max_rows))
    return {"loss": _loss(context), "max_rows": max_rows, "test": True}


def plan_pairs(context: Context) -> dict[str, Any] | None:
    trees = context.model.get(TREES)
    if trees is None or not trees.averaged or len(context.schema.features) < 2:
        return None
    return {
        "loss": _loss(context),
        "features": context.leading_features(_PAIRED_FEATURES),
        "max_rows": 2_000,
        "test": True,
    }


def _loss(context: Context) -> str:
    # Without many trees to average over, the rate moves by whole rows and ranks by luck.
    is_coarse = context.model.task.has_classes and context.out_of_bag is None
    return "brier" if is_coarse or rare_level(context) else "error"


def rare_level(context: Context) -> tuple[str, float] | None:
    """The least common class and its share, if it is too rare for a misclassification rate."""
    y, classes = context.rows.y, context.schema.classes
    if not context.model.task.has_classes or y is None:
        return None
    known = ~np.isnan(y)
    sizes = np.bincount(y[known].astype(np.intp), context.rows.case_weights[known], len(classes))
    at = rare_class(sizes) if sizes.any() else None
    return None if at is None else (classes[at], sizes[at] / sizes.sum())
