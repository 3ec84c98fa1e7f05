"""The columns that a user's settings name, or give as values."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.data.frames import find_column
from explainer_core.data.schema import Offset


def with_column(
    frame: pd.DataFrame, values: Any, role: str, is_fitted: bool = False
) -> tuple[pd.DataFrame, str | None]:
    """The frame and the name of its column for a role, which is given by name or as values.

    A target that repeats a column is that column, which must not be used to predict itself. With
    `is_fitted`, the estimator has settled what it uses, and only the name can tell.
    """
    if values is None:
        return frame, None
    if isinstance(frame.columns, pd.MultiIndex):
        frame = frame.set_axis(frame.columns.to_flat_index(), axis=1)
    is_label = isinstance(values, tuple) and str(values) in map(str, frame.columns)
    if is_label or np.ndim(values) == 0:
        return frame, find_column(frame, values, role)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series | pd.Categorical):
        values = np.asarray(values)
        values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != (len(frame),):
        raise ExplainerError(
            f"The {role} must be one value for each of the {len(frame):,} rows, "
            f"but has the shape {values.shape}."
        )
    if isinstance(values, pd.Series) and _is_reordered(values.index, frame.index):
        raise ExplainerError(
            f"The {role} has the table's index in another order, so it could be matched to the "
            "rows in two ways. Give values.loc[table.index] to match by label, or "
            "values.to_numpy() to match by position."
        )
    name = str(getattr(values, "name", None) or role)
    column = pd.Series(values).set_axis(frame.index)
    taken = {str(label): label for label in frame.columns}
    if name in taken and frame[taken[name]].equals(column):
        return frame, name
    if role == "target" and not is_fitted:
        for label, other in frame.items():
            if _same(other.head(20), column.head(20)) and _same(other, column):
                return frame, str(label)
    while name in taken:
        name += "_"
    return frame.assign(**{name: column}), name


def _same(one: pd.Series, other: pd.Series) -> bool:
    return one.astype(object).equals(other.astype(object))


def _is_reordered(index: pd.Index, other: pd.Index) -> bool:
    if index.equals(other) or index.nlevels != other.nlevels:
        return False
    return bool(index.isin(other).all() and other.isin(index).all())


def with_offsets(
    frame: pd.DataFrame, offset: Any, exposure: Any
) -> tuple[pd.DataFrame, tuple[Offset, ...]]:
    frame, offset = with_column(frame, offset, "offset")
    frame, exposure = with_column(frame, exposure, "exposure")
    named = [(offset, False), (exposure, True)]
    return frame, tuple(Offset(name, log) for name, log in named if name is not None)


def with_order(frame: pd.DataFrame, group_by: Any, order_by: Any) -> tuple[pd.DataFrame, Any, Any]:
    """The frame with the columns of both settings, each given by name or as values."""
    if not isinstance(group_by, bool):
        frame, group_by = with_column(frame, group_by, "group")
    frame, order_by = with_column(frame, order_by, "order")
    return frame, None if group_by is True else group_by, order_by


def display_names_of(frame: pd.DataFrame, given: Any) -> dict[str, str]:
    """The user's names over any that the file had. No two columns may end up with the same."""
    if not isinstance(given or {}, Mapping):
        raise ExplainerError('display_names maps columns to names, as in {"medv": "Home value"}.')
    names = {str(k): str(v) for k, v in frame.attrs.get("display_names", {}).items()}
    own = {find_column(frame, name, "displayed"): str(text) for name, text in (given or {}).items()}
    shown = {str(name): (names | own).get(str(name), "").strip() or str(name) for name in frame}
    times = Counter(shown.values())
    if shared := [text for text in own.values() if times[text.strip()] > 1]:
        raise ExplainerError(f"Two columns would both be shown as {shared[0]!r}. Change one.")
    return {name: text for name, text in shown.items() if text != name and times[text] == 1}
