"""Inverses and roots that stay accurate beside huge penalties."""

import numpy as np


def inverse(gram: np.ndarray, penalty: np.ndarray, tail: int = 0) -> np.ndarray:
    """(H + P)⁻¹, through a unit diagonal, since a straight smooth has a huge penalty."""
    head, pivots, ratios = eliminated(gram, penalty, tail)
    unit = np.abs(np.diag(head)) ** -0.5
    scaling = np.outer(unit, unit)
    head = np.linalg.inv(head * scaling) * scaling
    if not tail:
        return head
    lead = np.vstack([np.eye(len(head)), -ratios])
    total = lead @ head @ lead.T
    np.einsum("ii->i", total)[-tail:] += 1 / pivots
    return total


def square_root(covariance: np.ndarray) -> np.ndarray:
    """C with CCᵀ equal to it, which rounding error cannot make fail."""
    unit = np.sqrt(np.diag(covariance))
    scaled = covariance / np.outer(unit, unit)
    try:
        return unit[:, None] * np.linalg.cholesky(scaled)
    except np.linalg.LinAlgError:
        sizes, axes = np.linalg.eigh(scaled)
        return unit[:, None] * axes * np.sqrt(np.maximum(sizes, 1e-15))


def eliminated(
    gram: np.ndarray, penalty: np.ndarray, tail: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """H + P once its diagonal tail is eliminated, that tail, and the multipliers used."""
    lead = len(gram) - tail
    pivots = np.diag(gram)[lead:] + penalty[lead:]
    ratios = gram[lead:, :lead] / pivots[:, None]
    head = gram[:lead, :lead] + np.diag(penalty[:lead]) - gram[:lead, lead:] @ ratios
    return head, pivots, ratios
