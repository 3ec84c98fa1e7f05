"""The fitted object behind `model.estimator`."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core import Rows
from explainer_core.linear import (
    Design,
    Family,
    FittedMeans,
    Jackknife,
    coefficient_table,
    fit_glm,
    null_deviance,
)


@attrs.frozen(eq=False, repr=False, slots=False)
class LinearModel:
    design: Design
    #: The coefficients and (XᵀWX)⁻¹, in the design's standard units.
    standard: np.ndarray
    spread: np.ndarray
    means: FittedMeans
    converged: bool
    #: What multiplies the variances of a family that has no scale of its own.
    widening: float = 1.0

    @classmethod
    def of(cls, family: Family, design: Design, rows: Rows) -> LinearModel:
        y, weights = rows.target, rows.case_weights
        fit = fit_glm(family, design(rows.X), y, weights, rows.offset)
        scale = float(fit.family.glm_scale(y, fit.mu, weights, len(rows) - len(design)))
        means = FittedMeans(rows=rows, family=fit.family, mu=fit.mu, edf=len(design), scale=scale)
        return cls(design, fit.coefficients, fit.spread, means, fit.converged)

    def __repr__(self) -> str:
        return f"<{self.family.name} GLM with {len(self.design):,} coefficients>"

    @property
    def family(self) -> Family:
        return self.means.family

    @cached_property
    def jackknife(self) -> Jackknife | None:
        return Jackknife.of(self.means.rows.validation)

    @cached_property
    def covariance(self) -> np.ndarray:
        means = self.means
        plain = self.widening * (means.scale * self.spread)
        if self.jackknife is None:
            return plain
        fitted = means.rows, self.family, means.mu, self.spread, self.widening * means.scale
        return plain + self.jackknife.glm_excess(self.design, *fitted)

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """As R's summary prints them, with Wald intervals."""
        return self.wald(level)[0]

    def wald(self, level: float) -> tuple[pd.DataFrame, str]:
        df = self.means.residual_df if self.family.has_scale else None
        return coefficient_table(
            self.design, self.standard, self.covariance, df, level, self.jackknife
        )

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The deviances, the scale, any further parameter, and the likelihood with its AIC."""
        family, rows = self.family, self.means.rows
        y, weights = rows.target, rows.case_weights
        deviance = family.deviance(y, self.means.mu, weights)
        least = float(weights @ family.least_deviance(y))
        figures: dict[str, Any] = {
            "family": family.name,
            "link": family.link.name,
            "n": len(rows),
            "deviance": deviance - least,
            "null_deviance": null_deviance(family, rows) - least,
            "scale": self.means.scale,
        }
        if family.has_likelihood:
            with np.errstate(divide="ignore"):
                log_lik = float(family.log_lik(deviance, y, weights))
            df = len(self.design) + family.n_parameters
            figures |= {"log_lik": log_lik, "df": df, "aic": 2 * (df - log_lik)}
        return figures | family.named_shape
