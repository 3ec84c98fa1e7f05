"""`ex.wrap`: from a user's fitted estimator, or a predict function, to a model."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.base.words import listing
from explainer_core.data.frames import as_frame, with_text_labels
from explainer_core.data.preparation import Roles, with_ties
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Schema
from explainer_core.data.settings import with_column, with_offsets, with_order
from explainer_core.models.decision import Decision
from explainer_core.models.model import FittedModel
from explainer_core.plugin.options import checked_seed
from explainer_core.plugin.registry import Registry, default_registry
from explainer_core.wrapping.adopter import Adopter, without
from explainer_core.wrapping.columns import (
    adopted_schema,
    fitted_features,
    fitted_target,
    without_roles,
)
from explainer_core.wrapping.dispatch import signature_of
from explainer_core.wrapping.estimators import name_of
from explainer_core.wrapping.inputs import form_of, remembering_form
from explainer_core.wrapping.native import Signature
from explainer_core.wrapping.outcomes import (
    as_fitted,
    is_paired,
    timed_task,
    unpaired,
    with_outcome,
)
from explainer_core.wrapping.outputs import class_codes


def wrap(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    target: Any = None,
    holdout: Any = None,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    task: str | None = None,
    positive: Any = None,
    event: Any = None,
    horizon: float | None = None,
    group_by: Any = None,
    order_by: Any = None,
    threshold: float | None = None,
    display_names: Mapping[str, str] | None = None,
    label: str | None = None,
    seed: int | None = 0,
    registry: Registry | None = None,
) -> FittedModel:
    """Explain an estimator that is already fitted, or a function from rows to predictions.

    `y` (or `target`), `event`, `weights`, `offset`, `exposure`, `group_by` and `order_by` each name
    a column of `X` or give one value a row.
    `holdout` is `(X_test, y_test)`, with any events third, or one table that holds the target too.
    """
    if isinstance(estimator, FittedModel):
        raise ExplainerError("This is a model already. To explain other rows, give them as data=.")
    if y is not None and target is not None:
        raise ExplainerError("y and target mean the same. Give one of them.")
    if getattr(X, "ndim", 2) == 1 and not getattr(X.dtype, "names", None):
        raise ExplainerError("X must be a table. Give a single column as a table of one column.")
    registry = _wrappers_of(registry or default_registry())
    y = target if y is None else y
    positive = 1 if positive is None and is_paired(y) else positive
    frame, target, event = with_outcome(remembering_form(X), y, event)
    if frame.empty:
        raise ExplainerError("X is empty. Give the rows on which to explain the estimator.")
    frame, weights = with_column(frame, weights, "weights")
    frame, offsets = with_offsets(frame, offset, exposure)
    given = set(map(str, frame.columns))
    frame, group_by, order_by = with_order(frame, group_by, order_by)
    roles = Roles(
        target=target,
        weights=weights,
        offsets=offsets,
        task=task,
        positive=positive,
        event=event,
        horizon=horizon,
        group_by=group_by,
        order_by=order_by,
        display_names=display_names,
        exclude=tuple(name for name in (group_by, order_by) if name and name not in given),
    )
    signature = signature_of(estimator, without_roles(frame, roles), registry)
    frame, roles = as_fitted(frame, roles, signature, name_of(estimator))
    frame, roles = _as_signed(X, frame, roles, signature)

    held = None if holdout is None else _holdout_frame(holdout, frame, roles, signature)
    schema, notes = _schema(frame, held, roles, signature)
    adopter = Adopter(
        estimator,
        signature,
        registry,
        label,
        checked_seed(seed) or 0,
        Decision.at(threshold, schema),
        horizon,
    )
    rows = _usable(Rows.encode(schema, frame), "X", notes)
    rows = with_ties(rows, roles, notes)
    held_rows = None
    if held is not None:
        held_rows = _usable(Rows.encode(rows.schema, held), "the holdout", notes)
    return adopter.tried(rows, held_rows, X, notes)


def _wrappers_of(registry: Registry) -> Registry:
    """The model keeps these for refits, and must not drag every other plugin to a worker."""
    wrappers = Registry(installed=False)
    for spec in registry.wrappers.values():
        wrappers.register(spec)
    return wrappers


def _as_signed(
    X: Any, frame: pd.DataFrame, roles: Roles, signature: Signature
) -> tuple[pd.DataFrame, Roles]:
    """With the estimator's own offsets, its reading of a sparse matrix and its column names."""
    roles = attrs.evolve(roles, exclude=(*roles.exclude, *signature.supplied))
    if signature.offsets and not roles.offsets:
        own = signature.offsets
        frame, offsets = with_offsets(frame, own.get("offset"), own.get("exposure"))
        roles = attrs.evolve(roles, offsets=offsets)
    if form_of(frame) == "sparse" and signature.absent_is_gap:
        gappy = remembering_form(X, absent_is_gap=True)
        frame = gappy.assign(**{name: frame[name] for name in frame.columns[X.shape[1] :]})
    if form_of(frame) in ("array", "sparse") and signature.columns is not None:
        frame = _named(frame, roles, list(signature.columns))
    return frame, roles


def _named(frame: pd.DataFrame, roles: Roles, names: list[str]) -> pd.DataFrame:
    """An array's columns under the names that the estimator knows them by."""
    free = without_roles(frame, roles).columns
    fitted_features(frame, roles, None, len(names))  # Refuses another number of columns.
    return frame.rename(columns=dict(zip(free, names, strict=True)))


def _holdout_frame(
    holdout: Any, frame: pd.DataFrame, roles: Roles, signature: Signature
) -> pd.DataFrame:
    lengths = (2, 3) if roles.event else (2,)
    is_split = isinstance(holdout, tuple | list) and len(holdout) in lengths
    X, y, event = (*holdout, None)[:3] if is_split else (holdout, None, None)
    if roles.event and is_paired(y):
        y, event = (own.to_numpy() for own in unpaired(y))
    held = remembering_form(X, signature.absent_is_gap)
    if form_of(held) in ("array", "sparse"):
        free = without_roles(frame, roles).columns
        held = held.set_axis(free, axis=1) if len(free) == held.shape[1] else held
    held, name = with_column(as_frame(held), y, "holdout target")
    if event is None and roles.event and signature.is_uncensored and roles.event not in held:
        event = np.ones(len(held), dtype=np.int64)
    held, event = with_column(held, event, "holdout event")
    held = with_text_labels(held)
    target = _target_name(frame, roles)
    if name is not None:
        held[target] = held[name]
    if event is not None:
        held[roles.event] = held[event]
    if roles.event and roles.event not in held:
        raise ExplainerError(
            f"The holdout needs its events too. Keep {roles.event!r} in it, or give "
            "holdout=(X_test, times, events)."
        )
    if held.empty or target not in held:
        raise ExplainerError(
            "The holdout needs rows and their true values. Give holdout=(X_test, y_test)."
        )
    return held


def _target_name(frame: pd.DataFrame, roles: Roles) -> str:
    name = roles.target or "target"
    while roles.target is None and name in frame.columns:
        name += "_"
    return name


def _schema(
    frame: pd.DataFrame, held: pd.DataFrame | None, roles: Roles, signature: Signature
) -> tuple[Schema, list[str]]:
    features, notes = fitted_features(
        frame, roles, signature.columns, signature.n_columns, signature.categories
    )
    name = _target_name(frame, roles)
    known = [frame.iloc[:, at] for at, label in enumerate(frame.columns) if str(label) == name]
    if held is not None:
        known.append(held[name])
    y = pd.concat(known, ignore_index=True).dropna() if known else pd.Series([], dtype=float)
    target, task = timed_task(frame, roles) or fitted_target(
        y.rename(name), signature.classes, signature.is_regressor, roles
    )
    for at, code in signature.missing.items():
        if at < len(features) and features[at].kind in ("number", "integer"):
            features[at] = attrs.evolve(features[at], missing=code)
    schema = adopted_schema(frame, roles, features, target, task)
    schema = attrs.evolve(schema, absent_is_gap=signature.absent_is_gap)
    classes = signature.classes
    if task.has_positive_class and classes and class_codes(schema, classes)[-1] == 0:
        offsets = tuple(attrs.evolve(offset, sign=-1) for offset in schema.offsets)
        schema = attrs.evolve(schema, offsets=offsets)
    return schema if held is None else schema.including(held), notes


def _usable(rows: Rows, where: str, notes: list[str]) -> Rows:
    if rows.schema.has_target(rows.source):
        reason = f"no {listing(rows.schema.target_columns, last='or')}"
        rows = without(rows, np.isnan(rows.target), where, reason, notes)
    if rows.times is not None:
        rows = without(rows, np.isnan(rows.times), where, f"no {rows.schema.order_by}", notes)
    return without(rows, np.isnan(rows.offset), where, "no offset or exposure", notes)
