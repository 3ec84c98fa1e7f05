"""Joins features that go together so closely that each stands in for the others."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from explainer_core import Rows
from explainer_core.data import association, spread_evenly

_ROWS = 2_000
_NAMED = 3


def alike(rows: Rows, features: list[int], least: float) -> list[list[int]]:
    """By average linkage, so that a chain of weak ties does not join everything."""
    groups = [[at] for at in features]
    some = rows.take(spread_evenly(len(rows), _ROWS))
    ties = np.maximum(association(some, features), _shared_gaps(some.X[:, features]))
    np.fill_diagonal(ties, -np.inf)
    # Among few rows, some of many pairs are close by chance.
    least = max(least, np.tanh(-special.ndtri(0.1 / ties.size) / np.sqrt(max(len(rows) - 3, 1))))
    while ties.max() >= least:
        one, other = np.unravel_index(ties.argmax(), ties.shape)
        sizes = len(groups[one]), len(groups[other])
        ties[one] = ties[:, one] = (sizes[0] * ties[one] + sizes[1] * ties[other]) / sum(sizes)
        ties[other] = ties[:, other] = -np.inf
        groups[one], groups[other] = groups[one] + groups[other], []
    return [sorted(members) for members in groups if members]


def _shared_gaps(X: np.ndarray) -> np.ndarray:
    """How alike the gaps are of columns that are mostly gaps, and so tell most by them."""
    gaps, ties = np.isnan(X), np.zeros((X.shape[1], X.shape[1]))
    sparse = np.flatnonzero((gaps.mean(axis=0) > 0.5) & ~gaps.all(axis=0))
    if len(sparse) > 1:
        ties[np.ix_(sparse, sparse)] = abs(np.corrcoef(gaps[:, sparse].T))
    return ties


def group_name(names: Sequence[str]) -> str:
    if len(names) > _NAMED:
        names = [*names[: _NAMED - 1], f"{len(names) - _NAMED + 1} more"]
    return " + ".join(names)
