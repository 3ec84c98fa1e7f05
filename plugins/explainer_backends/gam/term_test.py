"""The test that a smooth is zero (Wood 2013, Biometrika 100:221), as mgcv's summary gives it."""

import numpy as np
from scipy import special

from explainer_backends.gam.algebra import square_root

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
_NODES, _WEIGHTS = (_NODES + 1) / 2, _WEIGHTS / 2


def wald_test(
    coefficients: np.ndarray,
    covariance: np.ndarray,
    gram: np.ndarray,
    lead: np.ndarray,
    rank: float,
    residual_df: float | None,
) -> tuple[float, float, float]:
    """The statistic for a term's fitted values, its degrees of freedom and its p-value.

    With a residual df the scale was estimated, and the statistic is an F. The statistic depends on
    the signs of eigenvectors, which mgcv turns towards its first column, here `lead`.
    """
    sizes, turn = np.linalg.eigh(gram)
    root = (turn * np.sqrt(np.maximum(sizes, 0)))[:, sizes > 1e-13 * sizes[-1]].T
    variances, axes = np.linalg.eigh(root @ covariance @ root.T)
    variances, axes = variances[::-1], (axes * np.where(root @ lead @ axes < 0, -1, 1))[:, ::-1]
    values = root @ coefficients
    usable = int(np.sum(variances > 1e-14 * variances.max(initial=0)))
    if not usable:
        return np.nan, 0.0, np.nan
    rank = float(np.clip(rank, 1, usable))
    whole, part = int(rank), rank % 1
    z = np.append((values @ axes)[:usable] / np.sqrt(variances[:usable]), 0)
    plain = z[:whole] @ z[:whole] + part * z[whole] ** 2
    # The cross term's sign is arbitrary, so the p-value is the mean for both.
    cross = np.sqrt(2 * part * (1 - part)) * z[whole - 1] * z[whole]
    p_value = np.mean([tail(plain + sign * cross, rank, residual_df) for sign in (1, -1)])
    return float(plain + cross) / (1 if residual_df is None else rank), rank, float(p_value)


def tail(statistic: float, rank: float, residual_df: float | None) -> float:
    """The upper tail of χ²(whole - 1) + a χ²(1) + b χ²(1), whose weights add up to the rank.

    The sum is a χ²(whole + 1) times a weighted mean of 1, a and b, whose weights come from a
    direction uniform on a sphere. Averaging over that direction keeps tiny tails accurate.
    """
    whole, part = int(rank), rank % 1
    count, stretch, weights = whole, np.ones((1, 1)), np.ones((1, 1))
    if part > 0:
        larger = (1 + part + np.sqrt(1 - part**2)) / 2
        smaller = 1 + part - larger
        # Squaring the nodes crowds them at the end where a small weight makes a sharp bend.
        angles, shares = np.pi / 2 * _NODES**2, 2 * _NODES * _WEIGHTS
        count, stretch = whole + 1, (smaller + (larger - smaller) * np.sin(angles) ** 2)[None]
        if whole > 1:
            # The first whole - 1 squares hold a share of the sum that is Beta((whole - 1) / 2, 1).
            weights = ((whole - 1) * _NODES ** (whole - 2) * _WEIGHTS)[:, None]
            stretch = _NODES[:, None] ** 2 + (1 - _NODES[:, None] ** 2) * stretch
        weights = weights * shares
        residual_df = residual_df and max(1, round(residual_df))
    cut = max(statistic, 0) / stretch
    if residual_df is None:
        return float(np.sum(weights * special.chdtrc(count, cut)))
    return float(np.sum(weights * special.fdtrc(count, residual_df, cut / count)))


def variance_test(
    coefficients: np.ndarray,
    spread: np.ndarray,
    sampling: np.ndarray,
    scale: float,
    residual_df: float | None,
) -> tuple[float, float, float]:
    """The test that a fully penalised term has no variance (Wood 2013, Biometrika 100:1005).

    `spread` and `sampling` are its coefficients' Bayesian and frequentist covariances, unscaled.
    """
    root = np.linalg.inv(square_root(spread))
    statistic = float(np.sum((root @ coefficients) ** 2) / max(scale, 1e-300))
    weights = np.linalg.eigvalsh(root @ sampling @ root.T)
    weights = weights[weights > 3e-13 * max(weights[-1], 0)]
    if not len(weights):
        return 0.0, 0.0, 1.0
    p_value = mixture_tail(statistic, weights, residual_df and max(1, round(residual_df)))
    return statistic / (1 if residual_df is None else len(weights)), len(weights), p_value


def mixture_tail(statistic: float, weights: np.ndarray, residual_df: float | None) -> float:
    """The chance that Σ w χ²(1) exceeds the statistic, times any χ²(df) / df.

    The moment generating function is inverted along a ray from its saddle point, where the
    integrand dies away fast and tiny tails keep their digits.
    """
    statistic, weights = min(statistic / weights.max(), 1e12), weights / weights.max()

    def exponent(s: np.ndarray) -> np.ndarray:
        own = -np.log(1 - 2 * np.outer(s, weights)).sum(axis=1) / 2 - np.log(s)
        if residual_df is None:
            return own - s * statistic
        return own - residual_df / 2 * np.log(1 + 2 * s * statistic / residual_df)

    tried = special.expit(np.linspace(-12, 30, 211)) / 2
    saddle = tried[exponent(tried).argmin()]
    # With many weights a ray that leans far would pass too near their poles.
    lean, spacing = np.minimum([0.37, 0.07], np.array([1.5, 0.3]) / np.sqrt(weights.sum()))
    ray = min(saddle, 0.5 - saddle) * 1j * np.exp(-1j * lean)
    logs = np.arange(-20.0, 45)
    sizes = exponent(saddle + ray * np.exp(logs)).real + logs
    steps = ray * np.exp(np.arange(-20, logs[sizes > sizes.max() - 25][-1] + 1, spacing))
    chance = spacing / np.pi * np.sum(np.exp(exponent(saddle + steps)) * steps).imag
    return float(np.clip(chance, 0, 1))
