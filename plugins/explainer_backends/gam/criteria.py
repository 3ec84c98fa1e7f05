"""GCV, UBRE and REML as functions of the log smoothing parameters, without touching a row."""

from typing import Literal

import attrs
import numpy as np

Criterion = Literal["GCV", "UBRE", "REML"]
#: A value, with its gradient and its Hessian in the log smoothing parameters.
Expansion = tuple[float, np.ndarray, np.ndarray]


@attrs.frozen(eq=False)
class Penalty:
    """A diagonal penalty with one smoothing parameter for each smooth."""

    #: Coefficients × smooths: 1 where the smooth's parameter acts on the coefficient.
    members: np.ndarray
    roughness: np.ndarray
    #: A fixed penalty on the other coefficients.
    ridge: np.ndarray

    def diagonal(self, log_lambda: np.ndarray) -> np.ndarray:
        return self.ridge + self.roughness * (self.members @ np.exp(log_lambda))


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

    def minimum(self, penalty: np.ndarray) -> np.ndarray:
        """The step from the centre to the least penalised deviance."""
        return inverse(self.hessian, penalty) @ (self.pull - penalty * self.centre)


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
        near, members = self.quadratic, self.penalty.members
        penalty = self.penalty.diagonal(log_lambda)
        spread = inverse(near.hessian, penalty)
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
            return _sum(fit, self._log_determinants(spread, penalty, log_lambda), tilted)

        first, second = through_beta(-2 * penalty * beta)
        fit = (deviance, first, second + 2 * moves.T @ near.hessian @ moves)
        if near.information is not near.hessian:
            spread = inverse(near.information, penalty)
        trace = _sum(self._trace(spread, penalty), tilted)
        if self.criterion == "UBRE":
            return _sum(fit, trace, trace)
        left = (max(self.n_rows - trace[0], 1e-8), -trace[1], -trace[2])
        value, first, second = _sum(_log(fit, self.n_rows), _log(left, -2 * self.n_rows))
        # Newton's steps are those for GCV itself, as in mgcv, and not those for its log.
        return value, first, second + np.outer(first, first) / self.n_rows

    def _trace(self, spread: np.ndarray, penalty: np.ndarray) -> Expansion:
        """The effective degrees of freedom."""
        members, shrink = self.penalty.members, _shrinkage(spread, penalty)
        kept = shrink - shrink @ shrink
        first = -np.diag(kept) @ members
        second = np.diag(first) + 2 * members.T @ (shrink * kept) @ members
        return len(penalty) - np.trace(shrink), first, second

    def _log_determinants(
        self, spread: np.ndarray, penalty: np.ndarray, log_lambda: np.ndarray
    ) -> Expansion:
        """log|H + P| - log|P|₊, but for a constant."""
        members, shrink = self.penalty.members, _shrinkage(spread, penalty)
        ranks, first = members.sum(axis=0), np.diag(shrink) @ members
        value = np.linalg.slogdet(self.quadratic.hessian + np.diag(penalty))[1] - ranks @ log_lambda
        return value, first - ranks, np.diag(first) - members.T @ shrink**2 @ members


def prediction_error(criterion: str, deviance: float, edf: float, n: int, scale: float) -> float:
    """GCV or UBRE as mgcv prints it."""
    if criterion == "GCV":
        return float(n * deviance / (n - edf) ** 2)
    return float((deviance + (2 * edf - n) * scale) / n)


def inverse(gram: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """(H + P)⁻¹, through a unit diagonal, since a straight smooth has a huge penalty."""
    total = gram + np.diag(penalty)
    unit = np.diag(total) ** -0.5
    scaling = np.outer(unit, unit)
    return np.linalg.inv(total * scaling) * scaling


def _shrinkage(spread: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    root = np.sqrt(penalty)
    return spread * np.outer(root, root)


def _sum(*parts: Expansion) -> Expansion:
    return tuple(map(sum, zip(*parts, strict=True)))  # type: ignore[return-value]


def _log(of: Expansion, times: float) -> Expansion:
    value, first = of[0], of[1] / of[0]
    return times * np.log(value), times * first, times * (of[2] / value - np.outer(first, first))
