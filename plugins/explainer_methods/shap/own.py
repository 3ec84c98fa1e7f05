"""SHAP values that the model's own library computes."""

from collections.abc import Callable

import numpy as np

from explainer_core import FittedModel
from explainer_core.base import chunks
from explainer_core.models import CELLS_PER_BATCH


class OwnShares:
    algorithm = "library"
    affordable_rows = 5_000

    def __init__(
        self, model: FittedModel, own: Callable[[np.ndarray], np.ndarray], of_column: np.ndarray
    ) -> None:
        self.order = np.argsort(of_column)
        self.own, self.n_carried = own, len(model.schema.carried)
        self.baseline = own(model.rows.X[:1])[0, -1]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        blocks = chunks(len(X), CELLS_PER_BATCH // X.shape[1])
        values = np.concatenate([self.own(X[block]) for block in blocks])
        return np.pad(values[:, :-1], [(0, 0), (0, self.n_carried), (0, 0)])[:, self.order]
