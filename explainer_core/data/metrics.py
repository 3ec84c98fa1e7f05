"""What a task's metrics must give: sums over rows, so that parts of a table can be added up."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
import numpy as np
import pandas as pd

from explainer_core.data.feature import Feature
from explainer_core.data.intervals import margin
from explainer_core.data.weighted import mean

if TYPE_CHECKING:
    from explainer_core.data.rows import Rows

#: Sums by name. A list is joined to another where a number is added.
Tally = dict[Any, Any]


def added(tallies: Iterable[Tally]) -> Tally:
    """The sums of several parts of a table, as one."""
    total: Tally = {}
    for tally in tallies:
        total |= {key: total[key] + part if key in total else part for key, part in tally.items()}
    return total


@attrs.frozen(eq=False, kw_only=True)
class Predicted:
    """Some rows' targets beside their predictions."""

    y: np.ndarray
    #: Rows × outputs.
    predictions: np.ndarray
    weights: np.ndarray
    #: The mean target over all the rows, of which these may be a part.
    mean: float
    #: What each row would be given with no feature: that mean, or its share by any offset.
    guess: np.ndarray
    #: The position of the class that each row is given, if there are classes.
    classes: np.ndarray
    #: All the rows, of which these may be a part.
    whole: Rows
    #: From times to rows × times, for a model with survival curves.
    survival: Callable[[np.ndarray], np.ndarray] | None = None
    #: Which refit predicts each row, where they are cross-validated.
    folds: np.ndarray | None = None

    def average(self, values: np.ndarray) -> Any:
        return mean(values, self.weights)


@attrs.frozen
class Scores:
    """A model's metrics on some rows."""

    #: Each metric's value, and that of a plain guess.
    metrics: dict[str, Any]
    #: The metric that suits these rows best.
    leading: str
    notes: list[str] = attrs.Factory(list)
    tables: dict[str, pd.DataFrame] = attrs.Factory(dict)
    printed: tuple[str, ...] = ("table",)


class Metric(NamedTuple):
    """How a metric reads, and which values it can take."""

    wording: str
    higher_is_better: bool
    least: float = 0.0
    most: float = np.inf
    #: Whether it can rank models. One that a cut-off trades against another cannot.
    ranks: bool = True

    def limits(self, estimate: float, se: float, df: float, level: float) -> tuple[float, float]:
        """Within its range: Wilson's for a share, else on the log of the way to its bound."""
        t = margin(1, level, max(df, 1))
        if (self.least, self.most) == (0, 1):
            spread = estimate * (1 - estimate)
            count = spread / se**2 if min(spread, se) > 1e-12 else df + 1
            half = t * np.sqrt(count * max(spread, 0) + t**2 / 4)
            lower, upper = (count * estimate + t**2 / 2 + np.array([-half, half])) / (count + t**2)
            return min(max(lower, 0.0), estimate), max(min(upper, 1.0), estimate)
        bound = self.least if np.isfinite(self.least) else self.most
        with np.errstate(all="ignore"):
            ends = (estimate - bound) * np.exp(np.array([-t, t]) * se / (estimate - bound))
        lower, upper = np.sort(bound + ends) if estimate != bound else (bound, bound)
        return lower, upper


#: By the name that tables give it.
METRICS = {
    "mse": Metric("mean squared error", False),
    "rmse": Metric("root mean squared error", False),
    "mae": Metric("mean absolute error", False),
    "r2": Metric("R²", True, -np.inf, 1),
    "variance_explained": Metric("percent of variance explained", True, -np.inf, 100),
    "deviance": Metric("mean Poisson deviance", False),
    "deviance_explained": Metric("share of deviance explained", True, -np.inf, 1),
    "error_rate": Metric("error rate", False, 0, 1),
    "accuracy": Metric("accuracy", True, 0, 1),
    "balanced_accuracy": Metric("balanced accuracy", True, 0, 1),
    "auc": Metric("AUC", True, 0, 1),
    "log_loss": Metric("log loss", False),
    "brier": Metric("Brier score", False),
    "precision": Metric("precision", True, 0, 1, False),
    "recall": Metric("recall", True, 0, 1, False),
    "lift": Metric("lift", True, ranks=False),
    "ks": Metric("KS", True, 0, 1, False),
    "concordance": Metric("concordance", True, 0, 1),
    "integrated_brier": Metric("integrated Brier score", False),
}


class Metrics(ABC):
    """The metrics of one kind of target."""

    @abstractmethod
    def tally(self, rows: Predicted) -> Tally:
        """The sums of some rows."""

    @abstractmethod
    def scores(self, tally: Tally, target: Feature) -> Scores:
        """From the sums, with `rows` and `weight`."""

    @abstractmethod
    def influences(self, rows: Predicted) -> dict[str, np.ndarray]:
        """For each metric a value a row, whose mean has the metric's standard error."""

    def least_limits(
        self, rows: Predicted, scores: Scores, level: float, scale: float
    ) -> dict[str, tuple[float, float]]:
        """What an interval must hold where influences fail. `scale` multiplies standard errors."""
        return {}

    @abstractmethod
    def describe(self, table: pd.DataFrame, scores: Scores, target: Feature) -> list[str]:
        """What "the model" does, and then further sentences. The table is indexed by metric."""

    @abstractmethod
    def brief(self, table: pd.DataFrame, leading: str) -> str:
        """The headline figure in a few words, such as "an AUC of 0.84"."""


def ratio_influence(rows: Predicted, above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """That of one mean over another."""
    with np.errstate(all="ignore"):
        size = rows.average(below)
        return (above - rows.average(above) / size * below) / size


def likely(score: pd.Series, write: Callable[[float], str]) -> str:
    """A score's interval in brackets, unless it rounds to nothing."""
    lower, upper = score["lower"], score["upper"]
    is_in_words = " " in write(score["estimate"])  # Such as "over 99.99%".
    if not np.isfinite(lower + upper) or write(lower) == write(upper) or is_in_words:
        return ""
    return f" (likely between {write(max(lower, 0))} and {write(upper)})"
