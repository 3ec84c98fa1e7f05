"""What some rows' times say with no model: Kaplan and Meier's curve, and what follows from it."""

from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd

from explainer_core.data.weighted import Weights


class Steps(NamedTuple):
    """At each distinct time, the weight that is still followed, that has the event, and is lost."""

    times: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    censored: np.ndarray
    #: The step of each row.
    of_rows: np.ndarray


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Zero where there is no whole, and never past 1 by rounding."""
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0).clip(0, 1)


@attrs.frozen(eq=False, slots=False)
class FollowUp:
    """Each row's time, and whether the event ended it. At a tie, events come before censoring."""

    times: np.ndarray
    events: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, weights: Weights = None) -> FollowUp:
        """From a survival task's encoded target, in which a censored time has a minus sign."""
        return cls(abs(y), ~np.signbit(y), np.ones(y.shape) if weights is None else weights)

    @cached_property
    def order(self) -> np.ndarray:
        """The rows' positions in time order."""
        return np.lexsort([~self.events, self.times])

    @cached_property
    def steps(self) -> Steps:
        times, which = np.unique(self.times, return_inverse=True)
        events = np.bincount(which, self.weights * self.events)
        censored = np.bincount(which, self.weights * ~self.events)
        return Steps(times, (events + censored)[::-1].cumsum()[::-1], events, censored, which)

    def survival(self, times: Any) -> np.ndarray:
        """Kaplan and Meier's chance of being free of the event after each time."""
        return np.append(1, (1 - self._hazards).cumprod())[self._passed(times, "right")]

    def at_risk(self, times: Any) -> np.ndarray:
        """The weight of the rows that are still followed at each time."""
        return np.append(self.steps.at_risk, 0)[self._passed(times, "left")]

    def reaches(self, time: float) -> bool:
        """Whether the curve is known there: a row is still followed, or none is left to be."""
        return bool(self.times.max() >= time or self.survival(time) == 0)

    def log_rank_scores(self) -> np.ndarray:
        """Each row's event less the events expected of it, by Nelson and Aalen's hazard."""
        return self.events - self._hazards.cumsum()[self.steps.of_rows]

    def expected_ranks(self) -> np.ndarray:
        """Peto's ranks of the times. A censored row gets the mean of those that it may yet take."""
        after = self.survival(self.times)
        before = np.append(1, self.survival(self.steps.times))[self.steps.of_rows]
        return len(after) * (1 - np.where(self.events, before + after, after) / 2) + 0.5

    def log_errors(self, units: np.ndarray) -> np.ndarray:
        """At each step, the standard error of the log of the curve, with a number for each unit.

        It is the infinitesimal jackknife, which for single rows of equal weight is Greenwood's.
        """
        steps, order = self.steps, self.order
        left = steps.censored + np.append(steps.at_risk[1:], 0)
        jumps = np.divide(1, left, out=np.zeros(len(left)), where=left > 0)
        owed = (self._hazards * jumps).cumsum()
        step, weights = steps.of_rows[order], self.weights[order]
        # A unit's influence is what its ended rows have settled, less `owed` for each that stays.
        settles = weights * (self.events[order] * jumps[step] - owed[step])
        by_unit = pd.DataFrame({"settles": settles, "weights": weights}).groupby(units[order])
        settled, gone = by_unit.cumsum().to_numpy().T
        staying = by_unit["weights"].transform("sum").to_numpy() - gone
        after = np.array([settled**2, settled * staying, staying**2])
        settled, staying = settled - settles, staying + weights
        changes = after - [settled**2, settled * staying, staying**2]
        squares, products, stays = (np.bincount(step, own).cumsum() for own in changes)
        return np.sqrt((squares - 2 * owed * products + owed**2 * (stays - stays[-1])).clip(0))

    def pseudo_values(self, horizon: float) -> np.ndarray:
        """Each row's part in Kaplan and Meier's chance of the event by the horizon.

        With no censoring they are 1 and 0. Their mean is that chance, and they give Greenwood's
        standard error. In a group of rows with the same hazard they average to it too, however
        that group was censored.
        """
        steps = self.steps
        hazards = self._hazards * (steps.times <= horizon)
        before = np.append(1, (1 - hazards).cumprod())
        after = np.append((1 - hazards)[:0:-1].cumprod()[::-1], 1)
        # How far the curve would fall if one more of all the rows had the event at each step.
        pull = before[:-1] * after * steps.at_risk[0] / np.where(steps.at_risk, steps.at_risk, 1)
        own = (self.events & (self.times <= horizon)) * pull[steps.of_rows]
        return 1 - before[-1] + own - (pull * hazards).cumsum()[steps.of_rows]

    def squared_errors(self, y: np.ndarray, chances: np.ndarray, times: Any) -> np.ndarray:
        """Graf's terms of the Brier score, for any rows that are censored as these are.

        A row that was lost before a time counts nothing there, and the others stand in for it.
        """
        own = FollowUp.of(y)
        has_ended = own.events & (own.times <= times)
        by_event, by_then = self._inverse_stay(own.times), self._inverse_stay(times)
        weights = np.where(has_ended, by_event, by_then * (own.times >= times))
        return weights * (has_ended - chances) ** 2

    @cached_property
    def _hazards(self) -> np.ndarray:
        return share(self.steps.events, self.steps.at_risk)

    @cached_property
    def _inverse_stays(self) -> np.ndarray:
        steps = self.steps
        left = steps.censored + np.append(steps.at_risk[1:], 0)
        stays = np.append(1, (1 - share(steps.censored, left)).cumprod())
        # Past the last row that was followed, a weight stays what it was.
        return 1 / np.maximum(stays, stays[stays > 0][-1])

    def _inverse_stay(self, times: Any) -> np.ndarray:
        """One over the chance of not being censored before each time."""
        return self._inverse_stays[self._passed(times, "left")]

    def _passed(self, times: Any, side: Any) -> np.ndarray:
        return np.searchsorted(self.steps.times, times, side)
