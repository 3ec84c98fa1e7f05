"""Honest predictions from a model that has been made again without a group of features."""

from abc import ABC, abstractmethod

import numpy as np

from explainer_core import Context, FittedModel, Rows
from explainer_core.data import spread_evenly
from explainer_core.models import QuickFit, Recipe, Scoring, scored_refit
from explainer_core.plugin import REFIT, UNCERTAINTY

_PROJECTED_ROWS = 5_000


class Removal(ABC):
    """`full` has the predictions with every feature, made just as those without a group are."""

    full: Scoring

    @abstractmethod
    def __call__(self, members: list[int]) -> tuple[Scoring, np.ndarray]:
        """The part of `full` that can be predicted without these, and those predictions."""

    @staticmethod
    def of(context: Context, max_rows: int | None) -> "Removal":
        model = context.model
        recipe = model.require(REFIT, "refit=True")
        if model.get(UNCERTAINTY) is not None and not model.task.is_by_class:
            scoring = context.scoring(max_rows)
            if scoring.folds is not None and all(own.get(UNCERTAINTY) for own in scoring.refits):
                return Projection(scoring)
        rows = context.own_rows
        if max_rows is not None and len(rows) > max_rows:
            rows = rows.take(rows.validation.sample(max_rows, context.rng("rows")))
            context.note(f"Tested on a random {len(rows):,} of the {len(model.rows):,} rows.")
        return Refitting(model, recipe.hasty(model, rows), rows, context.seed)


class Refitting(Removal):
    """With the group's values shuffled, and the same bags or folds as the full fit."""

    def __init__(self, model: FittedModel, recipe: Recipe, rows: Rows, seed: int) -> None:
        self._model, self._recipe, self._rows, self._seed = model, recipe, rows, seed
        self.full = scored_refit(model, recipe, rows)

    def __call__(self, members: list[int]) -> tuple[Scoring, np.ndarray]:
        rows = self._rows.shuffled(members, np.random.default_rng([self._seed, *members]))
        full, reduced = self.full.beside(scored_refit(self._model, self._recipe, rows))
        return full, reduced.predictions()


class Projection(Removal):
    """For a linear predictor: the nearest one that the other features' columns can make.

    It is what a refit would give at the same smoothness and choice of terms, in no time.
    """

    def __init__(self, scoring: Scoring) -> None:
        self.full = scoring
        self._folds = [_Fold(part.model, part.rows) for part in scoring.parts()]

    def __call__(self, members: list[int]) -> tuple[Scoring, np.ndarray]:
        values, folds = self.full.predictions(), np.asarray(self.full.folds)
        for number, fold in zip(np.unique(folds), self._folds, strict=True):
            values[folds == number, 0] = fold.without(members)
        return self.full, values


class _Fold:
    def __init__(self, refit: FittedModel, scored: Rows) -> None:
        self.refit, self.scored, self.design = refit, scored, refit.require(UNCERTAINTY).design
        self.rows = refit.rows.take(spread_evenly(len(refit.rows), _PROJECTED_ROWS))
        self.columns, self.scored_columns = self.design(self.rows.X), self.design(scored.X)
        eta = refit.evaluate(self.rows.X, "link")[:, 0]
        self.means = refit.link.inverse(eta)
        weighted = self.columns.T * (self.rows.case_weights * abs(refit.link.slope(eta)))
        self.products, self.along = weighted @ self.columns, weighted @ (eta - self.rows.offset)

    def without(self, members: list[int]) -> np.ndarray:
        rows, link = self.rows, self.refit.link
        moved = self.design(rows.shuffled(members, np.random.default_rng(0)).X)
        kept = np.isclose(moved, self.columns, rtol=1e-9, atol=1e-12).all(axis=0)
        products = self.products[np.ix_(kept, kept)]
        ridge = np.diag(1e-8 * products.diagonal() + 1e-300)
        slopes = np.linalg.solve(products + ridge, self.along[kept])
        fitted, scored = (
            np.column_stack([np.ones(len(own)), own[:, kept] @ slopes])
            for own in (self.columns, self.scored_columns)
        )
        # Behind a link, a model that knows less must also be less bold.
        line = QuickFit.of(fitted, self.means, rows.case_weights, link, rows.offset).coefficients
        return link.inverse(scored @ line + self.scored.offset)
