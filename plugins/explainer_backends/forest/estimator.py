"""Our trees as a scikit-learn forest, for `model.estimator`."""

from typing import Any

import attrs
import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from explainer_core import Rows
from explainer_core.data import Schema, as_chances, conditioning, relative
from explainer_core.trees import Inputs, TreeEnsemble

_NO_CHILD, _UNDEFINED = -1, -2


@attrs.frozen(eq=False)
class Columns:
    """From raw rows to what the forest takes: the features, then a 0/1 column for each set of
    levels that a split uses. scikit-learn rounds to float32, so extreme sizes are scaled first.
    """

    schema: Schema
    pooling: Inputs
    shift: np.ndarray
    scale: np.ndarray
    #: A feature's position, and for each of its levels whether it goes right.
    sets: list[tuple[int, bytes]]

    def __call__(self, frame: Any) -> np.ndarray:
        Z = self.pooling(self.schema.encode(frame))
        codes = np.nan_to_num(Z[:, [at for at, _ in self.sets]], nan=-1).astype(np.intp)
        members = [
            np.append(np.frombuffer(table, bool), np.nan)[own]
            for own, (_, table) in zip(codes.T, self.sets, strict=True)
        ]
        limit = np.finfo(np.float32).max
        return np.column_stack([np.clip((Z - self.shift) / self.scale, -limit, limit), *members])


def as_sklearn(trees: TreeEnsemble, rows: Rows, chosen: dict[str, Any], seed: int) -> Any:
    has_classes, Z = rows.schema.task.has_classes, trees.inputs(rows.X)
    shift, scale = conditioning(Z)
    nodes, column = trees.nodes, trees.nodes["column"].astype(np.intp)
    with np.errstate(over="ignore"):
        threshold = ((nodes["threshold"] - shift[column]) / scale[column]).astype(np.float32)
    sets: dict[tuple[int, bytes], int] = {}
    for at in np.flatnonzero(nodes["levels_at"] >= 0):
        table = ~trees.levels[nodes["levels_at"][at] :][: int(nodes["threshold"][at])]
        column[at] = Z.shape[1] + sets.setdefault((int(column[at]), table.tobytes()), len(sets))
        threshold[at] = 0.5

    # A forest of stumps has every private attribute, and draws the same bags as we did.
    drawn = chosen["max_samples"] if chosen["max_samples"] < len(rows) else None
    kind = RandomForestClassifier if has_classes else RandomForestRegressor
    forest = kind(len(trees), max_samples=drawn, min_samples_split=len(rows) + 1, random_state=seed)
    forest.fit(
        np.zeros((len(rows), 1)), rows.target.astype(np.intp) if has_classes else rows.target
    )
    names = ("max_features", "min_samples_split", "min_samples_leaf", "max_depth")
    settings, width = {name: chosen[name] for name in names}, Z.shape[1] + len(sets)
    value = as_chances(trees.value)[:, forest.classes_] if has_classes else trees.value
    weights = relative(rows.weights, len(rows))
    validation = rows.validation
    # It knows only bags of single rows, and must not take others for those.
    forest.bootstrap = validation.units is None
    for number, tree in enumerate(forest.estimators_):
        bag = validation.bag(chosen["max_samples"], np.random.RandomState(tree.random_state))
        own = slice(*trees.roots[number : number + 2])
        structure, (_, *shape), state = tree.tree_.__reduce__()
        records, is_leaf = np.zeros(own.stop - own.start, state["nodes"].dtype), column[own] < 0
        left, right = nodes["left"][own] - own.start, nodes["right"][own] - own.start
        records["left_child"], records["right_child"] = np.where(is_leaf, _NO_CHILD, [left, right])
        records["feature"] = np.where(is_leaf, _UNDEFINED, column[own])
        records["threshold"] = np.where(is_leaf, _UNDEFINED, threshold[own])
        records["missing_go_to_left"] = nodes["missing_left"][own]
        records["weighted_n_node_samples"] = trees.cover[own]
        if "split_kind" in state["nodes"].dtype.names:  # From scikit-learn 1.10 on.
            records["split_kind"] = -1 * is_leaf
        draws = bag[seen := np.flatnonzero(bag * weights)]
        leaf = trees.leaves(Z[seen], number) - own.start
        records["n_node_samples"] = _below(right, np.bincount(leaf, minlength=len(right)))
        if has_classes:
            records["impurity"] = 1 - (value[own] ** 2).sum(axis=1)
        else:
            squares = draws * weights[seen] * (rows.target[seen] - value[own][leaf, 0]) ** 2
            within = np.bincount(leaf, squares, len(right)) + trees.gain[own]
            records["impurity"] = _below(right, within) / trees.cover[own]
        tree.tree_ = structure(width, *shape[:2], *(np.full(width, -1) for _ in shape[2:]))
        sizes = {"max_depth": trees.depth[own].max(), "node_count": len(records)}
        tree.tree_.__setstate__(sizes | {"nodes": records, "values": value[own, None].copy()})
        tree.set_params(**settings).n_features_in_, tree.max_features_ = (
            width,
            chosen["max_features"],
        )
    forest.set_params(**settings).n_features_in_ = width
    forest.columns_of = Columns(
        rows.schema, trees.transform or np.asarray, shift, scale, list(sets)
    )
    return forest


def _below(right: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Each node's total over its subtree, which runs from it to its rightmost leaf."""
    last = right
    while not np.array_equal(last, further := last[last]):
        last = further
    after = np.append(amounts[::-1].cumsum()[::-1], 0)
    return after[:-1] - after[last + 1]
