"""A user's own fitted pyGAM model, which keeps its terms, constraints and coefficients."""

from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_backends.gam.wrapped_fit import Reading, family_of, margins_of, reads_of, terms_of
from explainer_backends.scikit.conventions import chosen_settings
from explainer_core import FittedModel, Lazy, NotApplicable, Registry, Rows
from explainer_core.models import LINKS
from explainer_core.plugin import ADDITIVE, SMOOTHS, UNCERTAINTY
from explainer_core.wrapping import (
    Native,
    Outputs,
    Recoding,
    Signature,
    not_fitted,
    quantile_name,
    wrapped,
)


def describe(estimator: Any, frame: pd.DataFrame, registry: Registry) -> Signature:
    if not estimator._is_fitted:
        raise not_fitted(estimator)
    is_classifier = hasattr(estimator, "predict_proba") or (
        estimator.link._name == "logit" and getattr(estimator.distribution, "levels", 0) == 1
    )
    parts = [part for term in terms_of(estimator).values() for part in margins_of(term)]
    factors = {part.feature for part in parts if part.dtype == "categorical"}
    return Signature(
        n_columns=estimator.statistics_["m_features"],
        classes=[0, 1] if is_classifier else None,
        is_regressor=not is_classifier,
        try_gaps=False,
        settings=chosen_settings(estimator),
        estimand=quantile_name(getattr(estimator, "expectile", 0.5), "expectile"),
        categories=sorted(factors),
    )


def wrap(estimator: Any, rows: Rows, registry: Registry) -> FittedModel:
    schema, feed = rows.schema, Recoding.of(rows.schema)
    link = LINKS.get(estimator.link._name)
    if link is None or getattr(estimator.distribution, "levels", 1) != 1:
        reason = NotApplicable("Only the identity, log, logit and inverse links are read in full.")
        native = Native(score=partial(_response, estimator))
        held: dict[Any, Any] = dict.fromkeys((SMOOTHS, UNCERTAINTY), reason)
    else:
        outputs = Outputs.of(schema, [0, 1] if schema.task.has_positive_class else None, link)
        native = Native(score=partial(_linear, estimator, outputs), link=link)
        reading = Reading(estimator, rows, feed, link, float(outputs.matrix[0, 0]))
        bayesian = Lazy(reading.bayesian)
        held = {
            ADDITIVE: _additive(estimator, len(schema.features)),
            UNCERTAINTY: Lazy(partial(reading.uncertainty, bayesian)),
            SMOOTHS: Lazy(partial(reading.summary, bayesian)),
        }
    model = wrapped(estimator, rows, native, feed, capabilities=held)
    provenance = {**model.provenance, "family": family_of(estimator)}
    return attrs.evolve(model, accepts_gaps=False, provenance=provenance)


def _response(estimator: Any, Z: np.ndarray) -> np.ndarray:
    return estimator.predict_mu(Z)[:, None]


def _linear(estimator: Any, outputs: Outputs, Z: np.ndarray) -> np.ndarray:
    return outputs(estimator._linear_predictor(Z))


def _additive(estimator: Any, count: int) -> frozenset[int]:
    terms = terms_of(estimator).values()
    if not all(type(t).__module__ == "pygam.terms" or hasattr(t, "reads") for t in terms):
        return frozenset()  # A term of the user's own making may read any column.
    crossed = {
        column % count for term in terms if len(reads_of(term)) > 1 for column in reads_of(term)
    }
    return frozenset(range(count)) - crossed
