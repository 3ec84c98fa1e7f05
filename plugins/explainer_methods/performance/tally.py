"""Sums over rows from which every metric follows, so that parts of a table can be added up."""

from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from explainer_core import ExplainerError, Rows

#: The least chance that the log loss counts, as in scikit-learn.
LEAST_CHANCE = np.finfo(float).eps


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


Tally = dict[Any, Any]


def added(tallies: Iterable[Tally]) -> Tally:
    total: Tally = {}
    for tally in tallies:
        total |= {key: total[key] + part if key in total else part for key, part in tally.items()}
    return total


def tally_target(origin: float, rows: Rows, _number: int) -> Tally:
    known = ~np.isnan(rows.target)
    weights = rows.case_weights[known]
    return {
        "rows": int(known.sum()),
        "skipped": int((~known).sum()),
        "weight": weights.sum(),
        "from_origin": weights @ (rows.target[known] - origin),
    }


def tally_errors(shared: Any, rows: Rows, _number: int) -> Tally:
    model, scoring, mean = shared
    if not (known := ~np.isnan(rows.target)).any():
        return {}
    rows = rows if known.all() else rows.take(known)
    scoring = attrs.evolve(scoring, rows=rows)
    predictions = scoring.predictions(model)
    if not np.isfinite(predictions).all():
        raise ExplainerError(
            f"The {model.label} model predicts a gap or an infinite value for some rows, so it "
            "cannot be scored. Give rows that it can predict as data=."
        )
    if model.task != "regression":
        given = scoring.classes(model, predictions)
        return _classes(rows.target.astype(np.intp), given, predictions, rows.case_weights)
    # The model's misses, and those of always guessing the mean.
    misses = np.stack([predictions[:, 0] - rows.target, mean - rows.target])
    return {"squared": misses**2 @ rows.case_weights, "absolute": abs(misses) @ rows.case_weights}


def _classes(
    y: np.ndarray, given: np.ndarray, predictions: np.ndarray, weights: np.ndarray
) -> Tally:
    is_binary = predictions.shape[1] == 1
    chances = np.hstack([1 - predictions, predictions]) if is_binary else predictions
    count, of_truth = chances.shape[1], chances[np.arange(len(y)), y]
    squared = (1 - of_truth) ** 2 if is_binary else (chances**2).sum(axis=1) - 2 * of_truth + 1
    cells = y * count + given
    tally: Tally = {
        "confusion": np.bincount(cells, weights, count**2).reshape(count, count),
        "sizes": np.bincount(y, minlength=count),
        "log_loss": -weights @ np.log(np.clip(of_truth, LEAST_CHANCE, 1)),
        "ruled_out": int((of_truth <= LEAST_CHANCE).sum()),
        "brier": weights @ squared,
    }
    for k in [1] if is_binary else range(count):
        tally["scores", k] = [ScoreCounts.of(chances[:, k], weights * (y == k), weights * (y != k))]
    return tally
