"""`ex.wrap`: from a user's fitted estimator, or a predict function, to a model."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.analysis.fitting import checked_seed, with_offsets
from explainer_core.data.adoption import (
    adopted_schema,
    fitted_features,
    fitted_target,
    without_roles,
)
from explainer_core.data.feature import label_of
from explainer_core.data.frames import as_frame
from explainer_core.data.preparation import Roles, with_column
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Schema
from explainer_core.errors import ExplainerError
from explainer_core.models.estimators import FEED, NATIVE, Signature, wrapper_for
from explainer_core.models.feeding import form_of, remembering_form, unseen_levels
from explainer_core.models.model import FittedModel
from explainer_core.models.probing import spread, typical_rows
from explainer_core.models.refitting import fitted_copy
from explainer_core.plugin import REFIT, Wrapper
from explainer_core.plugin.registry import Registry, default_registry
from explainer_core.plugin.specs import resolve
from explainer_core.words import counted, listing

_TRIAL_ROWS = 100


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
    label: str | None = None,
    seed: int | None = 0,
    registry: Registry | None = None,
) -> FittedModel:
    """Explain an estimator that is already fitted, or a function from rows to predictions.

    `y` (or `target`), `weights`, `offset` and `exposure` each name a column of `X` or give one
    value a row. `holdout` is `(X_test, y_test)`, or one table that holds the target too.
    """
    if isinstance(estimator, FittedModel):
        raise ExplainerError("This is a model already. To explain other rows, give them as data=.")
    if y is not None and target is not None:
        raise ExplainerError("y and target mean the same. Give one of them.")
    registry = registry or default_registry()
    spec = wrapper_for(estimator, registry)
    frame, target = with_column(remembering_form(X), target if y is None else y, "target")
    if frame.empty:
        raise ExplainerError("X is empty. Give the rows on which to explain the estimator.")
    frame, weights = with_column(frame, weights, "weights")
    frame, offsets = with_offsets(frame, offset, exposure)
    roles = Roles(target=target, weights=weights, offsets=offsets, task=task, positive=positive)
    describe = getattr(spec, "describe", "explainer_core.models.estimators:sklearn_signature")
    signature = resolve(describe)(estimator, without_roles(frame, roles), registry)
    if form_of(frame) in ("array", "sparse") and signature.columns is not None:
        frame = _named(frame, roles, list(signature.columns))

    held = None if holdout is None else _holdout_frame(holdout, frame, roles)
    schema, notes = _schema(frame, held, roles, signature)
    wrapping = _Wrapping(spec, estimator, signature, registry, label, checked_seed(seed) or 0)
    rows = _usable(Rows.encode(schema, frame), "X", notes)
    held_rows = None if held is None else _usable(Rows.encode(schema, held), "the holdout", notes)
    return wrapping.tried(rows, held_rows, notes)


def _named(frame: pd.DataFrame, roles: Roles, names: list[str]) -> pd.DataFrame:
    """An array's columns under the names that the estimator knows them by."""
    free = without_roles(frame, roles).columns
    fitted_features(frame, roles, None, len(names))
    return frame.rename(columns=dict(zip(free, names, strict=True)))


def _holdout_frame(holdout: Any, frame: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    is_pair = isinstance(holdout, tuple | list) and len(holdout) == 2
    X, y = holdout if is_pair else (holdout, None)
    held = remembering_form(X)
    if form_of(held) in ("array", "sparse"):
        free = without_roles(frame, roles).columns
        held = held.set_axis(free, axis=1) if len(free) == held.shape[1] else held
    held, name = with_column(as_frame(held), y, "holdout target")
    held = held.set_axis([str(label) for label in held.columns], axis=1)
    target = _target_name(frame, roles)
    if name is not None:
        held[target] = held[name]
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
    features, notes = fitted_features(frame, roles, signature.columns, signature.n_columns)
    name = _target_name(frame, roles)
    known = [frame.iloc[:, at] for at, label in enumerate(frame.columns) if str(label) == name]
    known += [] if held is None else [held[name]]
    y = pd.concat(known, ignore_index=True).dropna() if known else pd.Series([], dtype=float)
    target, task = fitted_target(y.rename(name), signature.classes, signature.is_regressor, roles)
    schema = adopted_schema(frame, roles, features, target, task)
    return schema if held is None else schema.including(held), notes


def _usable(rows: Rows, where: str, notes: list[str]) -> Rows:
    if rows.y is not None:
        rows = _without(rows, np.isnan(rows.y), where, f"no {rows.schema.target.name}", notes)
    return _without(rows, np.isnan(rows.offset), where, "no offset or exposure", notes)


def _without(rows: Rows, unwanted: np.ndarray, where: str, reason: str, notes: list[str]) -> Rows:
    if unwanted.all():
        raise ExplainerError(f"Every row of {where} has {reason}. Fill those gaps.")
    if not unwanted.any():
        return rows
    notes.append(f"Left out {counted(int(unwanted.sum()), 'row')} of {where} with {reason}.")
    return rows.take(~unwanted)


def _predicts(model: FittedModel, X: np.ndarray) -> bool:
    try:
        model.predictor(X)
    except ExplainerError:
        return False
    return True


@attrs.frozen(eq=False)
class _Wrapping:
    """One estimator, and all that it takes to build its model again on other rows."""

    spec: Wrapper
    estimator: Any
    signature: Signature
    registry: Registry
    label: str | None
    seed: int

    def tried(self, rows: Rows, holdout: Rows | None, notes: list[str]) -> FittedModel:
        """The model, once the estimator has shown that it can predict these rows."""
        model = self._bare(rows)
        parts = [rows] if holdout is None else [rows, holdout]
        X = np.concatenate([part.X[typical_rows(part, _TRIAL_ROWS)] for part in parts])
        accepts_gaps = self._takes_gaps(model, X)
        if not accepts_gaps and np.isnan(X).any():
            reason = "a gap that the estimator cannot take"
            rows = _without(rows, np.isnan(rows.X).any(axis=1), "X", reason, notes)
            if holdout is not None:
                gaps = np.isnan(holdout.X).any(axis=1)
                holdout = _without(holdout, gaps, "the holdout", reason, notes)
            model = self._bare(rows)
        if holdout is not None:
            _check_levels(model, holdout.X)
        notes += _numbering_notes(model, self.signature)
        return self._finished(model, holdout, accepts_gaps, notes)

    def _bare(self, rows: Rows) -> FittedModel:
        model = resolve(self.spec.wrap)(self.estimator, rows, self.registry)
        if not isinstance(model, FittedModel):
            raise ExplainerError(f"The {self.spec.name} wrapper must return a FittedModel.")
        return model

    def _takes_gaps(self, model: FittedModel, X: np.ndarray) -> bool:
        complete = X[~np.isnan(X).any(axis=1)]
        if len(complete) or model.accepts_gaps:
            attrs.evolve(model, accepts_gaps=True).evaluate(complete if len(complete) else X)
        if not model.accepts_gaps:
            return False
        with warnings.catch_warnings(action="ignore"):
            if len(complete) < len(X):
                return _predicts(model, X)
            # A pipeline may fill the gaps in its numbers but not in its categories.
            levels = np.array([column.is_category for column in model.schema.columns])
            is_feature = np.arange(len(levels)) < len(model.features)
            return self.signature.try_gaps and any(
                _predicts(model, np.where(group, np.nan, X[:2]))
                for group in (is_feature & ~levels, levels)
                if group.any()
            )

    def _finished(
        self, model: FittedModel, holdout: Rows | None, accepts_gaps: bool, notes: list[str]
    ) -> FittedModel:
        capabilities = dict(model.capabilities)
        native = model.get(NATIVE)
        if native and native.template and model.rows.y is not None and not model.schema.offsets:
            refit = partial(self._refit, native.template, model.require(FEED), accepts_gaps)
            capabilities.setdefault(REFIT, refit)
        named = "function" if callable(self.estimator) else type(self.estimator).__name__
        return attrs.evolve(
            model,
            label=self.label or (named if model.label == "model" else model.label),
            holdout=holdout,
            accepts_gaps=accepts_gaps,
            capabilities=capabilities,
            notes=(*notes, *model.notes),
            provenance={
                "backend": self.spec.name,
                "estimator": named,
                "options": _plain_settings(self.estimator),
                **model.provenance,
                "seed": self.seed,
            },
            widen=partial(self._widen, model.rows, holdout, accepts_gaps, notes),
        )

    def _widen(
        self, rows: Rows, holdout: Rows | None, accepts_gaps: bool, notes: list[str], wider: Schema
    ) -> FittedModel:
        # Further levels come after the known ones, so every code keeps its meaning.
        model = self._bare(attrs.evolve(rows, schema=wider))
        _check_levels(model, None)
        holdout = None if holdout is None else attrs.evolve(holdout, schema=wider)
        return self._finished(model, holdout, accepts_gaps, notes)

    def _refit(self, template: Any, feed: Any, accepts_gaps: bool, rows: Rows) -> FittedModel:
        fresh = fitted_copy(template, feed(rows.X), rows, self.signature, self.seed)
        again = attrs.evolve(self, estimator=fresh, spec=wrapper_for(fresh, self.registry))
        model = again._bare(rows)
        label = self.label or (None if model.label == "model" else model.label)
        return attrs.evolve(again, label=label)._finished(model, None, accepts_gaps, [])


def _check_levels(model: FittedModel, X: np.ndarray | None) -> None:
    """Refuse by name the levels, of `X` or of the schema, that the model's own rows lack."""
    own = model.rows.X
    for at, feature in enumerate(model.schema.features):
        if not feature.is_category:
            continue
        wanted = np.arange(len(feature.levels)) if X is None else X[~np.isnan(X[:, at]), at]
        if len(fresh := np.setdiff1d(wanted, own[:, at])):
            trial = own[:1].repeat(len(fresh), axis=0)
            trial[:, at] = fresh
            if not _predicts(model, trial):
                refused = [row[at] for row in trial[:20] if not _predicts(model, row[None])]
                raise unseen_levels(feature, np.array(refused or fresh))


def _numbering_notes(model: FittedModel, signature: Signature) -> list[str]:
    """Where the estimator only numbers its classes, the data must bear out how they are named."""
    schema = model.schema
    if signature.classes is None or {*map(label_of, signature.classes)} <= {*schema.classes}:
        return []
    named = listing(map(label_of, sorted(schema.target.levels)), 10)
    rows = model.rows.take(spread(len(model.rows), 2_000))
    if rows.y is not None:
        chances = model.evaluate(rows.X)
        chances = np.column_stack([1 - chances, chances]) if schema.task == "binary" else chances
        # For each class, how far above its usual level each chance stands in that class's rows.
        lift = np.eye(len(schema.classes))[rows.y.astype(np.intp)].T @ (chances - chances.mean(0))
        from scipy.optimize import linear_sum_assignment

        if lift[linear_sum_assignment(lift, maximize=True)].sum() > lift.trace() + 1e-9:
            raise ExplainerError(
                f"The estimator numbers its classes from 0, and its predictions do not suit the "
                f"order {named}. Give y as the numbers that it was fitted on."
            )
    return [f"The estimator's classes 0 to {len(schema.classes) - 1} are read as {named}."]


def _plain_settings(estimator: Any) -> Mapping[str, Any]:
    """The settings that are plain values, under the names that the library gives them."""
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return {
        name: value
        for name, value in settings.items()
        if type(value) in (bool, int, str) or (type(value) is float and np.isfinite(value))
    }
