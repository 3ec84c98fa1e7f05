"""From XGBoost's saved form to flat trees."""

import json
from typing import Any

import numpy as np

from explainer_backends.xgboost import ubjson
from explainer_backends.xgboost.objectives import LINK_OF
from explainer_core import NotApplicable
from explainer_core.base import safe_after_fork
from explainer_core.trees import Inputs, Tree, TreeEnsemble

#: These keep their base score as a margin already. The others keep it as a mean.
_BASE_IS_MARGIN = ("binary:logitraw", "multi:softprob", "multi:softmax")
_BELOW = np.float32(-np.inf)


def saved_form(booster: Any) -> dict[str, Any]:
    return ubjson.loads(bytes(safe_after_fork(lambda: booster.save_raw("ubj"))))


def tree_model(saved: dict[str, Any]) -> dict[str, Any]:
    """The part that holds the trees, which older dart models nest one level down."""
    booster = saved["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def base_margin(saved: dict[str, Any]) -> np.ndarray:
    learner = saved["learner"]
    objective = learner["objective"]["name"]
    score = np.ravel(json.loads(learner["learner_model_param"]["base_score"]))
    score = score.astype(np.float32).astype(float)
    return score if objective in _BASE_IS_MARGIN else LINK_OF[objective].apply(score)


def flat_trees(
    saved: dict[str, Any], base: np.ndarray, transform: Inputs, rounds: int | None = None
) -> TreeEnsemble:
    """The first `rounds` rounds, or all, with outputs in XGBoost's own order."""
    learner, model = saved["learner"], tree_model(saved)
    if "trees" not in model:
        raise NotApplicable("Its booster is linear.")
    starts = model["iteration_indptr"]
    count = starts[-1 if rounds is None else min(rounds, len(starts) - 1)]
    weights = model.get("weight_drop", learner["gradient_booster"].get("weight_drop", ()))
    trees = [
        _tree(model["trees"][at], model["tree_info"][at], weights[at] if len(weights) else 1.0)
        for at in range(count)
    ]
    return TreeEnsemble.build(
        trees,
        source=np.arange(int(learner["learner_model_param"]["num_feature"])),
        averaged=False,
        base=base,
        float32=True,
        transform=transform,
        trees_per_round=int(starts[1]) if count else 1,
    )


def _tree(tree: dict[str, Any], output: int, weight: float) -> Tree:
    left, right = tree["left_children"], tree["right_children"]
    conditions = tree["split_conditions"].astype(np.float32)
    is_leaf, value = left == -1, conditions.astype(float)
    if (width := int(tree["tree_param"]["size_leaf_vector"])) > 1:
        if "leaf_weights" not in tree:
            raise NotApplicable("This version of XGBoost records no cover for vector leaves.")
        # A vector leaf keeps its number where a split keeps its right child.
        value = tree["leaf_weights"].reshape(-1, width)[np.where(is_leaf, right, 0)].astype(float)
    lists = [tree[f"categories_{part}"].tolist() for part in ("nodes", "segments", "sizes")]
    return Tree(
        # Pruning leaves dead nodes behind, marked with an impossible column.
        column=np.where(is_leaf, 0, tree["split_indices"]),
        # XGBoost goes left below its threshold: at most the float32 just before it.
        threshold=np.nextafter(conditions, _BELOW),
        left=left,
        right=right,
        value=value * weight,
        cover=tree["sum_hessian"],
        gain=np.where(is_leaf, 0, tree["loss_changes"]),
        missing_left=tree["default_left"],
        categories={
            node: (tree["categories"][start : start + size].tolist(), False)
            for node, start, size in zip(*lists, strict=True)
        },
        output=int(output),
    )
