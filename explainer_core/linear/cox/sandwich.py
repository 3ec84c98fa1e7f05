"""When a Cox model's errors must be robust, and what they then are."""

import attrs
import numpy as np
import pandas as pd

from explainer_core.linear.cox.likelihood import PartialLikelihood


@attrs.frozen(eq=False)
class Sandwich:
    """As in R: by group if rows belong together, and by row if weights are not whole counts."""

    #: Each row's independent unit, counted from 0. None where the information is enough.
    units: np.ndarray | None = None
    #: The degrees of freedom of errors that rest on groups.
    df: float | None = None

    @classmethod
    def of(cls, weights: np.ndarray, groups: np.ndarray | None) -> Sandwich:
        if groups is not None and (units := pd.factorize(groups)[0]).any():
            return cls(units, float(units.max()))
        return cls(np.arange(len(weights)) if (weights % 1).any() else None)

    @property
    def notes(self) -> list[str]:
        if self.units is None:
            return []
        why = "the weights are not whole numbers" if self.df is None else "rows belong together"
        return [f"The standard errors are robust, since {why}."]

    def totals(self, residuals: np.ndarray) -> np.ndarray:
        """Rows × columns, added up within each unit."""
        assert self.units is not None
        return np.column_stack([np.bincount(self.units, column) for column in residuals.T])

    def covariance(self, likelihood: PartialLikelihood, spread: np.ndarray) -> np.ndarray:
        """From the inverse of the information."""
        if self.units is None:
            return spread
        influences = self.totals(likelihood.score_residuals()) @ spread
        return influences.T @ influences
