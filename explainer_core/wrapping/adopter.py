"""Tries a user's estimator out on its rows, and completes its model."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from explainer_core.base.errors import ExplainerError, NotApplicable
from explainer_core.base.runner import progress_of
from explainer_core.base.statements import left_out
from explainer_core.base.words import counted, listing
from explainer_core.data.associations import even_steps
from explainer_core.data.class_metrics import as_chances
from explainer_core.data.feature import label_of
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Schema
from explainer_core.data.survival.task import Survival
from explainer_core.models.capabilities import DECISION, ESTIMAND, Lazy
from explainer_core.models.decision import Decision, with_decision
from explainer_core.models.gaps import predicts, refused_gaps, takes_gaps
from explainer_core.models.model import FittedModel
from explainer_core.models.recipe import Recipe
from explainer_core.plugin.registry import Registry
from explainer_core.wrapping.dispatch import model_of
from explainer_core.wrapping.estimators import name_of
from explainer_core.wrapping.inputs import unseen_levels
from explainer_core.wrapping.lifetimes import direction_notes, rewrapping
from explainer_core.wrapping.native import FEED, NATIVE, Signature
from explainer_core.wrapping.refitting import Refitter, faithful_refitter
from explainer_core.wrapping.trials import complete_rows, typical_rows
from explainer_core.wrapping.witness import check_predictions, decision

_TRIAL_ROWS = 100
_COLUMNS_TRIED_ALONE = 20


def without(rows: Rows, unwanted: np.ndarray, where: str, reason: str, notes: list[str]) -> Rows:
    if unwanted.all():
        raise ExplainerError(f"Every row of {where} has {reason}. Give rows without.")
    if not unwanted.any():
        return rows
    notes.append(left_out(f"{counted(int(unwanted.sum()), 'row')} of {where} with {reason}"))
    return rows.take(~unwanted)


@attrs.frozen(eq=False)
class Adopter:
    """One estimator, and how `ex.wrap` was asked to take it."""

    estimator: Any
    signature: Signature
    registry: Registry
    label: str | None
    seed: int
    #: The user's cut-off, which goes before the estimator's own rule.
    decision: Decision | None = None
    horizon: float | None = None

    def tried(self, rows: Rows, holdout: Rows | None, given: Any, notes: list[str]) -> FittedModel:
        """The model, once it has shown that it predicts the rows `given` as the estimator does."""
        model = self.bare(rows)
        trial = complete_rows(rows)
        attrs.evolve(model, accepts_gaps=True).evaluate(trial)
        if holdout is not None:
            holdout = _without_refused_levels(model, rows, holdout, notes)
        parts = [rows] if holdout is None else [rows, holdout]
        X = np.concatenate([part.X[typical_rows(part, _TRIAL_ROWS)] for part in parts])
        accepts_gaps = model.accepts_gaps and self._takes_gaps(model, X, trial)
        if np.isnan(X).any():
            reason = "a gap that the estimator cannot take"
            tolerant = attrs.evolve(model, accepts_gaps=accepts_gaps)
            refused = partial(refused_gaps, tolerant, sound=trial)
            rows = without(rows, refused(rows.X), "X", reason, notes)
            if holdout is not None:
                holdout = without(holdout, refused(holdout.X), "the holdout", reason, notes)
            model = model if rows is model.rows else self.bare(rows)
        if isinstance(task := rows.schema.task, Survival):
            # Only now is it known which rows stay, and so what their follow-up can bear.
            task = task.on(rows.frame, rows.schema.target, self.horizon, notes)
            if task.horizon != model.horizon:
                model = self.bare(rows.with_task(task))
                holdout = None if holdout is None else holdout.with_task(task)
        check_predictions(model, given)
        notes += [*_numbering_notes(model, self.signature), *direction_notes(model)]
        return WrappedRecipe(self, model, holdout, accepts_gaps, notes).finished()

    def bare(self, rows: Rows) -> FittedModel:
        return model_of(self.estimator, rows, self.registry)

    def _takes_gaps(self, model: FittedModel, X: np.ndarray, sound: np.ndarray) -> bool:
        """Whether it takes a gap in any column: those where `X` has one, or else any at all."""
        tried = np.flatnonzero(np.isnan(X).any(axis=0))
        if not len(tried) and self.signature.try_gaps:
            tried = np.arange(len(model.features))
        groups = [tried, *tried[even_steps(len(tried), _COLUMNS_TRIED_ALONE), None]]
        return len(tried) > 0 and any(takes_gaps(model, group, sound) for group in groups)


@attrs.frozen(eq=False)
class WrappedRecipe(Recipe):
    """Builds a wrapped model: as it is, on further levels, or from a copy fitted to other rows."""

    adopter: Adopter
    bare: FittedModel
    holdout: Rows | None
    accepts_gaps: bool
    notes: Sequence[str]
    #: The way to refit, which is looked for when first needed. A refit inherits it.
    refitter: Lazy[Refitter] = attrs.Factory(
        lambda self: Lazy(partial(_refitter, self.adopter, self.bare)), takes_self=True
    )

    def finished(self) -> FittedModel:
        model, adopter, signature = self.bare, self.adopter, self.adopter.signature
        capabilities = dict(with_decision(model.capabilities, adopter.decision))
        if model.task.has_classes:
            capabilities.setdefault(DECISION, Lazy(partial(decision, model, signature)))
        elif model.task.is_timed:
            capabilities |= rewrapping(model, adopter.bare)
        elif signature.estimand:
            capabilities[ESTIMAND] = signature.estimand
        record = {"estimator": name_of(adopter.estimator), "options": signature.settings}
        return attrs.evolve(
            model,
            label=adopter.label or model.label,
            holdout=self.holdout,
            accepts_gaps=self.accepts_gaps,
            capabilities=capabilities,
            notes=(*self.notes, *model.notes),
            provenance={**record, **model.provenance, "seed": adopter.seed},
            seed=adopter.seed,
            recipe=self,
        )

    def __call__(self, rows: Rows) -> FittedModel:
        again = attrs.evolve(self.adopter, estimator=self.refitter().fitted(rows))
        recipe = attrs.evolve(self, adopter=again, bare=again.bare(rows), holdout=None, notes=())
        return recipe.finished()

    def checked(self) -> Recipe:
        self.refitter()
        return self

    def widened(self, schema: Schema) -> FittedModel:
        # Further levels come after the known ones, so every code keeps its meaning.
        rows = self.bare.rows
        model = self.adopter.bare(attrs.evolve(rows, schema=schema))
        for at, (old, new) in enumerate(zip(rows.schema.features, schema.features, strict=True)):
            fresh = np.arange(len(old.levels), len(new.levels))
            if len(refused := _refused_levels(model, at, fresh)):
                raise unseen_levels(new, refused)
        holdout = None if self.holdout is None else attrs.evolve(self.holdout, schema=schema)
        return WrappedRecipe(self.adopter, model, holdout, self.accepts_gaps, self.notes).finished()


def _refitter(adopter: Adopter, model: FittedModel) -> Refitter:
    native, rows = model.get(NATIVE), model.rows
    if native is None or native.copiers is None or rows.y is None or rows.schema.offsets:
        raise NotApplicable
    ways = [
        Refitter(copier, model.require(FEED), adopter.signature.classes, adopter.seed)
        for copier in native.copiers(rows.weights is not None)
    ]
    with progress_of(f"Checking a refit of {model.label}"):
        return faithful_refitter(
            model, ways, partial(model_of, rows=rows, registry=adopter.registry)
        )


def _numbering_notes(model: FittedModel, signature: Signature) -> list[str]:
    """Where the estimator only numbers its classes, the data must bear out how they are named."""
    schema = model.schema
    if signature.classes is None or {*map(label_of, signature.classes)} <= {*schema.classes}:
        return []
    named = listing(map(label_of, sorted(schema.target.levels)), 10)
    rows = model.rows.take(even_steps(len(model.rows), 2_000))
    if rows.y is not None and _suits_another_order(model.evaluate(rows.X), rows):
        raise ExplainerError(
            "The estimator numbers its classes from 0, and its predictions do not suit the order "
            f"{named}. Give y as the numbers that it was fitted on."
        )
    return [f"The estimator's classes 0 to {len(schema.classes) - 1} are read as {named}."]


def _suits_another_order(chances: np.ndarray, rows: Rows) -> bool:
    from scipy.optimize import linear_sum_assignment

    chances = as_chances(chances)
    centred = chances - chances.mean(axis=0)
    # How far above its usual level each chance stands among each class's rows.
    lift = np.eye(centred.shape[1])[rows.target.astype(np.intp)].T @ centred
    gain = lift[linear_sum_assignment(lift, maximize=True)].sum() - lift.trace()
    return bool(gain > 3 * np.linalg.norm(centred) + 1e-9)


def _without_refused_levels(
    model: FittedModel, rows: Rows, holdout: Rows, notes: list[str]
) -> Rows:
    for at, feature in enumerate(rows.schema.features):
        if feature.is_category:
            column = holdout.X[:, at]
            fresh = np.setdiff1d(column[~np.isnan(column)], rows.X[:, at])
            reason = f"a level of {feature.name} that the estimator has not seen"
            unwanted = np.isin(column, _refused_levels(model, at, fresh))
            holdout = without(holdout, unwanted, "the holdout", reason, notes)
    return holdout


def _refused_levels(model: FittedModel, at: int, codes: np.ndarray) -> np.ndarray:
    """Those of a column's levels that the estimator cannot take. Of very many, all or none."""
    if not len(codes):
        return codes
    trial = complete_rows(model.rows, 1).repeat(len(codes), axis=0)
    trial[:, at] = codes
    if predicts(model, trial):
        return codes[:0]
    refused = [row[at] for row in trial[:20] if not predicts(model, row[None])]
    return np.array([*refused, *codes[20:]]) if refused else codes
