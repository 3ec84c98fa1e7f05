"""What a model takes and what it predicts."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError, unknown
from explainer_core.base.words import listing, plural, texts
from explainer_core.data.derived import Derived
from explainer_core.data.feature import Feature
from explainer_core.data.frames import as_frame, with_text_labels
from explainer_core.data.tasks import Task


@attrs.frozen
class Offset:
    """A column that is added on the link scale, as it is or as its log."""

    column: str
    log: bool = False
    #: -1 where a user's estimator adds it to the log-odds of the class that is negative here.
    sign: int = 1


def has_exposure(offsets: Iterable[Offset]) -> bool:
    """Whether any of them is added as its log."""
    return any(offset.log for offset in offsets)


@attrs.frozen(kw_only=True)
class Schema:
    """The layout of the encoded matrix: the features, then any columns that only offsets use."""

    features: tuple[Feature, ...]
    #: For classes, `levels` lists them, and a binary task has the positive class last.
    target: Feature
    task: Task
    carried: tuple[Feature, ...] = ()
    offsets: tuple[Offset, ...] = ()
    weights: str | None = None
    #: The columns by which rows belong together, and by which they are ordered in time.
    group_by: str | None = None
    order_by: str | None = None
    #: What charts and sentences call a column.
    display_names: Mapping[str, str] = attrs.field(factory=dict, eq=False)
    #: Whether the cells that a sparse matrix leaves out are gaps, as XGBoost has it, or zeros.
    absent_is_gap: bool = False
    derived: tuple[Derived, ...] = ()

    @property
    def columns(self) -> tuple[Feature, ...]:
        return self.features + self.carried

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.labels

    @property
    def target_columns(self) -> tuple[str, ...]:
        return self.task.columns(self.target)

    @property
    def outcome(self) -> str:
        """What drivers drive: the target's name, or "the risk of status = 1"."""
        return self.task.outcome(self.target)

    def has_target(self, frame: pd.DataFrame) -> bool:
        return all(name in frame for name in self.target_columns)

    @property
    def n_outputs(self) -> int:
        return self.task.n_outputs(self.target)

    @cached_property
    def positions(self) -> dict[str, int]:
        """Where each column, carried ones included, stands in the encoded matrix."""
        return {column.name: position for position, column in enumerate(self.columns)}

    def index(self, name: object) -> int:
        """The position of a feature that the user names."""
        position = self.positions.get(str(name), len(self.columns))
        if position >= len(self.features):
            raise unknown("feature", name, self.names)
        return position

    def select(self, names: Iterable[object] | None) -> list[int]:
        """The positions of the named features, or of all of them."""
        if names is None:
            return list(range(len(self.features)))
        if not (chosen := list(dict.fromkeys(self.index(name) for name in names))):
            raise ExplainerError("The list of features is empty. Name one, or leave it unset.")
        return chosen

    def frame_of(self, data: Any) -> pd.DataFrame:
        """New rows as a frame with text labels. A bare array is read in the schema's order."""
        frame = as_frame(data, np.nan if self.absent_is_gap else 0.0)
        is_bare = isinstance(data, np.ndarray) or hasattr(data, "tocsr")
        if is_bare and frame.shape[1] == len(self.columns):
            return frame.set_axis(list(self.positions), axis=1)
        return with_text_labels(frame)

    def encode(self, data: Any) -> np.ndarray:
        """The matrix of these rows. Columns are found by name, and others are ignored."""
        frame = self.frame_of(data)
        if absent := [repr(name) for name in self.positions if name not in frame.columns]:
            raise ExplainerError(
                f"The rows lack the {plural(len(absent), 'column')} {listing(absent)}, which the "
                "model needs. Add what is missing under the same name."
            )
        matrix = np.empty((len(frame), len(self.columns)))
        for position, column in enumerate(self.columns):
            matrix[:, position] = column.encode(frame[column.name])
        for offset in self.offsets:
            if offset.log and np.any(matrix[:, self.positions[offset.column]] <= 0):
                raise ExplainerError(
                    f"The exposure {offset.column!r} must be above zero, since its log is taken. "
                    "Leave out the rows with no exposure."
                )
        return matrix

    def decode(self, matrix: np.ndarray) -> pd.DataFrame:
        """An encoded matrix as a frame with the user's own labels and dtypes."""
        return pd.DataFrame(
            {column.column: column.decode(matrix[:, at]) for at, column in enumerate(self.columns)}
        )

    def offset(self, matrix: np.ndarray) -> np.ndarray:
        """Each row's total offset on the link scale: zeros where the model has none."""
        total = np.zeros(len(matrix))
        for offset in self.offsets:
            values = matrix[:, self.positions[offset.column]]
            total += offset.sign * (np.log(values) if offset.log else values)
        return total

    def including(self, data: Any) -> Schema:
        """This schema with any further levels that the features have in these rows."""
        frame = self.frame_of(data)
        features = [f.including(frame[f.name]) if f.name in frame else f for f in self.features]
        return attrs.evolve(self, features=tuple(features))

    def by_class(self, table: pd.DataFrame, **values: np.ndarray) -> pd.DataFrame:
        """Join rows × outputs arrays to a table, with a row for each class if there are many."""
        if self.task.is_by_class:
            table = table.loc[table.index.repeat(self.n_outputs)].reset_index(drop=True)
            table["class"] = list(self.classes) * (len(table) // self.n_outputs)
        return table.assign(**{name: np.ravel(array) for name, array in values.items()})

    def groups(self, named: Mapping[str, Iterable[str]] | None) -> dict[str, list[int]]:
        """The positions in each named group of features, and every other feature alone."""
        groups = {str(name): self.select(texts(own)) for name, own in (named or {}).items()}
        times = Counter(at for members in groups.values() for at in members)
        if twice := [repr(self.names[at]) for at, count in times.items() if count > 1]:
            raise ExplainerError(f"{listing(twice)} stands in two feature groups. Choose one.")
        alone = {name: [at] for at, name in enumerate(self.names) if at not in times}
        if taken := [repr(name) for name in groups if name in alone]:
            raise ExplainerError(
                f"The group {listing(taken)} has another feature's name. Rename it."
            )
        return groups | alone
