"""What mgcv's summary says of a penalised fit, whether it is ours or a user's pyGAM model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_backends.gam.term_test import wald_test

BAND = "confidence band from the model's Bayesian covariance, with the smoothness taken as known"


@attrs.frozen(eq=False, kw_only=True)
class SmoothTerm:
    feature: str
    #: Its coefficients among the model's.
    span: slice
    #: From an encoded matrix to its own columns of the design.
    columns: Callable[[np.ndarray], np.ndarray]
    #: The one feature of which it is a curve. None for a surface.
    position: int | None
    #: The coefficients of its first column, which settles the signs in its test.
    lead: np.ndarray
    #: Further columns for its row of the table.
    facts: Mapping[str, Any] = attrs.field(factory=dict)


@attrs.frozen(eq=False, kw_only=True)
class Posterior:
    """Coefficients with their Bayesian covariance φ (H + P)⁻¹."""

    coefficients: np.ndarray
    #: H = XᵀWX, and (H + P)⁻¹.
    information: np.ndarray
    spread: np.ndarray
    scale: float
    #: The rows less the effective degrees of freedom, if the scale was estimated.
    residual_df: float | None

    @property
    def covariance(self) -> np.ndarray:
        return self.scale * self.spread

    @property
    def influence(self) -> np.ndarray:
        return self.spread @ self.information


@attrs.frozen(eq=False)
class Summary:
    """The capability that the smooth_terms method reads."""

    posterior: Posterior
    terms: Sequence[SmoothTerm]
    _figures: Mapping[str, Any]

    @property
    def figures(self) -> dict[str, Any]:
        test = "chi-square" if self.posterior.residual_df is None else "F"
        return {**self._figures, "scale": self.posterior.scale, "test": test}

    @property
    def drawn(self) -> list[int]:
        """The features that have a curve."""
        return list(dict.fromkeys(t.position for t in self.terms if t.position is not None))

    def tests(self) -> pd.DataFrame:
        fit, rows = self.posterior, []
        influence, covariance = fit.influence, fit.covariance
        edf = np.diag(influence)
        ref_df = 2 * edf - np.einsum("ij,ji->i", influence, influence)
        for term in self.terms:
            at = term.span
            own = (fit.coefficients[at], covariance[at, at], fit.information[at, at], term.lead)
            statistic, rank, p_value = wald_test(*own, ref_df[at].sum(), fit.residual_df)
            figures = {"edf": edf[at].sum(), "ref_df": rank, "statistic": statistic}
            rows.append({"feature": term.feature, **figures, "p_value": p_value, **term.facts})
        return pd.DataFrame(rows)

    def curve(self, position: int, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One feature's smooth at these encoded rows, and its standard error."""
        terms = [term for term in self.terms if term.position == position]
        at = np.r_[*(term.span for term in terms)]
        columns = np.hstack([term.columns(X) for term in terms])
        spread = self.posterior.spread[np.ix_(at, at)]
        variance = self.posterior.scale * np.einsum("ij,ij->i", columns @ spread, columns)
        return columns @ self.posterior.coefficients[at], np.sqrt(np.maximum(variance, 0))


def goodness(
    y: np.ndarray, mu: np.ndarray, weights: np.ndarray, edf: float, deviance: float, null: float
) -> dict[str, float]:
    """The figures at the foot of the summary, with mgcv's adjusted R²."""
    root = np.sqrt(weights)
    total = np.var(root * (y - np.average(y, weights=weights))) * (len(y) - edf)
    with np.errstate(all="ignore"):
        return {
            "n": len(y),
            "edf": float(edf),
            "r2_adjusted": float(1 - np.var(root * (y - mu)) * (len(y) - 1) / total),
            "deviance": float(deviance),
            "null_deviance": float(null),
            "deviance_explained": float(1 - np.divide(deviance, null)),
        }
