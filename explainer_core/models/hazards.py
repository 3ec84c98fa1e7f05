"""Models in which every row's hazard is one baseline times its own factor, as in Cox's."""

from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np

from explainer_core.data.survival.follow_up import FollowUp
from explainer_core.data.weighted import quantile
from explainer_core.models.capabilities import TREES, Lazy
from explainer_core.models.links import CLOGLOG
from explainer_core.models.survival import AtHorizon, SurvivalCurves
from explainer_core.trees.ensemble import TreeEnsemble

#: Stands for no hazard at all, as before a fold's first event, so that the link stays finite.
_LEAST_HAZARD = 1e-12
HAZARD_LINK = attrs.evolve(CLOGLOG, wording="log cumulative hazard of {}")
#: So many quantiles of the scores stand for more rows, when a baseline is matched.
_MATCHED_ROWS = 300


@attrs.frozen(eq=False)
class RiskSets:
    """Efron's terms, one for each event: tied events leave their risk set little by little."""

    seen: FollowUp
    #: Each term's step in time, the share of its ties that has left, and its weight.
    step: np.ndarray
    gone: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(cls, seen: FollowUp) -> RiskSets:
        step = np.sort(seen.steps.of_rows[seen.events & (seen.weights > 0)])
        ties = np.bincount(step)[step]
        gone = (np.arange(len(step)) - np.searchsorted(step, step)) / ties
        return cls(seen, step, gone, seen.steps.events[step] / ties)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """For each term, the weighted sum of a value over the rows that are at risk."""
        seen, values = self.seen, values * self.seen.weights
        staying = np.bincount(seen.steps.of_rows, values)[::-1].cumsum()[::-1]
        ending = np.bincount(seen.steps.of_rows, values * seen.events)
        return staying[self.step] - self.gone * ending[self.step]

    def while_at_risk(self, values: np.ndarray) -> np.ndarray:
        """For each row, the sum of a value over the terms, as far as the row is at risk in them."""
        steps = self.seen.steps
        passed = np.bincount(self.step, values, len(steps.times)).cumsum()
        missed = np.bincount(self.step, values * self.gone, len(steps.times))
        return passed[steps.of_rows] - self.seen.events * missed[steps.of_rows]


def tamed(scores: np.ndarray) -> tuple[np.ndarray, float]:
    """Log hazard ratios less their centre, kept where no sum overflows, and the centre."""
    centre = float(np.median(scores))
    return (scores - centre).clip(-300, 300), centre


@attrs.frozen(eq=False)
class Baseline:
    """The cumulative hazard of a row whose score is `centre`, after each of `times`."""

    times: np.ndarray
    cumulative: np.ndarray
    centre: float

    @classmethod
    def of(cls, seen: FollowUp, scores: np.ndarray) -> Baseline:
        """From each row's log hazard ratio, with Efron's ties, as R's survfit has it."""
        sets, (scores, centre) = RiskSets.of(seen), tamed(scores)
        rises = sets.weight / sets.sums(np.exp(scores))
        return cls(seen.steps.times[sets.step], rises.cumsum(), centre)

    @classmethod
    def matched(cls, seen: FollowUp, scores: np.ndarray) -> Baseline:
        """That with which the rows' mean curve is Kaplan and Meier's.

        Scores that have learnt who leaves early would make the usual baseline too high.
        """
        centre, times = float(np.median(scores)), seen.steps.times[seen.steps.events > 0]
        typical, weights = scores - centre, seen.weights
        if len(scores) > _MATCHED_ROWS:
            shares = (np.arange(_MATCHED_ROWS) + 0.5) / _MATCHED_ROWS
            typical, weights = quantile(typical, shares, weights), np.ones(_MATCHED_ROWS)
        logs = np.linspace(-typical.max() - 20, -typical.min() + 3, 4_000)
        chances = CLOGLOG.inverse(logs[:, None] + typical) @ weights / weights.sum()
        return cls(times, np.exp(np.interp(1 - seen.survival(times), chances, logs)), centre)

    def log_hazard(self, times: Any) -> np.ndarray:
        """What a row's score is added to, for its log cumulative hazard."""
        hazard = np.append(0, self.cumulative)[np.searchsorted(self.times, times, "right")]
        return np.log(np.where(hazard > 0, hazard, _LEAST_HAZARD)) - self.centre


@attrs.frozen(eq=False)
class ProportionalHazards(SurvivalCurves):
    """On the cloglog link a horizon only adds a constant, so trees and terms stay as they are."""

    #: From an encoded matrix to each row's log hazard ratio, any offset included.
    score: Callable[[np.ndarray], np.ndarray]
    baseline: Baseline
    #: The score, offset aside, as trees.
    trees: Lazy[TreeEnsemble] | None = None
    link = HAZARD_LINK

    def survival(
        self, X: np.ndarray, times: np.ndarray, out_of_bag: np.ndarray | None = None
    ) -> np.ndarray:
        sums = np.reshape(self.score(X), (-1, 1)) + self.baseline.log_hazard(times)
        has_begun = times >= self.baseline.times.min(initial=np.inf)
        return 1 - self.link.inverse(sums) * has_begun

    def at(self, horizon: float) -> AtHorizon:
        shift = float(self.baseline.log_hazard(horizon))
        held: dict[Any, Any] = {}
        if self.trees is not None:
            held[TREES] = Lazy(partial(_raised, self.trees, shift))
        return AtHorizon(partial(_shifted, self.score, shift), held)


def _shifted(score: Callable[[np.ndarray], np.ndarray], shift: float, X: np.ndarray) -> np.ndarray:
    return score(X) + shift


def _raised(trees: Lazy[TreeEnsemble], shift: float) -> TreeEnsemble:
    return attrs.evolve(trees(), base=trees().base + shift)
