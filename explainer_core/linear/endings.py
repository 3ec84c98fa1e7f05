"""The second part of a formula's Surv(): how each row's time ended."""

from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.data.feature import label_of
from explainer_core.linear.expressions import Expression
from explainer_core.linear.tokens import Reader


@attrs.frozen
class Ending:
    """A column, and any condition on it that says which of its values are the event."""

    column: str
    #: Values that it equals, or if `negated` does not. Or else arithmetic that gives 1 or 0.
    values: tuple[Any, ...] = ()
    negated: bool = False
    test: Expression | None = None

    def positive(self, frame: pd.DataFrame) -> list[Any] | None:
        """The column's values that count as the event. None if there is no condition."""
        if not self.values and self.test is None:
            return None
        held = pd.Series(frame[self.column].dropna().unique())
        meets = self._listed(held) if self.test is None else self._tested(held, self.test)
        if not meets.any():
            raise ExplainerError(
                f"There is no event: no value of {self.column!r} meets the condition in Surv(). "
                "Correct the condition, or add rows that had the event."
            )
        return list(held[meets])

    def _listed(self, held: pd.Series) -> np.ndarray:
        labels = {label_of(value) for value in self.values}
        is_listed = np.array([own in self.values or label_of(own) in labels for own in held], bool)
        return ~is_listed if self.negated else is_listed

    def _tested(self, held: pd.Series, test: Expression) -> np.ndarray:
        numbers = pd.to_numeric(held.astype(object), errors="coerce").to_numpy(float)
        outcomes = test(lambda name: numbers)
        if not np.isin(outcomes, (0, 1)).all():
            raise ExplainerError(
                f"The event {test.label} must be true or false for every value of "
                f'{self.column!r}. Write a comparison, such as {self.column} == "dead" or '
                f"{self.column} > 0."
            )
        return outcomes == 1


def read_surv(reader: Reader) -> tuple[Expression, Ending]:
    """The time and the ending, from a reader that has passed the opening bracket."""
    time = ending = None
    while True:
        keyword = reader.keyword() or ("time" if time is None else "event")
        if keyword == "time" and time is None:
            time = reader.expression()
        elif keyword == "event" and ending is None:
            ending = _ending(reader)
        elif keyword != "type" or reader.constants() != ["right"]:
            reader.fail(
                "Surv() takes one time and one event, with right censoring. There is no late "
                "entry, interval or changing covariate, so in place of Surv(start, stop, event) "
                "give each subject one row, with the time since its start and the values then"
            )
        if not reader.take(","):
            break
    reader.expect(")")
    if time is None or ending is None:
        reader.fail(
            "Surv() needs a time and an event, as in Surv(time, status). If no time is censored, "
            "add a column of ones"
        )
    return time, ending


def _ending(reader: Reader) -> Ending:
    if reader.take("!"):
        return Ending(reader.column(), (0,))
    ahead = [*reader.tokens[reader.at + 1 : reader.at + 4], "", "", ""]
    is_list = ahead[:3] == ["%", "in", "%"]
    if is_list or (ahead[0] in ("==", "!=") and ahead[2] in (")", ",")):
        column = reader.column()
        reader.at += 3 if is_list else 1
        return Ending(column, tuple(reader.constants()), ahead[0] == "!=")
    value = reader.expression()
    if len(value.columns) != 1:
        reader.fail("the event in Surv() must come from one column. Add that column to the table")
    return Ending(value.columns[0], test=None if value.is_column else value)
