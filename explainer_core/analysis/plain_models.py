"""Takes a user's own model class that has only the five members that every model must have."""

from functools import partial
from typing import Any

import numpy as np

from explainer_core.data.frames import as_frame
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Schema
from explainer_core.errors import ExplainerError
from explainer_core.models.model import FittedModel, Model
from explainer_core.plugin.registry import Registry
from explainer_core.words import listing

_MEMBERS = ("features", "task", "data", "label", "predict")


def is_plain_model(thing: object) -> bool:
    return all(hasattr(thing, member) for member in _MEMBERS)


def as_model(thing: Any, registry: Registry) -> Model:
    """A whole model as it is, and a plain one wrapped around its `predict`."""
    if isinstance(thing, FittedModel | Model):
        return thing
    if not is_plain_model(thing):
        raise ExplainerError(
            f"Expected a model from ex.fit or ex.wrap, not {type(thing).__name__}. Pass a fitted "
            "estimator through ex.wrap(estimator, X, y) first. A model class of your own needs "
            f"{listing(_MEMBERS)}."
        )
    from explainer_core.wrapping.wrap import wrap

    frame, names = as_frame(thing.data), [str(getattr(f, "name", f)) for f in thing.features]
    if absent := [name for name in names if name not in frame]:
        raise ExplainerError(f"The data of the {thing.label} model lack {listing(absent)}.")
    others = [name for name in frame if name not in names]
    target = getattr(thing, "target", others[0] if len(others) == 1 else None)
    y = frame.get(target) if isinstance(target, str) else target
    return wrap(
        thing.predict, frame[names], y, task=thing.task, label=thing.label, registry=registry
    )


def on_rows(thing: Any, rows: Rows) -> FittedModel:
    """A plain model that a backend has fitted to these rows."""
    return FittedModel(rows=rows, predictor=partial(_predict, thing, rows.schema), estimator=thing)


def _predict(thing: Any, schema: Schema, X: np.ndarray) -> np.ndarray:
    return thing.predict(schema.decode(X))
