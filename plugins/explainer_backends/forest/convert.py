"""From scikit-learn's forests to flat trees and out-of-bag rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from explainer_backends.scikit.trees import sklearn_tree
from explainer_core.trees import Inputs, TreeEnsemble


def flat_forest(
    estimators: Sequence[Any], outputs: np.ndarray, source: np.ndarray, transform: Inputs | None
) -> TreeEnsemble:
    """`outputs` turns a leaf's values, one for each of the estimator's classes, into ours."""
    trees = [sklearn_tree(tree.tree_, tree.tree_.value[:, 0] @ outputs) for tree in estimators]
    return TreeEnsemble.build(
        trees, source=source, averaged=True, float32=True, transform=transform
    )


def out_of_bag_mask(bags: Sequence[np.ndarray], n_rows: int) -> np.ndarray:
    mask = np.ones((len(bags), n_rows), dtype=bool)
    for tree, drawn in enumerate(bags):
        mask[tree, drawn] = False
    return mask
