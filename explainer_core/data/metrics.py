"""Each task's metrics, from sums over rows, so that parts of a table can be added up."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import special

from explainer_core.base.statements import Claim
from explainer_core.base.words import counted, listing, numbers_apart
from explainer_core.data.feature import Feature
from explainer_core.data.losses import Brier, Choose

#: The least chance that the log loss counts, as in scikit-learn.
LEAST_CHANCE = np.finfo(float).eps
_ROC_POINTS = 80


@attrs.frozen(eq=False)
class ScoreCounts:
    """The weight of one class's rows, and of the rest, at each distinct score in rising order."""

    scores: np.ndarray
    inside: np.ndarray
    outside: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> "ScoreCounts":
        distinct, which = np.unique(scores, return_inverse=True)
        return cls(distinct, np.bincount(which, inside), np.bincount(which, outside))

    @classmethod
    def joined(cls, parts: list["ScoreCounts"]) -> "ScoreCounts":
        fields = zip(*map(attrs.astuple, parts), strict=True)
        return parts[0] if len(parts) == 1 else cls.of(*map(np.concatenate, fields))

    def roc(self) -> tuple[np.ndarray, np.ndarray]:
        """The false and true positive rates as the threshold falls. NaN if a side has no row."""
        false, true = (np.append(0, side[::-1].cumsum()) for side in (self.outside, self.inside))
        with np.errstate(invalid="ignore"):
            return false / false[-1], true / true[-1]

    def auc(self) -> float:
        false, true = self.roc()
        return float(np.trapezoid(true, false))


#: Sums by name. A list is joined to another where a number is added.
Tally = dict[Any, Any]


def added(tallies: Iterable[Tally]) -> Tally:
    """The sums of several parts of a table, as one."""
    total: Tally = {}
    for tally in tallies:
        total |= {key: total[key] + part if key in total else part for key, part in tally.items()}
    return total


@attrs.frozen
class Scores:
    #: Each metric's value, and that of a plain guess.
    metrics: dict[str, Any]
    sentences: list[str]
    notes: list[str] = attrs.Factory(list)
    tables: dict[str, pd.DataFrame] = attrs.Factory(dict)
    printed: tuple[str, ...] = ("table",)


@attrs.frozen
class Metrics(ABC):
    #: The metric by which models are ranked.
    leading: str
    higher_is_better: bool

    @abstractmethod
    def tally(
        self,
        y: np.ndarray,
        predictions: np.ndarray,
        weights: np.ndarray,
        mean: float,
        choose: Choose,
    ) -> Tally:
        """The sums of some rows. `mean` is that of the target over all the rows."""

    @abstractmethod
    def scores(self, tally: Tally, target: Feature, label: str, source: str) -> Scores:
        """From the sums, with `rows` and `weight`, for the model of this label."""


class NumberMetrics(Metrics):
    def tally(
        self,
        y: np.ndarray,
        predictions: np.ndarray,
        weights: np.ndarray,
        mean: float,
        choose: Choose,
    ) -> Tally:
        # The model's misses, and those of always guessing the mean.
        misses = np.stack([predictions[:, 0] - y, mean - y])
        return {"squared": misses**2 @ weights, "absolute": abs(misses) @ weights}

    def scores(self, tally: Tally, target: Feature, label: str, source: str) -> Scores:
        name, count, notes = target.name, tally["rows"], []
        mse = tally["squared"] / tally["weight"]
        unexplained = mse / mse[1] if mse[1] > 0 else np.full(2, np.nan)
        metrics = {
            "mse": mse,
            "rmse": np.sqrt(mse),
            "mae": tally["absolute"] / tally["weight"],
            "r2": 1 - unexplained,
            "variance_explained": 100 * (1 - unexplained * (count - 1) / count),
        }
        if np.isnan(unexplained[0]):
            notes.append(f"{name} is the same in every row scored, so r2 is undefined.")
            verdict = f"is scored on one value of {name}"
        elif unexplained[0] < 1:
            verdict = f"explains {1 - unexplained[0]:.1%} of the variance of {name}"
        else:
            verdict = f"predicts {name} no better than its mean does"
        ours, guessed = numbers_apart(*metrics["rmse"])
        sentence = (
            f"The {label} model {verdict} ({source}), with a root mean squared error of {ours} "
            f"against {guessed} for always guessing the mean."
        )
        return Scores(metrics, [Claim(sentence, "skill", evidence=source)], notes)


class ClassMetrics(Metrics):
    def tally(
        self,
        y: np.ndarray,
        predictions: np.ndarray,
        weights: np.ndarray,
        mean: float,
        choose: Choose,
    ) -> Tally:
        y, chances = y.astype(np.intp), as_chances(predictions)
        count, of_truth = chances.shape[1], chances[np.arange(len(y)), y]
        cells = y * count + choose(predictions)
        tally: Tally = {
            "confusion": np.bincount(cells, weights, count**2).reshape(count, count),
            "sizes": np.bincount(y, minlength=count),
            "log_loss": -weights @ np.log(np.clip(of_truth, LEAST_CHANCE, 1)),
            "ruled_out": int((of_truth <= LEAST_CHANCE).sum()),
            "brier": weights @ Brier().by_row(y, predictions, choose),
        }
        for k in range(count)[-predictions.shape[1] :]:
            counts = ScoreCounts.of(chances[:, k], weights * (y == k), weights * (y != k))
            tally["scores", k] = [counts]
        return tally

    def scores(self, tally: Tally, target: Feature, label: str, source: str) -> Scores:
        names = np.array(target.labels)
        confusion = tally["confusion"] / tally["weight"]
        shares, right = tally["confusion"].sum(axis=1) / tally["weight"], np.diag(confusion)
        outputs = [k for k in range(len(names)) if ("scores", k) in tally]
        scores = {k: ScoreCounts.joined(tally["scores", k]) for k in outputs}
        with np.errstate(invalid="ignore"):
            classes = pd.DataFrame(
                {
                    "class": names,
                    "n_rows": tally["sizes"],
                    "error_rate": 1 - right / shares,
                    "recall": right / shares,
                    "precision": right / confusion.sum(axis=0),
                    "auc": np.resize([counts.auc() for counts in scores.values()], len(names)),
                }
            )
        present, auc = shares > 0, classes["auc"].mean()
        error = np.array([(confusion - np.diag(right)).sum(), 1 - shares.max()])
        metrics = {
            "error_rate": error,
            "accuracy": 1 - error,
            "balanced_accuracy": (classes["recall"].mean(), 1 / present.sum()),
            "auc": (auc, 0.5),
            "log_loss": (tally["log_loss"] / tally["weight"], special.entr(shares).sum()),
            "brier": (tally["brier"] / tally["weight"], shares[outputs] @ (1 - shares[outputs])),
        }
        verdict = (
            f"The {label} model gets {target.name} wrong for {error[0]:.1%} of rows ({source}), "
            f"against {error[1]:.1%} for always guessing {names[shares.argmax()]}"
        ) + ("." if np.isnan(auc) else f", and its AUC is {auc:.3f}.")
        sentences: list[str] = [Claim(verdict, "skill", evidence=source)]
        worst = classes.loc[classes["recall"].idxmin()]
        if worst["recall"] < 1 and present.sum() > 1:
            found = f"{worst['recall']:.1%} of its rows found"
            sentences.append(f"The hardest class is {worst['class']}, with {found}.")
        roc = pd.concat([_roc(names[k], counts) for k, counts in scores.items()], ignore_index=True)
        return Scores(
            metrics,
            sentences,
            _class_notes(names[~present], tally["ruled_out"]),
            {"classes": classes, "roc": roc.dropna()},
            ("table", "classes") if len(outputs) > 1 else ("table",),
        )


def as_chances(values: np.ndarray) -> np.ndarray:
    """A column for each class, where there is only one for the second of two."""
    values = values.reshape(len(values), -1)
    return np.hstack([1 - values, values]) if values.shape[1] == 1 else values


def _class_notes(absent: np.ndarray, ruled_out: int) -> list[str]:
    notes = [f"No row scored is {listing(absent, last='or')}."] if len(absent) else []
    if ruled_out:
        notes.append(
            f"The true class of {counted(ruled_out, 'row')} was given no chance at all, which "
            "inflates the log loss. The Brier score is the steadier measure."
        )
    return notes


def _roc(name: str, counts: ScoreCounts) -> pd.DataFrame:
    """The curve at points evenly spread along its length, and the corners before them."""
    false, true = counts.roc()
    steps = np.searchsorted(false + true, np.linspace(0, 2, _ROC_POINTS) - 1e-9)
    at = np.unique(np.clip([steps - 1, steps], 0, len(true) - 1))
    return pd.DataFrame(
        {"class": name, "false_positive_rate": false[at], "true_positive_rate": true[at]}
    )
