"""Reads scikit-learn's own tree structure, which forests and gradient boosting share."""

from typing import Any

import numpy as np

from explainer_core.trees.ensemble import Tree


def sklearn_tree(structure: Any, value: np.ndarray, output: int = 0) -> Tree:
    """An estimator's `tree_` with the given node values. Its inputs are rounded to float32."""
    left, right = structure.children_left, structure.children_right
    cover = structure.weighted_n_node_samples
    loss = structure.impurity * cover
    return Tree(
        column=structure.feature,
        threshold=structure.threshold,
        left=left,
        right=right,
        value=value,
        cover=cover,
        gain=np.where(left < 0, 0.0, loss - loss[left] - loss[right]),
        missing_left=structure.missing_go_to_left,
        output=output,
    )
