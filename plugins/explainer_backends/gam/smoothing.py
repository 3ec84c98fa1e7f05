"""Chooses the smoothing parameters, in few passes over the rows.

Each round settles the coefficients, and then minimises a stand-in for the criterion that has its
value and gradient there but needs no rows. For a Gaussian model the stand-in is exact.
"""

import attrs
import numpy as np

from explainer_backends.gam.criteria import Criterion, Penalty, Quadratic
from explainer_backends.gam.likelihood import Likelihood
from explainer_backends.gam.search import descend, half_shrunk, past_humps, trusted_step
from explainer_backends.gam.solver import Solution, Solver
from explainer_core.linear import shape_slopes, shape_step

_MAX_ROUNDS = 50
#: How far a log smoothing parameter may go from its start: to no penalty, and to a straight line.
_BELOW, _ABOVE = 30.0, 40.0
#: Keeps a coefficient finite where the classes are separated, and is too small to move any other.
_RIDGE = 1e-9
#: On small data a criterion often has several minima, and the route decides which is reached.
_FEW_ROWS, _FEW_COEFFICIENTS = 2_000, 120
#: A step that gains less than this, on the scale of a deviance, is near its minimum.
_NEAR = 1e-3
#: After a step this long in a family's shape, the smoothness is searched for afresh.
_FAR_STEP = 0.5
#: The step for derivatives by refitting, and the most multiplications that those may take.
_NUDGE, _LITTLE_WORK = 0.05, 3e9


def solve(source: Likelihood, opening: Quadratic, criterion: Criterion) -> Solution:
    layout = source.layout
    grams = [opening.information[span, span] for span in layout.spans]
    start = half_shrunk([block.basis for block in layout.blocks], grams)
    low, high = start - _BELOW, start + _ABOVE
    solver = Solver(source, _penalty(source, opening), criterion)
    if source.family.is_linear:
        score = solver.judged(opening, start).score
        point = descend(score, start, low, high, criterion == "GCV")[0]
        if criterion == "GCV" and _is_small(source):
            point = past_humps(score, point, low, high)
        return solver.judged(opening, point)

    best = solver.at(start, solver.first(opening, start))
    if source.family.shape_name:
        return _with_shape(solver, best, low, high)
    return _searched(solver, best, low, high, is_cold=True)


def _is_small(source: Likelihood) -> bool:
    return len(source.y) <= _FEW_ROWS and len(source.layout) <= _FEW_COEFFICIENTS


def _with_shape(solver: Solver, best: Solution, low: np.ndarray, high: np.ndarray) -> Solution:
    """Estimates the family's further parameter too, by secant steps on REML's profile."""
    start = best.log_lambda
    # With a shape far from the truth, the first search could straighten a smooth for good.
    for _ in range(_MAX_ROUNDS):
        family, cost = best.family, solver.shape_cost(best)
        for _ in range(_MAX_ROUNDS):
            family, gain = shape_step(cost, family)
            if gain < 1:
                break
        moved = abs(family.working_shape - best.family.working_shape)
        solver, best = solver.reshaped(family, best, start)
        if moved < 1 or gain < _NEAR:
            break
    is_cold, before = True, None
    for _ in range(_MAX_ROUNDS):
        best = _searched(solver, best, low, high, is_cold)
        here = best.family.working_shape
        _, slope, bend = shape_slopes(solver.shape_cost(best), best.family)
        bend = max(abs(bend), 1e-300)
        if before is not None:
            # The stand-in holds the smoothness still, so it curves more than the profile does.
            bend = np.clip((slope - before[1]) / (here - before[0]), bend / 20, 2 * bend)
        step = float(np.clip(-slope / bend, -2, 2))
        if -slope * step < max(solver.tolerance, 1e-6):
            return best
        is_cold, before = abs(step) > _FAR_STEP and -slope * step > 1, (here, slope)
        family = best.family.with_shape(here + step)
        solver, best = solver.reshaped(family, best, start if is_cold else best.log_lambda)
    return attrs.evolve(best, searched=bool(-slope * step < 1e-2))


def _searched(
    solver: Solver, best: Solution, low: np.ndarray, high: np.ndarray, is_cold: bool
) -> Solution:
    """The best smoothing parameters for the family as it stands."""
    if is_cold and len(low) and _is_small(solver.source):
        best = _approached(solver, best, low, high)
    reach = np.inf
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


def _approached(solver: Solver, best: Solution, low: np.ndarray, high: np.ndarray) -> Solution:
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


def sensitivity(source: Likelihood, best: Solution) -> tuple[np.ndarray, np.ndarray]:
    """REML's Hessian and the coefficients' slopes, in the log λs and then any shape."""
    solver, here = Solver(source, best.score.penalty, "REML"), best.log_lambda
    hessian, near = best.score(here)[2], best.score.quadratic
    slopes = solver.penalty.roughness * np.exp(here) * best.coefficients[:, None]
    moves = -near.inverse(best.penalty) @ slopes
    work = len(here) * len(source.y) * source.layout.n_fixed**2 + len(here) * len(slopes) ** 3
    if not source.family.is_linear and work < _LITTLE_WORK:
        # The stand-in leaves out how the rows' weights bend, which matters on small data.
        nudged = here + _NUDGE * np.eye(len(here))
        missed = np.array([solver.at(at, near).score(at)[1] - best.score(at)[1] for at in nudged])
        hessian = hessian + (missed + missed.T) / (2 * _NUDGE)
    if not source.family.shape_name:
        return hessian / 2, moves
    ends = []
    for step in (-_NUDGE, _NUDGE):
        family = attrs.evolve(best.family, working_shape=best.family.working_shape + step)
        other, there = solver.reshaped(family, best, here)
        slope = shape_slopes(other.shape_cost(there), family)[1]
        ends.append(np.concatenate([there.score(here)[1], [slope], there.coefficients]))
    row, move = np.split((ends[1] - ends[0]) / (2 * _NUDGE), [len(here) + 1])
    hessian = np.pad(hessian, (0, 1))
    if row[-1] > _NEAR:  # Otherwise the shape is at a limit, or makes no difference.
        hessian[-1] = hessian[:, -1] = row
    return hessian / 2, np.column_stack([moves, move])


def _penalty(source: Likelihood, opening: Quadratic) -> Penalty:
    layout = source.layout
    parts = [np.zeros((len(layout), 0))]
    for block, span in layout.placed:
        parts.append(np.pad(block.basis.roughness, ((span.start, len(layout) - span.stop), (0, 0))))
    roughness, family = np.hstack(parts), source.family
    # A row's weight on the link scale is free of the target's units only if the scale is known.
    if family.has_scale:
        weight = opening.information[0, 0] / len(source.y)
    else:
        weight = source.weights.mean()
    ridge = _RIDGE * weight if family.can_separate else 0
    return Penalty(roughness, ridge * ~roughness.any(axis=1))
