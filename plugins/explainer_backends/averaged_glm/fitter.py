"""One design and one target, on which any subsets of the columns can be fitted."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
from scipy import special

from explainer_backends.averaged_glm import kernels
from explainer_backends.averaged_glm.candidates import Candidates
from explainer_backends.averaged_glm.scoring import any_family
from explainer_core import Rows
from explainer_core.base import chunks, run_tasks
from explainer_core.data import Validation
from explainer_core.linear import (
    Design,
    Family,
    Jackknife,
    aliased,
    coefficient_table,
    fit_glm,
    gram,
)
from explainer_core.models import Link

_KINDS = {
    ("binomial", "logit"): kernels.LOGISTIC,
    ("poisson", "log"): kernels.POISSON,
    ("nb", "log"): kernels.NEGATIVE_BINOMIAL,
    ("gamma", "inverse"): kernels.GAMMA_INVERSE,
    ("gamma", "log"): kernels.GAMMA_LOG,
    ("gaussian", "log"): kernels.GAUSSIAN_LOG,
    ("cox", "log"): kernels.COX,
}
_WORK_PER_TASK = 6e7
_CELLS_PER_TASK = 2_000_000
_CELLS_PER_BLOCK = 1_000_000
_ROWS_PER_QR = 8192


def work(family: Family, n_rows: int, width: Any) -> Any:
    """What a fit with this many columns costs, in multiplications an iteration, roughly."""
    if family.is_linear:
        return width**2 * (2 + width / 3) + 500
    if (family.name, family.link.name) not in _KINDS:
        # Uncompiled, a step costs more a row, and as much again as a thousand rows.
        return (n_rows + 1000) * (width**2 + (10_000 if family.shape_name else 1000))
    each = 20 if family.takes_classes else 300 if family.shape_name else 100
    return n_rows * (width**2 / 2 + 4 * width + each)


@attrs.frozen(eq=False)
class Fits:
    """Fitted models, a row each. Coefficients are in the design's standard units."""

    #: Models × slots: the design column behind each coefficient, or -1 for none.
    columns: np.ndarray
    #: Where each model has a shape of its own, -2 log L stands in for it.
    deviance: np.ndarray
    pearson: np.ndarray
    rank: np.ndarray
    status: np.ndarray
    coefficients: np.ndarray
    #: Models × slots × slots, before scaling by the dispersion. Empty unless asked for.
    covariances: np.ndarray

    def spread(self, values: np.ndarray, n_columns: int) -> np.ndarray:
        """Models × slots values as models × design columns, with zero where a model lacks one."""
        dense = np.zeros((len(values), n_columns + 1))
        np.put_along_axis(dense, self.columns, values, axis=1)
        return dense[:, :-1]

    def held(self, n_columns: int) -> np.ndarray:
        """Models × design columns: 1 where a model has the coefficient."""
        return self.spread(np.ones(self.columns.shape), n_columns)

    def linear_predictors(self, Z: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """Rows × models."""
        return Z @ self.spread(self.coefficients, Z.shape[1]).T + offset[:, None]


class Fitter:
    #: What a criterion's n counts.
    observation = "row"

    def __init__(
        self,
        family: Family,
        Z: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        offset: np.ndarray,
        validation: Validation,
    ) -> None:
        self.validation = validation
        self.family, self.Z, self.y, self.weights, self.offset = family, Z, y, weights, offset
        self._prepare()

    def _prepare(self) -> None:
        family, Z, y, weights, offset = self.family, self.Z, self.y, self.weights, self.offset
        if family.is_linear:
            self._shift = np.average(y - offset, weights=weights)
            self._reduced = self._triangular_factor(y - offset - self._shift)
            #: Below this, a deviance is rounding error.
            self.exact = 1e-24 * np.sum(self._reduced[-1] ** 2) + np.finfo(float).tiny
            return
        start = family.start(y, weights)
        mean = np.average(start, weights=weights)
        level = family.deviance(y, np.full(len(y), mean), weights)
        self.exact = -np.inf if family.shape_name else 1e-13 * level
        self._kind, saturated = _KINDS.get((family.name, family.link.name)), 0.0
        if self._kind == kernels.LOGISTIC:
            saturated = 2 * weights @ (special.entr(y) + special.entr(1 - y))
        self._tallies = np.zeros((2, 0))
        if self._kind == kernels.NEGATIVE_BINOMIAL:
            counts, which = np.unique(y, return_inverse=True)
            self._tallies = np.array([counts, np.bincount(which, weights)])
            saturated = -2 * weights @ special.gammaln(y + 1)
        # The intercept to fall back on keeps every mean valid, also under the inverse link.
        intercept = family.link.apply(mean) - (
            offset.min() if family.link.name == "inverse" else offset.mean()
        )
        # R adds 0.1 to the deviance when it tests convergence, too much for tiny units.
        self._constants = (
            float(intercept),
            float(saturated),
            float(min(0.1, level / 10)),
            float(family.working_shape),
        )
        self._data = np.array([y, weights, offset, family.link.apply(start)])
        self._design = np.ascontiguousarray(Z.T)

    @classmethod
    def of(cls, family: Family, design: Design, rows: Rows) -> Self:
        data = design(rows.X), rows.target, rows.case_weights, rows.offset
        if family.shape_name:
            # Each candidate's search for its shape starts from the largest model's.
            own = ~aliased(data[0].T @ data[0]) & (np.arange(len(design)) < len(rows) / 2)
            family = fit_glm(family, data[0][:, own], *data[1:]).family
        return cls(family, *data, rows.validation)

    @property
    def link(self) -> Link:
        """The scale of `predict`."""
        return self.family.link

    @property
    def truth(self) -> np.ndarray:
        """The target on the scale of the means."""
        return self.y

    @property
    def n_observations(self) -> int:
        return len(self)

    @cached_property
    def jackknife(self) -> Jackknife | None:
        return Jackknife.of(self.validation)

    def n_coefficients(self, rank: Any) -> Any:
        return rank

    def residual_df(self, rank: np.ndarray) -> np.ndarray:
        spare = len(self) - rank
        return np.minimum(spare, self.jackknife.df) if self.jackknife else spare

    def log_lik(self, deviance: np.ndarray) -> np.ndarray:
        if self.family.shape_name:
            return -deviance / 2
        return self.family.log_lik(deviance, self.y, self.weights)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> Self:
        Z, y, weights, offset = (part[rows] for part in (self.Z, self.y, self.weights, self.offset))
        return type(self)(self.family, Z, y, weights, offset, self.validation.take(rows))

    def fit(
        self, columns: np.ndarray, *, deviance_only: bool = False, covariances: bool = False
    ) -> Fits:
        """Fit models × slots of design columns, padded with -1."""
        columns = np.array(columns, dtype=np.int32, order="C")
        count, slots = columns.shape
        summary = np.zeros((count, 4))
        slopes = np.zeros((0 if deviance_only else count, slots))
        spreads = np.zeros((count if covariances else 0, slots, slots))
        self._solve(deviance_only, columns, summary, slopes, spreads)
        deviance, pearson, rank, status = summary.T
        deviance = np.maximum(deviance, self.exact)
        return Fits(
            columns, deviance, pearson, rank.astype(int), status.astype(np.int8), slopes, spreads
        )

    def fit_each(
        self,
        candidates: Candidates,
        models: np.ndarray,
        *,
        deviance_only: bool = False,
        covariances: bool = False,
    ) -> Iterator[tuple[slice, Fits]]:
        """Fit candidates through the task runner, as (places in `models`, their fits)."""
        widths = candidates.width[models]
        size = _WORK_PER_TASK / work(self.family, len(self), widths.mean())
        if not deviance_only:
            cells = self.Z.shape[1] + (int(widths.max()) ** 2 if covariances else 0)
            size = min(size, _CELLS_PER_TASK / cells)
        parts = chunks(len(models), int(size))
        fit = partial(self.fit, deviance_only=deviance_only, covariances=covariances)
        job = partial(_fit_part, fit, candidates, models)
        return zip(parts, run_tasks(job, parts, "Fitting subsets"), strict=True)

    def fit_first(self, count: int) -> Fits:
        """The model of the design's first `count` columns."""
        return self.fit(np.arange(count)[None])

    def guesses(self, candidates: Candidates) -> np.ndarray | None:
        """Each candidate's deviance roughly, if there is a quick way to it."""
        return None

    def predict(self, fits: Fits, Z: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """Rows × models, for fits that it made."""
        return fits.linear_predictors(Z, offset)

    def deviances(self, eta: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Of some of its rows, under each column of predictions."""
        each = self.family.unit_deviance(self.y[rows, None], self.link.inverse(eta))
        return self.weights[rows] @ each

    def scores(
        self, design: Design, settings: np.ndarray, parts: tuple[Rows, Rows], metric: str
    ) -> np.ndarray:
        """Parts × settings: the mean score of each row of coefficients, on both sides of a fold."""
        family, totals = self.family, np.zeros((len(parts), len(settings)))
        for total, rows in zip(totals, parts, strict=True):
            for part in chunks(len(rows), _CELLS_PER_BLOCK // len(settings)):
                block = rows.take(part)
                y, eta = block.target[:, None], design(block.X) @ settings.T + block.offset[:, None]
                with np.errstate(all="ignore"):
                    mu = self.link.inverse(np.clip(eta, -30, 30) if family.takes_classes else eta)
                    each = (mu > 0.5) == y if metric == "accuracy" else family.unit_deviance(y, mu)
                total += block.case_weights @ each
            total /= rows.case_weights.sum()
        return totals

    def wald(self, design: Design, rows: Rows, scale: float) -> pd.DataFrame | None:
        """Each term, estimate, se and df of one model, or None if the rows cannot support it."""
        Z, y, weights = design(rows.X), rows.target, rows.case_weights
        repeated = aliased(Z.T @ Z)
        design = design.without(repeated)
        spare = len(rows) - len(design)
        if spare < 2:
            return None
        fit = fit_glm(self.family, Z[:, ~repeated], y, weights, rows.offset)
        is_separated = rows.schema.task.has_classes and fit.deviance < weights.min()
        if is_separated or not fit.converged:
            return None
        df = spare if self.family.has_scale or scale != 1 else np.inf
        scale *= fit.family.glm_scale(y, fit.mu, weights, spare)
        covariance = scale * fit.spread
        if jackknife := self.jackknife:
            covariance += jackknife.glm_excess(design, rows, fit.family, fit.mu, fit.spread, scale)
            df = min(df, jackknife.df)
        table, _ = coefficient_table(design, fit.coefficients, covariance, None, 0.95)
        return table[["term", "estimate", "se"]].assign(df=df)

    def score_excess(self, design: Design, rows: Rows, scale: float) -> np.ndarray | None:
        """What rows that belong together add to the covariance of each column's score.

        It is taken once, from the largest model that the rows support, and serves every candidate.
        """
        if self.jackknife is None:
            return None
        Z, y, weights = self.Z, self.y, self.weights
        own = ~aliased(Z.T @ Z) & (np.arange(len(design)) < len(y) / 2)
        fit = fit_glm(self.family, Z[:, own], y, weights, self.offset)
        scale *= fit.family.glm_scale(y, fit.mu, weights, len(y) - int(own.sum()))
        fitted = rows, fit.family, fit.mu, fit.spread, scale
        excess = self.jackknife.glm_excess(design.without(~own), *fitted)
        information = gram(Z, weights * fit.family.derivatives(y, fit.mu)[1].value)[:, own]
        return information @ excess @ information.T

    def _solve(self, deviance_only: bool, columns: np.ndarray, *found: np.ndarray) -> None:
        """Fill the summary, the coefficients and the covariances."""
        summary, slopes, spreads = found
        if self.family.is_linear:
            kernels.least_squares(self._reduced, columns, summary, slopes, spreads)
            slopes[:, 0] += self._shift
        elif self._kind is None:
            any_family(self.family, self.Z, self._data, columns, summary, slopes, spreads)
        else:
            problem = self._design, self._data, self._tallies, self._kind, self._constants
            kernels.reweighted(*problem, deviance_only, columns, summary, slopes, spreads)

    def _triangular_factor(self, target: np.ndarray) -> np.ndarray:
        """Rᵀ from the QR of the weighted design and target: all that least squares needs."""
        factor = np.empty((0, self.Z.shape[1] + 1))
        for part in chunks(len(target), _ROWS_PER_QR):
            block = np.column_stack([self.Z[part], target[part]])
            block *= np.sqrt(self.weights[part, None])
            factor = np.linalg.qr(np.vstack([factor, block]), mode="r")
        return np.ascontiguousarray(factor.T)


def _fit_part(
    fit: Callable[[np.ndarray], Fits], candidates: Candidates, models: np.ndarray, part: slice
) -> Fits:
    return fit(candidates.columns(models[part]))
