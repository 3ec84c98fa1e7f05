"""Fisher scoring through a family's own methods, for one that the kernels do not know."""

import numpy as np

from explainer_backends.averaged_glm import kernels
from explainer_core.linear import ALIAS_TOLERANCE, Family


@np.errstate(all="ignore")
def any_family(
    family: Family,
    Z: np.ndarray,
    data: np.ndarray,
    columns: np.ndarray,
    summary: np.ndarray,
    coefficients: np.ndarray,
    covariances: np.ndarray,
) -> None:
    """Fills its arrays as `kernels.reweighted` does."""
    y, prior, offset, start = data
    for model, own in enumerate(columns):
        slots = np.flatnonzero(own >= 0)
        lengths = np.linalg.norm(Z[:, own[slots]], axis=0)
        left = np.resize(np.linalg.qr(Z[:, own[slots]], mode="r").diagonal(), len(slots))
        own[slots[left**2 <= ALIAS_TOLERANCE * lengths**2]] = -1
        slots = np.flatnonzero(own >= 0)
        X, eta, deviance, status = Z[:, own[slots]], start, np.inf, kernels.FAILED
        beta = np.zeros(len(slots))
        for _ in range(kernels.MAX_ITERATIONS):
            mu, slope = family.means(eta), family.link.slope(family.bounded(eta))
            weights = prior * slope**2 / family.variance(mu)
            if not np.isfinite(weights).all():
                break
            spread = np.linalg.pinv(X.T @ (X * weights[:, None]), hermitian=True)
            beta = spread @ (X.T @ (weights * (eta - offset + (y - mu) / slope)))
            last, previous, eta = eta, deviance, X @ beta + offset
            deviance = family.deviance(y, family.means(eta), prior)
            if abs(deviance - previous) < 1e-8 * (abs(deviance) + 0.1):
                status = kernels.DRIFTING if abs(eta - last).max() > 0.5 else kernels.CONVERGED
                break
        mu = family.means(eta)
        summary[model] = deviance, prior @ ((y - mu) ** 2 / family.variance(mu)), len(slots), status
        if len(coefficients):
            coefficients[model, slots] = beta
        if len(covariances) and status != kernels.FAILED:
            covariances[model][np.ix_(slots, slots)] = spread
