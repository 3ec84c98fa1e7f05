"""A design and times to an event, on which Cox models of any subsets of the columns are fitted."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from explainer_backends.averaged_glm import kernels
from explainer_backends.averaged_glm.candidates import Candidates
from explainer_backends.averaged_glm.cox_kernel import partial_likelihoods
from explainer_backends.averaged_glm.fitter import Fits, Fitter
from explainer_core import Rows
from explainer_core.base import chunks
from explainer_core.data import FollowUp, Survival
from explainer_core.linear import CoxModel, Design, Family, PartialLikelihood, Sandwich
from explainer_core.models import Baseline, Link, RiskSets

#: From this many candidates guesses pay, and from this many events they are close.
_MANY, _EVENTS_A_COLUMN = 2048, 3


class CoxFitter(Fitter):
    """A deviance is -2 log L. The baseline stands for the intercept, which a rank still counts."""

    observation = "event"
    horizon: float

    @classmethod
    def of(cls, family: Family, design: Design, rows: Rows) -> Self:
        return super().of(family, design, rows).at(cast(Survival, rows.schema.task).horizon)

    def at(self, horizon: float) -> Self:
        """The same fitter, whose models predict the event by this time."""
        other = copy(self)
        other.horizon = horizon
        return other

    def take(self, rows: np.ndarray) -> Self:
        return super().take(rows).at(self.horizon)

    @property
    def link(self) -> Link:
        return self.family.predicting_link

    @property
    def truth(self) -> np.ndarray:
        return self.seen.pseudo_values(self.horizon)

    @property
    def n_observations(self) -> int:
        return len(self._sets.step)

    @cached_property
    def sandwich(self) -> Sandwich:
        return Sandwich.of(self.weights, self.validation.units)

    @property
    def jackknife(self) -> None:
        """Each candidate has its own sandwich instead."""
        return None

    def n_coefficients(self, rank: Any) -> Any:
        return rank - 1

    def residual_df(self, rank: np.ndarray) -> np.ndarray:
        return np.full(len(rank), self.sandwich.df or np.inf)

    def log_lik(self, deviance: np.ndarray) -> np.ndarray:
        return -deviance / 2

    def likelihood(self, coefficients: np.ndarray, columns: Any = slice(None)) -> PartialLikelihood:
        Z = self.Z[:, columns]
        return PartialLikelihood(self._sets, Z, Z @ coefficients + self.offset)

    def intercept(self, scores: np.ndarray) -> float:
        """The log baseline hazard by the horizon, if these are the scores of the fitted rows."""
        return float(Baseline.of(self.seen, scores).log_hazard(self.horizon))

    def predict(self, fits: Fits, Z: np.ndarray, offset: np.ndarray) -> np.ndarray:
        scores = fits.linear_predictors(self.Z, self.offset)
        return fits.linear_predictors(Z, offset) + [self.intercept(own) for own in scores.T]

    def deviances(self, eta: np.ndarray, rows: np.ndarray) -> np.ndarray:
        each = _likelihoods(FollowUp.of(self.y[rows], self.weights[rows]), eta)
        return np.array([-2 * own.log_lik for own in each])

    def scores(
        self, design: Design, settings: np.ndarray, parts: tuple[Rows, Rows], metric: str
    ) -> np.ndarray:
        """Each row's share of the likelihood of both parts: a fold's risk sets are too small."""
        y = np.concatenate([rows.target for rows in parts])
        weights = np.concatenate([rows.case_weights for rows in parts])
        X, is_first = np.vstack([rows.X for rows in parts]), np.arange(len(y)) < len(parts[0])
        shares = np.array([is_first, ~is_first]) * weights
        shares /= shares.sum(axis=1, keepdims=True)
        eta = design(X) @ settings.T + design.schema.offset(X)[:, None]
        each = _likelihoods(FollowUp.of(y, weights), eta)
        return np.column_stack([-2 * shares @ own.row_log_liks() for own in each])

    def wald(self, design: Design, rows: Rows, scale: float) -> pd.DataFrame | None:
        model = CoxModel.of(design, rows) if len(design) < self.n_observations else None
        if model is None or not model.fit.converged:
            return None
        table = model.coefficients()[["term", "estimate", "se"]]
        return table.assign(df=self.sandwich.df or np.inf)

    def guesses(self, candidates: Candidates) -> np.ndarray | None:
        """By the quadratic that matches the largest model's likelihood (Lawless and Singhal)."""
        size = self.Z.shape[1]
        if len(candidates) < _MANY or self.n_observations < _EVENTS_A_COLUMN * size:
            return None
        whole = self.fit_first(size)
        if whole.rank[0] < size or whole.status[0] != kernels.CONVERGED:
            return None
        beta = whole.coefficients[0]
        sizes, axes = np.linalg.eigh(self.likelihood(beta).information())
        root = axes * np.sqrt(sizes.clip(min=0))
        root[0] = 0
        reduced, summary = np.vstack([root, beta @ root]), np.zeros((len(candidates), 4))
        for part in chunks(len(candidates), 65_536):
            columns = candidates.columns(np.arange(part.start, part.stop))
            unwanted = np.zeros((0, 0)), np.zeros((0, 0, 0))
            kernels.least_squares(np.ascontiguousarray(reduced), columns, summary[part], *unwanted)
        return whole.deviance[0] + summary[:, kernels.DEVIANCE]

    def _prepare(self) -> None:
        self.seen = seen = FollowUp.of(self.y, self.weights)
        self._sets, self.exact = RiskSets.of(seen), -np.inf
        times = seen.steps.times[self._sets.step]
        order = seen.order[::-1]
        order = order[seen.times[order] >= times.min(initial=seen.times.max())]
        stop = np.searchsorted(-seen.times[order], -times, "right")
        ties = np.bincount(seen.steps.of_rows, seen.events)[self._sets.step]
        self._ends = np.array([stop - ties, stop]).astype(np.uint32, order="C")
        self._terms = np.array([self._sets.gone, self._sets.weight])
        offset = self.offset - np.median(self.offset)
        self._data = np.array([seen.events[order], self.weights[order], offset[order]])
        # A column that is constant among those at risk must be exactly aliased, not nearly.
        self._design = np.ascontiguousarray((self.Z[order] * (np.ptp(self.Z[order], axis=0) > 0)).T)

    def _solve(self, deviance_only: bool, columns: np.ndarray, *found: np.ndarray) -> None:
        problem = self._design, self._data, self._ends, self._terms
        partial_likelihoods(*problem, deviance_only, columns, *found)
        _, slopes, spreads = found
        if self.sandwich.units is not None:
            for model, spread in enumerate(spreads):
                likelihood = self.likelihood(slopes[model], columns[model])
                spread[:] = self.sandwich.covariance(likelihood, spread)


def _likelihoods(seen: FollowUp, eta: np.ndarray) -> Iterator[PartialLikelihood]:
    """At each column of scores."""
    sets = RiskSets.of(seen)
    return (PartialLikelihood(sets, eta[:, :0], scores) for scores in eta.T)
