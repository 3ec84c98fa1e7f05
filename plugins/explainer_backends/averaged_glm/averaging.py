"""The arithmetic of averaging a set of fitted models."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from explainer_backends.averaged_glm import AverageKind
from explainer_backends.averaged_glm.fitter import Fits
from explainer_backends.averaged_glm.search import Search
from explainer_core.data import margin


class Average:
    """The best `len(weights)` models of a search. Errors are worked out when first asked for."""

    def __init__(self, search: Search, weights: np.ndarray) -> None:
        self.search, self.weights, self.design = search, weights, search.design
        self.models = search.order[: len(weights)]
        self.parts = list(search.fitter.fit_each(search.candidates, self.models))
        sums = np.zeros((3, len(self.design) + 1))
        for part, fits in self.parts:
            each = np.repeat(weights[part], fits.columns.shape[1])
            addends = each * fits.coefficients.ravel(), each, abs(each)
            for total, values in zip(sums, addends, strict=True):
                np.add.at(total, fits.columns.ravel(), values)
        #: By design column: the full average, and the signed and absolute weight that holds it.
        self.full, self.share, self.mass = sums[:, :-1]

    def coefficients(self, kind: AverageKind) -> np.ndarray:
        """In the design's standard units."""
        return self.full if kind == "full" else conditional(self.full, self.share, self.search)

    @cached_property
    def spread_weights(self) -> np.ndarray:
        """The weights of the variances. With a negative weight they make an upper bound."""
        return abs(self.weights) * abs(self.weights).sum()

    def with_covariances(self) -> Iterator[tuple[slice, Fits, np.ndarray]]:
        """The models again, with each one's covariance: too large to keep for a big set."""
        search = self.search
        for part, fits in search.fitter.fit_each(search.candidates, self.models, covariances=True):
            yield part, fits, self.covariances_of(fits)

    def covariances_of(self, fits: Fits) -> np.ndarray:
        """Models × slots × slots, with the dispersion and any rows that belong together."""
        fitter = self.search.fitter
        scale = np.full(len(fits.rank), self.search.criterion.scale)
        if fitter.family.has_scale:
            scale = fits.pearson / (len(fitter) - fits.rank)
        covariances = fits.covariances * scale[:, None, None]
        if self._score_excess is not None:
            own = self._score_excess[fits.columns[:, :, None], fits.columns[:, None, :]]
            covariances += fits.covariances @ own @ fits.covariances
        return covariances

    @cached_property
    def _score_excess(self) -> np.ndarray | None:
        """With a last line of zeros, for a slot that holds no column."""
        search = self.search
        excess = search.fitter.score_excess(self.design, search.rows, search.criterion.scale)
        return None if excess is None else np.pad(excess, (0, 1))

    @property
    def covariance(self) -> np.ndarray:
        """Of the full average in standard units: Σ w [V + (b - b̄)(b - b̄)ᵀ]."""
        return self._errors[0]

    def table(self, kind: AverageKind, level: float) -> pd.DataFrame:
        """Coefficients in the user's units, with revised and adjusted errors, as MuMIn's."""
        estimate, within = self.design.to_raw @ self.full, self._errors[1]
        listed, rescale = self.mass > 0, np.ones(len(estimate))
        if kind == "conditional":
            share = np.where(listed, self.share, 1)
            estimate, rescale = estimate / share, self.mass / share**2 / abs(self.weights).sum()
        within, between = within * rescale, self._between(estimate, kind) * rescale
        spare = self.search.fitter.residual_df(np.arange(len(within)))

        def adjusted(level: float) -> np.ndarray:
            widening = margin(1, level, np.maximum(spare, 1)) / margin(1, level)
            return np.sqrt(widening**2 @ within + between)

        half = margin(adjusted(level), level)
        with np.errstate(divide="ignore", invalid="ignore"):
            z = abs(estimate) / adjusted(0.95)
        columns = {
            "term": self.design.names,
            "estimate": estimate,
            "se": np.sqrt(within.sum(axis=0) + between),
            "adjusted_se": adjusted(0.95),
            "z": z,
            "p_value": 2 * special.ndtr(-z),
            "lower": estimate - half,
            "upper": estimate + half,
            "average": kind,
        }
        return pd.DataFrame(columns)[listed].reset_index(drop=True)

    def raw_coefficients(self, fits: Fits) -> np.ndarray:
        """Models × design columns in the user's units, with zero where a model lacks one."""
        raw = fits.spread(fits.coefficients, len(self.design)) / self.design.scale
        raw[:, 0] -= raw @ self.design.centre
        return raw

    def _between(self, estimate: np.ndarray, kind: AverageKind) -> np.ndarray:
        """Σ w (b - b̄)² in the user's units, over the models that count for each coefficient."""
        total = np.zeros(len(estimate))
        for part, fits in self.parts:
            squares = (self.raw_coefficients(fits) - estimate) ** 2
            if kind == "conditional":
                squares *= fits.held(len(estimate))
            total += self.spread_weights[part] @ squares
        return total

    @cached_property
    def _errors(self) -> tuple[np.ndarray, np.ndarray]:
        """The covariance, and Σ w se² in the user's units by a model's rank and by column."""
        size, to_intercept = len(self.design), np.append(self.design.to_raw[0], 0)
        covariance = np.zeros((size + 1, size + 1))
        by_rank = np.zeros((self.search.rank[self.models].max() + 1, size + 1))
        for part, fits, covariances in self.with_covariances():
            weights, columns = self.spread_weights[part], fits.columns % (size + 1)
            covariances *= weights[:, None, None]
            cells = columns[:, :, None] * (size + 1) + columns[:, None, :]
            np.add.at(covariance.ravel(), cells.ravel(), covariances.ravel())
            apart = fits.spread(fits.coefficients, size) - self.full
            covariance[:-1, :-1] += (apart.T * weights) @ apart
            variances = np.diagonal(covariances, axis1=1, axis2=2).copy()
            along = to_intercept[columns]
            variances[:, 0] = np.einsum("ma,mab,mb->m", along, covariances, along)
            np.add.at(by_rank, (fits.rank[:, None], columns), variances)
        return covariance[:-1, :-1], by_rank[:, :-1] / self.design.scale**2


def conditional(full: np.ndarray, share: np.ndarray, search: Search) -> np.ndarray:
    """The conditional average from the full one, for one set or a row a set.

    It is defined in the user's units, where the two intercepts are equal.
    """
    result = np.divide(full, share, out=np.zeros_like(full), where=share != 0)
    result[..., 0] += (result - full) @ (search.design.centre / search.design.scale)
    return result
