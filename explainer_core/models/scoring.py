"""Honest predictions, and the error that is measured on them."""

from typing import Any, Literal

import attrs
import numpy as np

from explainer_core.data.rows import Rows
from explainer_core.data.splits import folds
from explainer_core.errors import NotApplicable
from explainer_core.models.decision import ESTIMAND
from explainer_core.models.model import Model, decision_of
from explainer_core.parallel.runner import run_tasks
from explainer_core.plugin import TREES, Task
from explainer_core.plugin.capabilities import REFIT

Source = Literal["out-of-bag", "cross-validated", "on held-out rows", "on the rows given"]


@attrs.frozen(eq=False)
class Scoring:
    """The most honest rows that a model can be judged on."""

    rows: Rows
    source: Source
    #: Trees × rows, where the source is out-of-bag. Every row is out of bag at least once.
    out_of_bag: np.ndarray | None = None
    #: Where it is cross-validated: each row's fold, and the refits that did not see each fold.
    folds: np.ndarray | None = None
    refits: tuple[Model, ...] = ()

    def take(self, which: np.ndarray) -> "Scoring":
        mask = None if self.out_of_bag is None else np.ascontiguousarray(self.out_of_bag[:, which])
        folds = None if self.folds is None else self.folds[which]
        return attrs.evolve(self, rows=self.rows.take(which), out_of_bag=mask, folds=folds)

    def parts(self, model: Model) -> list[tuple[Model, "Scoring"]]:
        """Each model that is to predict some of the rows, with those rows."""
        if self.folds is None:
            return [(model, self)]
        return [
            (self.refits[fold], self.take(self.folds == fold)) for fold in np.unique(self.folds)
        ]

    def predictions(self, model: Model) -> np.ndarray:
        """Rows × outputs on the response scale."""
        if self.out_of_bag is None:
            return self._joined([own.evaluate(part.rows.X) for own, part in self.parts(model)])
        return model.link.inverse(model.require(TREES).predict(self.rows.X, self.out_of_bag))

    def classes(self, model: Model, chances: np.ndarray) -> np.ndarray:
        """The position of the class that each row is given, from its `predictions`."""
        if self.out_of_bag is not None:
            return decision_of(model).of_chances(chances)
        if self.folds is None:
            return decision_of(model).of_rows(self.rows.X, chances)
        each = zip(np.unique(self.folds), self.parts(model), strict=True)
        return self._joined(
            [decision_of(own).of_rows(p.rows.X, chances[self.folds == f]) for f, (own, p) in each]
        )

    def _joined(self, by_fold: list[np.ndarray]) -> np.ndarray:
        if self.folds is None:
            return by_fold[0]
        return np.concatenate(by_fold)[np.argsort(np.argsort(self.folds, kind="stable"))]


def cross_validated(model: Model, rng: np.random.Generator, count: int = 5) -> Scoring:
    """The model's own rows, each predicted by a refit that did not see it."""
    count = min(count, len(model.rows))
    fold_of = folds(model.rows, count, rng)
    shared = (model.require(REFIT), model.rows, fold_of)
    refits = tuple(run_tasks(_without_fold, shared, range(count), "Cross-validating"))
    return Scoring(model.rows, "cross-validated", folds=fold_of, refits=refits)


def _without_fold(shared: Any, fold: int) -> Model:
    refit, rows, fold_of = shared
    return refit(rows.take(fold_of != fold))


def check_scorable(model: Model) -> None:
    if estimand := model.get(ESTIMAND):
        raise NotApplicable(
            f"The {model.label} model predicts the {estimand} of {model.schema.target.name}, not "
            "its mean, so a squared error would misjudge it. Its effects and SHAP "
            "values still hold."
        )


def error_name(task: Task) -> str:
    return "mean squared error" if task == "regression" else "misclassification rate"


def row_errors(model: Model, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Each row's squared error, or 1 for a wrong class, from (...) × rows × outputs."""
    if model.task == "regression":
        return (predictions[..., 0] - y) ** 2
    return (decision_of(model).of_chances(predictions) != y).astype(float)
