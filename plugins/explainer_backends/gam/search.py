"""Where the search for the smoothing parameters starts, and how it goes downhill."""

from collections.abc import Callable, Sequence

import numpy as np

from explainer_backends.gam.basis import Basis
from explainer_backends.gam.criteria import Expansion

_LONGEST_STEP = 5.0
_MAX_STEPS, _CAUTIOUS_STEPS = 200, 12
_NEWTON_TRIES, _MAX_HALVINGS = 4, 12
#: A gain below this, on the scale of a deviance, ends the search.
_NEGLIGIBLE = 1e-8
#: mgcv ends a Gaussian GCV search with strides this long. They pay only below this curvature.
_STRIDE, _SHALLOW = 2.0, 0.5


def half_shrunk(bases: Sequence[Basis], grams: Sequence[np.ndarray]) -> np.ndarray:
    """Log smoothing parameters that leave each smooth roughly half of its freedom.

    A criterion may have several minima, and mgcv reports the one near this point. It weighs the
    data against the penalty column by column, so its own columns are used.
    """
    starts, odds = [], []
    for basis, gram in zip(bases, grams, strict=True):
        if not basis.roughness.size:
            continue
        is_same = np.count_nonzero(basis.to_mgcv) == len(basis) == np.trace(basis.to_mgcv)
        data = np.diag(gram) if is_same else np.sum(basis.to_mgcv * (gram @ basis.to_mgcv), axis=0)
        data, total = np.maximum(data, 1e-100), np.zeros(len(basis))
        for rough in basis.roughness.T @ basis.to_mgcv**2:
            penalised = rough > 3e-13 * rough.max()
            starts.append(data[penalised].mean() / rough[penalised].mean())
            total += starts[-1] * rough * penalised
        odds.append((total / data)[(total > 0) & (data > 1e-100)])
    pooled = np.concatenate([[], *odds])
    if not len(pooled):
        return np.log(starts)
    factors = 10.0 ** np.arange(-12, 13)
    freedom = np.mean(1 / (1 + factors[:, None] * pooled), axis=1)
    return np.log(np.array(starts) * factors[freedom >= 0.4].max(initial=factors[0]))


def descend(
    score: Callable[[np.ndarray], Expansion],
    start: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    cautious: bool = False,
) -> tuple[np.ndarray, float]:
    """The minimum near the start within the bounds, and how much lower the score is there.

    A cautious search begins with short steps straight downhill wherever the score is not convex.
    mgcv's does so for a Gaussian GCV, and the route decides which minimum is reached.
    """
    point, (value, gradient, hessian) = start, score(start)
    initial = value
    for count in range(_MAX_STEPS):
        held = np.where(gradient > 0, point <= low, point >= high)
        free = ~held & (np.abs(gradient) > _NEGLIGIBLE)
        if not free.any():
            break
        step, cautious = np.zeros_like(point), cautious and count < _CAUTIOUS_STEPS
        step[free] = _direction(gradient[free], hessian[np.ix_(free, free)], cautious)
        while -gradient @ step > _NEGLIGIBLE:
            tried = np.clip(point + step, low, high)
            if (there := score(tried))[0] < value:
                point, (value, gradient, hessian) = tried, there
                break
            step /= 2
        else:
            if not cautious:
                break
            cautious = False
    return point, initial - value


def past_humps(
    score: Callable[[np.ndarray], Expansion], point: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """From where a search stopped, go on if a stride along any shallow axis is lower."""
    value, _, hessian = score(point)
    for at in np.flatnonzero(np.diag(hessian) < _SHALLOW):
        for stride in (_STRIDE, -_STRIDE):
            tried = np.clip(point + stride * np.eye(len(point))[at], low, high)
            if score(tried)[0] < value - 1e-4:
                point = descend(score, tried, low, high)[0]
                value = score(point)[0]
                break
    return point


def trusted_step(
    score: Callable[[np.ndarray], Expansion], point: np.ndarray
) -> tuple[np.ndarray, float]:
    """One step as mgcv's outer iteration takes it, and how much lower the score is there.

    Newton's step is shortened until the score behaves as its quadratic said. Where the score is
    not convex, a step straight downhill competes with it.
    """
    value, gradient, hessian = score(point)
    if not np.abs(gradient).max() > _NEGLIGIBLE:
        return np.zeros_like(point), 0.0

    def tried(step: np.ndarray) -> tuple[float, bool]:
        change, promised = score(point + step)[0] - value, (gradient + hessian @ step / 2) @ step
        return change, abs(change - promised) < 0.8 * (max(abs(change), abs(promised)) + 1e-4)

    downhill, step = -gradient / np.abs(gradient).max(), _direction(gradient, hessian, False)
    for halvings in range(_MAX_HALVINGS):
        if halvings == _NEWTON_TRIES:
            step = downhill * min(2 * np.linalg.norm(step), 2) / np.linalg.norm(downhill)
        change, as_promised = tried(step)
        if change < 0 and (as_promised or halvings > _NEWTON_TRIES + 1):
            break
        step = step / 2
    if halvings < _NEWTON_TRIES and np.linalg.eigvalsh(hessian)[0] <= 0:
        rival, least = downhill, tried(downhill)[0]
        for shorter in (downhill / 2**times for times in range(1, _MAX_HALVINGS)):
            there, as_promised = tried(shorter)
            if there <= least and as_promised:
                rival, least = shorter, there
            elif least < min(there, 0):
                break
        if least < change:
            step, change = rival, least
    return step, -change


def _direction(gradient: np.ndarray, hessian: np.ndarray, cautious: bool) -> np.ndarray:
    """Newton's step, turned downhill along any axis on which the score curves the wrong way."""
    curvatures, axes = np.linalg.eigh(hessian)
    if cautious and curvatures[0] < 0:
        return -gradient / np.abs(gradient).max()
    sizes = np.maximum(np.abs(curvatures), 1e-11 * np.abs(curvatures).max() + 1e-300)
    step = -axes @ (gradient @ axes / sizes)
    return step * min(1, _LONGEST_STEP / np.abs(step).max())
