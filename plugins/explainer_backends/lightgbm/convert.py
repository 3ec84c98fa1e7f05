"""From LightGBM's text form to flat trees."""

from functools import partial

import numpy as np

from explainer_backends.scikit.trees import set_bits
from explainer_core import NotApplicable
from explainer_core.trees import Inputs, Tree, TreeEnsemble

Fields = dict[str, str]
#: A split's `decision_type` holds these two flags, and above them what counts as missing.
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NOTHING_MISSING, _ZERO_MISSING = 0, 1
_AS_GOOD_AS_ZERO = float(np.float32(1e-35))


def sections(text: str) -> tuple[Fields, list[Fields]]:
    """The header and each tree, as the text of their fields by name."""
    header, *trees = (
        {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}
        for block in text.partition("\nend of trees")[0].split("\nTree=")
    )
    return header, trees


def flat_trees(text: str, factor: float, recoding: Inputs) -> TreeEnsemble:
    """Trees that add up to `factor` times the raw score, or its mean in a random forest."""
    header, fields = sections(text)
    if any(tree.get("is_linear") == "1" for tree in fields):
        raise NotApplicable("Its leaves hold linear models, not values.")
    per_round, n_inputs = int(header["num_tree_per_iteration"]), int(header["max_feature_idx"]) + 1
    averaged = "average_output" in header
    if averaged and per_round > 1:
        averaged, factor = False, factor * per_round / len(fields)
    zero_is_gap, is_category = np.zeros(n_inputs, dtype=bool), np.zeros(n_inputs, dtype=bool)
    trees = []
    for at, tree in enumerate(fields):
        columns, kinds = _numbers(tree, "split_feature", int), _numbers(tree, "decision_type", int)
        by_category = kinds & _CATEGORICAL > 0
        is_category[columns[by_category]] = True
        zero_is_gap[columns[(kinds >> 2 == _ZERO_MISSING) & ~by_category]] = True
        trees.append(_tree(tree, columns, kinds, factor, at % per_round))
    return TreeEnsemble.build(
        trees,
        source=np.arange(n_inputs),
        averaged=averaged,
        transform=partial(_inputs, recoding, zero_is_gap, is_category),
        trees_per_round=per_round,
    )


def _inputs(
    recoding: Inputs, zero_is_gap: np.ndarray, is_category: np.ndarray, X: np.ndarray
) -> np.ndarray:
    Z = recoding(X)
    Z[:, is_category] = np.trunc(Z[:, is_category])
    return np.where(abs(Z) <= _AS_GOOD_AS_ZERO, np.where(zero_is_gap, np.nan, 0), Z)


def _numbers(tree: Fields, name: str, kind: type = float) -> np.ndarray:
    return np.array(tree.get(name, "").split(), dtype=kind)


def _tree(tree: Fields, columns: np.ndarray, kinds: np.ndarray, factor: float, output: int) -> Tree:
    """The splits come first and then the leaves, which LightGBM numbers -1, -2, ..."""
    values, thresholds = _numbers(tree, "leaf_value"), _numbers(tree, "threshold")
    n_splits, at_leaves = len(columns), np.zeros(len(values), dtype=int)
    left, right = (_numbers(tree, f"{side}_child", int) for side in ("left", "right"))
    by_category = kinds & _CATEGORICAL > 0
    # Where nothing counts as missing, a gap is read as zero.
    gap_left = np.where(kinds >> 2 == _NOTHING_MISSING, thresholds >= 0, kinds & _DEFAULT_LEFT > 0)
    bounds, words = _numbers(tree, "cat_boundaries", int), _numbers(tree, "cat_threshold", np.int64)
    counts = np.append(_numbers(tree, "internal_count"), _numbers(tree, "leaf_count"))
    categories = {}
    for at in np.flatnonzero(by_category).tolist():
        # Such a split's threshold is the number of its bitset.
        number = int(thresholds[at])
        categories[at] = (set_bits(words[bounds[number] : bounds[number + 1]]), True)
    return Tree(
        column=np.append(columns, at_leaves),
        threshold=np.append(thresholds, at_leaves),
        left=np.append(np.where(left < 0, n_splits + ~left, left), at_leaves - 1),
        right=np.append(np.where(right < 0, n_splits + ~right, right), at_leaves - 1),
        value=np.append(np.zeros(n_splits), factor * values),
        cover=counts if n_splits else np.ones(1),
        gain=np.append(_numbers(tree, "split_gain"), at_leaves),
        missing_left=np.append(gap_left & ~by_category, at_leaves),
        categories=categories,
        output=output,
    )
