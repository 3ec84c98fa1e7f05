"""The kinds of thing that a model can predict. A new task is one more class here."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError, NotApplicable, unknown
from explainer_core.base.words import listing
from explainer_core.data.class_metrics import BinaryMetrics, ClassMetrics
from explainer_core.data.feature import Feature, label_of
from explainer_core.data.losses import LOSSES, Loss, OwnLoss
from explainer_core.data.metrics import Metrics
from explainer_core.data.number_metrics import NumberMetrics
from explainer_core.data.weighted import Weights

MAX_CLASSES = 100


class View(NamedTuple):
    """One side of a target as a plain number or class. NaN where a row does not show it."""

    task: Task
    target: Feature
    y: np.ndarray


class Task(str, ABC):
    """What is particular to a kind of target. It equals its name, as in `task == "binary"`."""

    name: ClassVar[str]
    metrics: ClassVar[Metrics]
    #: The name of the loss that tests use, as it moves with every change in a prediction.
    smooth_loss: ClassVar[str] = "error"
    #: Whether the target is the position of a class.
    has_classes: ClassVar[bool] = False
    #: Whether predictions are chances, from 0 to 1.
    predicts_chances: ClassVar[bool] = False
    #: Whether the target is a time to an event, and a prediction is for a horizon.
    is_timed: ClassVar[bool] = False
    #: Whether there is one output, the chance of the last class.
    has_positive_class: ClassVar[bool] = False
    #: Whether there is an output for each class.
    is_by_class: ClassVar[bool] = False
    #: What a prediction is, and what the mean of the observed target is, with {} for the subject.
    prediction_wording: ClassVar[str]
    observed_wording: ClassVar[str]

    def __new__(cls) -> Self:
        return super().__new__(cls, cls.name)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), ()

    @abstractmethod
    def target(self, values: pd.Series, positive: Any) -> Feature:
        """How these values are encoded, or an error if they do not suit the task."""

    @abstractmethod
    def truth(self, y: np.ndarray, target: Feature, weights: Weights = None) -> np.ndarray:
        """Rows × outputs: what was observed, on the scale of predictions."""

    def evidence(self, y: np.ndarray, target: Feature, weights: Weights = None) -> np.ndarray:
        """`truth` as tests take it: on the same scale, but with all that the rows can tell."""
        return self.truth(y, target, weights)

    def subject(self, target: Feature) -> str:
        """What is predicted, as in "Status = good"."""
        return target.name

    def outcome(self, target: Feature) -> str:
        """What drivers drive, in a sentence."""
        return target.name

    def columns(self, target: Feature) -> tuple[str, ...]:
        """Those that the target is read from."""
        return (target.name,)

    def read(self, frame: pd.DataFrame, target: Feature) -> np.ndarray:
        """One float a row, or NaN."""
        return target.encode(frame[target.name])

    def describe(self, encoded: float, target: Feature) -> str:
        """One row's target as it reads after its name."""
        return target.describe(encoded)

    def settled(self, y: np.ndarray) -> np.ndarray:
        """A mask of the rows of which it is known whether a prediction came true."""
        return ~np.isnan(y)

    def views(self, y: np.ndarray, target: Feature) -> list[View]:
        """The target for work that takes only numbers and classes."""
        return [View(self, target, y)]

    def n_outputs(self, target: Feature) -> int:
        return len(target.levels) if self.is_by_class else 1

    def strata(self, y: np.ndarray) -> np.ndarray | None:
        """The group of each row, whose share every fold must keep."""
        return None

    def loss(self, name: str | Callable[..., Any] = "error") -> Loss:
        """The loss of this name for this task, or a function as one. By default its usual one."""
        if callable(name):
            return OwnLoss(name)
        if name not in LOSSES:
            raise unknown("loss", name, LOSSES)
        for loss in LOSSES[name]:
            if self in loss.tasks:
                return loss
        first = LOSSES[name][0]
        raise NotApplicable(
            f"The {first.wording} is for {listing(first.tasks)} tasks, and this is "
            f"{self}. Unset loss."
        )


class Regression(Task):
    """The task of predicting a number."""

    name, metrics = "regression", NumberMetrics()
    prediction_wording, observed_wording = "predicted {}", "{}"

    def target(self, values: pd.Series, positive: Any) -> Feature:
        name, target = str(values.name), Feature.of(values)
        if pd.api.types.infer_dtype(values, skipna=True) == "boolean":
            target = Feature(name, "integer")
        if target.is_category or target.kind == "date":
            raise ExplainerError(
                f"Regression needs a numeric target, and {name!r} holds "
                f"{'categories' if target.is_category else 'dates'}. Convert it to numbers."
            )
        if positive is not None:
            raise ExplainerError(f"positive applies to two classes, and {name!r} is a number.")
        return target

    def truth(self, y: np.ndarray, target: Feature, weights: Weights = None) -> np.ndarray:
        return y[:, None]


class _Classification(Task):
    has_classes, predicts_chances = True, True
    prediction_wording, smooth_loss = "chance of {}", "brier"

    def target(self, values: pd.Series, positive: Any) -> Feature:
        name, distinct = str(values.name), values.nunique()
        if distinct > MAX_CLASSES:
            raise ExplainerError(
                f"The target {name!r} has {distinct:,} classes, and the limit is {MAX_CLASSES}. If "
                "it is a number, convert it to one; otherwise merge its rare classes."
            )
        if distinct > 2 and (self.has_positive_class or positive is not None):
            raise ExplainerError(
                f"A binary task needs two classes, and {name!r} has {distinct}. Recode it to two."
            )
        return Feature.of(values, as_category=True)

    def truth(self, y: np.ndarray, target: Feature, weights: Weights = None) -> np.ndarray:
        return 1.0 * (y[:, None] == np.arange(len(target.levels))[-self.n_outputs(target) :])

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y.astype(np.intp)


class Binary(_Classification):
    name, metrics = "binary", BinaryMetrics()
    has_positive_class, observed_wording = True, "share with {}"

    def target(self, values: pd.Series, positive: Any) -> Feature:
        target = super().target(values, positive)
        # Sorted even for a pandas category, so that the dtype cannot change which is positive.
        levels = list(Feature.of(pd.Series(target.levels), as_category=True).levels)
        if positive is not None:
            if label_of(positive) not in target.labels:
                raise unknown("positive class", positive, target.labels)
            levels.sort(key=lambda level: label_of(level) == label_of(positive))
        return attrs.evolve(target, levels=tuple(levels))

    def subject(self, target: Feature) -> str:
        return f"{target.name} = {target.labels[-1]}"


class Multiclass(_Classification):
    name, metrics = "multiclass", ClassMetrics()
    is_by_class, observed_wording = True, "share of {}"

    def subject(self, target: Feature) -> str:
        return f"each {target.name} class"


def describe_target(values: pd.Series, wanted: str | None, positive: Any) -> tuple[Feature, Task]:
    """The target and its task. Unless told, text or two distinct values mean classes."""
    known = (Regression(), Binary(), Multiclass())
    if wanted == "survival":
        raise ExplainerError("A survival task needs event, the column that says how a time ended.")
    if wanted not in (None, "classification", *known):
        raise unknown("task", wanted, [*known, "classification"])
    is_category, distinct = Feature.of(values).is_category, values.nunique()
    if distinct < 2:
        raise ExplainerError(
            f"The target {str(values.name)!r} has only one class or value, so there is nothing to "
            "explain. Choose another column, or add rows where it differs."
        )
    if wanted is None and not is_category and distinct > 2:
        wanted = Regression.name
    elif wanted in (None, "classification", Multiclass.name):
        wanted = Multiclass.name if distinct > 2 else Binary.name
    task = next(task for task in known if task == wanted)
    return task.target(values, positive), task
