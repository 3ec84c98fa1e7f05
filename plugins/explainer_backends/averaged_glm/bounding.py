"""Finds the best few candidates while fitting only a small part of them.

No model has a lower deviance than one that holds all its terms. So the models that lack one or two
terms put a floor under every candidate, and most floors lie above the best few.
"""

from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from explainer_backends.averaged_glm import kernels
from explainer_backends.averaged_glm.candidates import Candidates
from explainer_backends.averaged_glm.fitter import Fitter
from explainer_core.base import run_tasks

#: The share of the guessed weight that goes unfitted. A default average drops ten times as much.
_SLIGHT = 0.005


def promising(guessed: np.ndarray) -> np.ndarray:
    """From guesses at their criterion, the candidates that hold nearly all the weight."""
    order = np.argsort(guessed, kind="stable")
    weights = np.exp((guessed[order[0]] - guessed[order]) / 2).cumsum()
    return np.sort(order[: np.searchsorted(weights, (1 - _SLIGHT) * weights[-1]) + 1])


def least_deviances(fitter: Fitter, candidates: Candidates) -> np.ndarray | None:
    """Each candidate's floor. None where floors would not pay, or where a column is aliased."""
    n_terms, size = len(candidates.free), fitter.Z.shape[1]
    pairs = list(combinations_with_replacement(range(n_terms), 2))
    if fitter.family.is_linear or len(candidates) < 8 * len(pairs) or not pairs:
        return None
    whole = fitter.fit_first(size)
    if whole.rank[0] < size or whole.status[0] == kernels.FAILED:
        return None
    # Each design column's free term, or -1.
    term_of = np.full(size, -1)
    for term, (start, stop) in enumerate(zip(candidates.starts, candidates.stops, strict=True)):
        term_of[start:stop] = term
    columns = np.full((len(pairs), size), -1)
    for own, pair in zip(columns, pairs, strict=True):
        kept = np.flatnonzero(~np.isin(term_of, pair))
        own[: len(kept)] = kept
    job = partial(fitter.fit, deviance_only=True)
    fits = list(run_tasks(job, np.array_split(columns, min(4, len(pairs)))))
    deviances = np.concatenate(
        [np.where(f.status == kernels.FAILED, -np.inf, f.deviance) for f in fits]
    )
    lacks, floors = ~candidates.holding(), np.full(len(candidates), whole.deviance[0])
    for (first, second), deviance in zip(pairs, deviances, strict=True):
        np.maximum(floors, deviance, out=floors, where=lacks[first] & lacks[second])
    return floors - 1e-6 * abs(floors)  # Fits stop just short of their minimum.
