"""What goes wrong with a time to an event: an event not named, and features on the same clock."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from explainer_core import Claim, Rows
from explainer_core.base import listing
from explainer_core.data import FollowUp, words_of

_TIME_WORDS = {"time", "futime", "stime", "survtime", "followup", "follow", "survival"}
#: These name a follow-up only in a target. As features they are too often known from the start.
_SPAN_WORDS = {
    *("duration", "tenure", "days", "weeks", "months", "years", "hours"),
    *("os", "pfs", "rfs", "dfs"),
}
_EVENT_WORDS = {
    *("status", "fustat", "event", "delta", "cens", "censor", "censored", "death", "dead"),
    *("died", "relapse", "recurrence", "failed", "churn", "churned"),
}
#: The words that may stand beside those. Any other, as in marital_status, means something else.
_FILLERS = {"is", "to", "in", "up", "fu", "surv", "vital", "observed", "indicator", "flag"}
_VOCABULARY = _TIME_WORDS | _SPAN_WORDS | _EVENT_WORDS | _FILLERS
_ENDINGS = {"censored", "alive", "dead", "died", "death", "deceased", "true", "yes"}
#: The rows that would lie beyond their own time by chance, and the share of them that may.
_EXPECTED_BEYOND, _SLIPS = 12, 0.03
#: The share of the events at which a later time must be that very time.
_SHARED_ENDS = 0.1


def unnamed_event(rows: Rows) -> Iterator[tuple[str, Claim]]:
    """A table of times and events, of which one is explained as though it stood alone."""
    schema, source = rows.schema, rows.source
    target = schema.target.name
    if schema.task.is_timed or source is None or target not in source or schema.offsets:
        return
    if _is_time(source[target], _TIME_WORDS | _SPAN_WORDS):
        if event := next((name for name in source if _is_event(source[name])), None):
            text = (
                f"{event} seems to say whether each {target} ended in an event or was cut short. "
                f"If so, set event to {event}: as it is, a {target} that was cut short counts as "
                "complete, which biases every finding."
            )
            yield "censoring", Claim(text, "caution", [event])
    elif _is_event(source[target]):
        times = (name for name in schema.names if name in source and name != schema.order_by)
        if time := next((name for name in times if _is_time(source[name], _TIME_WORDS)), None):
            text = (
                f"{time} may be how long each row was followed for {target}, which is known only "
                f"afterwards. If so, make {time} the target and set event to {target}."
            )
            yield "censoring", Claim(text, "caution", [time])


def _is_named(values: pd.Series, words: set[str]) -> bool:
    own = set(words_of(str(values.name)))
    return own <= _VOCABULARY and not own.isdisjoint(words)


def _is_time(values: pd.Series, words: set[str]) -> bool:
    if not _is_named(values, words) or values.dtype.kind not in "iufm":
        return False
    return values.nunique() > 12 and (values.dtype.kind == "m" or values.min() >= 0)


def _is_event(values: pd.Series) -> bool:
    if not _is_named(values, _EVENT_WORDS):
        return False
    kinds = set(values.dropna().unique())
    is_coded = kinds <= {0, 1, 2, 3} or any(str(kind).casefold() in _ENDINGS for kind in kinds)
    return 2 <= len(kinds) <= 4 and is_coded


def same_clock(rows: Rows) -> Iterator[tuple[str, Claim]]:
    """Features that are bound by each row's own time, and so were not known at its start."""
    if not rows.schema.task.is_timed:
        return
    seen, time = FollowUp.of(rows.target), rows.schema.target.name
    sooner, later = [], []
    for feature, values in zip(rows.schema.features, rows.X.T, strict=False):
        known = ~np.isnan(values)
        own, times, events = values[known], seen.times[known], seen.events[known]
        if feature.kind not in ("number", "integer") or not events.any() or own.min() < 0:
            continue
        if _never_exceeds(own, times):
            sooner.append(feature.name)
        # A planned end of the follow-up is known from the start, but no event falls on it.
        elif _never_exceeds(times, own) and np.mean((own == times)[events]) >= _SHARED_ENDS:
            later.append(feature.name)
    late = " Late entry biases the chances even then, as every row counts as followed from 0."
    for names, side, other in ((sooner, "above", late), (later, "below", "")):
        if names:
            are, kind, them = ("are", "times", "them") if names[1:] else ("is", "a time", "it")
            text = (
                f"{listing(names)} {are} hardly ever {side} a row's own {time}, like {kind} on "
                "the same clock. What is not known when the follow-up starts gives the outcome "
                f"away, so leave {them} out.{other}"
            )
            yield "same_clock", Claim(text, "caution", names)


def ended_records(rows: Rows) -> Iterator[tuple[str, Claim]]:
    """Features such as a visit's, which are missing just where the follow-up had ended by then."""
    if not rows.schema.task.is_timed:
        return
    times, names = FollowUp.of(rows.target).times, []
    for name, values in zip(rows.schema.names, rows.X.T, strict=False):
        gaps = np.isnan(values)
        is_mixed = min(gaps.sum(), (~gaps).sum()) >= _EXPECTED_BEYOND
        if is_mixed and np.quantile(times[gaps], 1 - _SLIPS) < np.quantile(times[~gaps], _SLIPS):
            names.append(name)
    if names:
        are, them = ("are", "them") if names[1:] else ("is", "it")
        text = (
            f"{listing(names)} {are} missing just where {rows.schema.target.name} is short, as "
            "what is recorded during the follow-up would be. That gives the outcome away, so "
            f"leave {them} out."
        )
        yield "leak", Claim(text, "caution", names)


def _never_exceeds(values: np.ndarray, bounds: np.ndarray) -> bool:
    """Whether values keep within their own rows' bounds, though not within other rows'."""
    expected = np.searchsorted(np.sort(bounds), values).mean()
    return bool(expected >= _EXPECTED_BEYOND and (values > bounds).sum() <= _SLIPS * expected)
