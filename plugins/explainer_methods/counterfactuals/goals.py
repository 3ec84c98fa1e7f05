"""Where a row's prediction should end up: in a class, or between bounds."""

from typing import Any

import attrs
import numpy as np

from explainer_core import ExplainerError, FittedModel
from explainer_core.base import Units, unknown
from explainer_core.data import label_of, spread_evenly
from explainer_core.models import class_axis, decision_of, prediction_name

_ROWS_FOR_SPREAD = 1_000


@attrs.frozen(eq=False)
class ClassGoal:
    """The model's own rule, with any cut-off, gives the row this class."""

    model: FittedModel
    position: int

    @property
    def wording(self) -> str:
        return f"{self.model.schema.target.name} = {self.model.schema.classes[self.position]}"

    @property
    def units(self) -> Units:
        axis, label = prediction_name(self.model), self.model.schema.classes[self.position]
        return Units(class_axis(axis, label) if self.model.task.is_by_class else axis)

    @property
    def edges(self) -> list[float]:
        """Where the goal begins, if that is at one prediction."""
        lead = decision_of(self.model).lead
        return [] if self.model.task.is_by_class else [0.5 - float(lead[0])]

    def shown(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[..., self.position if self.model.task.is_by_class else 0]

    def shortfall(self, predictions: np.ndarray) -> np.ndarray:
        """How far predictions are from the goal. Only the order matters."""
        chances = predictions + decision_of(self.model).lead
        if not self.model.task.is_by_class:
            return chances[..., 0] * (-1 if self.position else 1)
        rivals = np.delete(chances, self.position, axis=-1).max(axis=-1)
        # As a ratio, which still tells changes apart where the chance is all but nothing.
        return np.log(rivals.clip(1e-300)) - np.log(chances[..., self.position].clip(1e-300))

    def is_met(self, predictions: np.ndarray, X: np.ndarray | None = None) -> np.ndarray:
        """With the rows, an estimator's own rule is asked too."""
        decision = decision_of(self.model)
        given = decision.of_chances(predictions) if X is None else decision.of_rows(X, predictions)
        return given == self.position


@attrs.frozen(eq=False)
class RangeGoal:
    units: Units
    low: float = -np.inf
    high: float = np.inf

    @property
    def wording(self) -> str:
        ends = [f"{e * 100:.6g}%" if self.units.is_chance else f"{e:,.12g}" for e in self.edges]
        if len(ends) == 2:
            return f"a {self.units.axis} from {ends[0]} to {ends[1]}"
        return f"a {self.units.axis} of at {'least' if self.low > -np.inf else 'most'} {ends[0]}"

    @property
    def edges(self) -> list[float]:
        return [end for end in (self.low, self.high) if np.isfinite(end)]

    def shown(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[..., 0]

    def shortfall(self, predictions: np.ndarray) -> np.ndarray:
        return np.maximum(self.low - predictions[..., 0], predictions[..., 0] - self.high)

    def is_met(self, predictions: np.ndarray, X: np.ndarray | None = None) -> np.ndarray:
        return self.shortfall(predictions) <= 0


Goal = ClassGoal | RangeGoal


def goals_for(model: FittedModel, X: np.ndarray, to: Any) -> list[Goal]:
    """Each row's goal."""
    schema, units, now = model.schema, Units(prediction_name(model)), model.evaluate(X)
    if to is None:
        return _other_classes(model, X, now) if model.task.has_classes else _inwards(model, now)
    if model.task.has_classes and not isinstance(to, tuple) and label_of(to) in schema.classes:
        return [ClassGoal(model, schema.classes.index(label_of(to)))] * len(X)
    is_chance = model.task.has_positive_class and isinstance(to, float) and 0 < to < 1
    if model.task.has_classes and not (is_chance or isinstance(to, tuple)):
        raise unknown("class", to, schema.classes, "in to")
    if model.task.is_by_class:
        raise ExplainerError("With more than two classes, to must name one of them.")
    if isinstance(to, tuple):
        return [_between(units, to)] * len(X)
    if units.is_chance and (isinstance(to, str | bool) or not 0 <= to <= 1):
        raise ExplainerError(f"This model predicts the {units.axis}, so give to from 0 to 1.")
    if isinstance(to, str | bool) or not np.isfinite(to):
        raise ExplainerError(
            "This model predicts a number, so to must be one, or bounds such as (30, None), "
            f"not {to!r}."
        )
    return [_reaching(units, own, to) for own in now[:, 0]]


def _between(units: Units, bounds: tuple[float | None, ...]) -> RangeGoal:
    if len(bounds) != 2:
        raise ExplainerError("Bounds in to are a lowest and a highest, such as (30, None).")
    low, high = bounds
    goal = RangeGoal(units, -np.inf if low is None else low, np.inf if high is None else high)
    if not goal.edges or goal.low > goal.high:
        raise ExplainerError("to needs at least one finite bound, and the lower one first.")
    if units.is_chance and not all(0 <= edge <= 1 for edge in goal.edges):
        raise ExplainerError("Bounds in to are chances here, so give them from 0 to 1.")
    return goal


def _reaching(units: Units, now: float, value: float) -> RangeGoal:
    return RangeGoal(units, low=value) if value >= now else RangeGoal(units, high=value)


def _other_classes(model: FittedModel, X: np.ndarray, now: np.ndarray) -> list[Goal]:
    chances = now.copy() if model.task.is_by_class else np.hstack([1 - now, now])
    chances[np.arange(len(X)), decision_of(model).of_rows(X, now)] = -1
    return [ClassGoal(model, int(position)) for position in chances.argmax(axis=1)]


def _inwards(model: FittedModel, now: np.ndarray) -> list[Goal]:
    usual = model.evaluate(model.rows.X[spread_evenly(len(model.rows), _ROWS_FOR_SPREAD)])
    step, units = usual.std() / 2 or 1.0, Units(prediction_name(model))
    decimals = 1 - int(np.floor(np.log10(step)))
    aims = now[:, 0] + np.where(now[:, 0] <= usual.mean(), step, -step)
    return [
        _reaching(units, own, round(float(aim), decimals))
        for own, aim in zip(now[:, 0], aims, strict=True)
    ]
