"""SHAP values that the model's own library computes."""

from collections.abc import Callable

import numpy as np

from explainer_core import FittedModel
from explainer_core.base import chunks
from explainer_core.models import CELLS_PER_BATCH


class OwnShares:
    algorithm = "library"
    affordable_rows = 5_000

    def __init__(self, model: FittedModel, own: Callable[[np.ndarray], np.ndarray]) -> None:
        self.own, self.n_carried = own, len(model.schema.carried)
        self._baseline: np.ndarray | None = None
        self._first_row = model.rows.X[:1]

    @property
    def baseline(self) -> np.ndarray:
        # Each call costs the library a pass over its trees, so an earlier one's answer is kept.
        return self.own(self._first_row)[0, -1] if self._baseline is None else self._baseline

    def __call__(self, X: np.ndarray) -> np.ndarray:
        blocks = chunks(len(X), CELLS_PER_BATCH // X.shape[1])
        values = np.concatenate([self.own(X[block]) for block in blocks])
        self._baseline = values[0, -1]
        return np.pad(values[:, :-1], [(0, 0), (0, self.n_carried), (0, 0)])
