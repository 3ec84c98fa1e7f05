"""A plain function from rows to predictions."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError, NotApplicable
from explainer_core.data.feature import label_of
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Schema
from explainer_core.models.capabilities import SURVIVAL
from explainer_core.models.model import FittedModel
from explainer_core.plugin.registry import Registry
from explainer_core.wrapping.estimators import predicted_by, wrapped
from explainer_core.wrapping.inputs import Feed, form_of, in_form
from explainer_core.wrapping.native import Native, Signature
from explainer_core.wrapping.outputs import NO_CHANCES, class_codes, several_targets
from explainer_core.wrapping.trials import complete_rows, few_rows

_ONE_HORIZON = "A function gives the chance by its one horizon. Wrap another for another time."


def describe(estimator: Any, frame: pd.DataFrame, registry: Registry) -> Signature:
    """A function shows what it is by what it returns for a few rows."""
    given = in_form(few_rows(frame), form_of(frame))
    answer = predicted_by("function", lambda: _function_of(estimator)(given))
    values = _as_columns(answer)
    if values.shape[1] == 1:
        return Signature(try_gaps=False, takes_event=True, needs_horizon=True)
    if values.dtype.kind not in "biuf" or np.any(abs(values.sum(axis=1) - 1) > 1e-3):
        raise several_targets("function")
    return Signature(classes=_classes(estimator, answer), try_gaps=False)


def wrap(estimator: Any, rows: Rows, registry: Registry) -> FittedModel:
    feed, notes = Feed.of(rows), []
    if rows.schema.task.has_classes:
        trial = feed(complete_rows(rows))
        values = _as_columns(predicted_by("function", lambda: _function_of(estimator)(trial)))
        is_chance = values.dtype.kind == "f" and rows.schema.task.has_positive_class
        if values.shape[1] == 1 and not is_chance:
            notes.append(NO_CHANCES)
    is_timed = rows.schema.task.is_timed
    native = Native(score=partial(_score, estimator, rows.schema), takes_offset=not is_timed)
    held: dict[Any, Any] = {SURVIVAL: NotApplicable(_ONE_HORIZON)} if is_timed else {}
    return wrapped(estimator, rows, native, feed, capabilities=held, notes=notes)


def _function_of(estimator: Any) -> Any:
    return getattr(estimator, "predict_proba", None) or getattr(estimator, "predict", estimator)


def _as_columns(answer: Any) -> np.ndarray:
    values = np.asarray(answer)
    if values.ndim not in (1, 2) or not values.size:
        raise ExplainerError(
            "The function must return one prediction for each row, or one column for each class, "
            f"not {type(answer).__name__} of shape {values.shape}."
        )
    return values.reshape(len(values), -1)


def _classes(estimator: Any, answer: Any) -> list[Any]:
    """The class of each column: by name where the function tells, else by number."""
    if hasattr(answer, "columns"):
        return list(answer.columns)
    owner = getattr(estimator, "__self__", estimator)
    return np.asarray(getattr(owner, "classes_", range(np.shape(answer)[1]))).tolist()


def _score(estimator: Any, schema: Schema, data: Any) -> np.ndarray:
    answer = _function_of(estimator)(data)
    values = _as_columns(answer)
    if not schema.task.has_classes:
        return _as_numbers(values, schema)
    if values.shape[1] > 1:
        order = class_codes(schema, _classes(estimator, answer))
        return (values.astype(float) @ np.eye(len(schema.classes))[order])[:, -schema.n_outputs :]
    is_number = values.dtype.kind in "biuf"
    if schema.task.has_positive_class and is_number and not _names_classes(values, schema):
        if _are_no_chances(values):
            raise ExplainerError(
                f"{schema.target.name!r} has two classes, but the function returns values outside "
                "0 to 1. Return the chance of the positive class, or pass task='regression'."
            )
        return values.astype(float)
    if not _names_classes(values, schema):
        raise ExplainerError(
            f"{schema.target.name!r} has {len(schema.classes)} classes. The function must return "
            "a column of chances for each, or the classes themselves."
        )
    codes = schema.target.encode(pd.Series(values[:, 0])).astype(np.intp)
    return np.eye(len(schema.classes))[codes, -schema.n_outputs :]


def _as_numbers(values: np.ndarray, schema: Schema) -> np.ndarray:
    if values.dtype.kind in "OU" and isinstance(values[0, 0], str):
        raise ExplainerError("The function returns classes. Give y, so that all are known.")
    values = values.astype(float)
    if schema.task.is_timed and _are_no_chances(values):
        raise ExplainerError(
            "The function returns values outside 0 to 1. Return the chance of the event by the "
            "horizon, or leave y and event out to explain a score as it is."
        )
    return values


def _are_no_chances(values: np.ndarray) -> bool:
    return bool(np.any(values < -1e-9) or np.any(values > 1 + 1e-9))


def _names_classes(values: np.ndarray, schema: Schema) -> bool:
    if schema.task.has_positive_class and values.dtype.kind == "f":
        return False
    return {label_of(value) for value in pd.unique(values[:, 0])} <= set(schema.classes)
