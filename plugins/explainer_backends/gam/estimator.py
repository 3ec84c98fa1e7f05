"""A fitted GAM as a pyGAM model, whose terms are our own columns."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pygam
from pygam.terms import Term, TermList
from pygam.utils import gen_edge_knots
from scipy import sparse

from explainer_backends.gam.criteria import prediction_error
from explainer_backends.gam.outcome import Fit
from explainer_backends.gam.term_test import wald_test
from explainer_core import NotApplicable
from explainer_core.base import listing

_DISTRIBUTIONS = {"gaussian": "normal"}
_FAMILIES = ("gaussian", "binomial", "poisson", "gamma")
_LINKS = ("identity", "log", "logit", "inverse")
_CLASSES = {
    ("gaussian", "identity"): pygam.LinearGAM,
    ("binomial", "logit"): pygam.LogisticGAM,
    ("poisson", "log"): pygam.PoissonGAM,
    ("gamma", "log"): pygam.GammaGAM,
}


class BasisTerm(Term):
    """A pyGAM term with given columns and a diagonal penalty, which `lam` multiplies."""

    def __init__(
        self,
        label: str,
        reads: list[int],
        columns: Callable[[np.ndarray], np.ndarray],
        roughness: np.ndarray,
        lam: float = 0.0,
    ) -> None:
        self._name = self._minimal_name = "basis_term"
        self.label, self.reads = label, reads
        self._columns, self._roughness = columns, roughness
        super().__init__(feature=reads[0], lam=lam)

    def __repr__(self) -> str:
        return self.label

    @property
    def n_coefs(self) -> int:
        return len(self._roughness)

    def compile(self, X: np.ndarray, verbose: bool = False) -> BasisTerm:
        self.edge_knots_ = gen_edge_knots(X[:, self.feature], self.dtype, verbose=verbose)
        return self

    def build_columns(self, X: np.ndarray, verbose: bool = False) -> Any:
        return sparse.csc_array(self._columns(X).reshape(len(X), -1))

    def build_penalties(self, verbose: bool = False) -> Any:
        return sparse.diags(self.lam[0] * self._roughness, format="csc")


def as_pygam(fitted: Fit) -> Any:
    """The model takes the encoded matrix. An offset is a term whose coefficient is exactly 1."""
    rows, family, posterior = fitted.rows, fitted.family, fitted.posterior
    _check(fitted)
    terms, spans, p_values = map(list, zip(*_terms(fitted), strict=True))
    size = len(posterior.coefficients)
    if rows.schema.offsets:
        reads = [rows.schema.positions[offset.column] for offset in rows.schema.offsets]
        terms.append(BasisTerm("offset", reads, rows.schema.offset, np.zeros(1)))
        spans.append(slice(size, size + 1))
        p_values.append(1.0)  # It is not tested, but pyGAM's summary needs a number.
    order = np.r_[*spans, 0]

    named = {"distribution": _DISTRIBUTIONS.get(family.name, family.name), "link": family.link.name}
    kind = _CLASSES.get((family.name, family.link.name))
    model = kind(TermList(*terms)) if kind else pygam.GAM(TermList(*terms), **named)
    model._validate_params()
    model._validate_data_dep_params(rows.X)
    model.coef_ = np.append(posterior.coefficients, 1)[order]
    # pyGAM's scale is a standard deviation. Marked as known, it gives normal quantiles, as ours.
    model.distribution.scale, model.distribution._known_scale = np.sqrt(posterior.scale), True
    _add_statistics(model, fitted, order, p_values)
    return model


def _add_statistics(model: Any, fitted: Fit, order: np.ndarray, p_values: list[float]) -> None:
    """What pyGAM's own fit leaves behind. `order` has our place for each of its coefficients."""
    rows, posterior = fitted.rows, fitted.posterior
    edf = np.append(np.diag(posterior.influence), 0)[order]
    covariance = np.pad(fitted.band_covariance, (0, 1))[np.ix_(order, order)]
    observed = {"y": rows.target, "mu": fitted.mu, "weights": rows.case_weights}
    figures = fitted.summary().figures
    errors = (figures["deviance"], edf.sum(), len(rows), posterior.scale)
    model.statistics_ = statistics = {
        "n_samples": len(rows),
        "m_features": rows.X.shape[1],
        "edof_per_coef": edf,
        "edof": edf.sum(),
        "scale": model.distribution.scale,
        "cov": covariance,
        "se": np.sqrt(np.diag(covariance)),
        "deviance": model.distribution.deviance(**observed).sum(),
        "GCV": prediction_error("GCV", *errors),
        "UBRE": prediction_error("UBRE", *errors),
        "p_values": [*p_values, _p_value(fitted, slice(1))],
    }
    with np.errstate(all="ignore"):
        statistics["loglikelihood"] = model._loglikelihood(**observed)
        statistics["AIC"] = model._estimate_AIC(**observed)
        statistics["AICc"] = model._estimate_AICc(**observed)
        statistics["pseudo_r2"] = model._estimate_r2(**observed)
    statistics["pseudo_r2"]["explained_deviance"] = figures["deviance_explained"]


def _check(fitted: Fit) -> None:
    family = fitted.family
    lacking = [
        block.smooth.label
        for block in fitted.layout.blocks
        if not (block.is_curve and block.basis.roughness.shape[1] == 1)
    ]
    if family.name not in _FAMILIES:
        lacking.append(f"the {family.name} family")
    elif family.link.name not in _LINKS or family.predicting_link is not family.link:
        lacking.append(f"the {family.link.name} link of a chance")
    if named := listing(dict.fromkeys(lacking)):
        raise NotApplicable(
            f"model.estimator is a pyGAM model, which cannot stand for {named} as fitted here. "
            "Use model.predict, and the smooth_terms and coefficients methods."
        )


def _terms(fitted: Fit) -> list[tuple[BasisTerm, slice, float]]:
    """In the formula's order: each term, its coefficients among ours, and its p-value."""
    layout, made = fitted.layout, {}
    for term, span in layout.parametric.spans.items():
        others = np.ones(len(layout.parametric), dtype=bool)
        others[span] = False
        reads = [fitted.rows.schema.positions[column] for column in term.columns]
        columns = layout.parametric.without(others)
        own = BasisTerm(term.label, reads, columns, np.zeros(len(columns)))
        made[term.label] = (own, span, _p_value(fitted, span))
    p_values = fitted.summary().tests().set_index("term")["p_value"] if layout.blocks else {}
    for (block, span), strength in zip(layout.placed, fitted.solution.log_lambda, strict=True):
        penalty = block.basis.roughness[:, 0], float(np.exp(strength))
        own = BasisTerm(block.label, list(block.positions), block.columns, *penalty)
        made[block.label] = (own, span, p_values[block.label])
    return [made[term.label] for term in fitted.terms if term.label in made]


def _p_value(fitted: Fit, span: slice) -> float:
    """The ordinary Wald test of a parametric term."""
    fit, count = fitted.tested, len(fitted.posterior.coefficients[span])
    own = (fit.coefficients[span], fit.covariance[span, span], np.eye(count), np.ones(count))
    return wald_test(*own, count, fit.residual_df)[2]
