"""SHAP values against background rows: exact for additive models, else from the shap package."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import attrs
import numpy as np

from explainer_core import ExplainerError, FittedModel
from explainer_core.base import chunks, progress_of, run_tasks
from explainer_core.data import Weights, mean, relative
from explainer_core.models import CELLS_PER_BATCH, Sweep, is_link_scale
from explainer_core.plugin import Scale

MAX_SAMPLED_ROWS = 20_000
#: The shap package holds every coalition of one row against the whole background at once.
MAX_STACKED_CELLS = 50_000_000


@attrs.frozen
class Payout:
    """What the features share out: the prediction, less any offset that simply adds to it."""

    model: FittedModel
    scale: Scale

    @property
    def is_linear(self) -> bool:
        return is_link_scale(self.model, self.scale)

    def offset(self, X: np.ndarray) -> np.ndarray:
        return self.model.schema.offset(X) if self.is_linear else np.zeros(len(X))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        values = self.model.evaluate(X, self.scale) - self.offset(X)[:, None]
        if not np.isfinite(values).all():
            raise ExplainerError(
                f"The {self.model.label} model gives no finite prediction on the {self.scale} "
                "scale for some mixtures of its rows. Try the other scale."
            )
        return values


def additive_rows(n_columns: int) -> int:
    """How many rows are quick, given that each costs a prediction for every feature."""
    return min(max(20_000_000 // n_columns**2, 100), 10_000)


class AdditiveShares:
    """A feature's value is its own term, less that term's mean over the background."""

    algorithm = "additive"

    def __init__(self, payout: Payout, background: np.ndarray, weights: Weights) -> None:
        self.payout, self.reference = payout, background[:1]
        self.centres = mean(self._terms(background), weights)
        self.baseline = mean(payout(background), weights)
        self.affordable_rows = additive_rows(background.shape[1])

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self._terms(X) - self.centres

    def _terms(self, X: np.ndarray) -> np.ndarray:
        job = partial(_term, self.payout, self.reference, X)
        columns = run_tasks(job, range(X.shape[1]), "Explaining rows")
        return np.stack(list(columns), axis=1)


def _term(payout: Payout, reference: np.ndarray, X: np.ndarray, column: int) -> np.ndarray:

    distinct, which = np.unique(X[:, column], return_inverse=True)
    points = np.append(reference[0, column], distinct)
    parts = chunks(len(points), CELLS_PER_BATCH // X.shape[1])
    values = np.vstack([payout(Sweep.along(column, points[at]).applied(reference)) for at in parts])
    return (values[1:] - values[0])[which]


class SampledShares:
    """Kernel SHAP, which is exact when the coalitions cover every subset of the columns."""

    algorithm = "kernel"

    def __init__(
        self, payout: Payout, background: np.ndarray, weights: Weights, coalitions: int, seed: int
    ) -> None:
        self.payout, self.background, self.weights = payout, background, weights
        self.coalitions, self.seed = coalitions, seed
        self.baseline = mean(payout(background), weights)
        # Narrow tables cost more than their cells suggest, as each prediction has its overhead.
        cells = coalitions * len(background) * max(background.shape[1], 20)
        self.affordable_rows = min(max(25_600_000 // cells, 10), 200)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        if len(X) > MAX_SAMPLED_ROWS:
            raise ExplainerError(
                f"This model needs the shap package, which is given at most {MAX_SAMPLED_ROWS:,} "
                f"rows, not {len(X):,}. Ask for fewer in rows or max_rows."
            )
        import shap

        # The package takes nearby inputs for equal and tiny outputs for zero. So it is handed the
        # rank of each input, and outputs of about unit size.
        both = np.vstack([self.background, X])
        distinct, ranks = zip(*(np.unique(c, return_inverse=True) for c in both.T), strict=True)
        starts, lookup = np.cumsum([0, *map(len, distinct[:-1])]), np.concatenate(distinct)
        known, wanted = np.split(np.column_stack(ranks).astype(float), [len(self.background)])
        unit = abs(self.payout(both) - self.baseline).max() or 1.0

        def predict(ranked: np.ndarray) -> np.ndarray:
            return (self.payout(lookup[ranked.astype(np.intp) + starts]) - self.baseline) / unit

        if self.weights is not None:
            # Only the form that its own summaries of a table take carries weights.
            from shap.utils._legacy import DenseData

            names = list(map(str, range(X.shape[1])))
            known = DenseData(known, names, None, relative(self.weights, len(known)))
        explainer = shap.KernelExplainer(predict, known)
        shares = np.empty((*X.shape, len(self.baseline)))
        with progress_of("Explaining rows", len(X)) as advance:
            for at, row in enumerate(wanted):
                with _global_seed(self.seed):
                    found = explainer.shap_values(row, nsamples=self.coalitions, l1_reg=False)
                shares[at] = np.reshape(found, shares.shape[1:])
                advance()
        return shares * unit


_turns: dict[int, Any] = {}


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """The package draws from NumPy's global generator, so threads take turns and restore it."""
    # A lock for each process: a forked child may inherit one that is held.
    with _turns.setdefault(os.getpid(), threading.RLock()):
        state = np.random.get_state()
        np.random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(state)
