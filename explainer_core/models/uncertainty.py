"""Bands for any mean of predictions, or ratio of two, from a model's own uncertainty."""

from collections.abc import Callable
from functools import partial

import attrs
import numpy as np

from explainer_core.base.roles import Scale
from explainer_core.base.runner import chunks, run_tasks
from explainer_core.data.intervals import margin, standard_errors
from explainer_core.data.weighted import Weights, relative
from explainer_core.models.capabilities import UNCERTAINTY
from explainer_core.models.links import IDENTITY, LOG
from explainer_core.models.model import FittedModel, is_link_scale
from explainer_core.models.sweeps import CELLS_PER_BATCH, Sweep, additive_parts, is_additive


@attrs.frozen(kw_only=True, eq=False)
class Uncertainty:
    """For a model whose link-scale prediction is a design matrix times its coefficients."""

    #: From an encoded matrix to the design, rows × coefficients.
    design: Callable[[np.ndarray], np.ndarray]
    covariance: np.ndarray
    #: What a band is, with the level left to be put in front: "confidence band (delta method)".
    wording: str
    #: Posterior draws × coefficients, for an identity link. Bands then come from their quantiles.
    draws: np.ndarray | None = None
    #: The degrees of freedom of a covariance that rests on groups. Bands then take Student's t.
    df: float | None = None

    def describe(self, level: float) -> str:
        return f"{100 * level:g}% {self.wording}"

    def se(self, gradient: np.ndarray) -> np.ndarray:
        """The delta-method standard error of each quantity with a row in `gradient`."""
        return standard_errors(gradient, self.covariance)


def mean_gradient(
    model: FittedModel, X: np.ndarray, sweep: Sweep, scale: Scale, weights: Weights = None
) -> np.ndarray:
    """Points × coefficients: how the mean prediction at each point moves with the coefficients."""
    size = len(model.require(UNCERTAINTY).covariance)
    stacked = size + len(sweep.points) if is_additive(model, sweep) else size * len(sweep.points)
    blocks = chunks(len(X), CELLS_PER_BATCH // stacked)
    job = partial(_summed_gradient, model, X, sweep, scale, relative(weights, len(X)))
    return sum(run_tasks(job, blocks), np.zeros(1)) / len(X)


def mean_band(
    model: FittedModel, estimate: np.ndarray, gradient: np.ndarray, scale: Scale, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Limits for mean predictions. They are set on the link scale, so a chance stays in 0 to 1."""
    uncertainty = model.require(UNCERTAINTY)
    if uncertainty.draws is not None:
        moves = gradient @ (uncertainty.draws - uncertainty.draws.mean(axis=0)).T
        return _quantiles(estimate[:, None] + moves, level)
    link = IDENTITY if scale == "link" else model.link
    # The reciprocal has a pole that limits could cross, and the log keeps a mean positive too.
    link = LOG if link.name == "inverse" else link
    with np.errstate(all="ignore"):
        centre = link.apply(estimate)
        se = uncertainty.se(gradient / link.slope(centre)[:, None])
        limits = centre + np.outer([-1, 1], margin(se, level, uncertainty.df))
        # A mean that has rounded to its bound, as under separation, says nothing of its limits.
        lower, upper = link.inverse(np.where(np.isinf(centre), [[-np.inf], [np.inf]], limits))
    # Some links fall as the mean rises.
    return np.minimum(lower, upper), np.maximum(lower, upper)


def ratio_band(
    model: FittedModel,
    means: np.ndarray,
    gradient: np.ndarray,
    base: float,
    base_gradient: np.ndarray,
    level: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Limits for `means / base`, set on the log scale. A mean at or below zero gets NaN."""
    uncertainty = model.require(UNCERTAINTY)
    if uncertainty.draws is not None:
        moves = (uncertainty.draws - uncertainty.draws.mean(axis=0)).T
        ratios = (means[:, None] + gradient @ moves) / (base + base_gradient @ moves)
        return _quantiles(ratios, level)
    means = np.where(means > 0, means, np.nan)
    se = uncertainty.se(gradient / means[:, None] - base_gradient / base)
    with np.errstate(over="ignore"):
        factor = np.exp(margin(se, level, uncertainty.df))
    return means / base / factor, means / base * factor


def _quantiles(draws: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1)
    return lower, upper


def _summed_gradient(
    model: FittedModel, X: np.ndarray, sweep: Sweep, scale: Scale, weights: np.ndarray, rows: slice
) -> np.ndarray:
    weights = weights[rows]
    design, block = model.require(UNCERTAINTY).design, X[rows]
    is_linear = is_link_scale(model, scale)
    if is_additive(model, sweep):
        of_rows, of_points = additive_parts(block, sweep, design)
        if is_linear:
            return np.einsum("r,rc->c", weights, of_rows) + weights.sum() * of_points
        eta_rows, eta_points = additive_parts(block, sweep, lambda X: model.evaluate(X, "link"))
        slopes = model.link.slope(eta_rows + eta_points.T) * weights[:, None]
        return slopes.T @ of_rows + slopes.sum(axis=0)[:, None] * of_points
    stack = sweep.applied(block)
    each = design(stack)
    if not is_linear:
        each = each * model.link.slope(model.evaluate(stack, "link"))
    return np.einsum("r,rpc->pc", weights, each.reshape(len(block), len(sweep.points), -1))
