"""From CatBoost's JSON form to flat trees."""

import json
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import attrs
import numpy as np

from explainer_core import NotApplicable
from explainer_core.trees import Inputs, Tree, TreeEnsemble

#: A symmetric tree is stored by its levels, and would take too much memory node by node.
_MOST_LEAVES = 5_000_000


def flat_trees(model: Any, transform: Inputs, probe: Callable[[], np.ndarray]) -> TreeEnsemble:
    """`probe` gives rows × trees: the leaves of rows whose categories all have the row's code."""
    if model.get_text_feature_indices():
        raise NotApplicable("It reads free text.")
    if model.get_tree_leaf_counts().sum() > _MOST_LEAVES:
        raise NotApplicable(f"Its trees have more than {_MOST_LEAVES:,} leaves.")
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "model.json")
        model.save_model(str(path), format="json")
        saved = json.loads(path.read_bytes())
    splits, (scale, bias) = _Splits.of(saved["features_info"]), saved["scale_and_bias"]
    if "oblivious_trees" in saved:
        leaves = probe() if splits.is_category.any() else None
        trees = [
            _symmetric(tree, splits, scale, None if leaves is None else leaves[:, at])
            for at, tree in enumerate(saved["oblivious_trees"])
        ]
    elif splits.is_category.any():
        raise NotApplicable("Only its symmetric trees show which way each category goes.")
    else:
        trees = [_uneven(tree, splits, scale) for tree in saved["trees"]]
    source = np.arange(len(model.feature_names_))
    return TreeEnsemble.build(
        trees, source=source, averaged=False, base=bias, float32=True, transform=transform
    )


@attrs.frozen(eq=False)
class _Splits:
    """Every test that the model makes, by the `split_index` under which its trees list them."""

    column: np.ndarray
    is_category: np.ndarray
    border: np.ndarray
    gap_left: np.ndarray

    @classmethod
    def of(cls, info: dict[str, Any]) -> _Splits:
        categories = info.get("categorical_features") or []
        tests = [
            (own["flat_feature_index"], False, border, own["nan_value_treatment"] != "AsTrue")
            for own in info.get("float_features") or ()
            for border in own.get("borders") or ()
        ]
        for own in categories:
            tests += [(own["flat_feature_index"], True, 0, True)] * len(own.get("values", ()))
        for statistic in info.get("ctrs") or ():
            if len(statistic["elements"]) > 1:
                raise NotApplicable(
                    "It splits on statistics of several columns at once. A model fitted with "
                    "max_ctr_complexity=1 does not."
                )
            own = categories[statistic["elements"][0]["cat_feature_index"]]
            tests += [(own["flat_feature_index"], True, 0, True)] * len(statistic["borders"])
        # The last entry is for leaves.
        column, is_category, border, gap_left = zip(*tests, (0, False, 0, True), strict=True)
        border32 = np.array(border, dtype=np.float32).astype(float)
        return cls(np.array(column), np.array(is_category), border32, np.array(gap_left))

    def tree(self, tests: np.ndarray, **parts: Any) -> Tree:
        return Tree(
            column=self.column[tests],
            threshold=self.border[tests],
            missing_left=self.gap_left[tests],
            **parts,
        )


def _symmetric(tree: Any, splits: _Splits, scale: float, probed: np.ndarray | None) -> Tree:
    """Each split sets one bit of the leaf's number. The last is the root, as in CatBoost's SHAP."""
    by_bit = [split["split_index"] for split in tree["splits"] or ()]
    covers = [np.array(tree["leaf_weights"], dtype=float)]
    while len(covers[0]) > 1:
        covers.insert(0, covers[0].reshape(-1, 2).sum(axis=1))
    tests = np.repeat([*by_bit[::-1], -1], list(map(len, covers)))
    values = scale * np.reshape(tree["leaf_values"], (len(covers[-1]), -1))
    categories: dict[int, tuple[list[int], bool]] = {}
    for depth, bit in enumerate(reversed(range(len(by_bit)))):
        if probed is not None and splits.is_category[by_bit[bit]]:
            go_right = np.flatnonzero(probed >> bit & 1).tolist()
            at_depth = range(2**depth - 1, 2 ** (depth + 1) - 1)
            categories |= dict.fromkeys(at_depth, (go_right, False))
    left = np.where(tests < 0, -1, 2 * np.arange(len(tests)) + 1)
    return splits.tree(
        tests,
        left=left,
        right=np.where(tests < 0, -1, left + 1),
        value=np.vstack([np.zeros((len(values) - 1, values.shape[1])), values]),
        cover=np.concatenate(covers),
        categories=categories,
    )


def _uneven(root: Any, splits: _Splits, scale: float) -> Tree:
    nodes, lefts = [root], []
    for node in nodes:
        lefts.append(len(nodes) if "split" in node else -1)
        nodes += [node["left"], node["right"]] if "split" in node else []
    left, cover = np.array(lefts), np.array([node.get("weight", 0) for node in nodes], dtype=float)
    for at in np.flatnonzero(left >= 0)[::-1]:
        cover[at] = cover[left[at]] + cover[left[at] + 1]
    value = np.zeros((len(nodes), np.size(nodes[-1]["value"])))
    value[left < 0] = [np.ravel(node["value"]) for node in nodes if "split" not in node]
    tests = np.array([node["split"]["split_index"] if "split" in node else -1 for node in nodes])
    right = np.where(left < 0, -1, left + 1)
    return splits.tree(tests, left=left, right=right, value=scale * value, cover=cover)
