"""From rows to a fitted GAM and its capabilities."""

from functools import partial

import attrs
import numpy as np
import pandas as pd
from scipy import special

from explainer_backends.gam import Gam
from explainer_backends.gam.criteria import Criterion, Quadratic, inverse, prediction_error
from explainer_backends.gam.likelihood import Likelihood
from explainer_backends.gam.smoothing import Solution, solve
from explainer_backends.gam.splines import Splines
from explainer_backends.gam.summary import BAND, Posterior, SmoothTerm, Summary, goodness
from explainer_backends.gam.terms import Layout, lay_out
from explainer_core import Findings, FittedModel, Lazy, NotApplicable, Note, Rows, Uncertainty
from explainer_core.base import LEFT_OUT, chunks, counted, listing, run_tasks
from explainer_core.linear import Design, Family, Term, additive_features, aliased
from explainer_core.plugin import ADDITIVE, COEFFICIENTS, SMOOTHS, UNCERTAINTY


@attrs.frozen(eq=False)
class Predictor:
    """The linear predictor, with each smooth folded into one spline."""

    parametric: Design
    slopes: np.ndarray
    curves: tuple[tuple[int, Splines], ...]

    @classmethod
    def of(cls, layout: Layout, coefficients: np.ndarray) -> "Predictor":
        curves = tuple(
            (smooth.position, smooth.basis.splines.mixed(coefficients[span, None]))
            for smooth, span in zip(layout.smooths, layout.spans, strict=True)
        )
        return cls(layout.parametric, coefficients[: len(layout.parametric)], curves)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        blocks = chunks(len(X), min(32_768, 4_000_000 // len(self.slopes)))
        return np.concatenate(list(run_tasks(partial(_predicted, self, X), blocks)))


def _predicted(predictor: Predictor, X: np.ndarray, block: slice) -> np.ndarray:
    X = X[block]
    eta = predictor.parametric.predict(predictor.slopes, X)
    for position, curve in predictor.curves:
        eta += curve(X[:, position])[:, 0]
    return eta


@attrs.frozen(eq=False, kw_only=True)
class Fit:
    rows: Rows
    family: Family
    terms: tuple[Term, ...]
    layout: Layout
    solution: Solution
    posterior: Posterior
    mu: np.ndarray


def fit(rows: Rows, options: Gam, seed: int) -> FittedModel:
    family = Family.of(rows, options.family, options.link)
    layout, terms, notes = lay_out(options.formula, rows)
    source, opening = _identified(layout, family, rows, notes)
    layout = source.layout
    criterion: Criterion = "GCV" if family.has_scale else "UBRE"
    solution = solve(source, opening, "REML" if options.criterion == "reml" else criterion)
    predictor = Predictor.of(layout, solution.coefficients)
    mu = family.means(predictor(rows.X))
    fitted = Fit(
        rows=rows,
        family=family,
        terms=terms,
        layout=layout,
        solution=solution,
        posterior=_posterior(solution, family, rows, mu),
        mu=mu,
    )
    covariance = fitted.posterior.covariance
    no_smooth = NotApplicable("All its terms are parametric. Put s(x) in a formula to get one.")
    return FittedModel(
        rows=rows,
        predictor=predictor,
        link=family.link,
        estimator=Lazy(partial(_estimator, fitted)),
        capabilities={
            SMOOTHS: Lazy(partial(summarise, fitted)) if layout.smooths else no_smooth,
            COEFFICIENTS: partial(_coefficients, fitted),
            UNCERTAINTY: Uncertainty(design=layout, covariance=covariance, wording=BAND),
            ADDITIVE: additive_features(terms, rows.schema),
        },
        notes=[*notes, *_warnings(fitted)],
        provenance={
            "options": {"family": family.name, "link": family.link.name},
            "terms": [term.label for term in terms],
        },
    )


def _identified(
    layout: Layout, family: Family, rows: Rows, notes: list[str]
) -> tuple[Likelihood, Quadratic]:
    """The likelihood and its opening, less any smooth's line that other terms determine."""
    source = Likelihood.of(layout, family, rows)
    opening = source.opening()
    lines = [span.stop - 1 for span in layout.spans]
    free = [*range(len(layout.parametric)), *lines]
    repeated = aliased(opening.information[np.ix_(free, free)])[len(layout.parametric) :]
    dropped = list(layout.parametric.dropped)
    if repeated.any():
        smooths = list(layout.smooths)
        for at in np.flatnonzero(repeated):
            smooths[at] = attrs.evolve(smooths[at], basis=smooths[at].basis.without_line())
            dropped.append(f"the linear part of {smooths[at].term.label}")
        source = Likelihood.of(Layout(layout.parametric, tuple(smooths)), family, rows)
        opening = source.opening()
    if dropped:
        notes.append(
            Note(f"Left out {listing(dropped)}, which the other terms determine.", LEFT_OUT)
        )
    return source, opening


def _posterior(solution: Solution, family: Family, rows: Rows, mu: np.ndarray) -> Posterior:
    information = solution.score.quadratic.information
    spread = inverse(information, solution.penalty)
    scale, residual_df = 1.0, None
    if family.has_scale:
        residual_df = len(rows) - float(np.sum(spread * information))
        scale = family.dispersion(rows.target, mu, rows.case_weights, residual_df)
    return Posterior(
        coefficients=solution.coefficients,
        information=information,
        spread=(spread + spread.T) / 2,
        scale=float(scale),
        residual_df=residual_df,
    )


def _warnings(fitted: Fit) -> list[str]:
    notes = []
    if not fitted.family.has_scale and (
        extreme := int(np.sum(fitted.family.variance(fitted.mu) < 1e-8))
    ):
        bound = fitted.family.bounds
        notes.append(
            f"The prediction is all but exactly {bound} for {counted(extreme, 'row')}. Where "
            "terms separate the outcomes like this, their sizes, bands and tests mean little."
        )
    if not (fitted.solution.converged and fitted.solution.searched):
        notes.append("The fit had not fully settled when it stopped. Try fewer terms or a lower k.")
    return notes


def _coefficients(fitted: Fit, level: float) -> Findings:
    design, posterior = fitted.layout.parametric, fitted.posterior
    own, to_raw, df = slice(len(design)), design.to_raw, posterior.residual_df
    estimate = to_raw @ posterior.coefficients[own]
    se = np.sqrt(np.einsum("ij,ij->i", to_raw @ posterior.covariance[own, own], to_raw))
    with np.errstate(all="ignore"):
        statistic = estimate / se
    half = se * special.stdtrit(df or np.inf, (1 + level) / 2)
    table = pd.DataFrame(
        {
            "term": design.names,
            "estimate": estimate,
            "se": se,
            "lower": estimate - half,
            "upper": estimate + half,
            "statistic": statistic,
            "p_value": 2 * special.stdtr(df or np.inf, -np.abs(statistic)),
        }
    )
    basis = "the normal distribution" if df is None else f"t on {df:,.1f} degrees of freedom"
    return Findings(
        table,
        ["These are the parametric terms; smooth_terms has the curves."]
        * bool(fitted.layout.smooths),
        interval=f"{100 * level:g}% confidence interval, from {basis}",
    )


def summarise(fitted: Fit) -> Summary:
    rows, family, layout, posterior = fitted.rows, fitted.family, fitted.layout, fitted.posterior
    terms = [
        SmoothTerm(
            feature=smooth.term.columns[0],
            span=span,
            columns=smooth.columns,
            position=smooth.position,
            lead=smooth.basis.to_mgcv[:, 0],
            facts={"k": smooth.term.k, "lambda": np.exp(rho) * smooth.basis.splines.scale**3},
        )
        for smooth, span, rho in zip(
            layout.smooths, layout.spans, fitted.solution.log_lambda, strict=True
        )
    ]
    y, weights, edf = rows.target, rows.case_weights, np.trace(posterior.influence)
    deviance, criterion = family.deviance(y, fitted.mu, weights), fitted.solution.score.criterion
    if criterion == "REML":
        score = (fitted.solution.value + _change_of_basis(layout)) / 2
    else:
        score = prediction_error(criterion, deviance, edf, len(y), posterior.scale)
    names = {"family": family.name, "link": family.link.name, "criterion": criterion}
    figures = goodness(y, fitted.mu, weights, edf, deviance, null_deviance(family, rows))
    return Summary(posterior, terms, {**names, "score": float(score), **figures})


def null_deviance(family: Family, rows: Rows) -> float:
    """The deviance with an intercept and any offset."""
    y, weights = rows.target, rows.case_weights
    mu = np.full(len(y), np.average(y, weights=weights))
    if rows.schema.offsets:
        source = Likelihood.of(Layout(Design.of([], rows), ()), family, rows)
        intercept = solve(source, source.opening(), "UBRE").coefficients[0]
        mu = family.means(intercept + source.offset)
    return family.deviance(y, mu, weights)


def _change_of_basis(layout: Layout) -> float:
    """What log|H + P| - log|P|₊ gains in mgcv's columns, since REML's value depends on them."""
    total = 2 * np.log(layout.parametric.scale).sum()
    for smooth in layout.smooths:
        roughness, to_mgcv = smooth.basis.roughness, smooth.basis.to_mgcv
        curved = to_mgcv[roughness > 0]
        total += 2 * np.linalg.slogdet(to_mgcv)[1] - np.log(roughness[roughness > 0]).sum()
        total -= 2 * np.log(np.linalg.svd(curved, compute_uv=False)).sum()
    return float(total)


def _estimator(fitted: Fit) -> object:
    from explainer_backends.gam.estimator import as_pygam

    return as_pygam(fitted)
