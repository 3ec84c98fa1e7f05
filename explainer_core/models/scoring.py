"""Honest predictions, and the error that is measured on them."""

from typing import Literal

import attrs
import numpy as np

from explainer_core.data.rows import Rows
from explainer_core.models.model import Model, predicted_class
from explainer_core.plugin import TREES, Task

Source = Literal["out-of-bag", "on held-out rows", "on the rows given"]


@attrs.frozen(eq=False)
class Scoring:
    """The most honest rows that a model can be judged on."""

    rows: Rows
    source: Source
    #: Trees × rows, where the source is out-of-bag. Every row is out of bag at least once.
    out_of_bag: np.ndarray | None = None

    def take(self, which: np.ndarray) -> "Scoring":
        mask = None if self.out_of_bag is None else np.ascontiguousarray(self.out_of_bag[:, which])
        return Scoring(self.rows.take(which), self.source, mask)

    def predictions(self, model: Model) -> np.ndarray:
        """Rows × outputs on the response scale."""
        if self.out_of_bag is None:
            return model.evaluate(self.rows.X)
        return model.link.inverse(model.require(TREES).predict(self.rows.X, self.out_of_bag))


def error_name(task: Task) -> str:
    return "mean squared error" if task == "regression" else "misclassification rate"


def row_errors(task: Task, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Each row's squared error, or 1 for a wrong class, from (...) × rows × outputs."""
    if task == "regression":
        return (predictions[..., 0] - y) ** 2
    return (predicted_class(predictions) != y).astype(float)
