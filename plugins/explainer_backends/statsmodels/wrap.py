"""A user's own statsmodels results, with their link, coefficients and covariance."""

from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_backends.statsmodels.designs import FormulaDesign, fitted_frame, names_in
from explainer_backends.statsmodels.offsets import fitted_offsets, found_offsets
from explainer_backends.statsmodels.reading import Reading
from explainer_core import (
    ExplainerError,
    Findings,
    FittedModel,
    NotApplicable,
    Registry,
    Rows,
    Uncertainty,
)
from explainer_core.base import listing
from explainer_core.models import ESTIMAND
from explainer_core.plugin import ADDITIVE, COEFFICIENTS, UNCERTAINTY
from explainer_core.wrapping import (
    Copier,
    Feed,
    Native,
    Signature,
    class_codes,
    predicted_by,
    quantile_name,
    ratio_details,
    wrapped,
)

_COMPARED_ROWS = 200


def describe(estimator: Any, frame: pd.DataFrame, registry: Registry) -> Signature:
    reading = Reading.of(estimator, frame)
    design, model = reading.design, reading.results.model
    inputs = frame.drop(columns=[label for label in frame if str(label) in design.supplied])
    has_offsets = bool(fitted_offsets(model))
    return Signature(
        columns=design.columns,
        n_columns=len(design.columns) if isinstance(design, FormulaDesign) else design.width,
        classes=reading.classes,
        is_regressor=reading.classes is None,
        categories=design.categories,
        try_gaps=False,
        estimand=quantile_name(getattr(reading.results, "q", 0.5)),
        settings={"formula": str(model.formula)} if getattr(model, "formula", None) else {},
        supplied=design.supplied,
        offsets=found_offsets(model, frame, _are_fitted(reading, inputs)) if has_offsets else {},
    )


def wrap(estimator: Any, rows: Rows, registry: Registry) -> FittedModel:
    schema = rows.schema
    reading = Reading.of(estimator, rows.source[schema.names])
    results, design = reading.results, reading.design
    if len(schema.offsets) < len(roles := fitted_offsets(results.model)):
        raise ExplainerError(
            f"The model was fitted with an {listing(roles)}, which these rows do not show. Name "
            f"the column with {listing(f'{role}= (--{role})' for role in roles)}."
        )
    is_mirrored = reading.classes is not None and class_codes(schema, reading.classes)[1] == 0
    sign, feed = -1.0 if is_mirrored else 1.0, Feed.of(rows, "pandas")
    link = reading.link(sign)
    native = Native(
        score=partial(_score, design, sign * reading.coefficients),
        link=link,
        copiers=partial(_copiers, reading),
    )
    covariance = _covariance(reading)
    details = ratio_details(link, schema)
    held: dict[Any, Any] = {
        ADDITIVE: design.additive(schema.names),
        COEFFICIENTS: partial(_coefficients, reading, sign, covariance, details),
        UNCERTAINTY: _uncertainty(reading, feed, covariance),
    }
    notes = []
    if outcome := _transformed_outcome(results.model, rows):
        held[ESTIMAND] = outcome.partition("(")[0].removeprefix("np.").replace("I", "transform")
        notes.append(f"The model predicts {outcome}. Give those values as y to have it scored.")
    if is_mirrored:
        notes.append(
            f"statsmodels gives the chance of {schema.classes[0]}. Here it is that of "
            f"{schema.classes[1]}, so each coefficient has the other sign."
        )
    are_related = rows.groups is not None or rows.times is not None
    if are_related and covariance is not None and _errors(results) == "usual":
        notes.append(
            "Rows belong together, but this fit's own errors take them as unrelated, so its "
            'intervals and bands may be too narrow. Fit it with cov_type="cluster", or use the glm '
            "backend."
        )
    model = wrapped(estimator, rows, native, feed, capabilities=held, notes=notes)
    provenance = {"family": type(reading.family).__name__.lower(), "link": link.name}
    label = type(results.model).__name__
    return attrs.evolve(model, accepts_gaps=False, label=label, provenance=provenance)


def _score(design: Callable[[Any], np.ndarray], coefficients: np.ndarray, data: Any) -> np.ndarray:
    return design(data) @ coefficients[:, None]


def _uncertainty(
    reading: Reading, feed: Feed, covariance: np.ndarray | None
) -> Uncertainty | NotApplicable:
    if covariance is None:
        return NotApplicable("Its fit gives no covariance.")
    return Uncertainty(
        design=partial(_design_rows, reading.design, feed),
        covariance=covariance,
        wording=f"confidence band, from statsmodels' {_errors(reading.results)} covariance",
    )


def _design_rows(design: Callable[[Any], np.ndarray], feed: Feed, X: np.ndarray) -> np.ndarray:
    return predicted_by("model", lambda: design(feed(X)))


def _copiers(reading: Reading, has_weights: bool) -> list[Copier]:
    if type(reading.results.model).__name__ in ("QuantReg", "RLM"):
        raise NotApplicable("Only a fit by likelihood or least squares is made again.")
    return [Copier(reading.refitted, has_weights)]


def _are_fitted(reading: Reading, frame: pd.DataFrame) -> bool:
    """Whether these are the rows of the fit, in its order."""
    exog, columns = reading.results.model.exog, reading.design.columns
    if exog is None or len(exog) != len(frame):
        return False
    stride = max(1, len(frame) // _COMPARED_ROWS)
    frame = frame.rename(columns=str).iloc[::stride]
    try:
        own = predicted_by("model", lambda: reading.design(frame[columns] if columns else frame))
    except ExplainerError:
        return False
    fitted = exog[::stride]
    return own.shape == fitted.shape and np.allclose(own, fitted)


def _transformed_outcome(model: Any, rows: Rows) -> str | None:
    """The left side of a formula such as log(price) ~ x, if the rows have the price itself."""
    outcome, table, name = model.data.ynames, fitted_frame(model), rows.schema.target.name
    if table is None or rows.y is None or not isinstance(outcome, str) or outcome == name:
        return None
    if rows.schema.task.has_classes or not names_in(outcome, [name]) or name not in table:
        return None
    given, raw, fitted = np.nanmean(rows.y), table[name].mean(), np.mean(model.endog)
    is_same = np.isin(model.endog, table[name]).all()
    return outcome if not is_same and abs(given - raw) < abs(given - fitted) else None


def _covariance(reading: Reading) -> np.ndarray | None:
    """None for a penalised fit."""
    try:
        covariance = np.asarray(reading.results.cov_params(), dtype=float)
    except AttributeError, ValueError:
        return None
    covariance = covariance[: len(reading.terms), : len(reading.terms)]
    return covariance if np.isfinite(covariance).all() else None


def _errors(results: Any) -> str:
    return str(getattr(results, "cov_type", "own")).replace("nonrobust", "usual")


def _coefficients(
    reading: Reading,
    sign: float,
    covariance: np.ndarray | None,
    details: dict[str, str],
    level: float,
) -> Findings:
    results, own = reading.results, slice(len(reading.terms))
    table = pd.DataFrame({"term": reading.terms, "estimate": sign * reading.coefficients})
    if covariance is None:
        table = table.assign(se=np.nan, lower=np.nan, upper=np.nan)
        return Findings(table, ["The fit gives no standard errors."], details=details)
    limits = np.sort(sign * np.asarray(results.conf_int(1 - level))[own])
    table = table.assign(
        se=np.asarray(results.bse)[own],
        lower=limits[:, 0],
        upper=limits[:, 1],
        statistic=sign * np.asarray(results.tvalues)[own],
        p_value=np.asarray(results.pvalues)[own],
    )
    interval = f"{100 * level:g}% confidence interval, from statsmodels' {_errors(results)} errors"
    return Findings(table, [], interval=interval, details=details)
