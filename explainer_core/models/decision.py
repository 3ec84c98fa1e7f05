"""How a classifier gets from chances to classes."""

from collections.abc import Callable

import attrs
import numpy as np


@attrs.frozen(eq=False)
class Decision:
    """From chances to classes: by default the likeliest, with a tie going to the last, as in R."""

    #: Added to each output's chance before they are compared: a cut-off, or an order for ties.
    lead: np.ndarray = attrs.Factory(lambda: np.zeros(1))
    #: The estimator's own rule, from an encoded matrix to the positions of classes.
    own: Callable[[np.ndarray], np.ndarray] | None = None
    #: Whether `lead` gave the classes of `own` wherever the two were tried.
    follows_chances: bool = True

    def of_chances(self, chances: np.ndarray) -> np.ndarray:
        """From (...) × outputs."""
        chances = chances + self.lead
        if chances.shape[-1] == 1:
            return (chances[..., 0] >= 0.5).astype(np.intp)
        return chances.shape[-1] - 1 - chances[..., ::-1].argmax(axis=-1)

    def of_rows(self, X: np.ndarray, chances: np.ndarray) -> np.ndarray:
        return self.of_chances(chances) if self.own is None or not len(X) else self.own(X)
