"""The terms of a pyGAM model, and the posterior that its bands and tests need."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import attrs
import numpy as np

from explainer_backends.gam.algebra import inverse
from explainer_backends.gam.criteria import prediction_error
from explainer_backends.gam.layout import row_blocks
from explainer_backends.gam.summary import BAND, Posterior, SmoothTerm, Summary, goodness
from explainer_core import Lazy, NotApplicable, Rows, Uncertainty
from explainer_core.base import run_tasks
from explainer_core.linear import FAMILIES, Jackknife, gram, null_deviance
from explainer_core.models import Link
from explainer_core.wrapping import Recoding

_FAMILIES = {"normal": "gaussian", "inv_gauss": "inverse Gaussian"}
#: pyGAM adds this to the diagonal of every penalty.
_RIDGE = np.sqrt(np.finfo(float).eps)


def family_of(estimator: Any) -> str:
    name = estimator.distribution._name
    return _FAMILIES.get(name, name)


def terms_of(estimator: Any) -> dict[int, Any]:
    return {at: term for at, term in enumerate(estimator.terms) if not term.isintercept}


def margins_of(term: Any) -> list[Any]:
    return list(term) if term.istensor else [term]


def reads_of(term: Any) -> list[int]:
    """The columns that a term depends on."""
    columns = getattr(term, "reads", None) or [part.feature for part in margins_of(term)]
    columns = [*columns, *(getattr(part, "by", None) for part in [*margins_of(term), term])]
    return list(dict.fromkeys(column for column in columns if column is not None))


@attrs.frozen(eq=False)
class _Columns:
    """From an encoded matrix to one term's columns, or to all, less a centre."""

    estimator: Any
    feed: Callable[[np.ndarray], np.ndarray]
    centre: np.ndarray | float = 0.0
    term: int = -1

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self.estimator.terms.build_columns(self.feed(X), self.term).toarray() - self.centre


def _block_sums(columns: _Columns, X: np.ndarray, block: slice) -> np.ndarray:
    return columns(X[block]).sum(axis=0)


def _block_gram(columns: _Columns, X: np.ndarray, weights: np.ndarray, block: slice) -> np.ndarray:
    return gram(columns(X[block]), weights[block])


@attrs.frozen(eq=False)
class _Bayesian:
    columns: _Columns
    posterior: Posterior
    #: The target and its fitted means, as the estimator counts them.
    rows: Rows
    mu: np.ndarray
    jackknife: Jackknife | None

    def widened(self, scores: np.ndarray, weights: np.ndarray) -> _Bayesian:
        """For any rows that belong together, from each row's score and information."""
        fit, X = self.posterior, self.rows.X
        if self.jackknife is None:
            return self
        root = self.jackknife.root_of(fit.spread)
        prior = np.eye(len(root)) - root.T @ fit.information @ root
        each = scores, weights, fit.scale, prior
        gain = self.jackknife.excess(lambda at: self.columns(X[at]) @ root, *each)
        return attrs.evolve(self, posterior=fit.widened(root @ gain @ root.T, self.jackknife.df))


@attrs.frozen(eq=False)
class Reading:
    estimator: Any
    rows: Rows
    feed: Recoding
    link: Link
    #: -1 if our positive class is the estimator's class 0.
    sign: float

    def bayesian(self) -> _Bayesian:
        """pyGAM keeps only the frequentist covariance, so this is rebuilt from the fitted rows."""
        model, rows = self.estimator, self.rows
        if self.sign < 0 and rows.y is not None:
            rows = attrs.evolve(rows, y=1 - rows.y)
        if hasattr(model, "expectile"):
            raise NotApplicable("An expectile fit has no likelihood to base tests on.")
        eta = self._fitted(rows)
        mu, blocks = self.link.inverse(eta), row_blocks(len(rows), len(model.coef_))
        columns = _Columns(model, self.feed)
        if intercepts := [at for at, term in enumerate(model.terms) if term.isintercept]:
            # Centring sets each curve's level, which pyGAM leaves confounded with the intercept.
            sums = run_tasks(partial(_block_sums, columns, rows.X), blocks)
            centre = reduce(np.add, sums) / len(rows)
            centre[model.terms.get_coef_indices(intercepts[0])] = 0
            columns = attrs.evolve(columns, centre=centre)
        variance = np.maximum(model.distribution.V(mu=mu), np.finfo(float).tiny)
        weights = rows.case_weights * self.link.slope(eta) ** 2 / variance
        grams = run_tasks(partial(_block_gram, columns, rows.X, weights), blocks)
        information = reduce(np.add, grams)
        penalty = (model._P() + model._C() if model.terms.hasconstraint else model._P()).toarray()
        spread = inverse(information + penalty, np.full(len(penalty), _RIDGE))
        residual_df = len(rows) - float(np.sum(spread * information))
        posterior = Posterior(
            coefficients=self.sign * model.coef_,
            information=information,
            spread=(spread + spread.T) / 2,
            scale=float(model.distribution.scale**2),
            residual_df=None if model.distribution._known_scale else residual_df,
        )
        fit = _Bayesian(columns, posterior, rows, mu, Jackknife.of(rows.validation))
        scores = rows.case_weights * (rows.target - mu) * self.link.slope(eta) / variance
        return fit.widened(scores, weights)

    def _fitted(self, rows: Rows) -> np.ndarray:
        """The linear predictor, if these rows are the fitted ones: they then give its deviance."""
        model = self.estimator
        if rows.y is not None and len(rows) == model.statistics_["n_samples"]:
            parts = (rows.X[block] for block in row_blocks(len(rows), len(model.coef_)))
            eta = np.concatenate([model._linear_predictor(self.feed(X)) for X in parts])
            eta += self.sign * rows.offset
            mu, weights = self.link.inverse(eta), rows.case_weights
            deviance = model.distribution.deviance(y=rows.y, mu=mu, weights=weights).sum()
            if np.isclose(deviance, model.statistics_["deviance"], rtol=1e-5):
                return eta
        raise NotApplicable(
            "Its smooths can only be tested on the rows that it was fitted on. Give ex.wrap those "
            "rows, with y and any weights or exposure, and other rows as the holdout."
        )

    def uncertainty(self, bayesian: Lazy[_Bayesian]) -> Uncertainty:
        try:
            fit = bayesian()
        except NotApplicable:
            return Uncertainty(
                design=_Columns(self.estimator, self.feed),
                covariance=self.estimator.statistics_["cov"],
                wording="confidence band from pyGAM's own covariance, which makes no allowance for "
                "the bias of smoothing",
            )
        bands = Uncertainty(design=fit.columns, covariance=fit.posterior.covariance, wording=BAND)
        return fit.jackknife.banded(bands) if fit.jackknife else bands

    def summary(self, bayesian: Lazy[_Bayesian]) -> Summary:
        model, fit, names = self.estimator, bayesian(), self.rows.schema.names
        terms = []
        for number, term in terms_of(model).items():
            is_curve = term._name == "spline_term" and term.dtype == "numerical"
            if is_curve or term.istensor or (hasattr(term, "reads") and any(term.lam)):
                own, reads = model.terms.get_coef_indices(number), reads_of(term)
                centre = np.broadcast_to(fit.columns.centre, len(model.coef_))[own]
                inside = ",".join(names[at] for at in reads)
                smooth = SmoothTerm(
                    feature=":".join(names[at] for at in reads),
                    label=f"{'te' if term.istensor else 's'}({inside})",
                    span=slice(own[0], own[-1] + 1),
                    columns=_Columns(model, self.feed, centre, number),
                    position=reads[0] % len(names) if len(reads) == 1 else None,
                    lead=np.arange(len(own), dtype=float),
                    facts={"k": len(own)},
                )
                terms.append(smooth)
        if not terms:
            raise NotApplicable("It has no spline or tensor term.")
        return Summary(fit.posterior, terms, self._figures(fit))

    def _figures(self, fit: _Bayesian) -> dict[str, Any]:
        distribution, name = self.estimator.distribution, family_of(self.estimator)
        y, weights = fit.rows.target, fit.rows.case_weights

        def deviance_of(mu: np.ndarray) -> float:
            return distribution.deviance(y=y, mu=mu, weights=weights, scaled=False).sum()

        n, edf, deviance = len(y), np.trace(fit.posterior.influence), deviance_of(fit.mu)
        if name not in FAMILIES or name == "gaussian" or not fit.rows.schema.offsets:
            null = deviance_of(np.full(n, np.average(y, weights=weights)))
        else:
            null = null_deviance(FAMILIES[name](self.link), fit.rows)
        scale = fit.posterior.scale
        criterion = "UBRE" if distribution._known_scale else "GCV"
        return {
            "family": name,
            "link": self.link.name,
            "criterion": criterion,
            "score": prediction_error(criterion, deviance, edf, n, scale),
            **goodness(y, fit.mu, weights, edf, deviance, null),
        }
