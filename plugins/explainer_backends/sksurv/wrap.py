"""A user's own scikit-survival estimator."""

from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_backends.scikit.conventions import sklearn_feed, sklearn_signature
from explainer_backends.scikit.copying import Template
from explainer_backends.sksurv.convert import boosted_trees, forest_at, leaf_curves
from explainer_core import ExplainerError, FittedModel, Registry, Rows
from explainer_core.base import chunks
from explainer_core.data import FollowUp, as_time
from explainer_core.models import CELLS_PER_BATCH
from explainer_core.plugin import ADDITIVE
from explainer_core.wrapping import (
    Native,
    Signature,
    agree,
    complete_rows,
    from_hazard_ratios,
    from_own_curves,
    model_of,
    predicted_by,
    signature_of,
    wrapped,
)

_COX = {"CoxPHSurvivalAnalysis", "CoxnetSurvivalAnalysis"}


def describe(estimator: Any, frame: pd.DataFrame, registry: Registry) -> Signature:
    if (inner := _scored(estimator)) is not None:
        return signature_of(inner, frame, registry)
    signature = sklearn_signature(estimator, frame, registry)
    return attrs.evolve(signature, is_regressor=False, takes_event=True, needs_event=True)


def wrap(estimator: Any, rows: Rows, registry: Registry) -> FittedModel:
    if (inner := _scored(estimator)) is not None:
        return model_of(inner, rows, registry)
    name, feed, task = type(estimator).__name__, sklearn_feed(estimator, rows), rows.schema.task
    is_linear = not _COX.isdisjoint(kind.__name__ for kind in type(estimator).__mro__)
    is_cox = is_linear or getattr(estimator, "loss", None) == "coxph"
    trial = feed(complete_rows(rows, 10))
    predicted_by(name, partial(estimator.predict, trial))
    survive, horizon = _own_curves(estimator, trial), getattr(task, "horizon", 0.0)
    if survive is None and not is_cox:
        raise ExplainerError(
            f"This {name} gives a score and no survival curves, so it has no chance of the event "
            "to explain. To explain the score itself, wrap its predict method and leave y out."
        )
    if survive is not None and horizon > survive.times[-1]:
        raise ExplainerError(
            f"This {name} has curves up to {as_time(survive.times[-1])}, short of the horizon "
            f"{as_time(horizon)}. Give an earlier horizon."
        )
    template = Template.of(estimator)
    native = Native(
        score=partial(_risk, estimator) if is_cox else partial(_chance, survive, horizon),
        copiers=template and attrs.evolve(template, labelled=_structured),
        takes_offset=False,
        curves=from_hazard_ratios if is_cox else from_own_curves,
        survive=survive,
    )
    trees = None
    if is_cox and isinstance(getattr(estimator, "estimators_", None), np.ndarray):
        trees = partial(boosted_trees, estimator, rows.schema)
    elif survive is not None and survive.by_leaves:
        trees = partial(forest_at, estimator, rows.schema, survive.steps(np.array([horizon])))
    is_sum = is_linear or (is_cox and hasattr(type(estimator), "coef_"))
    held: dict[Any, Any] = {ADDITIVE: range(len(rows.schema.features))} if is_sum else {}
    return wrapped(estimator, rows, native, feed, trees=trees, capabilities=held)


@attrs.frozen(eq=False)
class _Curves:
    """For `Native.survive`. The library gives each row a value at every time of its fit."""

    estimator: Any
    times: np.ndarray
    #: Whether to read just the times asked for from a forest's leaves, which is far quicker.
    by_leaves: bool = False

    def steps(self, times: np.ndarray) -> np.ndarray:
        """-1 before the first."""
        return np.searchsorted(self.times, times, "right") - 1

    def __call__(self, data: Any, times: np.ndarray) -> np.ndarray:
        steps = self.steps(times)
        if self.by_leaves:
            return np.where(steps < 0, 1, leaf_curves(self.estimator, data, steps))
        rows = getattr(data, "iloc", data)
        parts = [
            [curve(self.times[steps]) for curve in self.estimator.predict_survival_function(own)]
            for own in (
                rows[block]
                for block in chunks(data.shape[0], max(CELLS_PER_BATCH // len(self.times), 1))
            )
        ]
        return np.where(steps < 0, 1, np.concatenate(parts).reshape(-1, len(times)))


def _own_curves(estimator: Any, trial: Any) -> _Curves | None:
    try:
        plain = _Curves(estimator, np.asarray(estimator.predict_survival_function(trial)[0].x))
    except AttributeError, ValueError, NotImplementedError:
        return None
    quick = attrs.evolve(plain, by_leaves=True)
    try:
        return quick if agree(quick(trial, plain.times), plain(trial, plain.times)) else plain
    except AttributeError, LookupError, TypeError, ValueError:
        return plain


def _scored(estimator: Any) -> Any:
    """The fitted model inside one of the classes that only change how it is scored."""
    is_scorer = type(estimator).__name__.endswith("_scorer")
    return getattr(estimator, "estimator_", None) if is_scorer else None


def _risk(estimator: Any, data: Any) -> np.ndarray:
    return np.asarray(estimator.predict(data), dtype=float)[:, None]


def _chance(survive: Any, horizon: float, data: Any) -> np.ndarray:
    return 1 - survive(data, np.array([horizon]))


def _structured(y: np.ndarray) -> np.ndarray:
    seen = FollowUp.of(y)
    return np.rec.fromarrays([seen.events, seen.times], names="event,time").view(np.ndarray)
