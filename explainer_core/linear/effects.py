"""The smooths of an additive model that are more than one feature's curve."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np

from explainer_core.data.intervals import standard_errors


@attrs.frozen(kw_only=True, eq=False)
class Effect:
    """A surface, a curve that another column multiplies or switches on, or a random effect."""

    label: str
    #: The features of its arguments.
    positions: tuple[int, ...]
    #: The feature of its `by`, and for a category the level that it is for.
    by: int | None
    level: int | None
    #: What the effects of one term of the formula have in common.
    term: str
    #: Its coefficients among the model's.
    span: slice
    #: From an encoded matrix to its own columns, as if its `by` were 1.
    columns: Callable[[np.ndarray], np.ndarray]
    #: For a random effect: the name of each coefficient's group, and their standard deviation.
    groups: tuple[str, ...] = ()
    sd: float | None = None


@attrs.frozen(eq=False)
class Effects:
    """What a model holds under `EFFECTS`."""

    effects: Sequence[Effect]
    coefficients: np.ndarray
    covariance: np.ndarray

    def at(
        self, effect: Effect, X: np.ndarray, less: Effect | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """An effect at encoded rows, less any other, and its standard error."""
        parts = [(effect, 1)] if less is None else [(effect, 1), (less, -1)]
        own = np.r_[*(part.span for part, _ in parts)]
        columns = np.hstack([sign * part.columns(X) for part, sign in parts])
        se = standard_errors(columns, self.covariance[np.ix_(own, own)])
        return columns @ self.coefficients[own], se
