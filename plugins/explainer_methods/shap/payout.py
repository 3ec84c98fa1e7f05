"""What is shared out, and what every algorithm gives back."""

from typing import Protocol

import attrs
import numpy as np

from explainer_core import ExplainerError, FittedModel
from explainer_core.models import is_link_scale
from explainer_core.plugin import Scale


@attrs.frozen
class Payout:
    """What the features share out: the prediction, less any offset that simply adds to it."""

    model: FittedModel
    scale: Scale

    @property
    def is_linear(self) -> bool:
        return is_link_scale(self.model, self.scale)

    def offset(self, X: np.ndarray) -> np.ndarray:
        return self.model.schema.offset(X) if self.is_linear else np.zeros(len(X))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        values = self.model.evaluate(X, self.scale) - self.offset(X)[:, None]
        if not np.isfinite(values).all():
            raise ExplainerError(
                f"The {self.model.label} model gives no finite prediction on the {self.scale} "
                "scale for some mixtures of its rows. Try the other scale."
            )
        return values


class Shares(Protocol):
    """An algorithm."""

    algorithm: str
    baseline: np.ndarray
    #: How many rows take a second or two.
    affordable_rows: int

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """From an encoded matrix to rows × players × outputs."""
