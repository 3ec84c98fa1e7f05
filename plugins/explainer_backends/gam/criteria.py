"""GCV, UBRE and REML as functions of the log smoothing parameters, without touching a row."""

from functools import reduce
from typing import Literal

import attrs
import numpy as np

from explainer_backends.gam.algebra import eliminated, inverse

Criterion = Literal["GCV", "UBRE", "REML"]
#: A value, with its gradient and its Hessian in the log smoothing parameters.
Expansion = tuple[float, np.ndarray, np.ndarray]


@attrs.frozen(eq=False)
class Penalty:
    """A sum of diagonal penalties, each with its smoothing parameter."""

    #: Coefficients × penalties.
    roughness: np.ndarray
    #: A fixed penalty on the coefficients that none of them touches.
    ridge: np.ndarray

    @property
    def n_free(self) -> int:
        return int(np.sum(~self.roughness.any(axis=1)))

    def diagonal(self, log_lambda: np.ndarray) -> np.ndarray:
        return self.ridge + self.roughness @ np.exp(log_lambda)

    def shares(self, log_lambda: np.ndarray) -> np.ndarray:
        """Coefficients × penalties: each one's part in the diagonal."""
        parts = self.roughness * np.exp(log_lambda)
        return parts / np.maximum(parts.sum(axis=1, keepdims=True), 1e-300)


@attrs.frozen(eq=False, kw_only=True)
class Quadratic:
    """The deviance around some coefficients. For a Gaussian model it is exact everywhere."""

    centre: np.ndarray
    deviance: float
    #: Minus half the deviance's gradient, and half its Hessian.
    pull: np.ndarray
    hessian: np.ndarray
    #: XᵀWX with Fisher's weights. With a canonical link it is the very same array as `hessian`.
    information: np.ndarray
    #: Among this many last coefficients, both are diagonal.
    tail: int = 0

    def inverse(self, penalty: np.ndarray, expected: bool = False) -> np.ndarray:
        return inverse(self.information if expected else self.hessian, penalty, self.tail)

    def log_determinant(self, penalty: np.ndarray) -> float:
        head, pivots, _ = eliminated(self.hessian, penalty, self.tail)
        return np.linalg.slogdet(head)[1] + np.log(np.abs(pivots)).sum()

    def minimum(self, penalty: np.ndarray) -> np.ndarray:
        """The step from the centre to the least penalised deviance."""
        return self.inverse(penalty) @ (self.pull - penalty * self.centre)


@attrs.frozen(eq=False, kw_only=True)
class Score:
    """A criterion near one fit, put on the scale of a deviance so that one tolerance serves all."""

    criterion: Criterion
    quadratic: Quadratic
    penalty: Penalty
    n_rows: int
    #: For REML with an unknown scale: the degrees of freedom on which the scale is estimated.
    scale_df: float | None = None
    #: How the trace or the determinant moves with the coefficients, through the rows' weights.
    #: With it, the gradient at the centre is that of the true criterion.
    tilt: np.ndarray | float = 0.0

    def __call__(self, log_lambda: np.ndarray) -> Expansion:
        near, members = self.quadratic, self.penalty.shares(log_lambda)
        penalty = self.penalty.diagonal(log_lambda)
        spread = near.inverse(penalty)
        step = spread @ (near.pull - penalty * near.centre)
        beta = near.centre + step
        pushes = members * (penalty * beta)[:, None]
        moves = -spread @ pushes

        def through_beta(slope: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            first = slope @ moves
            cross = (members * (penalty * (spread @ slope))[:, None]).T @ moves
            return first, np.diag(first) - cross - cross.T

        # Below this floor a deviance is rounding error, and of two exact fits the simpler wins.
        floor = 1e-12 * abs(near.deviance) + 1e-100 * near.hessian[0, 0]
        deviance = max(near.deviance - step @ (2 * near.pull - near.hessian @ step), 0) + floor
        tilt = np.broadcast_to(self.tilt, beta.shape)
        tilted = (tilt @ step, *through_beta(tilt))
        if self.criterion == "REML":
            first = beta @ pushes
            fit = (deviance + penalty @ beta**2, first, np.diag(first) + 2 * pushes.T @ moves)
            fit = fit if self.scale_df is None else _log(fit, self.scale_df)
            return _sum(fit, self._log_determinants(spread, penalty, members), tilted)

        first, second = through_beta(-2 * penalty * beta)
        fit = (deviance, first, second + 2 * moves.T @ near.hessian @ moves)
        if near.information is not near.hessian:
            spread = near.inverse(penalty, expected=True)
        trace = _sum(self._trace(spread, penalty, members), tilted)
        if self.criterion == "UBRE":
            return _sum(fit, trace, trace)
        left = (max(self.n_rows - trace[0], 1e-8), -trace[1], -trace[2])
        value, first, second = _sum(_log(fit, self.n_rows), _log(left, -2 * self.n_rows))
        # Newton's steps are those for GCV itself, as in mgcv, and not those for its log.
        return value, first, second + np.outer(first, first) / self.n_rows

    def _trace(self, spread: np.ndarray, penalty: np.ndarray, members: np.ndarray) -> Expansion:
        """The effective degrees of freedom."""
        shrink = _shrinkage(spread, penalty)
        kept = shrink - shrink @ shrink.T
        first = -np.diag(kept) @ members
        second = np.diag(first) + 2 * members.T @ (shrink * kept) @ members
        return len(penalty) - np.trace(shrink), first, second

    def _log_determinants(
        self, spread: np.ndarray, penalty: np.ndarray, members: np.ndarray
    ) -> Expansion:
        """log|H + P| - log|P|₊."""
        shrink = _shrinkage(spread, penalty)
        value = self.quadratic.log_determinant(penalty) - np.log(penalty[members.any(axis=1)]).sum()
        first = (np.diag(shrink) - 1) @ members
        return value, first, np.diag(first) + members.T @ (members - shrink**2 @ members)


def prediction_error(criterion: str, deviance: float, edf: float, n: int, scale: float) -> float:
    """GCV or UBRE as mgcv prints it."""
    if criterion == "GCV":
        return float(n * deviance / (n - edf) ** 2)
    return float((deviance + (2 * edf - n) * scale) / n)


def _shrinkage(spread: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    root = np.sqrt(penalty)
    return spread * np.outer(root, root)


def _sum(*parts: Expansion) -> Expansion:
    values, gradients, hessians = zip(*parts, strict=True)
    return sum(values), reduce(np.add, gradients), reduce(np.add, hessians)


def _log(of: Expansion, times: float) -> Expansion:
    value, first = of[0], of[1] / of[0]
    return times * np.log(value), times * first, times * (of[2] / value - np.outer(first, first))
