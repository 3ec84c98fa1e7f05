"""Fits candidates one by one, for a family or a link that the kernels do not know."""

import numpy as np

from explainer_backends.averaged_glm import kernels
from explainer_core.linear import ALIAS_TOLERANCE, Family, fit_glm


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
    y, prior, offset, _ = data
    for model, own in enumerate(columns):
        slots = np.flatnonzero(own >= 0)
        lengths = np.linalg.norm(Z[:, own[slots]], axis=0)
        left = np.resize(np.linalg.qr(Z[:, own[slots]], mode="r").diagonal(), len(slots))
        own[slots[left**2 <= ALIAS_TOLERANCE * lengths**2]] = -1
        slots = np.flatnonzero(own >= 0)
        fit = fit_glm(family, Z[:, own[slots]], y, prior, offset)
        status = kernels.DRIFTING if fit.drifting else kernels.CONVERGED
        misfit = fit.deviance
        if family.shape_name:
            misfit = -2 * float(fit.family.log_lik(fit.deviance, y, prior))
        # What stands for Pearson's sum is whatever gives the family's own scale.
        scale = fit.family.glm_scale if family.has_scale else fit.family.dispersion
        spare = max(len(y) - len(slots), 1)
        pearson = scale(y, fit.mu, prior, spare) * spare
        summary[model] = misfit, pearson, len(slots), status if fit.converged else kernels.FAILED
        if len(coefficients):
            coefficients[model, slots] = fit.coefficients
        if len(covariances) and fit.converged:
            covariances[model][np.ix_(slots, slots)] = fit.spread
