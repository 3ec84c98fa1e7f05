"""What the uncertainty of the smoothing parameters adds to a REML fit's covariance.

It follows section 4 of Wood, Pya and Säfken (2016), as mgcv's `unconditional=TRUE` does.
"""

from collections.abc import Sequence

import numpy as np

from explainer_backends.gam.algebra import square_root
from explainer_backends.gam.layout import Layout
from explainer_backends.gam.likelihood import Likelihood
from explainer_backends.gam.smoothing import sensitivity
from explainer_backends.gam.solver import Solution
from explainer_backends.gam.summary import Posterior

#: mgcv's prior precision for a log smoothing parameter, which bounds the second term.
_PRIOR = 0.1
_FLAT = 1e-7


def corrected_covariance(
    solution: Solution, posterior: Posterior, source: Likelihood, order: Sequence[int]
) -> np.ndarray:
    """`order` lists the blocks as the formula has them."""
    hessian, moves = sensitivity(source, solution)
    curvatures, axes = np.linalg.eigh(hessian)
    slopes = solution.score.penalty.roughness * np.exp(solution.log_lambda)
    moves = moves @ axes
    is_curved = curvatures > _FLAT
    through_means = (moves[:, is_curved] / curvatures[is_curved]) @ moves[:, is_curved].T

    root = _triangular_root(posterior.spread, source.layout, order)
    total = np.zeros_like(root)
    directions = slopes @ axes[: slopes.shape[1]] / np.sqrt(np.maximum(curvatures, 0) + _PRIOR)
    for direction in directions.T:
        # The derivative of a Cholesky factor is the upper half of this matrix times the factor.
        half = np.triu((root.T * direction) @ root)
        np.fill_diagonal(half, half.diagonal() / 2)
        total += half @ half.T
    return posterior.covariance + through_means + posterior.scale * root @ total @ root.T


def _triangular_root(spread: np.ndarray, layout: Layout, order: Sequence[int]) -> np.ndarray:
    """B with BBᵀ = (H + P)⁻¹, which is upper triangular in mgcv's columns."""
    root = square_root(spread)
    parts = [root[: len(layout.parametric)]]
    for block, span in (layout.placed[at] for at in order):
        own = root[span]
        parts.append(own if block.smooth.is_random else np.linalg.solve(block.basis.to_mgcv, own))
    return root @ np.linalg.qr(np.vstack(parts)[::-1].T).Q[:, ::-1]
