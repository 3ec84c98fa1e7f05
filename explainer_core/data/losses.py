"""What a wrong prediction costs. A new loss is one more class here."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from explainer_core.base.errors import ExplainerError, NotApplicable, in_brief

if TYPE_CHECKING:  # Options list the losses, and a listing must not wait for NumPy.
    import numpy as np

    from explainer_core.data.rows import Rows
    from explainer_core.data.survival.follow_up import FollowUp
    from explainer_core.data.validation import Validation

_LEAST_SHARE, _BATCHES = 1e-3, 30

#: From (...) × outputs of chances to the positions of classes.
Choose = Callable[["np.ndarray"], "np.ndarray"]
#: For the `choices` of a `loss` option.
LOSS_NAMES = f"{__name__}:LOSSES"
#: By the name that the option `loss` takes. Each name may mean another loss in another task.
LOSSES: dict[str, list[Loss]] = {}


class Loss(ABC):
    """The loss of each row, with its name and wording. Defining a subclass registers it."""

    #: As the option `loss` has it.
    name: str
    #: As it reads in a sentence or on an axis.
    wording: str
    tasks: ClassVar[tuple[str, ...]]
    #: Whether it looks at the class given, and not at the chances.
    counts_classes: ClassVar[bool] = False
    #: Whether a row's loss needs no other row. If not, `by_row` must be given them all.
    is_by_row: ClassVar[bool] = True
    #: What a reader who expects the task's usual loss should be told.
    remark: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "name"):
            LOSSES.setdefault(cls.name, []).append(cls())

    @abstractmethod
    def by_row(self, y: np.ndarray, predictions: np.ndarray, choose: Choose) -> np.ndarray:
        """From the target, and predictions with the outputs along their last axis."""

    def times(self, rows: Rows) -> np.ndarray | None:
        """Any times at which it takes the chances of the event, in place of the predictions."""
        return None

    def on(self, rows: Rows) -> Loss:
        """Itself, ready for `by_row` on any part of these rows."""
        return self

    def of_rows(self, rows: Rows, predictions: np.ndarray, choose: Choose) -> np.ndarray:
        """A value for each of all the rows scored. Their weighted mean is the loss."""
        return self.on(rows).by_row(rows.target, predictions, choose)

    def overall(self, rows: Rows, predictions: np.ndarray, choose: Choose) -> float:
        weights = rows.case_weights
        return float(weights @ self.of_rows(rows, predictions, choose) / weights.sum())

    def units(self, rows: Rows) -> Validation:
        """How the values of `of_rows` hang together, for their standard error."""
        return rows.validation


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


class LogLoss(Loss):
    """Minus the log of the true class's chance, which counts as at least one in a thousand."""

    name, wording, tasks = "log_loss", "log loss", ("binary", "multiclass")

    def by_row(self, y: np.ndarray, predictions: np.ndarray, choose: Choose) -> np.ndarray:
        import numpy as np

        if predictions.shape[-1] == 1:
            chances = abs(1 - y - predictions[..., 0])
        else:
            chances = (predictions * (y[..., None] == range(predictions.shape[-1]))).sum(axis=-1)
        return -np.log(chances.clip(_LEAST_SHARE))


class ClassDeviance(LogLoss):
    """Twice the log loss."""

    name, wording = "deviance", "mean deviance"

    def by_row(self, y: np.ndarray, predictions: np.ndarray, choose: Choose) -> np.ndarray:
        return 2 * super().by_row(y, predictions, choose)


class PoissonDeviance(Loss):
    """The usual loss for counts."""

    name, wording, tasks = "deviance", "mean Poisson deviance", ("regression",)

    def by_row(self, y: np.ndarray, predictions: np.ndarray, choose: Choose) -> np.ndarray:
        if (y < 0).any():
            raise NotApplicable("The Poisson deviance needs a target of at least zero. Unset loss.")
        return poisson_deviance(y, predictions)


def poisson_deviance(y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """A mean counts as at least a thousandth of what came, since a forest may predict zero."""
    from scipy import special

    return 2 * special.kl_div(y, predictions[..., 0].clip(_LEAST_SHARE * y.clip(max=1)))


class CensoredBrier(Loss):
    """The squared error of the chance by the horizon, weighted for the rows lost before it."""

    name, wording, tasks = "brier", "Brier score", ("survival",)

    def __init__(self, seen: FollowUp | None = None, horizon: float = 0.0) -> None:
        self._seen, self._horizon = seen, horizon

    def on(self, rows: Rows) -> Loss:
        return type(self)(_follow_up(rows.target, rows.weights), _horizon(rows))

    def by_row(self, y: np.ndarray, predictions: np.ndarray, choose: Choose) -> np.ndarray:
        assert self._seen is not None, "the rows' censoring comes from `on`"
        return self._seen.squared_errors(y, predictions[..., 0], self._horizon)


def _follow_up(y: np.ndarray, weights: np.ndarray | None) -> FollowUp:
    from explainer_core.data.survival.follow_up import FollowUp

    return FollowUp.of(y, weights)


def _horizon(rows: Rows) -> float:
    from explainer_core.data.survival.task import Survival

    assert isinstance(rows.schema.task, Survival)
    return rows.schema.task.horizon


class SurvivalError(CensoredBrier):
    """The usual loss for a time to an event."""

    name = "error"


class IntegratedBrier(CensoredBrier):
    """The mean of the Brier score over the time up to the horizon, in twenty even steps."""

    name, wording, is_by_row = "integrated_brier", "integrated Brier score", False

    def times(self, rows: Rows) -> np.ndarray:
        import numpy as np

        return _horizon(rows) * (np.arange(20) + 0.5) / 20

    def of_rows(self, rows: Rows, predictions: np.ndarray, choose: Choose) -> np.ndarray:
        times = self.times(rows)
        if predictions.shape[1] != len(times):
            raise NotApplicable(f'The {self.wording} serves only vimp. Use loss="brier".')
        seen = _follow_up(rows.target, rows.weights)
        return seen.squared_errors(rows.target[:, None], predictions, times).mean(axis=1)


class PooledLoss(Loss):
    """A loss of all the rows at once. Each row gets its batch's jackknife pseudo-value."""

    is_by_row = False

    @abstractmethod
    def total(self, y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None) -> float:
        """From the target and rows × outputs."""

    def by_row(self, y: np.ndarray, predictions: np.ndarray, choose: Choose) -> np.ndarray:
        raise NotApplicable(f"The {self.wording} is not a sum over rows. Choose another loss.")

    def units(self, rows: Rows) -> Validation:
        import numpy as np

        batches = rows.validation.folds(_BATCHES, np.random.default_rng(0))
        return type(rows.validation)(len(rows), groups=batches)

    def of_rows(self, rows: Rows, predictions: np.ndarray, choose: Choose) -> np.ndarray:
        import numpy as np

        y, weights, batches = rows.target, rows.weights, self.units(rows).units
        assert batches is not None
        shares = np.bincount(batches, rows.case_weights) / rows.case_weights.sum()
        kept = (batches != batch for batch in range(len(shares)))
        whole = self.total(y, predictions, weights)
        rests = [
            self.total(y[k], predictions[k], None if weights is None else weights[k]) for k in kept
        ]
        moves = np.nan_to_num((whole - np.array(rests)) * (1 - shares) / shares.clip(1e-300))
        return (whole + moves - shares @ moves)[batches]

    def overall(self, rows: Rows, predictions: np.ndarray, choose: Choose) -> float:
        return self.total(rows.target, predictions, rows.weights)


class OneLessAuc(PooledLoss):
    """How often a row of a class is ranked below a row of another."""

    name, wording, tasks = "auc", "share of pairs misranked (1 − AUC)", ("binary", "multiclass")

    def total(self, y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None) -> float:
        from explainer_core.data.class_metrics import mean_auc

        return 1 - mean_auc(y, predictions, weights)


class OneLessConcordance(PooledLoss):
    """How often the row that has the event sooner is given the lower risk."""

    name, tasks = "concordance", ("survival",)
    wording = "share of pairs misranked (1 − concordance)"

    def total(self, y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None) -> float:
        return 1 - self._measured(y, predictions, weights)[0]

    def units(self, rows: Rows) -> Validation:
        return rows.validation

    def of_rows(self, rows: Rows, predictions: np.ndarray, choose: Choose) -> np.ndarray:
        value, influences = self._measured(rows.target, predictions, rows.weights)
        return 1 - value - influences

    def _measured(
        self, y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None
    ) -> tuple[float, np.ndarray]:
        from explainer_core.data.survival.metrics import concordance

        return concordance(_follow_up(y, weights), predictions[:, 0])


class OwnLoss(PooledLoss):
    """A user's function of the target and the predictions: one number, or one for each row."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.name = function, "own"
        called = getattr(function, "__name__", "<lambda>")
        self.wording = "loss" if "<" in called else called.replace("_", " ")

    def total(self, y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None) -> float:
        import numpy as np

        given = predictions[:, 0] if predictions.shape[1] == 1 else predictions
        try:
            values = np.asarray(self._function(y, given), dtype=float)
            if values.shape == y.shape:
                return float(np.average(values, weights=weights))
            if weights is not None:
                return float(self._function(y, given, sample_weight=weights))
            return float(values)
        except Exception as error:
            raise ExplainerError(
                f"The loss function failed ({in_brief(error)}). It must take the target and the "
                "predictions, and return a loss for each row, or one for all with any "
                "sample_weight."
            ) from error
