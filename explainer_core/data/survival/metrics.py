"""The metrics of a time to an event: Harrell's concordance, and Brier scores."""

from typing import Any

import numpy as np
import pandas as pd

from explainer_core.base.words import numbers_apart, percent
from explainer_core.data.feature import Feature
from explainer_core.data.metrics import Metrics, Predicted, Scores, Tally, likely
from explainer_core.data.survival.follow_up import FollowUp

#: The integral is exact up to this many rows × times. Past it, it takes even steps.
_CELLS, _STEPS = 2_000_000, (20, 100)
_DRAWN_TIMES = 50


def concordance(
    seen: FollowUp, risks: np.ndarray, folds: np.ndarray | None = None
) -> tuple[float, np.ndarray]:
    """Harrell's, and each row's influence on it. NaN if no pair's order is known.

    With `folds`, only rows of one fold are paired.
    """
    from explainer_core.data.survival.concordance import pairs_of

    right, known = np.zeros((2, len(risks)))
    for own in [slice(None)] if folds is None else (folds == fold for fold in np.unique(folds)):
        part = FollowUp(seen.times[own], seen.events[own], seen.weights[own])
        right[own], known[own] = pairs_of(part, risks[own])
    with np.errstate(all="ignore"):
        size = seen.weights @ known / seen.weights.sum()
        value = seen.weights @ right / (seen.weights @ known)
        # A pair has two rows.
        return float(value), 2 * (right - value * known) / size


def _pairing(rows: Predicted) -> np.ndarray:
    """The sets within which rows are paired: all as one, unless many predictions are tied.

    A refit's baseline is lowest where its fold's is highest, so across folds it would break every
    tie the wrong way.
    """
    is_tied = 2 * len(pd.unique(rows.predictions[:, 0])) < len(rows.y)
    return rows.folds if is_tied and rows.folds is not None else np.zeros(len(rows.y))


class SurvivalMetrics(Metrics):
    def tally(self, rows: Predicted) -> Tally:
        errors, folds = _Errors(rows), _pairing(rows)
        tally: Tally = {
            "ranked": [(rows.y, rows.predictions[:, 0], rows.weights, folds)],
            "brier": errors.at_horizon() @ rows.weights,
        }
        if rows.survival is not None:
            tally |= {"over_time": rows.weights @ errors.over_time(), "edges": [errors.edges]}
        return tally

    def scores(self, tally: Tally, target: Feature) -> Scores:
        y, risks, weights, folds = map(np.concatenate, zip(*tally["ranked"], strict=True))
        ranked = concordance(FollowUp.of(y, weights), risks, folds)[0]
        metrics = {"concordance": (ranked, 0.5), "brier": tally["brier"] / tally["weight"]}
        tables = {}
        if "over_time" in tally:
            edges, (ours, guessed) = tally["edges"][0], tally["over_time"] / tally["weight"]
            metrics["integrated_brier"] = np.array([ours, guessed]) @ np.diff(edges) / edges[-1]
            # At even steps, since the edges may be single rows' times.
            times = np.linspace(0, edges[-1], _DRAWN_TIMES + 1)[1:]
            at = np.searchsorted(edges, times) - 1
            lines = {"time": times, "estimate": ours[at], "baseline": guessed[at]}
            tables["over_time"] = pd.DataFrame(lines)
        if np.isnan(ranked):
            notes = ["No row scored had the event before another, so there is no concordance."]
            return Scores(metrics, "brier", notes, tables)
        return Scores(metrics, "concordance", tables=tables)

    def influences(self, rows: Predicted) -> dict[str, np.ndarray]:
        errors, seen = _Errors(rows), FollowUp.of(rows.y, rows.weights)
        found = {
            "concordance": concordance(seen, rows.predictions[:, 0], _pairing(rows))[1],
            "brier": errors.at_horizon()[0],
        }
        if rows.survival is not None:
            found["integrated_brier"] = errors.over_time()[0] @ np.diff(errors.edges)
            found["integrated_brier"] /= errors.edges[-1]
        return found

    def describe(self, table: pd.DataFrame, scores: Scores, target: Feature) -> list[str]:
        ours, guessed = numbers_apart(*table.loc["brier", ["estimate", "baseline"]])
        brier = f"{ours}, against {guessed} for giving every row the same chance"
        if scores.leading == "brier":
            return [f"has a Brier score of {brier}"]
        ranked = table.loc["concordance"]
        return [
            f"tells which of two rows has the event sooner {percent(ranked['estimate'])} of the "
            f"time{likely(ranked, percent)}, where guessing gives 50%",
            f"That is its concordance of {ranked['estimate']:.3f}.",
            f"Its Brier score at the horizon is {brier}.",
        ]

    def brief(self, table: pd.DataFrame, leading: str) -> str:
        name = "Brier score" if leading == "brier" else leading
        return f"a {name} of {table.loc[leading, 'estimate']:.2f}"


class _Errors:
    """Squared errors of the model and then of Kaplan and Meier's curve, weighted for censoring."""

    def __init__(self, rows: Predicted) -> None:
        whole: Any = rows.whole
        self._rows, self._horizon = rows, whole.schema.task.horizon
        self._seen = FollowUp.of(whole.target, whole.weights)
        times = self._seen.steps.times
        #: The times between which the Brier score is taken to be level.
        self.edges = np.unique([0, *times[times < self._horizon], self._horizon])
        steps = int(np.clip(_CELLS // len(whole), *_STEPS))
        if len(self.edges) > max(steps, _CELLS // len(whole)):
            self.edges = np.linspace(0, self._horizon, steps + 1)

    def at_horizon(self) -> np.ndarray:
        """2 × rows."""
        ours = self._rows.predictions[:, 0]
        both = np.stack([ours, np.full(len(ours), 1 - self._seen.survival(self._horizon))])
        return self._seen.squared_errors(self._rows.y, both, self._horizon)

    def over_time(self) -> np.ndarray:
        """2 × rows × the stretches between `edges`."""
        assert self._rows.survival is not None
        times = (self.edges[1:] + self.edges[:-1]) / 2
        both = np.stack(np.broadcast_arrays(self._rows.survival(times), self._seen.survival(times)))
        return self._seen.squared_errors(self._rows.y[:, None], 1 - both, times)
