"""What an estimator that follows scikit-learn's conventions takes and gives."""

import inspect
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core import Registry, Rows
from explainer_core.data import Schema, as_chances
from explainer_core.models import IDENTITY, Link
from explainer_core.wrapping import (
    Feed,
    Outputs,
    Signature,
    few_rows,
    form_of,
    in_form,
    not_fitted,
    predicted_by,
    several_targets,
    task_link,
)


def sklearn_signature(estimator: Any, frame: pd.DataFrame, registry: Registry) -> Signature:
    from sklearn.base import is_regressor
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    name = type(estimator).__name__
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise not_fitted(estimator) from None
    names, classes = (getattr(estimator, key, None) for key in ("feature_names_in_", "classes_"))
    # CatBoost's regressors have an empty list of them.
    classes = classes if classes is not None and len(classes) else None
    if classes is not None and np.ndim(classes[0]) > 0:
        raise several_targets(name)
    names = None if names is None else spelt_as_given(names, frame)
    if classes is None and hasattr(estimator, "predict_proba"):
        given = frame if names is None else frame.filter(names)
        trial = in_form(few_rows(given), form_of(frame))
        classes = range(predicted_by(name, partial(chances_of, estimator, trial)).shape[1])
    flags = getattr(estimator, "is_categorical_", None)
    return Signature(
        columns=names,
        n_columns=getattr(estimator, "n_features_in_", None),
        classes=None if classes is None else np.asarray(classes).tolist(),
        is_regressor=is_regressor(estimator),
        categories=() if flags is None else np.flatnonzero(flags).tolist(),
        settings=chosen_settings(estimator),
    )


def spelt_as_given(names: Iterable[object], frame: pd.DataFrame) -> list[str] | None:
    """An estimator's column names as the frame has them, or None if it made them up.

    LightGBM does so for an array, and puts "_" for a space. Whatever holds it repeats that.
    """
    known, labels = list(map(str, names)), list(map(str, frame.columns))
    spelt = {label.replace(" ", "_"): label for label in labels}
    spelt |= {label: label for label in labels}
    made_up = known == [f"Column_{at}" for at in range(len(known))] and not spelt.keys() >= {*known}
    return None if made_up else [spelt.get(name, name) for name in known]


def chosen_settings(estimator: Any) -> Mapping[str, Any]:
    """The plain settings that differ from their defaults, under the library's names for them."""
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}

    def default(name: str) -> Any:
        path, _, own = name.rpartition("__")
        lineage: Any = type(settings.get(path, estimator)).__mro__
        declared = (inspect.signature(kind.__init__).parameters for kind in lineage)
        return next((parameters[own].default for parameters in declared if own in parameters), None)

    return {
        name: value
        for name, value in settings.items()
        if type(value) in (bool, int, str) or (type(value) is float and np.isfinite(value))
        if repr(value) != repr(default(name))
    }


def sklearn_feed(estimator: Any, rows: Rows) -> Feed:
    """A frame for an estimator that knows column names, and an array for one that does not."""
    form = form_of(rows.source)
    if hasattr(estimator, "feature_names_in_"):
        return Feed.of(rows, "polars" if form == "polars" else "pandas")
    has_names = all(isinstance(feature.column, str) for feature in rows.schema.features)
    nameless = has_names and hasattr(estimator, "n_features_in_")
    return Feed.of(rows, "array" if nameless else form)


def classes_of(estimator: Any, schema: Schema) -> Any:
    """A classifier's classes. One that gives chances and names none has them in sorted order."""
    if not hasattr(estimator, "classes_") and hasattr(estimator, "predict_proba"):
        return sorted(schema.target.levels)
    return getattr(estimator, "classes_", None)


def chances_of(estimator: Any, data: Any) -> np.ndarray:
    return as_chances(np.asarray(estimator.predict_proba(data), dtype=float))


@attrs.frozen(eq=False)
class OwnPredictions:
    """For `Native.respond`: what `predict_proba` or `predict` gives, moved by any offset."""

    estimator: Any
    schema: Schema
    link: Link

    @classmethod
    def of(cls, estimator: Any, schema: Schema, link: Link = IDENTITY) -> OwnPredictions | None:
        if schema.task.has_classes and not hasattr(estimator, "predict_proba"):
            return None
        return cls(estimator, schema, task_link(schema, link))

    def __call__(self, data: Any, offset: np.ndarray | None) -> np.ndarray:
        estimator, schema = self.estimator, self.schema
        outputs = Outputs.of(schema, classes_of(estimator, schema), IDENTITY)
        if schema.task.has_classes:
            own = outputs(chances_of(estimator, data))
        else:
            own = outputs(estimator.predict(data))
        if offset is None:
            return own
        return self.link.inverse(self.link.apply(own) + schema.offsets[0].sign * offset[:, None])
