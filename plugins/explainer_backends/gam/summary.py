"""What mgcv's summary says of a penalised fit, whether it is ours or a user's pyGAM model."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_backends.gam.algebra import inverse
from explainer_backends.gam.term_test import variance_test, wald_test
from explainer_core.data import standard_errors

BAND = "confidence band from the model's Bayesian covariance, with the smoothness taken as known"
WIDER_BAND = "confidence band that allows for the uncertainty of the smoothness"


@attrs.frozen(eq=False, kw_only=True)
class SmoothTerm:
    feature: str
    label: str
    #: Its coefficients among the model's.
    span: slice
    #: From an encoded matrix to its own columns of the design.
    columns: Callable[[np.ndarray], np.ndarray]
    #: The one feature of which it is a curve. None for a surface.
    position: int | None
    #: The coefficients of its first column, which settles the signs in its test.
    lead: np.ndarray
    is_random: bool = False
    #: Whether its penalties can shrink all of it to zero, which calls for another test.
    can_vanish: bool = False
    #: Further columns for its row of the table.
    facts: Mapping[str, Any] = attrs.field(factory=dict)


@attrs.frozen(eq=False, kw_only=True, slots=False)
class Posterior:
    """Coefficients with their Bayesian covariance φ (H + P)⁻¹."""

    coefficients: np.ndarray
    #: H = XᵀWX, and (H + P)⁻¹.
    information: np.ndarray
    spread: np.ndarray
    scale: float
    #: The rows less the effective degrees of freedom, if the scale was estimated, or the groups'.
    residual_df: float | None
    #: P, where it is diagonal.
    penalty: np.ndarray | None = None
    #: What the covariance gains where rows belong together.
    excess: np.ndarray | None = None

    @cached_property
    def covariance(self) -> np.ndarray:
        plain = self.scale * self.spread
        return plain if self.excess is None else plain + self.excess

    def widened(self, excess: np.ndarray, df: float) -> Posterior:
        """With a covariance that gains this much, on no more than these degrees of freedom."""
        return attrs.evolve(self, excess=excess, residual_df=min(df, self.residual_df or np.inf))

    @property
    def influence(self) -> np.ndarray:
        return self.spread @ self.information

    @cached_property
    def edf(self) -> np.ndarray:
        """Each coefficient's effective degrees of freedom."""
        return np.einsum("ij,ij->i", self.spread, self.information)

    @cached_property
    def ref_df(self) -> np.ndarray:
        influence = self.influence
        return 2 * self.edf - np.einsum("ij,ji->i", influence, influence)


@attrs.frozen(eq=False)
class Summary:
    """The capability that the smooth_terms method reads."""

    posterior: Posterior
    terms: Sequence[SmoothTerm]
    _figures: Mapping[str, Any]
    #: The covariance for bands, if it allows for the uncertainty of the smoothness.
    wider: np.ndarray | None = None

    @property
    def figures(self) -> dict[str, Any]:
        test = "chi-square" if self.posterior.residual_df is None else "F"
        return {**self._figures, "scale": self.posterior.scale, "test": test}

    @property
    def drawn(self) -> list[int]:
        """The features that have a curve."""
        return list(dict.fromkeys(t.position for t in self.terms if t.position is not None))

    def tests(self) -> pd.DataFrame:
        rows = []
        for term in self.terms:
            statistic, rank, p_value = self._test(term)
            edf = self.posterior.edf[term.span].sum()
            figures = {"edf": edf, "ref_df": rank, "statistic": statistic, "p_value": p_value}
            rows.append({"feature": term.feature, "term": term.label, **figures, **term.facts})
        return pd.DataFrame(rows)

    def _test(self, term: SmoothTerm) -> tuple[float, float, float]:
        fit, at = self.posterior, term.span
        if not term.can_vanish or fit.penalty is None:
            own = fit.coefficients[at], fit.covariance[at, at], fit.information[at, at]
            return wald_test(*own, term.lead, fit.ref_df[at].sum(), fit.residual_df)
        is_random = np.zeros(len(fit.penalty), dtype=bool)
        for other in self.terms:
            is_random[other.span] = other.is_random and other is not term
        # The other random effects count as part of the noise.
        noise = fit.information[:, is_random] / np.sqrt(fit.penalty[is_random])
        information = fit.information + noise @ noise.T
        kept = np.flatnonzero(~is_random)
        places = np.searchsorted(kept, np.arange(at.start, at.stop))
        spread = inverse(information[np.ix_(kept, kept)], fit.penalty[kept])[np.ix_(places, places)]
        sampling = fit.spread[at] @ information @ fit.spread[:, at]
        if fit.excess is not None:
            sampling += fit.excess[at, at] / max(fit.scale, 1e-300)
        return variance_test(fit.coefficients[at], spread, sampling, fit.scale, fit.residual_df)

    def curve(self, position: int, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One feature's smooth at these encoded rows, and its standard error."""
        return self._curve(position, X, self.posterior.covariance)

    def wider_se(self, position: int, X: np.ndarray) -> np.ndarray | None:
        """The standard error that allows for the uncertainty of the smoothness, if there is one."""
        return None if self.wider is None else self._curve(position, X, self.wider)[1]

    def _curve(
        self, position: int, X: np.ndarray, covariance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        terms = [term for term in self.terms if term.position == position]
        at = np.r_[*(term.span for term in terms)]
        columns = np.hstack([term.columns(X) for term in terms])
        se = standard_errors(columns, covariance[np.ix_(at, at)])
        return columns @ self.posterior.coefficients[at], se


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
