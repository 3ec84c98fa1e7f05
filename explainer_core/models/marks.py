"""Marks the rows of a scoring, so that the obvious call predicts them honestly.

`model.evaluate(scoring.rows.X)` would otherwise ask a forest about the rows that it was grown on,
and the error would be labelled out-of-bag.
"""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.data.rows import Rows

_KEY = "scored_by"


@attrs.frozen(eq=False)
class Mark:
    model: object
    #: Predicts the marked rows, in their order and with any values, on a scale.
    evaluate: Callable[[np.ndarray, Any], np.ndarray]
    index: pd.Index

    def __deepcopy__(self, _memo: object) -> Mark:
        return self  # pandas copies a frame's attributes at every step.


class _Marked(np.ndarray):
    """A copy keeps the mark. A part, whose rows may be others, does not."""

    mark: Mark | None = None

    def copy(self, order: Any = "C") -> _Marked:
        return _marked(np.asarray(self).copy(order), self.mark)

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)


@attrs.frozen(eq=False, repr=False)
class MarkedRows(Rows):
    @classmethod
    def of(cls, rows: Rows, model: object, evaluate: Callable[..., np.ndarray]) -> MarkedRows:
        mark = Mark(model, evaluate, rows.source.index[rows.positions])
        return attrs.evolve(cls(**attrs.asdict(rows, recurse=False)), X=_marked(rows.X, mark))

    @property
    def frame(self) -> pd.DataFrame:
        frame = self.source.iloc[self.positions]
        frame.attrs[_KEY] = mark_of(self.X)
        return frame


def mark_of(X: np.ndarray) -> Mark | None:
    return getattr(X, "mark", None)


def marked_like(frame: Any, X: np.ndarray) -> np.ndarray:
    """The frame's encoded matrix, with its mark if it still has the same rows."""
    mark = frame.attrs.get(_KEY) if isinstance(frame, pd.DataFrame) else None
    return _marked(X, mark) if mark and frame.index.equals(mark.index) else X


def _marked(X: np.ndarray, mark: Mark | None) -> _Marked:
    view = X.view(_Marked)
    view.mark = mark
    return view
