"""The survival task: the chance of an event by a horizon."""

from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from explainer_core.base.errors import BadCell, ExplainerError
from explainer_core.base.statements import CAUTION, Note
from explainer_core.base.words import counted, listing, percent
from explainer_core.data.feature import Feature, label_of
from explainer_core.data.survival.events import Event
from explainer_core.data.survival.follow_up import FollowUp
from explainer_core.data.survival.metrics import SurvivalMetrics
from explainer_core.data.tasks import Binary, Regression, Task, View
from explainer_core.data.weighted import Weights, part_of

#: The code of the note on a horizon that the user did not give.
HORIZON = "horizon"
_ROUND = np.array([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8])
#: The share of the rows that are still followed at the default horizon, at least.
_FOLLOWED = 1 / 3


class Survival(Task):
    """Its encoded target is the time, with a minus sign where that is censored."""

    name, metrics, smooth_loss = "survival", SurvivalMetrics(), "brier"
    predicts_chances, is_timed = True, True
    prediction_wording, observed_wording = "chance of {}", "share with {}"
    event: Event
    horizon: float

    def __new__(cls, event: Event, horizon: float) -> Self:
        task = super().__new__(cls)
        task.event, task.horizon = event, horizon
        return task

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (self.event, self.horizon)

    @classmethod
    def of(
        cls, frame: pd.DataFrame, time: str, event: str, positive: Any, keep: np.ndarray
    ) -> tuple[Feature, Survival]:
        """The target and the task at its usual horizon, from the rows kept, which have no gap."""
        if event == time:
            raise ExplainerError(
                f"{time!r} cannot be both the time and the event. Name two columns."
            )
        task = cls(Event.of(frame[event][keep], positive), np.nan)
        unsaid = frame[event].isna() & frame[time].notna()
        if len(task.event.column.levels) == 1 and unsaid.any():
            raise ExplainerError(
                f"The event {event!r} is {task.event.counted[0]} or else empty, so no row is known "
                f"to be censored. If a gap means censored, fill it in, or else leave out the "
                f"{counted(int(unsaid.sum()), 'row')} with one."
            )
        target = task.target(frame[time][keep], positive)
        # With the other rows blank, so that an error gives a row's number in the table.
        y = task.read(frame[[time, event]].where(pd.Series(keep, frame.index), axis=0), target)
        return target, cls(task.event, usual_horizon(y[keep]))

    def on(self, frame: pd.DataFrame, target: Feature, horizon: Any, notes: list[str]) -> Survival:
        """The task for the rows that are fitted, at any horizon given. It adds its notes."""
        y = self.read(frame, target)
        seen = FollowUp.of(y)
        is_borne = self.horizon <= seen.times.max() and seen.survival(self.horizon) < 1
        usual = self.horizon if is_borne else usual_horizon(y)
        task = self.at(usual if horizon is None else horizon, y, target)
        notes.append(self._events_note(frame[self.event.name], seen))
        if frame[target.name].dtype.kind == "m":
            notes.append(f"{target.name} and the horizon count days.")
        if horizon is None:
            text = (
                f"The horizon is {target.name} {as_time(usual)}, when "
                f"{percent(seen.at_risk(usual) / len(y))} of the rows are still followed. Set "
                "horizon for another."
            )
            notes.append(Note(text, HORIZON))
        return task

    def _events_note(self, values: pd.Series, seen: FollowUp) -> Note:
        sizes = values[~seen.events].astype(object).map(label_of).value_counts().sort_index()
        others = listing(f"{count:,} with {label}" for label, count in sizes.items())
        text = f"The event is {self.event.wording}, in {counted(int(seen.events.sum()), 'row')}."
        if len(sizes) < 2:
            return Note(f"{text} The other {sizes.sum():,} are censored." if others else text)
        # A competing event ends the follow-up for good, which censoring does not.
        return Note(
            f"{text} The others count as censored: {others}. So the chances are those if no other "
            "kind of event could come first.",
            CAUTION,
        )

    def at(self, horizon: Any, y: np.ndarray, target: Feature) -> Survival:
        """The task at another horizon, if these rows' follow-up can bear it."""
        if isinstance(horizon, bool) or not isinstance(horizon, Real) or not float(horizon) > 0:
            raise ExplainerError(f"horizon must be a time above zero, not {horizon!r}.")
        seen = FollowUp.of(y)
        if not seen.events.any():
            raise ExplainerError(
                f"There is no event: no row that can be used has {self.event.wording}. Add rows "
                "that had it, or exclude the columns whose gaps leave them out."
            )
        first, last = seen.times[seen.events].min(), seen.times.max()
        if not first <= horizon <= last:
            if horizon > last:
                where, limit = "past the follow-up, which ends", last
            else:
                where, limit = "before the first event,", first
            raise ExplainerError(
                f"The horizon {as_time(horizon)} is {where} at {target.name} {as_time(limit)}. "
                f"Give one from {as_time(first)} to {as_time(last)}, such as "
                f"{as_time(usual_horizon(y))}."
            )
        return Survival(self.event, float(horizon))

    def target(self, values: pd.Series, positive: Any) -> Feature:
        target = Feature.of(values)
        if target.kind not in ("number", "integer"):
            raise ExplainerError(
                f"With an event, the target is the time that each row was followed, and "
                f"{target.name!r} holds {'categories' if target.is_category else 'dates'}. Give a "
                "length of time, such as the days from the start to the end."
            )
        if values.nunique() < 2:
            raise ExplainerError(
                f"Every row has the same {target.name}. Explain {self.event.name!r} itself as the "
                "target, with no event."
            )
        return target

    def columns(self, target: Feature) -> tuple[str, ...]:
        return target.name, self.event.name

    def read(self, frame: pd.DataFrame, target: Feature) -> np.ndarray:
        times = target.encode(frame[target.name])
        if (is_negative := times < 0).any():
            raise BadCell(
                f"A time cannot be negative, but {target.name!r} in",
                int(is_negative.argmax()) + 1,
                f" is {as_time(times[is_negative][0])}. Correct it or leave the row out.",
            )
        return abs(times) * (2 * self.event.encode(frame[self.event.name]) - 1)

    def truth(self, y: np.ndarray, target: Feature, weights: Weights = None) -> np.ndarray:
        values, known = np.full(len(y), np.nan), ~np.isnan(y)
        if known.any():
            seen = FollowUp.of(y[known], part_of(weights, known))
            values[known] = seen.pseudo_values(self.horizon)
        return values[:, None]

    def evidence(self, y: np.ndarray, target: Feature, weights: Weights = None) -> np.ndarray:
        """Log-rank scores, scaled to the change in the chance that proportional hazards give."""
        seen = FollowUp.of(y, weights)
        left, rate = seen.survival(self.horizon), np.average(seen.events, weights=weights)
        if not 0 < left < 1:
            return self.truth(y, target, weights)
        return 1 - left - left * np.log(left) / rate * seen.log_rank_scores()[:, None]

    def subject(self, target: Feature) -> str:
        return f"{self.event.wording} by {target.name} {as_time(self.horizon)}"

    def outcome(self, target: Feature) -> str:
        return f"the risk of {self.event.wording}"

    def describe(self, encoded: float, target: Feature) -> str:
        ending = "censored" if np.signbit(encoded) else f"with {self.event.wording}"
        return f"{target.describe(abs(encoded))}, {ending}"

    def strata(self, y: np.ndarray) -> np.ndarray | None:
        is_censored = np.signbit(y)
        return (~is_censored).astype(np.intp) if is_censored.any() else None

    def settled(self, y: np.ndarray) -> np.ndarray:
        return (abs(y) >= self.horizon) | ((y >= 0) & ~np.signbit(y))

    def views(self, y: np.ndarray, target: Feature) -> list[View]:
        seen, name = FollowUp.of(y), self.event.name
        # A censored time often follows from the day of entry, and tells nothing of the event.
        return [
            View(Binary(), Feature(name, "category", (False, True)), 1.0 * seen.events),
            View(Regression(), target, np.where(seen.events, seen.times, np.nan)),
        ]


def usual_horizon(y: np.ndarray) -> float:
    """A round time at which a third of the rows are still followed, or else half the events in."""
    seen = FollowUp.of(y)
    ended = seen.times[seen.events] if seen.events.any() else seen.times
    time = max(
        np.quantile(seen.times, 1 - _FOLLOWED, method="lower"),
        np.quantile(ended, 0.5, method="lower"),
    )
    if (time == seen.times.max() and seen.events[seen.times == time].all()) or time == 0:
        # By then every row has had the event, or none has been followed.
        between = seen.times[(seen.times > 0) & (seen.times < seen.times.max())]
        if not len(between):
            time = seen.times.max()
        elif time == 0:
            time = between.min()
        else:
            time = between.max()
    for steps in (_ROUND, np.arange(10, 100) / 10):
        rounds = [float(f"{step}e{np.floor(np.log10(time)):.0f}") for step in steps]
        below = max((own for own in rounds if own <= time), default=time)
        # Rounding must not cost most of the events, as it can where times are close or coarse.
        if 2 * (ended <= below).sum() >= (ended <= time).sum() > 0:
            return float(below)
    above = (float(f"{time + 10 ** (np.floor(np.log10(time)) - n) / 2:.{n + 1}g}") for n in (1, 2))
    return next((own for own in above if time <= own < seen.times.max()), float(time))


def as_time(value: Any) -> str:
    """A time as it reads in a sentence."""
    return f"{float(value):,.10g}"
