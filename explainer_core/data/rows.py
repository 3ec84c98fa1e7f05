"""Encoded rows: what backends fit and methods work on."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import BadCell, ExplainerError, NotApplicable
from explainer_core.data.derived import with_derived
from explainer_core.data.keys import group_numbers, times_of
from explainer_core.data.schema import Schema
from explainer_core.data.tasks import Task
from explainer_core.data.validation import Validation


@attrs.frozen(eq=False, repr=False)
class Rows:
    """Rows in a schema's layout. The arrays are shared, so copy one before changing it."""

    schema: Schema
    #: Rows × columns, float64 in C order.
    X: np.ndarray
    #: The target: a number, a class's position, or a time with a minus sign if it is censored.
    #: None if these rows have none.
    y: np.ndarray | None
    weights: np.ndarray | None
    #: The table as it was given, with text labels, and where each of these rows stands in it.
    source: pd.DataFrame
    positions: np.ndarray
    #: A number that rows which belong together share, and each row's time, where there are any.
    groups: np.ndarray | None = None
    times: np.ndarray | None = None

    @classmethod
    def encode(cls, schema: Schema, data: Any) -> Rows:
        """All the rows of a table, with its target and weights if it has those columns."""
        frame = with_derived(schema.frame_of(data), schema.derived)
        weights = frame.get(schema.weights) if schema.weights else None
        y = None
        # Only work that asks for the `target` is refused for its sake.
        with suppress(ExplainerError):
            if schema.has_target(frame):
                y = np.array(schema.task.read(frame, schema.target))
        return cls(
            schema,
            schema.encode(frame),
            y,
            None if weights is None else checked_weights(weights),
            frame,
            np.arange(len(frame)),
            group_numbers(frame[schema.group_by]) if schema.group_by in frame else None,
            times_of(frame[schema.order_by]) if schema.order_by in frame else None,
        )

    def __len__(self) -> int:
        return len(self.X)

    def __repr__(self) -> str:
        return f"Rows({len(self):,} × {len(self.schema.features)})"

    @property
    def target(self) -> np.ndarray:
        """`y`, for work that cannot do without it."""
        if self.y is None:
            schema = self.schema
            if schema.has_target(self.source):
                # Raises the error that `encode` held back.
                schema.task.read(self.source, schema.target)
            absent = [name for name in schema.target_columns if name not in self.source]
            name = (absent or schema.target_columns)[0]
            raise NotApplicable(
                f"This needs the true values, and the rows have no {name!r} column. Add it to the "
                "data, or give y to ex.wrap."
            )
        return self.y

    @property
    def case_weights(self) -> np.ndarray:
        """The weights, or ones."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def offset(self) -> np.ndarray:
        return self.schema.offset(self.X)

    @property
    def truth(self) -> np.ndarray:
        """Rows × outputs: the target on the scale of predictions, such as 0 or 1 for a class."""
        return self.schema.task.truth(self.target, self.schema.target, self.weights)

    @property
    def evidence(self) -> np.ndarray:
        """`truth` for tests. For a time to an event it draws on the whole follow-up."""
        return self.schema.task.evidence(self.target, self.schema.target, self.weights)

    @property
    def validation(self) -> Validation:
        return Validation(len(self), self.schema.task.strata(self.target), self.groups, self.times)

    @property
    def frame(self) -> pd.DataFrame:
        """These rows as the user gave them."""
        return self.source.iloc[self.positions]

    def take(self, which: np.ndarray | slice) -> Rows:
        """The rows picked by positions, a mask or a slice."""
        names = ("X", "y", "weights", "positions", "groups", "times")
        parts = {name: getattr(self, name) for name in names}
        return attrs.evolve(self, **{k: v[which] for k, v in parts.items() if v is not None})

    def with_task(self, task: Task) -> Rows:
        """The same rows for a task that encodes its target alike, as at another horizon."""
        return attrs.evolve(self, schema=attrs.evolve(self.schema, task=task))

    def views(self) -> list[Rows]:
        """These rows with each side of the target as a plain number or class."""
        schema = self.schema
        each = (
            attrs.evolve(self, schema=attrs.evolve(schema, task=task, target=target), y=y)
            for task, target, y in schema.task.views(self.target, schema.target)
        )
        return [rows.take(~np.isnan(rows.target)) for rows in each]

    def shuffled(self, features: Sequence[int], rng: np.random.Generator) -> Rows:
        """With these features' values dealt, together, to other rows."""
        X = np.array(self.X)
        X[:, features] = X[np.ix_(rng.permutation(len(X)), features)]
        return attrs.evolve(self, X=X)


def checked_weights(values: pd.Series) -> np.ndarray:
    weights = np.array(pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan))
    bad = ~np.isfinite(weights) | (weights < 0)
    if bad.any():
        raise BadCell(
            "Weights must be numbers of at least zero, but",
            int(bad.argmax()) + 1,
            f" holds {values.iloc[bad.argmax()]}. Correct it or leave the row out.",
        )
    return weights
