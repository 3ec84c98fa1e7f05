"""Fits the coefficients and chooses the smoothing parameters, in few passes over the rows.

Each round settles the coefficients, and then minimises a stand-in for the criterion that has its
value and gradient there but needs no rows. For a Gaussian model the stand-in is exact.
"""

import attrs
import numpy as np

from explainer_backends.gam.criteria import Criterion, Penalty, Quadratic, Score, inverse
from explainer_backends.gam.likelihood import Likelihood
from explainer_backends.gam.search import descend, half_shrunk, trusted_step
from explainer_core import ExplainerError

_MAX_ROUNDS, _MAX_STEPS, _MAX_HALVINGS = 50, 100, 30
#: How far a log smoothing parameter may go from its start: to no penalty, and to a straight line.
_BELOW, _ABOVE = 30.0, 40.0
#: Keeps a coefficient finite where the classes are separated, and is too small to move any other.
_RIDGE = 1e-9
#: On small data a criterion often has several minima, and the route decides which is reached.
_FEW_ROWS, _FEW_COEFFICIENTS = 2_000, 120
#: A step that gains less than this, on the scale of a deviance, is near its minimum.
_NEAR = 1e-3


@attrs.frozen(eq=False)
class Solution:
    log_lambda: np.ndarray
    score: Score
    #: The criterion on the scale of a deviance.
    value: float
    #: Whether the coefficients settled, and whether the smoothing parameters did.
    converged: bool = True
    searched: bool = True

    @property
    def penalty(self) -> np.ndarray:
        return self.score.penalty.diagonal(self.log_lambda)

    @property
    def coefficients(self) -> np.ndarray:
        near = self.score.quadratic
        return near.centre + near.minimum(self.penalty) if self.converged else near.centre


def solve(source: Likelihood, opening: Quadratic, criterion: Criterion) -> Solution:
    layout = source.layout
    grams = [opening.information[span, span] for span in layout.spans]
    start = half_shrunk([s.basis for s in layout.smooths], grams) if grams else np.zeros(0)
    low, high = start - _BELOW, start + _ABOVE
    solver = _Solver(source, _penalty(source), criterion)
    if source.family.is_linear:
        score = solver.judged(opening, start).score
        return solver.judged(opening, descend(score, start, low, high, criterion == "GCV")[0])

    best, reach = solver.at(start, solver.first(opening, start)), np.inf
    if grams and len(source.y) <= _FEW_ROWS and len(layout) <= _FEW_COEFFICIENTS:
        best = _approached(solver, best, low, high)
    for _ in range(_MAX_ROUNDS):
        here = best.log_lambda
        bounds = np.maximum(low, here - reach), np.minimum(high, here + reach)
        proposal, gain = descend(best.score, here, *bounds)
        if gain < solver.tolerance:
            return best
        tried = solver.at(proposal, best.score.quadratic)
        gained = best.value - tried.value if tried.converged else 0
        if not gained > gain / 4:
            # The stand-in promised too much, so it is trusted less far.
            reach = min(np.abs(proposal - here).max(), 10) / 3
        else:
            reach *= 2
        best = tried if gained > 0 else best
    return attrs.evolve(best, searched=bool(gain < 1e-2))


def _approached(solver: "_Solver", best: Solution, low: np.ndarray, high: np.ndarray) -> Solution:
    """Go near a minimum by mgcv's route, refitting at every step."""
    for _ in range(_MAX_ROUNDS):
        step, gain = trusted_step(best.score, best.log_lambda)
        if not gain > _NEAR:
            break
        tried = solver.at(np.clip(best.log_lambda + step, low, high), best.score.quadratic)
        if not (tried.converged and tried.value < best.value):
            break
        best = tried
    return best


def _penalty(source: Likelihood) -> Penalty:
    layout = source.layout
    members, roughness = np.zeros((len(layout), len(layout.smooths))), np.zeros(len(layout))
    for number, (smooth, span) in enumerate(zip(layout.smooths, layout.spans, strict=True)):
        roughness[span] = smooth.basis.roughness
        members[span, number] = roughness[span] > 0
    ridge = 0 if source.family.has_scale else _RIDGE * source.weights.mean()
    return Penalty(members, roughness, ridge * (roughness == 0))


@attrs.frozen(eq=False)
class _Solver:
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
                step = inverse(near.information, penalty) @ downhill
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
            spread = inverse(near.hessian if is_reml else near.information, penalty)
            matrix = spread if is_reml else (spread * penalty) @ spread
            score = attrs.evolve(score, tilt=source.tilt(near.centre, matrix, is_reml))
        if is_reml:
            scale_df, shift = self._scale_part(near.deviance + penalty @ near.centre**2)
            score = attrs.evolve(score, scale_df=scale_df)
        return Solution(log_lambda, score, score(log_lambda)[0] + shift)

    def _scale(self, near: Quadratic) -> float:
        """Roughly what one row adds to the deviance, with a floor for an exact fit."""
        family, weights = self.source.family, self.source.weights
        if not family.has_scale:
            return 1.0
        size = near.information[0, 0] if family.has_units else weights.sum()
        return max(near.deviance, 1e-10 * size) / len(weights)

    def _scale_part(self, penalised: float) -> tuple[float | None, float]:
        """Twice REML's terms in the scale, as the d and c of `d log(penalised deviance) + c`."""
        family, y, weights = self.source.family, self.source.y, self.source.weights
        free = int(np.sum(self.penalty.roughness == 0))
        return family.restricted_terms(penalised, y, weights, free)
