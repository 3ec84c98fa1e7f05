"""Tries a user's estimator out on its rows, and completes its model."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import attrs
import numpy as np

from explainer_core.data.feature import label_of
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Schema
from explainer_core.errors import ExplainerError
from explainer_core.models.decision import DECISION, ESTIMAND
from explainer_core.models.gaps import predicts, refused_gaps, takes_gaps
from explainer_core.models.model import FittedModel, Lazy
from explainer_core.parallel.runner import progress_of
from explainer_core.plugin import REFIT
from explainer_core.plugin.registry import Registry
from explainer_core.words import counted, listing
from explainer_core.wrapping.estimators import (
    FEED,
    NATIVE,
    Signature,
    model_of,
    name_of,
)
from explainer_core.wrapping.inputs import unseen_levels
from explainer_core.wrapping.outputs import as_chances
from explainer_core.wrapping.refitting import Copier, faithful_copier
from explainer_core.wrapping.trial_rows import complete_rows, spread, typical_rows
from explainer_core.wrapping.witness import check_predictions, decision

_TRIAL_ROWS = 100
_COLUMNS_TRIED_ALONE = 20


def without(rows: Rows, unwanted: np.ndarray, where: str, reason: str, notes: list[str]) -> Rows:
    if unwanted.all():
        raise ExplainerError(f"Every row of {where} has {reason}. Fill those gaps.")
    if not unwanted.any():
        return rows
    notes.append(f"Left out {counted(int(unwanted.sum()), 'row')} of {where} with {reason}.")
    return rows.take(~unwanted)


@attrs.frozen(eq=False)
class Adopter:
    """One estimator, and all that it takes to build its model again on other rows."""

    estimator: Any
    signature: Signature
    registry: Registry
    label: str | None
    seed: int
    #: The way to refit, where this estimator is itself a refit.
    copier: Copier | None = None

    def tried(self, rows: Rows, holdout: Rows | None, given: Any, notes: list[str]) -> FittedModel:
        """The model, once it has shown that it predicts the rows `given` as the estimator does."""
        model = self._bare(rows)
        trial = complete_rows(rows)
        attrs.evolve(model, accepts_gaps=True).evaluate(trial)
        if holdout is not None:
            fresh = {
                at: np.setdiff1d(holdout.X[~np.isnan(holdout.X[:, at]), at], rows.X[:, at])
                for at, feature in enumerate(rows.schema.features)
                if feature.is_category
            }
            _check_levels(model, fresh)
        parts = [rows] if holdout is None else [rows, holdout]
        X = np.concatenate([part.X[typical_rows(part, _TRIAL_ROWS)] for part in parts])
        accepts_gaps = model.accepts_gaps and self._takes_gaps(model, X, trial)
        if np.isnan(X).any():
            reason = "a gap that the estimator cannot take"
            refused = partial(
                refused_gaps, attrs.evolve(model, accepts_gaps=accepts_gaps), sound=trial
            )
            rows = without(rows, refused(rows.X), "X", reason, notes)
            if holdout is not None:
                holdout = without(holdout, refused(holdout.X), "the holdout", reason, notes)
            model = model if rows is model.rows else self._bare(rows)
        check_predictions(model, given)
        notes += _numbering_notes(model, self.signature)
        return self._finished(model, holdout, accepts_gaps, notes)

    def _bare(self, rows: Rows) -> FittedModel:
        return model_of(self.estimator, rows, self.registry)

    def _takes_gaps(self, model: FittedModel, X: np.ndarray, sound: np.ndarray) -> bool:
        """Whether it takes a gap in any column: those where `X` has one, or else any at all."""
        tried = np.flatnonzero(np.isnan(X).any(axis=0))
        if not len(tried) and self.signature.try_gaps:
            tried = np.arange(len(model.features))
        groups = [tried, *tried[spread(len(tried), _COLUMNS_TRIED_ALONE), None]]
        return len(tried) > 0 and any(takes_gaps(model, group, sound) for group in groups)

    def _finished(
        self, model: FittedModel, holdout: Rows | None, accepts_gaps: bool, notes: list[str]
    ) -> FittedModel:
        capabilities = dict(model.capabilities)
        native = model.get(NATIVE)
        if native and native.template and model.rows.y is not None and not model.schema.offsets:
            capabilities.setdefault(REFIT, Lazy(partial(self._refitter, model, accepts_gaps)))
        if model.task != "regression":
            capabilities.setdefault(DECISION, Lazy(partial(decision, model, self.signature)))
        elif self.signature.estimand:
            capabilities[ESTIMAND] = self.signature.estimand
        return attrs.evolve(
            model,
            label=self.label or model.label,
            holdout=holdout,
            accepts_gaps=accepts_gaps,
            capabilities=capabilities,
            notes=(*notes, *model.notes),
            provenance={
                "estimator": name_of(self.estimator),
                "options": _chosen_settings(self.estimator),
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
        pairs = enumerate(zip(rows.schema.features, wider.features, strict=True))
        _check_levels(
            model, {at: np.arange(len(old.levels), len(new.levels)) for at, (old, new) in pairs}
        )
        holdout = None if holdout is None else attrs.evolve(holdout, schema=wider)
        return self._finished(model, holdout, accepts_gaps, notes)

    def _refit(self, copier: Copier, accepts_gaps: bool, rows: Rows) -> FittedModel:
        again = attrs.evolve(self, estimator=copier.fitted(rows), copier=copier)
        return again._finished(again._bare(rows), None, accepts_gaps, [])

    def _refitter(self, model: FittedModel, accepts_gaps: bool) -> Callable[[Rows], FittedModel]:
        native, copier = model.require(NATIVE), self.copier
        if copier is None:
            assert native.template is not None
            first = Copier(
                native.template, model.require(FEED), self.signature, self.seed, native.fit_settings
            )
            with progress_of(f"Checking a refit of {model.label}"):
                copier = faithful_copier(
                    model, first, partial(model_of, rows=model.rows, registry=self.registry)
                )
        return partial(self._refit, copier, accepts_gaps)


def _check_levels(model: FittedModel, fresh: Mapping[int, np.ndarray]) -> None:
    """Refuse by name any of these levels, by column, that the estimator cannot take."""
    for at, codes in fresh.items():
        if not len(codes):
            continue
        trial = complete_rows(model.rows, 1).repeat(len(codes), axis=0)
        trial[:, at] = codes
        if not predicts(model, trial):
            refused = [row[at] for row in trial[:20] if not predicts(model, row[None])]
            raise unseen_levels(model.schema.features[at], np.array(refused or codes))


def _numbering_notes(model: FittedModel, signature: Signature) -> list[str]:
    """Where the estimator only numbers its classes, the data must bear out how they are named."""
    schema = model.schema
    if signature.classes is None or {*map(label_of, signature.classes)} <= {*schema.classes}:
        return []
    named = listing(map(label_of, sorted(schema.target.levels)), 10)
    rows = model.rows.take(spread(len(model.rows), 2_000))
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


def _chosen_settings(estimator: Any) -> Mapping[str, Any]:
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
