"""How a classifier gets from chances to classes."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np

from explainer_core.base.errors import ExplainerError
from explainer_core.data.schema import Schema
from explainer_core.models.capabilities import DECISION, overlaid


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

    @classmethod
    def at(cls, threshold: float | None, schema: Schema) -> Decision | None:
        """The rule for a cut-off that the user gives, if there is one."""
        if threshold is None:
            return None
        if not schema.task.has_positive_class:
            raise ExplainerError(
                f"threshold applies to two classes, and this is a {schema.task} task. Leave it out."
            )
        if not (isinstance(threshold, int | float) and 0 < threshold < 1):
            raise ExplainerError(f"threshold must be a chance between 0 and 1, not {threshold!r}.")
        # A hair more, so that rounding cannot put a chance on the cut-off below it.
        return cls(np.array([0.5 - threshold + 1e-15]))


def with_decision(capabilities: Mapping[Any, Any], decision: Decision | None) -> Mapping[Any, Any]:
    return capabilities if decision is None else overlaid({DECISION: decision}, capabilities)
