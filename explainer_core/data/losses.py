"""What a wrong prediction costs. A new loss is one more class here."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:  # Options list the losses, and a listing must not wait for NumPy.
    import numpy as np

#: From (...) × outputs of chances to the positions of classes.
Choose = Callable[["np.ndarray"], "np.ndarray"]
#: For the `choices` of a `loss` option.
LOSS_NAMES = f"{__name__}:LOSSES"
#: By the name that the option `loss` takes. Each name may mean another loss in another task.
LOSSES: dict[str, list[Loss]] = {}


class Loss(ABC):
    """The loss of each row, with its name and wording. Defining a subclass registers it."""

    #: As the option `loss` has it.
    name: ClassVar[str]
    #: As it reads in a sentence or on an axis.
    wording: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]]
    #: Whether it looks at the class given, and not at the chances.
    counts_classes: ClassVar[bool] = False
    #: What a reader who expects the task's usual loss should be told.
    remark: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        LOSSES.setdefault(cls.name, []).append(cls())

    @abstractmethod
    def by_row(self, y: np.ndarray, predictions: np.ndarray, choose: Choose) -> np.ndarray:
        """From the target, and predictions with the outputs along their last axis."""


class SquaredError(Loss):
    """The usual loss for a number."""

    name, wording, tasks = "error", "mean squared error", ("regression",)

    def by_row(self, y: np.ndarray, predictions: np.ndarray, choose: Choose) -> np.ndarray:
        return (predictions[..., 0] - y) ** 2


class Misclassification(Loss):
    """The usual loss for classes: 1 for a wrong one."""

    name, wording, tasks = "error", "misclassification rate", ("binary", "multiclass")
    counts_classes = True

    def by_row(self, y: np.ndarray, predictions: np.ndarray, choose: Choose) -> np.ndarray:
        return (choose(predictions) != y).astype(float)


class Brier(Loss):
    """The squared error of the positive class's chance, or its sum over many classes."""

    name, wording, tasks = "brier", "Brier score", ("binary", "multiclass")
    remark = (
        "The Brier score, the squared error of the predicted chances, stands in for the coarser "
        "misclassification rate."
    )

    def by_row(self, y: np.ndarray, predictions: np.ndarray, choose: Choose) -> np.ndarray:
        classes = [1] if predictions.shape[-1] == 1 else list(range(predictions.shape[-1]))
        return ((predictions - (y[..., None] == classes)) ** 2).sum(axis=-1)
