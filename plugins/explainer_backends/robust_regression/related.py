"""Spreads the draws as far as rows that belong together call for."""

import numpy as np
from scipy import special

from explainer_core.linear import Jackknife

_REDUNDANT = 1e-7


def spread_out(
    jackknife: Jackknife,
    draws: np.ndarray,
    matrix: np.ndarray,
    y: np.ndarray,
    sigma: float,
    nu: float,
    prior_sd: float,
    seed: int,
) -> np.ndarray:
    """Draws × coefficients with the same mean, stretched by the jackknife's ratio of errors.

    Since those errors rest on only so many units, the draws also get the tails of Student's t.
    """
    mean = draws.mean(axis=0)
    residuals = y - matrix @ mean
    scores = (nu + 1) * residuals / (nu * sigma**2 + residuals**2)
    information = (nu + 1) / ((nu + 3) * sigma**2)
    # Only the prior bounds a redundant direction, so the jackknife takes the others.
    basis, singular, axes = np.linalg.svd(matrix, full_matrices=False)
    is_seen = singular > _REDUNDANT * singular[0]
    basis, axes = basis[:, is_seen], axes[is_seen]
    # The scores add up to zero at the likeliest coefficients, but not at the posterior's mean.
    scores -= basis @ (scores @ basis)
    lines, each = basis / np.sqrt(information), np.full(len(y), information)
    gain = jackknife.excess(lambda at: lines[at], scores, each, 1.0, np.zeros((len(axes),) * 2))
    sizes, turn = np.linalg.eigh(gain)
    sds = (information * singular[is_seen] ** 2 + prior_sd**-2) ** -0.5
    stretch = (turn * (np.sqrt(1 + sizes) - 1)) @ turn.T
    apart = draws - mean
    apart += (apart @ axes.T / sds @ stretch * sds) @ axes
    shares = (np.random.default_rng(seed).permutation(len(draws)) + 0.5) / len(draws)
    apart *= np.sqrt(jackknife.df / special.chdtri(jackknife.df, shares))[:, None]
    return mean + apart - apart.mean(axis=0)
