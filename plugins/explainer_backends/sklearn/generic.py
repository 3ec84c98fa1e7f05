"""Any scikit-learn estimator, on the scale on which it really adds things up."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainer_backends.scikit.conventions import (
    OwnPredictions,
    chances_of,
    classes_of,
    sklearn_feed,
)
from explainer_backends.scikit.copying import Template
from explainer_backends.sklearn.coefficients import coefficients_of
from explainer_backends.sklearn.settings import has_base_margin
from explainer_core import ExplainerError, FittedModel, Lazy, NotApplicable, Registry, Rows
from explainer_core.models import IDENTITY, LOG, LOGIT, SOFTMAX, Link
from explainer_core.plugin import ADDITIVE, COEFFICIENTS
from explainer_core.wrapping import (
    NO_CHANCES,
    Native,
    Outputs,
    agree,
    complete_rows,
    predicted_by,
    trial_rows,
    wrapped,
)


def wrap(estimator: Any, rows: Rows, registry: Registry) -> FittedModel:
    feed = sklearn_feed(estimator, rows)
    native = native_of(estimator, rows, feed(complete_rows(rows)))
    capabilities: dict[Any, Any] = {}
    if hasattr(estimator, "coef_"):
        capabilities[ADDITIVE] = Lazy(partial(_additive, estimator, rows, feed, native))
        capabilities[COEFFICIENTS] = Lazy(
            partial(coefficients_of, estimator, rows, feed, native.link)
        )
    votes = hasattr(estimator, "classes_") and not hasattr(estimator, "predict_proba")
    notes = [NO_CHANCES] if votes else []
    return wrapped(estimator, rows, native, feed, capabilities=capabilities, notes=notes)


def native_of(estimator: Any, rows: Rows, trial: Any) -> Native:
    link, own = predicted_by(type(estimator).__name__, lambda: _own_scale(estimator, trial))
    outputs = Outputs.of(rows.schema, classes_of(estimator, rows.schema), link)
    return Native(
        score=outputs.after(own),
        link=link,
        copiers=Template.of(estimator),
        respond=OwnPredictions.of(estimator, rows.schema, link),
        takes_offset=not has_base_margin(estimator),
    )


def score_factor(estimator: Any) -> float:
    """The exponential loss scores half the log-odds."""
    return 2.0 if getattr(estimator, "loss", None) == "exponential" else 1.0


def _own_scale(estimator: Any, trial: Any) -> tuple[Link, Any]:
    """The link that its predictions bear out, and the function that gives that scale."""
    if not (hasattr(estimator, "classes_") or hasattr(estimator, "predict_proba")):
        # Generalised linear models and histogram boosting keep their link with their loss.
        loss = getattr(estimator, "_base_loss", None) or getattr(estimator, "_loss", None)
        if type(getattr(loss, "link", None)).__name__ == "LogLink":
            return LOG, partial(_log_predictions, estimator)
        return IDENTITY, estimator.predict
    if not hasattr(estimator, "predict_proba"):
        return IDENTITY, partial(_votes, estimator)
    if hasattr(estimator, "decision_function"):
        chances = chances_of(estimator, trial)
        scores = np.asarray(estimator.decision_function(trial))
        link = LOGIT if scores.ndim == 1 else SOFTMAX
        chances = chances[:, -1] if link == LOGIT else chances
        factor = score_factor(estimator)
        # Chances of exactly 0 and 1 would agree with any large score.
        if agree(link.inverse(factor * scores), chances) and np.any(chances * (1 - chances) > 0):
            return link, partial(_scores, estimator, factor)
    return IDENTITY, partial(chances_of, estimator)


def _log_predictions(estimator: Any, data: Any) -> np.ndarray:
    return np.log(estimator.predict(data))


def _scores(estimator: Any, factor: float, data: Any) -> np.ndarray:
    return factor * estimator.decision_function(data)


def _votes(estimator: Any, data: Any) -> np.ndarray:
    classes = pd.Index(estimator.classes_)
    return np.eye(len(classes))[classes.get_indexer(np.ravel(estimator.predict(data)))]


def _additive(estimator: Any, rows: Rows, feed: Any, native: Native) -> frozenset[int]:
    """All the features, if swapping some between two rows leaves their total score unchanged."""
    X = trial_rows(rows, 200)
    X = X[~np.isnan(X).any(axis=1)]
    other = X[::-1]
    swapped = np.random.default_rng(0).random(X.shape) < 0.5
    try:
        scores = [
            predicted_by("estimator", partial(native.score, feed(part)))
            for part in (X, other, np.where(swapped, X, other), np.where(swapped, other, X))
        ]
    except ExplainerError as error:
        raise NotApplicable(str(error)) from None
    if not len(X) or not agree(scores[0] + scores[1], scores[2] + scores[3]):
        raise NotApplicable("Its predictions are not a sum of one part for each feature.")
    return frozenset(range(len(rows.schema.features)))
