"""Fits the coefficients for given smoothing parameters, and scores that fit."""

from collections.abc import Callable
from functools import cached_property

import attrs
import numpy as np

from explainer_backends.gam.criteria import Criterion, Penalty, Quadratic, Score
from explainer_backends.gam.likelihood import Likelihood
from explainer_core import ExplainerError
from explainer_core.linear import Family

_MAX_STEPS, _MAX_HALVINGS = 100, 30


@attrs.frozen(eq=False, slots=False)
class Solution:
    log_lambda: np.ndarray
    score: Score
    #: The criterion on the scale of a deviance.
    value: float
    #: With the estimate of any further parameter.
    family: Family
    #: Whether the coefficients settled, and whether the smoothing parameters did.
    converged: bool = True
    searched: bool = True

    @property
    def penalty(self) -> np.ndarray:
        return self.score.penalty.diagonal(self.log_lambda)

    @property
    def restricted_scale(self) -> float:
        """REML's estimate of the scale, if it made one."""
        if self.score.scale_df is None:
            return 1.0
        near, penalty = self.score.quadratic, self.penalty
        downhill = near.pull - penalty * near.centre
        least = near.deviance + penalty @ near.centre**2 - near.minimum(penalty) @ downhill
        return float(max(least, 1e-12 * near.deviance) / self.score.scale_df)

    @cached_property
    def coefficients(self) -> np.ndarray:
        near = self.score.quadratic
        return near.centre + near.minimum(self.penalty) if self.converged else near.centre


@attrs.frozen(eq=False)
class Solver:
    source: Likelihood
    penalty: Penalty
    criterion: Criterion

    @property
    def tolerance(self) -> float:
        """A negligible change in deviance. With many rows, a looser one moves the fit as little."""
        return float(np.clip(1e-13 * len(self.source.y) ** 2, 1e-9, 1e-3))

    def first(self, opening: Quadratic, log_lambda: np.ndarray) -> Quadratic:
        """Where to iterate from: one step on from the opening, unless a constant fits better."""
        step = opening.minimum(self.penalty.diagonal(log_lambda))
        near = self.source.around(opening.centre + step)
        if near.deviance < opening.deviance:
            return near
        if np.isfinite(opening.deviance):
            return self.source.around(opening.centre)
        if np.isfinite(near.deviance):
            return near
        raise ExplainerError(
            f"The {self.source.family.link.name} link gives no valid mean to start from with this "
            "offset. Check that the offset is on the link scale, or set another link."
        )

    def at(self, log_lambda: np.ndarray, near: Quadratic) -> Solution:
        """The fit with these smoothing parameters, by Newton's method with halved steps."""
        penalty = self.penalty.diagonal(log_lambda)

        def objective(quadratic: Quadratic) -> float:
            return quadratic.deviance + penalty @ quadratic.centre**2

        for _ in range(_MAX_STEPS):
            downhill, step = near.pull - penalty * near.centre, near.minimum(penalty)
            if not step @ downhill > 0:
                step = near.inverse(penalty, expected=True) @ downhill
            scale = self._scale(near)
            if step @ downhill <= self.tolerance * scale:
                return self.judged(near, log_lambda)
            # The slack lets the last small steps through, whose gain is lost in rounding error.
            ceiling = objective(near) + 1e-3 * scale
            for _ in range(_MAX_HALVINGS):
                if objective(tried := self.source.around(near.centre + step)) < ceiling:
                    near = tried
                    break
                step /= 2
            else:
                break
        return attrs.evolve(self.judged(near, log_lambda), converged=False)

    def judged(self, near: Quadratic, log_lambda: np.ndarray) -> Solution:
        source, penalty = self.source, self.penalty.diagonal(log_lambda)
        score = Score(
            criterion=self.criterion, quadratic=near, penalty=self.penalty, n_rows=len(source.y)
        )
        is_reml, shift = self.criterion == "REML", 0.0
        if len(log_lambda) and not source.family.is_linear:
            spread = near.inverse(penalty, expected=not is_reml)
            matrix = spread if is_reml else (spread * penalty) @ spread
            score = attrs.evolve(score, tilt=source.tilt(near.centre, matrix, is_reml))
        if is_reml:
            penalised = near.deviance + penalty @ near.centre**2
            scale_df, shift = self._scale_part(source.family, penalised)
            score = attrs.evolve(score, scale_df=scale_df)
        return Solution(log_lambda, score, score(log_lambda)[0] + shift, source.family)

    def reshaped(
        self, family: Family, last: Solution, log_lambda: np.ndarray
    ) -> tuple[Solver, Solution]:
        """The solver for a family with another shape, and its fit."""
        solver = attrs.evolve(self, source=attrs.evolve(self.source, family=family))
        return solver, solver.at(log_lambda, solver.source.around(last.coefficients))

    def shape_cost(self, best: Solution) -> Callable[[Family], float]:
        """A stand-in for REML as a function of the family's shape, with its slope at this fit."""
        y, weights, beta = self.source.y, self.source.weights, best.coefficients
        spread = best.score.quadratic.inverse(best.penalty)
        direction = spread @ np.broadcast_to(best.score.tilt, beta.shape)
        if not len(best.log_lambda):
            direction = spread @ self.source.tilt(beta, spread, True)
        mu, leverages, pulls = self.source.sensitivities(beta, spread, direction)
        roughness = best.penalty @ beta**2
        score, _, observed = best.family.derivatives(y, mu)
        own = weights @ (leverages * observed.value + pulls * score)
        count = max(weights @ (leverages * observed.value), 1.0)

        def cost(family: Family) -> float:
            penalised = family.deviance(y, mu, weights) + roughness
            scale_df, shift = self._scale_part(family, penalised)
            fit = penalised if scale_df is None else scale_df * np.log(penalised)
            # log|H + P| moves with the rows' weights, directly and through the coefficients.
            score, _, observed = family.derivatives(y, mu)
            total = weights @ (leverages * observed.value + pulls * score) - own
            return float(fit + shift + count * np.log(max(1 + total / count, 0.01)))

        return cost

    def _scale(self, near: Quadratic) -> float:
        """Roughly what one row adds to the deviance, with a floor for an exact fit."""
        family, weights = self.source.family, self.source.weights
        if not family.has_scale:
            return 1.0
        size = near.information[0, 0] if family.has_units else weights.sum()
        return max(near.deviance, 1e-10 * size) / len(weights)

    def _scale_part(self, family: Family, penalised: float) -> tuple[float | None, float]:
        """Twice REML's terms in the scale, as the d and c of `d log(penalised deviance) + c`."""
        source = self.source
        return family.restricted_terms(penalised, source.y, source.weights, self.penalty.n_free)
