"""A linear estimator's coefficients, with intervals where theory gives any."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainer_core import Findings, NotApplicable, Rows
from explainer_core.data import densely
from explainer_core.linear import INTERCEPT, wald_columns
from explainer_core.models import IDENTITY, LOG, LOGIT, SOFTMAX, Link
from explainer_core.wrapping import (
    Outputs,
    agree,
    complete_rows,
    predicted_by,
    ratio_details,
    task_link,
)

#: An estimate within this many standard errors of the maximum of the likelihood counts as it.
_NEAR = 0.1
_MOST_TERMS, _MOST_CELLS = 1_000, 50_000_000
_NO_INTERVALS = (
    "They have no intervals, which need an unpenalised fit of one outcome, and the rows, true "
    "values and weights that it was fitted on."
)


def coefficients_of(
    estimator: Any, rows: Rows, feed: Callable[[np.ndarray], Any], link: Link
) -> Callable[[float], Findings]:
    schema, classes = rows.schema, getattr(estimator, "classes_", None)
    slopes = np.atleast_2d(_numbers(estimator.coef_))
    intercepts = _intercepts(estimator, slopes, feed(complete_rows(rows)), link)
    # A regressor has no classes, and `Outputs` then takes no notice of the link.
    scores = LOGIT if len(slopes) == 1 else SOFTMAX
    estimates = np.column_stack([intercepts, slopes]).T @ Outputs.of(schema, classes, scores).matrix
    has_intercept = getattr(estimator, "fit_intercept", True) or bool(intercepts.any())
    kept = slice(0 if has_intercept else 1, None)
    terms = pd.DataFrame({"term": [INTERCEPT, *schema.names][kept]})
    table = schema.by_class(terms, estimate=estimates[kept])

    link, axis = task_link(schema, link), ""
    if classes is not None and link == IDENTITY:
        axis = f"change in the score for {schema.task.subject(schema.target)}"
    se, df = np.full(len(table), np.nan), np.inf
    is_sized = len(table) <= _MOST_TERMS and len(rows) * len(table) <= _MOST_CELLS
    if is_sized and rows.y is not None and not axis and not schema.task.is_by_class:
        rows = rows.take(~np.isnan(rows.X).any(axis=1))
        design = np.column_stack([np.ones(len(rows)), _numbers(feed(rows.X))])[:, kept]
        se, df = _errors(estimator, rows, design, estimates[kept, 0], link)
    return partial(_findings, table.assign(se=se), df, axis, ratio_details(link, schema))


def _numbers(data: Any) -> np.ndarray:
    return np.asarray(densely(data, 0.0) if hasattr(data, "tocsr") else data, dtype=float)


def _intercepts(estimator: Any, slopes: np.ndarray, data: Any, link: Link) -> np.ndarray:
    """From its own scores, since some estimators centre their inputs before they use `coef_`."""
    score = getattr(estimator, "decision_function", estimator.predict)
    inputs = _numbers(data)
    own = predicted_by("estimator", lambda: _numbers(score(data))).reshape(len(inputs), -1)
    own = np.log(own) if link == LOG else own
    if slopes.shape == (own.shape[1], inputs.shape[1]):
        sums = inputs @ slopes.T
        stated = np.broadcast_to(getattr(estimator, "intercept_", 0.0), len(slopes))
        for intercepts in (stated, (own - sums).mean(axis=0)):
            if agree(sums + intercepts, own, 1e-4):
                return np.asarray(intercepts, dtype=float)
    raise NotApplicable("Its scores are not its inputs times its coefficients.")


def _errors(
    estimator: Any, rows: Rows, design: np.ndarray, estimate: np.ndarray, link: Link
) -> tuple[np.ndarray, float]:
    """A GLM's standard errors and degrees of freedom, if the estimate is that GLM's on these rows.

    That one test rules out a penalty that matters, another loss, and other rows.
    """
    absent = np.full(len(estimate), np.nan), np.inf
    eta = design @ estimate + rows.offset
    mu, slope = link.inverse(eta), link.slope(eta)
    power = getattr(estimator, "power", {"GammaRegressor": 2}.get(type(estimator).__name__, 1))
    is_normal = link == IDENTITY and not getattr(estimator, "power", 0)
    if link == LOGIT:
        variance = slope
    elif is_normal:
        variance = np.ones_like(mu)
    else:
        variance = abs(mu) ** power
    weights = rows.case_weights / np.maximum(variance, 1e-300)
    sizes = np.where(design.any(axis=0), np.linalg.norm(design, axis=0), 1)
    design, residuals = design / sizes, rows.target - mu
    information = design.T @ (design * (weights * slope**2)[:, None])
    covariance = np.linalg.pinv(information, rcond=1e-11, hermitian=True)
    # A full set of dummies beside an intercept leaves their coefficients undetermined.
    determined = np.einsum("ij,ji->i", covariance, information)
    if (df := len(rows) - round(determined.sum())) < 1:
        return absent
    has_scale = link != LOGIT and (is_normal or power != 1)
    scale = weights @ residuals**2 / df if has_scale else 1.0
    pulls = design * (weights * slope * residuals)[:, None]
    se = np.sqrt(scale * covariance.diagonal())
    if not np.all(abs(covariance @ pulls.sum(axis=0)) <= _NEAR * se + 1e-12):
        return absent
    df = df if has_scale else np.inf
    if rows.schema.group_by and rows.groups is not None:
        moves = pd.DataFrame(pulls).groupby(rows.groups).sum().to_numpy() @ covariance
        df = len(moves) - 1
        se = np.sqrt((moves**2).sum(axis=0) * len(moves) / df)
    return np.where(determined > 1 - 1e-4, se / sizes, np.nan), df


def _findings(
    table: pd.DataFrame, df: float, axis: str, details: dict[str, str], level: float
) -> Findings:
    columns = wald_columns(table["estimate"].to_numpy(), table["se"].to_numpy(), df, level)
    if table["se"].isna().all():
        table = table.assign(lower=np.nan, upper=np.nan)
        return Findings(table, [_NO_INTERVALS], axis=axis, details=details)
    table = table.assign(**columns)
    undetermined = ["Terms that the others determine have no interval."]
    basis = "the normal distribution" if np.isinf(df) else f"t on {df:,} degrees of freedom"
    return Findings(
        table,
        undetermined if table["se"].hasnans else [],
        interval=f"{100 * level:g}% confidence interval, from {basis}",
        details=details,
    )
