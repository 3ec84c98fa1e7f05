"""Cox's partial likelihood with Efron's ties, and all that follows from it at given scores."""

from collections.abc import Callable
from functools import cached_property

import attrs
import numpy as np

from explainer_core.data.survival.follow_up import FollowUp, share
from explainer_core.linear.scoring import gram
from explainer_core.models.hazards import RiskSets, tamed


@attrs.frozen(eq=False, slots=False)
class PartialLikelihood:
    """At each row's log hazard ratio. Derivatives are in the coefficients of the columns `Z`.

    Where a method takes `by`, a value for each step in time, the columns are multiplied by it.
    """

    sets: RiskSets
    Z: np.ndarray
    scores: np.ndarray

    @property
    def seen(self) -> FollowUp:
        return self.sets.seen

    @cached_property
    def log_lik(self) -> float:
        own = (self.seen.weights * self.seen.events) @ self._tamed
        return float(own - self.sets.weight @ np.log(self._totals))

    @cached_property
    def expected(self) -> np.ndarray:
        """Each row's cumulative hazard. Its event less this is its martingale residual."""
        return self._expected(1.0)

    def row_log_liks(self) -> np.ndarray:
        """Each row's part in the log-likelihood, before weighting."""
        own = self._tamed - self._among_ties(np.log(self._totals))
        return self.seen.events * (own + 1) - self.expected

    def gradient(self) -> np.ndarray:
        return (self.seen.weights * (self.seen.events - self.expected)) @ self.Z

    def information(self, by: np.ndarray | None = None) -> np.ndarray:
        """Minus the Hessian, with each event's part multiplied by `by`."""
        if not len(self.sets.step):
            return np.zeros((self.Z.shape[1],) * 2)
        factor = 1.0 if by is None else by[self.sets.step]
        squares = gram(self.Z, self.seen.weights * self._expected(factor))
        return squares - gram(self._means, self.sets.weight * factor)

    def schoenfeld(self) -> np.ndarray:
        """Rows × columns: how far an event's row lies from those at risk. Zero if censored."""
        return (self.Z - _by_column(self._among_ties, self._means)) * self.seen.events[:, None]

    def score_residuals(self, by: np.ndarray | None = None) -> np.ndarray:
        """Rows × columns: each row's weighted influence on the gradient."""
        by = np.ones(len(self.seen.steps.times)) if by is None else by
        rises = self._rises * by[self.sets.step]
        passed = _by_column(self.sets.while_at_risk, self._means * rises[:, None])
        apart = self.Z * self.sets.while_at_risk(rises)[:, None] - passed
        own = self.schoenfeld() * by[self.seen.steps.of_rows, None]
        return (own - self._risks[:, None] * apart) * self.seen.weights[:, None]

    def with_baseline(
        self, covariance: np.ndarray, horizon: float, units: np.ndarray | None = None
    ) -> np.ndarray:
        """The coefficients' covariance, with the log baseline hazard by then in the first place.

        The first column is the intercept. With each row's unit, the baseline's part is a sandwich.
        """
        seen, sets = self.seen, self.sets
        rises = self._rises * (seen.steps.times[sets.step] <= horizon)
        if not rises.any():
            return covariance
        rises = rises / rises.sum()
        variance = rises**2 @ (1 / sets.weight)
        if units is not None:
            own = seen.events * self._among_ties(rises / sets.weight)
            influence = own - self._risks * sets.while_at_risk(rises / self._totals)
            variance = np.sum(np.bincount(units, seen.weights * influence) ** 2)
        # A larger coefficient lowers the baseline by as much as those at risk have of its column.
        carry = np.eye(len(covariance))
        carry[0] = -rises @ self._means
        carry[0, 0] = 0
        covariance = carry @ covariance @ carry.T
        covariance[0, 0] += variance
        return covariance

    @cached_property
    def _tamed(self) -> np.ndarray:
        return tamed(self.scores)[0]

    @cached_property
    def _risks(self) -> np.ndarray:
        return np.exp(self._tamed)

    @cached_property
    def _totals(self) -> np.ndarray:
        return self.sets.sums(self._risks)

    @cached_property
    def _rises(self) -> np.ndarray:
        return self.sets.weight / self._totals

    @cached_property
    def _means(self) -> np.ndarray:
        """Terms × columns: the mean over those at risk, weighted by their risks."""
        return _by_column(lambda own: self.sets.sums(own * self._risks) / self._totals, self.Z)

    def _expected(self, factor: np.ndarray | float) -> np.ndarray:
        return self._risks * self.sets.while_at_risk(self._rises * factor)

    def _among_ties(self, values: np.ndarray) -> np.ndarray:
        """For each row, the mean of a value over the terms at its time."""
        steps, sets = self.seen.steps, self.sets
        parts = share(sets.weight, steps.events[sets.step])
        return np.bincount(sets.step, values * parts, len(steps.times))[steps.of_rows]


def _by_column(function: Callable[[np.ndarray], np.ndarray], matrix: np.ndarray) -> np.ndarray:
    return np.array([function(column) for column in matrix.T]).T
