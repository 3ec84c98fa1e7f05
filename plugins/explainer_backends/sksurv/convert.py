"""From scikit-survival's forests and boosting to flat trees."""

from typing import Any

import attrs
import numpy as np

from explainer_backends.scikit.trees import sklearn_tree
from explainer_core.data import Schema
from explainer_core.trees import TreeEnsemble
from explainer_core.wrapping import Recoding

#: At each time a node holds its cumulative hazard, and then its survival.
_SURVIVAL = 1


def leaf_curves(forest: Any, data: Any, steps: np.ndarray) -> np.ndarray:
    """Rows × steps in time: the mean of the curves of the leaves that each row reaches."""
    members = _members(forest)
    tables = [member.tree_.value[:, steps, _SURVIVAL] for member in members]
    leaves = np.reshape(forest.apply(data), (-1, len(members)))
    total = np.zeros((len(leaves), len(steps)))
    for table, own in zip(tables, leaves.T, strict=True):
        total += table[own]
    return total / len(members)


def forest_at(forest: Any, schema: Schema, step: np.ndarray) -> TreeEnsemble:
    """The chance of the event by one step in time."""
    trees = []
    for member in _members(forest):
        chances = (1 - member.tree_.value[:, step, _SURVIVAL]) * (step >= 0)
        # Log-rank splits record an infinite impurity, and so no gain.
        with np.errstate(invalid="ignore"):
            trees.append(attrs.evolve(sklearn_tree(member.tree_, chances), gain=None))
    return _built(trees, schema, averaged=True)


def boosted_trees(boosting: Any, schema: Schema) -> TreeEnsemble:
    """The log hazard ratio. With dropout, each tree has a weight of its own."""
    members = boosting.estimators_[:, 0]
    steps = boosting.learning_rate * getattr(boosting, "_scale", np.ones(len(members)))
    trees = [
        sklearn_tree(member.tree_, step * member.tree_.value[:, 0, 0])
        for member, step in zip(members, steps, strict=False)
    ]
    return _built(trees, schema, averaged=False)


def _members(forest: Any) -> list[Any]:
    return list(getattr(forest, "estimators_", [forest]))


def _built(trees: list[Any], schema: Schema, averaged: bool) -> TreeEnsemble:
    source, inputs = np.arange(len(schema.features)), Recoding.of(schema)
    return TreeEnsemble.build(
        trees, source=source, averaged=averaged, float32=True, transform=inputs
    )
