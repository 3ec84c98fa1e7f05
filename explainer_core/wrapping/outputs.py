"""From a library's order of classes to ours."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from explainer_core.base.errors import ExplainerError
from explainer_core.data.feature import label_of
from explainer_core.data.schema import Schema
from explainer_core.models.links import IDENTITY, LOGIT, SOFTMAX, Link
from explainer_core.trees.ensemble import TreeEnsemble

#: The score of a class that an estimator never saw. Its chance comes out as exactly zero.
_NEVER = -1_000.0


def several_targets(name: str) -> ExplainerError:
    """The error for an estimator that predicts more than one target."""
    return ExplainerError(
        f"This {name} predicts several targets at once, and a model explains one. Wrap a function "
        "that returns one of them, such as lambda X: estimator.predict(X)[:, 0]."
    )


def class_codes(schema: Schema, classes: Sequence[Any]) -> np.ndarray:
    """Our code for each of an estimator's classes.

    Libraries that only know the classes as 0, 1, ... are read as numbering them in sorted order.
    """
    codes = {label: code for code, label in enumerate(schema.classes)}
    if all(label_of(level) in codes for level in classes):
        return np.array([codes[label_of(level)] for level in classes])
    ordered = sorted(schema.target.levels)
    return np.array([codes[label_of(ordered[int(number)])] for number in classes])


@attrs.frozen(eq=False)
class Outputs:
    """The linear map from an estimator's predictions to ours: its class order, or its sign."""

    matrix: np.ndarray
    shift: np.ndarray

    @classmethod
    def of(cls, schema: Schema, classes: Sequence[Any] | None, link: Link) -> Outputs:
        """It takes a value for each class, except on the logit: the second class's log-odds."""
        if classes is None or not schema.task.has_classes:
            return cls(np.ones((1, 1)), np.zeros(1))
        matrix = np.eye(len(schema.classes))[class_codes(schema, classes)]
        if link == LOGIT and schema.task.has_positive_class:
            return cls(matrix[1:, 1:] - matrix[1:, :1], np.zeros(1))
        if link == IDENTITY:
            return cls(matrix[:, -schema.n_outputs :], np.zeros(schema.n_outputs))
        if schema.task.has_positive_class:
            return cls(matrix[:, 1:] - matrix[:, :1], np.zeros(1))
        shift = np.where(matrix.any(axis=0), 0.0, _NEVER)
        return cls(matrix[1:] if link == LOGIT else matrix, shift)

    def __call__(self, values: Any) -> np.ndarray:
        values = np.asarray(values, dtype=float)
        values = values.reshape(len(values), -1)
        if values.shape[1] != len(self.matrix):
            raise several_targets("estimator")
        return values @ self.matrix + self.shift

    def after(self, predict: Callable[..., Any]) -> Callable[..., np.ndarray]:
        """One of the estimator's own functions, giving our outputs."""
        return partial(self._of_call, predict)

    def _of_call(self, predict: Callable[..., Any], *arguments: Any) -> np.ndarray:
        return self(predict(*arguments))

    def of_trees(self, trees: TreeEnsemble) -> TreeEnsemble:
        """Boosted trees, each of which adds to one of the estimator's outputs, as ours."""
        base = self(trees.base[None])[0]
        if trees.value.shape[1] > 1:
            return attrs.evolve(trees, value=trees.value @ self.matrix, base=base)
        target = abs(self.matrix).argmax(axis=1)
        sign = self.matrix.sum(axis=1)[trees.outputs].repeat(np.diff(trees.roots))
        return attrs.evolve(
            trees,
            value=trees.value * sign[:, None],
            outputs=target[trees.outputs].astype(np.int64),
            base=base,
        )


def task_link(schema: Schema, link: Link) -> Link:
    """Log-odds and class scores as the task has them, whichever of the two the library gives."""
    if link in (LOGIT, SOFTMAX) and schema.task.has_classes:
        return LOGIT if schema.task.has_positive_class else SOFTMAX
    return link


#: The note for a classifier that only votes.
NO_CHANCES = (
    "This classifier gives classes and no chances. Each row counts as 0 or 1, so an average is "
    "the share of rows put in the class, and measures that need chances understate the model."
)
