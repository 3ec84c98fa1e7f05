"""From a model class of the user's own to the one class that methods see."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import attrs
import numpy as np

from explainer_core.base.errors import ExplainerError, NotApplicable
from explainer_core.base.words import listing
from explainer_core.data.frames import as_frame
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Schema
from explainer_core.models.capabilities import Capability
from explainer_core.models.links import IDENTITY, Link
from explainer_core.models.model import FittedModel
from explainer_core.models.recipe import Recipe
from explainer_core.plugin.registry import Registry

_MEMBERS = ("features", "task", "data", "label", "predict")
#: What a class that works on encoded rows may also tell of itself.
_OPTIONAL = ("holdout", "notes", "provenance", "label", "accepts_gaps", "estimator")


def is_model(thing: object) -> bool:
    return all(hasattr(thing, member) for member in _MEMBERS)


def as_model(thing: Any, registry: Registry) -> FittedModel:
    if isinstance(thing, FittedModel):
        return thing
    if not is_model(thing):
        raise ExplainerError(
            f"Expected a model from ex.fit or ex.wrap, not {type(thing).__name__}. Pass a fitted "
            "estimator through ex.wrap(estimator, X, y) first. A model class of your own needs "
            f"{listing(_MEMBERS)}."
        )
    if isinstance(getattr(thing, "rows", None), Rows):
        return on_rows(thing, thing.rows)
    from explainer_core.wrapping.entry import wrap

    frame, names = as_frame(thing.data), [str(getattr(f, "name", f)) for f in thing.features]
    if absent := [name for name in names if name not in frame]:
        raise ExplainerError(f"The data of the {thing.label} model lack {listing(absent)}.")
    others = [name for name in frame if name not in names]
    target = getattr(thing, "target", others[0] if len(others) == 1 else None)
    y = frame.get(target) if isinstance(target, str) else target
    model = wrap(
        thing.predict, frame[names], y, task=thing.task, label=thing.label, registry=registry
    )
    return _with_extras(model, thing)


def on_rows(thing: Any, rows: Rows) -> FittedModel:
    """A model of the user's own that was fitted to these rows."""
    if not hasattr(thing, "evaluate") or not isinstance(getattr(thing, "rows", None), Rows):
        predictor = partial(_predict, thing, rows.schema)
        return _with_extras(FittedModel(rows=rows, predictor=predictor, estimator=thing), thing)
    told = {name: getattr(thing, name) for name in _OPTIONAL if hasattr(thing, name)}
    return FittedModel(
        rows=thing.rows,
        predictor=partial(thing.evaluate, scale="link"),
        link=getattr(thing, "link", IDENTITY),
        capabilities=_capabilities(thing),
        seed=told.get("provenance", {}).get("seed", 0),
        **told,
    )


def _with_extras(model: FittedModel, thing: Any) -> FittedModel:
    link = getattr(thing, "link", None)
    if isinstance(link, Link) and link != IDENTITY:
        model = attrs.evolve(model, link=link, predictor=partial(_linked, link, model.predictor))
    if capabilities := _capabilities(thing):
        # They speak of these rows' levels, so the model is not widened to others.
        return attrs.evolve(model, capabilities=capabilities, recipe=Recipe())
    return model


def _capabilities(thing: Any) -> Mapping[Capability[Any], Any]:
    if hasattr(thing, "require"):
        return _OnRequest(thing.require)
    return getattr(thing, "capabilities", {})


@attrs.frozen(eq=False)
class _OnRequest(Mapping[Capability[Any], Any]):
    """The capabilities of a model that does not list them, but hands them out."""

    require: Callable[[Capability[Any]], Any]

    def __getitem__(self, capability: Capability[Any]) -> Any:
        try:
            return self.require(capability)
        except NotApplicable:
            raise KeyError(capability) from None

    def __iter__(self) -> Iterator[Capability[Any]]:
        return iter(())

    def __len__(self) -> int:
        return 0

    def __bool__(self) -> bool:
        return True


def _predict(thing: Any, schema: Schema, X: np.ndarray) -> np.ndarray:
    return thing.predict(schema.decode(X))


def _linked(link: Link, predict: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
    return link.apply(np.asarray(predict(X), dtype=float).reshape(len(X), -1))
