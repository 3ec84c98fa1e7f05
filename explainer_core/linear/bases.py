"""R's ns, poly and scale: columns whose form is learnt from the fitted rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from explainer_core.linear.terms import Variable

#: From a variable's values to rows × its columns.
Basis = Callable[[np.ndarray], np.ndarray]


def learnt(variable: Variable, x: np.ndarray) -> Basis:
    return _LEARNERS[variable.function](x, variable.size)


def _natural_spline(x: np.ndarray, df: int) -> Basis:
    from scipy.interpolate import BSpline

    low, high = x.min(), x.max()
    if low == high:
        return partial(_zeros, df)
    inner = (np.quantile(x, np.linspace(0, 1, df + 1)[1:-1]) - low) / (high - low)
    # R moves knots that ties have put on a boundary a little way in.
    inner[inner == 0] = inner[inner > 0].min(initial=1) / 8
    inner[inner == 1] = 1 - (1 - inner[inner < 1].max(initial=0)) / 8
    knots = np.r_[[0.0] * 4, inner, [1.0] * 4]
    others = np.eye(df + 3)[:, 1:]
    bends = BSpline(knots, others, 3)([0, 1], 2)
    straight_ends = np.linalg.qr(bends.T, mode="complete").Q[:, 2:]
    return partial(_continued, BSpline(knots, others @ straight_ends, 3), low, high)


def _continued(
    spline: Callable[..., np.ndarray], low: float, high: float, x: np.ndarray
) -> np.ndarray:
    """The spline, and beyond its ends their tangents."""
    at = (x - low) / (high - low)
    inside = np.clip(at, 0, 1)
    return spline(inside) + (at - inside)[:, None] * spline([0, 1], 1)[(at > 1).astype(np.intp)]


def _zeros(count: int, x: np.ndarray) -> np.ndarray:
    return np.zeros((len(x), count))


def _orthogonal_polynomial(x: np.ndarray, degree: int) -> Basis:
    """By the three-term recurrence. Degrees that the distinct values cannot carry are zero."""
    usable = min(degree, len(np.unique(x)) - 1)
    before, now, steps = np.zeros(len(x)), np.full(len(x), len(x) ** -0.5), []
    length = 0.0
    for _ in range(usable):
        centre = x @ now**2
        after = (x - centre) * now - length * before
        length = float(np.linalg.norm(after))
        before, now = now, after / length
        steps.append((centre, length))
    return partial(_recurred, steps, len(x) ** -0.5, degree)


def _recurred(
    steps: list[tuple[float, float]], first: float, degree: int, x: np.ndarray
) -> np.ndarray:
    columns = _zeros(degree, x)
    before, now, last = np.zeros(len(x)), np.full(len(x), first), 0.0
    for at, (centre, length) in enumerate(steps):
        before, now, last = now, ((x - centre) * now - last * before) / length, length
        columns[:, at] = now
    return columns


def _powers(degree: int, x: np.ndarray) -> np.ndarray:
    return np.vander(x, degree + 1, increasing=True)[:, 1:]


def _standardised(centre: float, sd: float, x: np.ndarray) -> np.ndarray:
    return ((x - centre) / sd)[:, None]


_LEARNERS: dict[str, Callable[[np.ndarray, int], Basis]] = {
    "ns": _natural_spline,
    "poly": _orthogonal_polynomial,
    "raw": lambda x, degree: partial(_powers, degree),
    "scale": lambda x, size: partial(_standardised, x.mean(), x.std(ddof=1) or 1.0),
}
