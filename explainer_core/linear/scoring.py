"""One unpenalised generalised linear model, by Fisher scoring through its family's own methods."""

from collections.abc import Callable

import attrs
import numpy as np

from explainer_core.base.runner import chunks
from explainer_core.data.rows import Rows
from explainer_core.linear.families.base import Family

_MAX_STEPS, _MAX_HALVINGS = 100, 40
#: The step on a shape's working scale from which its derivatives are taken.
_SHAPE_STEP = 0.01


@attrs.frozen(kw_only=True, eq=False)
class GlmFit:
    """A maximum-likelihood fit. Its family holds the estimate of any further parameter."""

    family: Family
    coefficients: np.ndarray
    #: (XᵀWX)⁻¹, which the dispersion multiplies.
    spread: np.ndarray
    mu: np.ndarray
    deviance: float
    converged: bool
    #: Whether some rows were still striding towards infinity, as under separation.
    drifting: bool


def gram(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """XᵀWX."""
    if weights.min() < 0:
        return design.T @ (design * weights[:, None])
    # A matrix times its own transpose takes half the time.
    rooted = design if (weights == 1).all() else design * np.sqrt(weights)[:, None]
    return rooted.T @ rooted


@np.errstate(all="ignore")  # A step too far gives no finite deviance, and is then halved.
def fit_glm(
    family: Family,
    Z: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    offset: np.ndarray,
    holds_shape: bool = False,
) -> GlmFit:
    """Fit a design of full rank whose first column is the intercept."""
    link, start = family.link, family.start(y, weights)
    beta = np.zeros(Z.shape[1])
    # Of these intercepts, one keeps every mean valid whatever the link.
    level = link.apply(np.average(start, weights=weights))
    for shift in (offset.mean(), offset.min(), offset.max()):
        beta[0] = level - shift
        deviance = family.deviance(y, family.means(beta[0] + offset), weights)
        if np.isfinite(deviance):
            break
    eta = last = beta[0] + offset
    floor, mu, converged = 1e-12 * abs(deviance), start, False
    for count in range(_MAX_STEPS):
        score, expected, _ = family.derivatives(y, mu)
        if count == 0:
            score = score + expected.value * (link.apply(start) - eta)
        spread = _inverse(Z, weights * expected.value)
        pull = (weights * score) @ Z
        step = spread @ pull
        tolerance = 1e-10 * (deviance / len(y) if family.has_scale else weights.mean())
        if converged or not np.isfinite(step).all():
            break
        gain, last = step @ pull, eta
        for _ in range(_MAX_HALVINGS if count else 1):
            tried = Z @ (beta + step) + offset
            there = family.deviance(y, family.means(tried), weights)
            if there <= deviance + floor:
                beta, eta, deviance = beta + step, tried, there
                break
            step = step / 2
        else:
            if count:
                converged = bool(gain < 1e6 * tolerance + floor)
                break
        mu = family.means(eta)
        if family.is_linear:
            converged = True
            break
        converged = count > 0 and gain <= tolerance + 1e-6 * floor
        if family.shape_name and not holds_shape:
            family, gain = _nearer_shape(family, y, mu, weights)
            deviance, converged = family.deviance(y, mu, weights), converged and gain < 1e-7
            floor = 1e-12 * abs(deviance)
    moves = not (family.is_linear or link.name == "inverse") and abs(eta - last).max() > 0.1
    return GlmFit(
        family=family,
        coefficients=beta,
        spread=spread,
        mu=family.means(eta),
        deviance=deviance,
        converged=bool(converged),
        drifting=bool(moves),
    )


def null_deviance(family: Family, rows: Rows) -> float:
    """The deviance with an intercept and any offset."""
    y, weights = rows.target, rows.case_weights
    if rows.schema.offsets:
        intercept = np.ones((len(y), 1))
        return fit_glm(family, intercept, y, weights, rows.offset, holds_shape=True).deviance
    return family.deviance(y, np.full(len(y), np.average(y, weights=weights)), weights)


def shape_slopes(cost: Callable[[Family], float], family: Family) -> tuple[float, float, float]:
    """A cost's value, slope and curvature in the working shape. At a limit, no slope leads out."""
    at, (low, high) = family.working_shape, family.shape_limits
    before, here, after = (
        cost(attrs.evolve(family, working_shape=at + step))
        for step in (-_SHAPE_STEP, 0, _SHAPE_STEP)
    )
    slope = (after - before) / (2 * _SHAPE_STEP)
    is_held = at <= low if slope > 0 else at >= high
    return here, 0.0 if is_held else slope, (after - 2 * here + before) / _SHAPE_STEP**2


def shape_step(cost: Callable[[Family], float], family: Family) -> tuple[Family, float]:
    """The family after one safe Newton step on a cost, and by how much the cost fell."""
    here, slope, bend = shape_slopes(cost, family)
    step = float(np.clip(-slope / max(abs(bend), 1e-300), -2, 2))
    while -slope * step > 1e-9:
        tried = family.with_shape(family.working_shape + step)
        if (there := cost(tried)) < here:
            return tried, here - there
        step /= 2
    return family, 0.0


def _nearer_shape(
    family: Family, y: np.ndarray, mu: np.ndarray, weights: np.ndarray
) -> tuple[Family, float]:
    def cost(tried: Family) -> float:
        return -2 * float(tried.log_lik(tried.deviance(y, mu, weights), y, weights))

    return shape_step(cost, family)


def _inverse(Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    blocks = (gram(Z[part], weights[part]) for part in chunks(len(Z), 16_384))
    return inverse_of(sum(blocks, np.zeros(1)))


def inverse_of(information: np.ndarray) -> np.ndarray:
    if not np.isfinite(information).all():
        return np.full(information.shape, np.nan)
    unit = np.maximum(np.diag(information), 1e-300) ** -0.5
    scaling = np.outer(unit, unit)
    # Under separation the weights of some rows vanish, and this keeps the matrix invertible.
    return np.linalg.inv(information * scaling + 1e-15 * np.eye(len(unit))) * scaling
