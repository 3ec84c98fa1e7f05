"""Spreads the draws as far as rows that belong together call for."""

import numpy as np
from scipy import special

from explainer_core.linear import Jackknife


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
    # The design may be redundant, and its singular values keep the prior's small part exact.
    _, singular, axes = np.linalg.svd(np.linalg.qr(matrix, mode="r"))
    singular = np.pad(singular, (0, len(mean) - len(singular)))
    sds = (information * singular**2 + prior_sd**-2) ** -0.5
    root, each = axes.T * sds, np.full(len(y), information)
    prior = np.diag((sds / prior_sd) ** 2)
    sizes, turn = np.linalg.eigh(
        jackknife.excess(lambda at: matrix[at] @ root, scores, each, 1.0, prior)
    )
    apart = ((draws - mean) @ axes.T / sds @ turn * np.sqrt(1 + sizes)) @ (root @ turn).T
    shares = (np.random.default_rng(seed).permutation(len(draws)) + 0.5) / len(draws)
    apart *= np.sqrt(jackknife.df / special.chdtri(jackknife.df, shares))[:, None]
    return mean + apart - apart.mean(axis=0)
