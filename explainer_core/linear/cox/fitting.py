"""One Cox model, by Newton's method."""

from collections.abc import Sequence

import attrs
import numpy as np

from explainer_core.base.words import listing
from explainer_core.data.survival.follow_up import FollowUp
from explainer_core.linear.cox.likelihood import PartialLikelihood
from explainer_core.linear.design import aliased
from explainer_core.linear.scoring import inverse_of
from explainer_core.models.hazards import RiskSets

_MAX_STEPS, _MAX_HALVINGS = 100, 30
#: The gain in log-likelihood that ends a fit, and the change in a score that is still a stride.
_SETTLED, _STRIDE = 1e-9, 0.1


@attrs.frozen(kw_only=True, eq=False)
class CoxFit:
    """A maximum of the partial likelihood, less any penalty."""

    coefficients: np.ndarray
    #: The inverse of the information, the ridge included.
    spread: np.ndarray
    #: At the coefficients. It has `log_lik`, `scores`, `expected` and the residuals.
    likelihood: PartialLikelihood
    converged: bool
    #: Masks of the columns that are held at zero, as nothing tells of them, and of those whose
    #: coefficients were still striding towards infinity.
    aliased: np.ndarray
    drifting: np.ndarray

    def warnings(self, names: Sequence[str]) -> list[str]:
        """A note if there is no finite maximum, given the columns' names."""
        if self.drifting.any():
            return [
                f"There is no finite hazard ratio for {listing(np.array(names)[self.drifting])}, "
                "as when a level has no event, or all its events come first. The model "
                "predicts, but such a size, its band and its test mean nothing. Merge rare levels, "
                "or name fewer terms."
            ]
        unsettled = "The fit had not fully settled when it stopped. Try fewer terms."
        return [] if self.converged else [unsettled]


def fit_cox(
    Z: np.ndarray, seen: FollowUp, offset: np.ndarray | float = 0.0, ridge: np.ndarray | float = 0.0
) -> CoxFit:
    """Fit one or more columns, best centred, with Efron's ties. An intercept is held at zero.

    The penalty is half of `ridge`, one number or one a column, times each squared coefficient.
    """
    sets, size = RiskSets.of(seen), Z.shape[1]
    ridge = np.broadcast_to(ridge, size)
    free = ~uninformed(Z, seen, ridge)
    block = np.ix_(free, free)
    beta, spread = np.zeros(size), np.zeros((size, size))
    here = PartialLikelihood(sets, Z, Z @ beta + offset)
    tolerance, converged = _SETTLED * seen.weights.mean(), False
    for _ in range(_MAX_STEPS):
        spread[block] = inverse_of((here.information() + np.diag(ridge))[block])
        pull = here.gradient() - ridge * beta
        step = spread @ pull
        if converged:
            break
        converged = bool(abs(step @ pull) <= tolerance)
        to_beat = here.log_lik - ridge @ beta**2 / 2 - 1e-13 * abs(here.log_lik)
        for halvings in range(_MAX_HALVINGS):
            tried = beta + step / 2**halvings
            there = PartialLikelihood(sets, Z, Z @ tried + offset)
            if there.log_lik - ridge @ tried**2 / 2 >= to_beat:
                beta, here = tried, there
                break
        else:
            break
    return CoxFit(
        coefficients=beta,
        spread=spread,
        likelihood=here,
        converged=converged,
        aliased=~free,
        drifting=abs(step) * np.ptp(Z, axis=0) > _STRIDE,
    )


def uninformed(Z: np.ndarray, seen: FollowUp, ridge: np.ndarray | float = 0.0) -> np.ndarray:
    """A mask of the columns that a constant and the earlier ones determine, among those at risk."""
    counts = seen.weights > 0
    first = seen.times[seen.events & counts].min(initial=np.inf)
    at_risk = Z[counts & (seen.times >= first)]
    apart = at_risk - at_risk[:1]
    return aliased(apart.T @ apart + ridge * np.eye(Z.shape[1]))
