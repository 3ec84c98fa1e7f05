"""Which values of the user's column mean that the event came."""

from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError, unknown
from explainer_core.base.words import listing
from explainer_core.data.feature import Feature, label_of

#: Codes that speak for themselves, each as (censored, event). The third is R's.
_CODES = (("0", "1"), ("false", "true"), ("1", "2"), ("no", "yes"))
#: In a column of such a name, true may just as well mean that there was no event.
_NEGATIONS = {"censored", "alive", "survived", "living"}
_MOST_KINDS = 20


@attrs.frozen
class Event:
    """The column that says how each row's time ended."""

    column: Feature
    #: The labels that count as the event. Any other means that the time is censored.
    counted: tuple[str, ...]

    @classmethod
    def of(cls, values: pd.Series, positive: Any) -> Event:
        column = Feature.of(values, as_category=True)
        if len(column.levels) > _MOST_KINDS:
            raise ExplainerError(
                f"The event {column.name!r} has {len(column.levels):,} distinct values. It must "
                "say how each time ended, such as 1 for the event and 0 for censored."
            )
        return cls(column, _plain(column) if positive is None else _named(column, positive))

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def wording(self) -> str:
        return f"{self.name} = {listing(self.counted, last='or')}"

    def encode(self, values: pd.Series) -> np.ndarray:
        """1 for the event, 0 for a censored time and NaN for a gap."""
        wider = self.column.including(values)
        fresh = {label.casefold() for label in wider.labels[len(self.column.labels) :]}
        # A table with no censored row has not shown its word for one. Any other word is an error.
        implied = {no for no, yes in _CODES if (yes,) == tuple(map(str.casefold, self.counted))}
        column = wider if fresh <= implied else self.column
        table = np.append(np.isin(column.labels, self.counted), np.nan)
        return table[np.nan_to_num(column.encode(values), nan=-1).astype(np.intp)]


def _plain(column: Feature) -> tuple[str, ...]:
    name, labels = column.name, {label.casefold(): label for label in column.labels}
    choices = listing(column.labels, _MOST_KINDS)
    if len(labels) > 2:
        raise ExplainerError(
            f"The event {name!r} holds {choices}, so there is more than one kind of event. Say "
            f"which counts, as in positive={column.levels[-1]!r}; the others are then censored."
        )
    codes = next((codes for codes in _CODES if labels.keys() <= {*codes}), None)
    if codes is None or not _NEGATIONS.isdisjoint(name.casefold().replace("_", " ").split()):
        raise ExplainerError(
            f"The event {name!r} holds {choices}, which leaves open what means that the event "
            "came. Name that value in positive."
        )
    if codes[1] not in labels:
        raise ExplainerError(
            f"There is no event: {name!r} is {choices} in every row, which means censored. Add "
            "rows that had the event, or name the value that means it in positive."
        )
    return (labels[codes[1]],)


def _named(column: Feature, positive: Any) -> tuple[str, ...]:
    wanted = [label_of(one) for one in (positive if np.ndim(positive) else [positive])]
    if len(wanted) == 1 and wanted[0] not in column.labels:
        wanted = [part.strip() for part in wanted[0].split(",")]
    for label in wanted or [""]:
        if label not in column.labels:
            raise unknown("event", label, column.labels, f"in {column.name!r}")
    return tuple(label for label in column.labels if label in wanted)
