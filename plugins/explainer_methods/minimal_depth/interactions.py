"""From trees to the matrix of depths within maximal subtrees."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainer_core import Context, ExplainerError, Findings
from explainer_core.base import chunks, kernel, number, run_tasks
from explainer_core.plugin import TREES
from explainer_methods.minimal_depth import DepthInteractions
from explainer_methods.minimal_depth.compute import tree_heights

MAX_FEATURES = 2_000
_NODES_PER_TASK = 60_000


def compute(context: Context, options: DepthInteractions) -> Findings:
    trees, schema = context.model.require(TREES), context.schema
    features = schema.select(options.features)
    if (count := len(features)) > MAX_FEATURES:
        raise ExplainerError(
            f"depth_interactions takes up to {MAX_FEATURES:,} features, not {count:,}. Name the "
            "leading ones in features."
        )
    heights = tree_heights(context, trees)
    # The last entry serves the leaves, whose feature is -1.
    slot = np.full(len(schema.columns) + 1, -1)
    slot[features] = np.arange(count)
    job = partial(
        _summed_nearness, slot[trees.nodes["feature"]], trees.depth, trees.roots, heights, count
    )
    batches = chunks(len(trees), _NODES_PER_TASK * len(trees) // len(trees.nodes))
    nearness: Any = sum(run_tasks(job, batches, "Measuring subtrees"))
    matrix = 1 - nearness / np.count_nonzero(heights)

    order = np.argsort(matrix.diagonal(), kind="stable")
    matrix, names = matrix[np.ix_(order, order)], np.array(schema.names, object)[features][order]
    table = pd.DataFrame(
        {
            "feature": np.repeat(names, count),
            "feature_2": np.tile(names, count),
            "estimate": matrix.ravel(),
        }
    )
    return Findings(table, _describe(matrix, names), axis="relative depth")


def _summed_nearness(
    slots: np.ndarray,
    depth: np.ndarray,
    roots: np.ndarray,
    heights: np.ndarray,
    count: int,
    batch: slice,
) -> np.ndarray:

    total = np.zeros((count, count))
    own = (roots[batch.start : batch.stop + 1], heights[batch])
    _add_nearness(slots, depth, *own, total, np.zeros_like(total), np.zeros(count, np.int64))
    return total


@kernel
def _add_nearness(
    slots: np.ndarray,
    depth: np.ndarray,
    roots: np.ndarray,
    heights: np.ndarray,
    total: np.ndarray,
    nearest: np.ndarray,
    covered_until: np.ndarray,
) -> None:
    """Add each tree's 1 − relative depth, which leaves a feature that is absent at zero."""
    for tree in range(len(heights)):
        for top in range(roots[tree], roots[tree + 1]):
            i = slots[top]
            if i < 0 or top < covered_until[i]:
                continue
            # Nodes are in depth-first order, so a subtree runs until the depth comes back up.
            end, deepest = top + 1, 0
            while end < roots[tree + 1] and depth[end] > depth[top]:
                deepest = max(deepest, depth[end])
                end += 1
            covered_until[i] = end
            own = max(nearest[i, i], 1 - depth[top] / heights[tree])
            step = 1 / (deepest - depth[top])
            for at in range(top + 1, end):
                j = slots[at]
                if j >= 0:
                    nearest[i, j] = max(nearest[i, j], (deepest - depth[at]) * step)
            nearest[i, i] = own
        for i in range(len(total)):
            if covered_until[i] > roots[tree]:
                for j in range(len(total)):
                    total[i, j] += nearest[i, j]
                    nearest[i, j] = 0


def _describe(matrix: np.ndarray, names: np.ndarray) -> str:
    apart = np.where(np.eye(len(names), dtype=bool), 1, matrix)
    above, below = np.unravel_index(apart.argmin(), apart.shape)
    if apart[above, below] >= 1:
        return "No tree splits on one of these features beneath a split on another."
    return (
        f"The closest pair in the trees is {names[above]} and {names[below]}: beneath a split on "
        f"{names[above]}, the first on {names[below]} comes on average "
        f"{number(100 * apart[above, below], 2)}% of the way down."
    )
