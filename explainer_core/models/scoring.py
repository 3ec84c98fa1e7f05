"""Rows on which a model can be judged, with predictions that did not see them."""

from functools import partial
from typing import Literal

import attrs
import numpy as np

from explainer_core.base.errors import NotApplicable
from explainer_core.base.roles import Scale
from explainer_core.base.runner import run_tasks
from explainer_core.data.rows import Rows
from explainer_core.models.capabilities import ESTIMAND, REFIT, TREES
from explainer_core.models.marks import MarkedRows
from explainer_core.models.model import FittedModel, decision_of
from explainer_core.models.recipe import Recipe

Source = Literal["out-of-bag", "cross-validated", "on held-out rows", "on the rows given"]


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

    @property
    def rows(self) -> Rows:
        """The model predicts these, and a copy of them with other values, as `evaluate` does."""
        if self.out_of_bag is None and self.folds is None:
            return self._rows
        return MarkedRows.of(self._rows, self.model, self.evaluate)

    def take(self, which: np.ndarray | slice) -> "Scoring":
        mask = None if self.out_of_bag is None else np.ascontiguousarray(self.out_of_bag[:, which])
        folds = None if self.folds is None else self.folds[which]
        return attrs.evolve(self, rows=self._rows.take(which), out_of_bag=mask, folds=folds)

    def parts(self) -> list["Scoring"]:
        """One for each model that predicts some of the rows."""
        if self.folds is None:
            return [self]
        return [Scoring(own, self._rows.take(its), self.source) for own, its in self._by_fold()]

    def evaluate(self, X: np.ndarray, scale: Scale = "response") -> np.ndarray:
        """Rows × outputs for these rows with any values, each by what did not see the row."""
        model, X = self.model, np.asarray(X)
        if self.out_of_bag is not None:
            sums = (
                model.require(TREES).predict(X, self.out_of_bag) + model.schema.offset(X)[:, None]
            )
            return sums if scale == "link" else model.link.inverse(sums)
        if self.folds is None:
            return model.evaluate(X, scale)
        values = np.empty((len(X), model.schema.n_outputs))
        for own, its in self._by_fold():
            values[its] = own.evaluate(X[its], scale)
        return values

    def predictions(self) -> np.ndarray:
        """Rows × outputs on the response scale."""
        return self.evaluate(self._rows.X)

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
        return self.model.task.loss(name).by_row(
            self._rows.target, self.predictions(), self.classes
        )

    def _by_fold(self) -> list[tuple[FittedModel, np.ndarray | slice]]:
        if self.folds is None:
            return [(self.model, slice(None))]
        return [(self.refits[fold], self.folds == fold) for fold in np.unique(self.folds)]


def cross_validated(model: FittedModel, rng: np.random.Generator, count: int = 5) -> Scoring:
    """The model's own rows, each predicted by a refit that did not see it."""
    count = min(count, len(model.rows))
    folds = model.rows.validation.folds(count, rng)
    job = partial(_without_fold, model.require(REFIT), model.rows, folds)
    refits = tuple(run_tasks(job, range(count), "Cross-validating"))
    return Scoring(model, model.rows, "cross-validated", folds=folds, refits=refits)


def _without_fold(recipe: Recipe, rows: Rows, folds: np.ndarray, fold: int) -> FittedModel:
    return recipe(rows.take(folds != fold))


def check_scorable(model: FittedModel) -> None:
    if estimand := model.get(ESTIMAND):
        raise NotApplicable(
            f"The {model.label} model predicts the {estimand} of {model.schema.target.name}, not "
            "its mean, so a squared error would misjudge it. Its effects and SHAP values still "
            "hold."
        )
