"""Reads scikit-learn's own tree structure, which forests and gradient boosting share."""

from typing import Any

import numpy as np
import pandas as pd

from explainer_core import NotApplicable
from explainer_core.trees import Tree

_BY_BITSET = 1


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
        categories=_category_splits(structure),
        output=output,
    )


def set_bits(words: np.ndarray) -> list[int]:
    """The codes in a bitset of 32-bit words."""
    octets = np.ascontiguousarray(words, dtype="<u4").view(np.uint8)
    return np.flatnonzero(np.unpackbits(octets, bitorder="little")).tolist()


def encoder_levels(is_categorical: np.ndarray, encoder: Any) -> dict[int, list[Any]]:
    """By column, the categories that an estimator's own ordinal encoder numbers."""
    return {
        int(at): [level for level in levels.tolist() if pd.notna(level)]
        for at, levels in zip(np.flatnonzero(is_categorical), encoder.categories_, strict=True)
    }


def _category_splits(structure: Any) -> dict[int, tuple[list[int], bool]]:
    # Trees have had category splits since scikit-learn 1.10.
    kinds = getattr(structure, "split_kind", None)
    if kinds is None or kinds.max() <= 0:
        return {}
    if kinds.max() > _BY_BITSET:
        raise NotApplicable("It splits categories in a way that scikit-learn does not expose.")
    bitsets = structure._left_cat_bitset
    return {int(at): (set_bits(bitsets[at]), True) for at in np.flatnonzero(kinds == _BY_BITSET)}
