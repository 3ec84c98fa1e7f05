"""Hands a fitted object to the wrapper that takes it."""

from functools import partial
from typing import Any

import attrs
import pandas as pd

from explainer_core.base.deferred import resolve
from explainer_core.base.errors import ExplainerError
from explainer_core.base.openmp import safe_after_fork
from explainer_core.data.rows import Rows
from explainer_core.models.model import FittedModel
from explainer_core.plugin.registry import Registry
from explainer_core.plugin.specs import FUNCTION, Wrapper
from explainer_core.wrapping.estimators import name_of
from explainer_core.wrapping.native import Signature


def signature_of(estimator: Any, frame: pd.DataFrame, registry: Registry) -> Signature:
    """What the estimator takes and gives. Wrappers may call this for a part."""
    first, *others = _wrappers_for(estimator, registry)
    # One that does not say leaves it to a more general wrapper, though never to the function's.
    specs = [first, *(spec for spec in others if spec is not FUNCTION)]
    if describe := next((spec.describe for spec in specs if spec.describe), None):
        # Even asking a library for its settings may start its threads.
        return safe_after_fork(partial(resolve(describe), estimator, frame, registry))
    return Signature()


def model_of(estimator: Any, rows: Rows, registry: Registry) -> FittedModel:
    """The bare model that the estimator's own wrapper makes. Wrappers may call this for a part."""
    spec = _wrappers_for(estimator, registry)[0]
    model = safe_after_fork(partial(resolve(spec.wrap), estimator, rows, registry))
    if not isinstance(model, FittedModel):
        raise ExplainerError(f"The {spec.name} wrapper must return a FittedModel.")
    label = name_of(estimator) if model.label == "model" else model.label
    return attrs.evolve(model, label=label, provenance={"backend": spec.name, **model.provenance})


def _wrappers_for(estimator: Any, registry: Registry) -> list[Wrapper]:
    if isinstance(estimator, type):
        raise ExplainerError(
            f"{estimator.__name__} is a class. Make an estimator from it, fit that and wrap it."
        )
    specs = sorted([*registry.wrappers.values(), FUNCTION], key=lambda spec: -spec.priority)
    if willing := [spec for spec in specs if resolve(spec.accepts)(estimator)]:
        return willing
    raise ExplainerError(
        f"ex.wrap cannot take a {type(estimator).__name__}. Give a fitted estimator, or a function "
        "from rows to predictions."
    )
