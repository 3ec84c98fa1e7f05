"""Rows on which a model can be judged, with predictions that did not see them."""

from functools import partial
from typing import Literal

import attrs
import numpy as np

from explainer_core.base.errors import ExplainerError, NotApplicable
from explainer_core.base.roles import Scale
from explainer_core.base.runner import run_tasks
from explainer_core.base.statements import left_out
from explainer_core.base.words import counted
from explainer_core.data.rows import Rows
from explainer_core.data.validation import Split
from explainer_core.models.alike import evened_out
from explainer_core.models.capabilities import ESTIMAND, NEW_LEVELS, OUT_OF_BAG, SURVIVAL, TREES
from explainer_core.models.gaps import predicts
from explainer_core.models.marks import MarkedRows
from explainer_core.models.model import FittedModel, decision_of
from explainer_core.models.recipe import Recipe

Source = Literal[
    "out-of-bag",
    "cross-validated",
    "on later rows",
    "on held-out rows",
    "on new rows",
    "on the rows given",
]
_FOLDS, _FEW_FOLDS, _TURNS_IN_TIME = 5, 4, 3
#: A long table's turns end once this many rows have been scored.
_ENOUGH_SCORED = 20_000


@attrs.frozen(eq=False)
class Scoring:
    """The most honest rows that a model can be judged on. Get it from `context.scoring()`."""

    model: FittedModel
    _rows: Rows
    #: How the rows are to be named in a sentence.
    source: Source
    #: Trees × rows, where the source is out-of-bag. Every row is out of bag at least once.
    out_of_bag: np.ndarray | None = None
    #: Where it is cross-validated: each row's fold, and the refits that did not see each fold.
    folds: np.ndarray | None = None
    refits: tuple[FittedModel, ...] = ()
    #: On the rows that could not be scored.
    notes: tuple[str, ...] = ()
    _predicted: list[np.ndarray] = attrs.field(factory=list, init=False)
    _curves: dict[bytes, np.ndarray] = attrs.field(factory=dict, init=False)

    @property
    def is_honest(self) -> bool:
        """Whether the fit is known not to have seen these rows. If not, nothing may be claimed."""
        return self.source != "on the rows given"

    @property
    def is_crossed(self) -> bool:
        """Whether the rows scored also trained what predicts the others."""
        return self.out_of_bag is not None or self.source == "cross-validated"

    def unweighted(self) -> Scoring:
        return attrs.evolve(self, rows=attrs.evolve(self._rows, weights=None))

    @property
    def rows(self) -> Rows:
        """The model predicts these, and a copy of them with other values, as `evaluate` does."""
        if self.out_of_bag is None and self.folds is None:
            return self._rows
        return MarkedRows.of(self._rows, self.model, self.evaluate)

    def take(self, which: np.ndarray | slice) -> Scoring:
        mask = None if self.out_of_bag is None else np.ascontiguousarray(self.out_of_bag[:, which])
        folds = None if self.folds is None else self.folds[which]
        part = attrs.evolve(self, rows=self._rows.take(which), out_of_bag=mask, folds=folds)
        part._predicted.extend(values[which] for values in self._predicted)
        return part

    def by(self, model: FittedModel) -> Scoring:
        """The same rows as one model predicts them, whether or not it saw them."""
        return Scoring(model, self._rows, "on the rows given")

    def parts(self) -> list[Scoring]:
        """One for each model that predicts some of the rows."""
        if self.folds is None:
            return [self]
        return [Scoring(own, self._rows.take(its), self.source) for own, its in self._by_fold()]

    def evaluate(self, X: np.ndarray, scale: Scale = "response") -> np.ndarray:
        """Rows × outputs for these rows with any values, each by what did not see the row."""
        model, X = self.model, np.asarray(X)
        if self.out_of_bag is not None:
            sums = model.require(TREES).predict(X, self.out_of_bag)
            sums = sums + model.schema.offset(X)[:, None]
            return sums if scale == "link" else model.link.inverse(sums)
        if self.folds is None:
            return model.evaluate(X, scale)
        values = np.empty((len(X), model.schema.n_outputs))
        for own, its in self._by_fold():
            values[its] = own.evaluate(X[its], scale)
        return values

    def predictions(self) -> np.ndarray:
        """Rows × outputs on the response scale."""
        if not self._predicted:
            values = self.evaluate(self._rows.X)
            if self.out_of_bag is not None and self.model.recipe.is_ours:
                values = evened_out(self._rows, values)
            self._predicted.append(values)
        return self._predicted[0].copy()

    def curves(self, X: np.ndarray, times: np.ndarray) -> np.ndarray:
        """As `evaluate`, for a model with survival curves: rows × rising times."""
        X, values = np.asarray(X), np.empty((len(X), len(times)))
        for own, its in self._by_fold():
            values[its] = own.require(SURVIVAL).survival(X[its], times, self.out_of_bag)
        return values

    def survival(self, times: np.ndarray) -> np.ndarray:
        """The `curves` of these rows as they are."""
        if (key := times.tobytes()) not in self._curves:
            self._curves[key] = self.curves(self._rows.X, times)
        return self._curves[key]

    def classes(self, chances: np.ndarray) -> np.ndarray:
        """The position of the class that each row is given, from its `predictions`."""
        if self.out_of_bag is not None:
            return decision_of(self.model).of_chances(chances)
        given = np.empty(len(chances), dtype=np.intp)
        for own, its in self._by_fold():
            given[its] = decision_of(own).of_rows(self._rows.X[its], chances[its])
        return given

    def losses(self, name: str = "error") -> np.ndarray:
        """Each row's loss. By default the squared error, or 1 for a wrong class."""
        return self.model.task.loss(name).of_rows(self._rows, self.predictions(), self.classes)

    def _by_fold(self) -> list[tuple[FittedModel, np.ndarray | slice]]:
        if self.folds is None:
            return [(self.model, slice(None))]
        return [(self.refits[fold], self.folds == fold) for fold in np.unique(self.folds)]

    def beside(self, other: Scoring) -> tuple[Scoring, Scoring]:
        """Both on the rows of one table that they share."""
        own, theirs = self._rows.positions, other._rows.positions
        if np.array_equal(own, theirs):
            return self, other
        _, here, there = np.intersect1d(own, theirs, return_indices=True)
        return self.take(here), other.take(there)

    def at(self, horizon: float) -> Scoring:
        """The same rows and fits, for a survival model at another horizon."""
        model, refits = self.model.at(horizon), tuple(own.at(horizon) for own in self.refits)
        rows = attrs.evolve(self._rows, schema=attrs.evolve(self._rows.schema, task=model.task))
        return attrs.evolve(self, model=model, rows=rows, refits=refits)

    def tied(self) -> Scoring:
        """With its stretches of time as groups, which then hold in any part of the rows."""
        return attrs.evolve(self, rows=attrs.evolve(self._rows, groups=self._rows.validation.units))


def check_scorable(model: FittedModel) -> None:
    if estimand := model.get(ESTIMAND):
        raise NotApplicable(
            f"The {model.label} model predicts the {estimand} of {model.schema.target.name}, not "
            "its mean, so a squared error would misjudge it. Its effects and SHAP values still "
            "hold."
        )


def cross_validated(
    model: FittedModel, recipe: Recipe, rows: Rows, count: int | None = None
) -> Scoring:
    """These rows, each predicted by a refit that did not see it, its group or any later row."""
    count = count or (_FOLDS if rows.times is None else _TURNS_IN_TIME)
    splits = rows.validation.splits(count, np.random.default_rng(model.seed))
    sizes = np.cumsum([split.scored.sum() for split in splits[::-1]])
    splits, notes = splits[::-1][: np.searchsorted(sizes, _ENOUGH_SCORED) + 1][::-1], []
    folds, failures = np.full(len(rows), -1), []
    refits: list[FittedModel] = []
    outcomes = run_tasks(partial(_turn, recipe, rows), splits, "Cross-validating")
    for outcome in outcomes:
        if isinstance(outcome, str):
            failures.append(outcome)
        else:
            folds[outcome[1]] = len(refits)
            refits.append(outcome[0])
    if len(failures) >= len(refits) or (folds >= 0).sum() < 2:
        reason = failures[0] if failures else "Too few rows could be predicted from the others."
        raise NotApplicable(f"It cannot be cross-validated. {reason}")
    if failures:
        notes.append(f"{len(failures)} of {len(splits)} folds could not be fitted. {failures[0]}")
    elif lost := sum(int(split.scored.sum()) for split in splits) - int((folds >= 0).sum()):
        what = f"of the score {counted(lost, 'row')} with a level that their fit had not seen"
        notes.append(left_out(what))
    if rows.times is not None:
        notes.append(
            f"The latest {(folds >= 0).sum():,} rows by {rows.schema.order_by} are scored, in "
            f"{counted(len(refits), 'period')}, each by a fit to the rows before it."
        )
    elif len(splits) < len(sizes):
        notes.append(
            f"{len(splits)} of {len(sizes)} folds hold rows enough, and only they are scored."
        )
    source: Source = "cross-validated" if rows.times is None else "on later rows"
    scoring = Scoring(model, rows, source, None, folds, tuple(refits), tuple(notes))
    return scoring if (folds >= 0).all() else scoring.take(np.flatnonzero(folds >= 0))


def refit_for(recipe: Recipe, rows: Rows, split: Split) -> tuple[FittedModel, np.ndarray]:
    """A fit to one side of a split, and a mask of the other side's rows that it can predict."""
    refit, is_fresh = recipe.for_folds()(rows.take(split.fitted)), np.zeros(len(rows), dtype=bool)
    for at, feature in enumerate(rows.schema.features):
        if feature.is_category and at not in (refit.get(NEW_LEVELS) or ()):
            column = rows.X[:, at]
            is_fresh |= ~np.isin(column, column[split.fitted]) & ~np.isnan(column)
    is_fresh &= split.scored
    # A backend that takes no gap would take a new level for its first one.
    may_try = refit.accepts_gaps or not recipe.is_ours
    takes_them = not is_fresh.any() or (may_try and predicts(refit, rows.X[is_fresh]))
    return refit, split.scored if takes_them else split.scored & ~is_fresh


def _turn(recipe: Recipe, rows: Rows, split: Split) -> tuple[FittedModel, np.ndarray] | str:
    try:
        refit, scored = refit_for(recipe, rows, split)
        if not np.isfinite(refit.evaluate(rows.X[scored])).all():
            return "A refit predicts an impossible value."
    except ExplainerError as error:
        return str(error)
    return refit, scored


def scored_refit(model: FittedModel, recipe: Recipe, rows: Rows) -> Scoring:
    """Honest predictions of these rows by this recipe, at the least cost."""
    if rows.times is not None or not recipe.is_ours or model.get(OUT_OF_BAG) is None:
        count = _FEW_FOLDS if rows.times is None else _TURNS_IN_TIME
        return cross_validated(model, recipe, rows, count)
    refit = recipe(rows)
    mask = refit.require(OUT_OF_BAG)
    scoring, is_scored = Scoring(refit, rows, "out-of-bag", mask), mask.any(axis=0)
    return scoring if is_scored.all() else scoring.take(np.flatnonzero(is_scored))
