"""Grambsch and Therneau's test that each effect is constant in time, as R's cox.zph has it."""

from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np
from scipy import special

from explainer_core.data.intervals import standard_errors
from explainer_core.data.survival.follow_up import FollowUp
from explainer_core.linear.bases import learnt
from explainer_core.linear.cox.model import CoxModel
from explainer_core.linear.scoring import gram, inverse_of
from explainer_core.linear.terms import Variable

#: A direction with less information than this for each event has none.
_NO_INFORMATION = 1e-8
_FEWEST_TIMES_FOR_A_CURVE = 8


class Trend(NamedTuple):
    """A score test of a trend in some coefficients."""

    statistic: float
    df: int
    p_value: float
    #: Roughly the sd over the events of the log hazard ratio for one sd of the columns.
    size: float


class Course(NamedTuple):
    """A term's effect: its coefficient, or with several columns a multiple of the fitted one."""

    constant: float
    #: The scaled Schoenfeld residual of each event, in the order of the rows.
    residuals: np.ndarray
    #: A smooth of those at each distinct time of an event, and its standard error.
    curve: np.ndarray
    se: np.ndarray


@attrs.frozen(eq=False, slots=False)
class Proportionality:
    """Tests and curves of how a Cox model's effects change over time."""

    model: CoxModel

    @cached_property
    def events(self) -> np.ndarray:
        """The positions of the rows that had the event."""
        return np.flatnonzero(self._seen.events)

    @cached_property
    def times(self) -> np.ndarray:
        """The distinct times of those."""
        return np.unique(self._seen.times[self.events])

    def trend(self, columns: slice | np.ndarray) -> Trend:
        pull, information, variance = self._trends
        pull, weight = pull[columns], self._seen.steps.events.sum()
        sizes, axes = np.linalg.eigh(information[columns][:, columns])
        kept = sizes > _NO_INFORMATION * weight
        whitener, df = axes[:, kept] / np.sqrt(sizes[kept]), int(kept.sum())
        pull, variance = pull @ whitener, whitener.T @ variance[columns][:, columns] @ whitener
        if not df:
            return Trend(0.0, 0, 1.0, 0.0)
        statistic = float(pull @ np.linalg.pinv(variance, 1e-10, hermitian=True) @ pull)
        size = np.sqrt(max(pull @ pull - np.trace(variance), 0) / weight)
        return Trend(statistic, df, float(special.chdtrc(df, statistic)), float(size))

    def courses(self, spans: list[slice]) -> list[Course]:
        """For terms with these columns. Each allows for the others, as in R."""
        fit, scale = self.model.fit, self.model.design.scale
        folding, constants = np.zeros((len(scale), len(spans))), np.ones(len(spans))
        for at, span in enumerate(spans):
            folding[span, at] = fit.coefficients[span]
            if span.stop - span.start == 1:
                folding[span, at] = scale[span]
                constants[at] = (fit.coefficients / scale)[span.start]
        weights = self._seen.weights[self.events]
        information = folding.T @ fit.likelihood.information() @ folding / weights.sum()
        variance = inverse_of(information)
        residuals = fit.likelihood.schoenfeld()[self.events] @ folding @ variance + constants
        basis, which = self._basis(), np.searchsorted(self.times, self._seen.times[self.events])
        spread = np.linalg.pinv(gram(basis[which], weights))
        hat = spread @ basis[which].T * weights
        sandwich, courses = self.model.sandwich, []
        for at, own in enumerate(residuals.T):
            covariance = spread * variance[at, at]
            if sandwich.units is not None:
                influences = np.zeros((len(sandwich.units), len(hat)))
                influences[self.events] = (hat * (own - constants[at])).T
                totals = sandwich.totals(influences)
                covariance = totals.T @ totals
            se = standard_errors(basis, covariance)
            courses.append(Course(float(constants[at]), own, basis @ (hat @ own), se))
        return courses

    @property
    def _seen(self) -> FollowUp:
        return self.model.fit.likelihood.seen

    @cached_property
    def _clock(self) -> np.ndarray:
        """Time as Kaplan and Meier's share with the event before each step, standardised."""
        seen = FollowUp.of(self.model.rows.target)
        clock = np.append(0, 1 - seen.survival(seen.steps.times[:-1]))
        clock -= clock[seen.steps.of_rows[self.events]].mean()
        return clock / (clock[seen.steps.of_rows[self.events]].std() or 1)

    @cached_property
    def _trends(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each column times the clock: the score, its information and its variance."""
        fit, sandwich, clock = self.model.fit, self.model.sandwich, self._clock
        across = fit.likelihood.information(clock)
        along = fit.spread @ across
        information = fit.likelihood.information(clock**2) - across @ along
        scores = fit.likelihood.score_residuals(clock) - fit.likelihood.score_residuals() @ along
        if sandwich.units is None:
            return scores.sum(axis=0), information, information
        totals = sandwich.totals(scores)
        return scores.sum(axis=0), information, totals.T @ totals

    def _basis(self) -> np.ndarray:
        clock = self._clock[np.searchsorted(self._seen.steps.times, self.times)]
        if len(clock) >= _FEWEST_TIMES_FOR_A_CURVE:
            clock = learnt(Variable("time", "ns", 3), clock)(clock)
        return np.column_stack([np.ones(len(clock)), clock])
