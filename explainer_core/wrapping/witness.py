"""Holds a wrapped model to its estimator's own predictions and its own classes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError, NotApplicable
from explainer_core.data.associations import even_steps
from explainer_core.data.feature import label_of
from explainer_core.data.rows import Rows
from explainer_core.models.capabilities import SURVIVAL
from explainer_core.models.decision import Decision
from explainer_core.models.model import FittedModel
from explainer_core.wrapping.estimators import predicted_by
from explainer_core.wrapping.inputs import form_of, in_form
from explainer_core.wrapping.native import FEED, NATIVE, Native, Signature
from explainer_core.wrapping.outputs import class_codes
from explainer_core.wrapping.trials import agree, typical_rows

_ROWS, _ROWS_FOR_CLASSES = 100, 2_000
#: Boosting libraries work in float32.
_TOLERANCE = 1e-4
#: Settles a tie, and moves no other row.
_NUDGE = 1e-10


def check_predictions(model: FittedModel, given: Any) -> None:
    """Refuse a model that disagrees with its estimator on the rows as the user gave them."""
    if (native := model.get(NATIVE)) is None:
        return
    rows = model.rows.take(typical_rows(model.rows, _ROWS))
    try:
        own = predicted_by("estimator", partial(_own, model, native, _as_given(rows, given), rows))
    except ExplainerError:
        return  # Boosters, say, take no text, which our feed has turned into their categories.
    if not agree(_ours(model, native, rows.X), own, _TOLERANCE):
        raise ExplainerError(
            "The estimator predicts the same rows differently once they are copied. It must not "
            "be random or read the index, a column must spell its gaps in one way (None or NaN), "
            "and a sparse matrix that goes through other steps must store no zeros. If it predicts "
            "in a way of its own, wrap its predict method."
        )


def _as_given(rows: Rows, given: Any) -> Any:
    if hasattr(given, "tocsr"):
        return given.tocsr()[rows.positions]
    labels = [feature.column for feature in rows.schema.features]
    return in_form(rows.frame[rows.schema.names].set_axis(labels, axis=1), form_of(rows.source))


def _ours(model: FittedModel, native: Native, X: np.ndarray) -> np.ndarray:
    """A survival model whose library has no curves can be held only to that library's score."""
    curves: Any = model.get(SURVIVAL)
    if curves is None or native.survive is not None:
        return model.evaluate(X)
    return native.link.inverse(curves.score(X))


def _own(model: FittedModel, native: Native, data: Any, rows: Rows) -> np.ndarray:
    if native.survive is not None:
        return 1 - native.survive(data, np.array([model.horizon]))
    if native.respond is None:
        link = native.link if model.task.is_timed else model.link
        return link.inverse(native.score(data) + rows.offset[:, None])
    offsets = model.schema.offsets
    return native.respond(data, rows.offset * offsets[0].sign if offsets else None)


def decision(model: FittedModel, signature: Signature) -> Decision:
    """The estimator's own classes, and the rule on chances that comes nearest to them."""
    estimator, feed, schema = model.estimator, model.get(FEED), model.schema
    if not (feed and signature.classes and hasattr(estimator, "predict")) or schema.offsets:
        raise NotApplicable("It gives only chances.")
    codes = class_codes(schema, signature.classes)
    known = dict(zip(schema.classes, range(len(schema.classes)), strict=True))
    known |= dict(zip(map(label_of, signature.classes), codes, strict=True))
    own = partial(_own_classes, estimator, feed, known)
    X = model.rows.X[even_steps(len(model.rows), _ROWS_FOR_CLASSES)]
    try:
        given, chances = own(X), model.evaluate(X)
    except ExplainerError:
        raise NotApplicable("Its predict method gives no classes.") from None
    # scikit-learn and those who follow it give a tie to their first class.
    first_wins = np.zeros(len(schema.classes))
    first_wins[codes] = -_NUDGE * np.arange(len(codes))
    if schema.task.is_by_class:
        leads = [first_wins, np.zeros(1)]
    else:
        leads = [np.diff(first_wins), np.zeros(1), 0.5 - _cut_off(chances[:, 0], given)]
    for lead in leads:
        if np.array_equal(Decision(lead).of_chances(chances), given):
            return Decision(lead, own)
    return Decision(own=own, follows_chances=False)


def _cut_off(chances: np.ndarray, given: np.ndarray) -> np.ndarray:
    return np.array([chances[given == 0].max(initial=0) + chances[given == 1].min(initial=1)]) / 2


def _own_classes(
    estimator: Any, feed: Callable[[np.ndarray], Any], known: dict[str, int], X: np.ndarray
) -> np.ndarray:
    answer = np.ravel(predicted_by("estimator", lambda: estimator.predict(feed(X))))
    which, distinct = pd.factorize(answer, use_na_sentinel=False)
    # Some libraries answer true and false for the classes 1 and 0.
    labels = [
        label_of(level) if label_of(level) in known else label_of(level * 1) for level in distinct
    ]
    if len(answer) != len(X) or not known.keys() >= {*labels}:
        raise ExplainerError("The estimator's predict method must give one of its classes a row.")
    return np.array([known[label] for label in labels], dtype=np.intp)[which]
