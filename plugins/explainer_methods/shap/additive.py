"""SHAP values of a model in which no feature interacts with another."""

from functools import partial

import numpy as np

from explainer_core.base import chunks, run_tasks
from explainer_core.data import Weights, mean
from explainer_core.models import CELLS_PER_BATCH, Sweep
from explainer_methods.shap.payout import Payout
from explainer_methods.shap.players import Players


def additive_rows(n_columns: int) -> int:
    """How many rows are quick, given that each costs a prediction for every feature."""
    return min(max(20_000_000 // n_columns**2, 100), 10_000)


class AdditiveShares:
    """A feature's value is its own term, less that term's mean over the background."""

    algorithm = "additive"

    def __init__(
        self, payout: Payout, players: Players, background: np.ndarray, weights: Weights
    ) -> None:
        self.payout, self.players, self.reference = payout, players, background[:1]
        self.centres = mean(self._terms(background), weights)
        self.baseline = mean(payout(background), weights)
        self.affordable_rows = additive_rows(background.shape[1])

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self._terms(X) - self.centres

    def _terms(self, X: np.ndarray) -> np.ndarray:
        job = partial(_term, self.payout, self.reference, X)
        terms = np.zeros((len(X), len(self.players), self.payout.model.schema.n_outputs))
        columns = run_tasks(job, range(X.shape[1]), "Explaining rows")
        for player, term in zip(self.players.of_column, columns, strict=True):
            terms[:, player] += term
        return terms


def _term(payout: Payout, reference: np.ndarray, X: np.ndarray, column: int) -> np.ndarray:
    distinct, which = np.unique(X[:, column], return_inverse=True)
    points = np.append(reference[0, column], distinct)
    parts = chunks(len(points), CELLS_PER_BATCH // X.shape[1])
    values = np.vstack([payout(Sweep.along(column, points[at]).applied(reference)) for at in parts])
    return (values[1:] - values[0])[which]
