"""What each task gives the grower to split on, and what it makes of the sums."""

from collections.abc import Callable

import attrs
import numpy as np

from explainer_core import Rows
from explainer_core.data import conditioning


@attrs.frozen(eq=False)
class SplitRule:
    """Each row adds its weighted `target` to its slot. A node's value is the slots' means."""

    target: np.ndarray
    slots: np.ndarray
    n_slots: int = 1
    #: From a slot's mean to the prediction.
    shift: float = 0.0
    scale: float = 1.0
    #: From the fall in squared error to that in the task's own impurity.
    impurity: float = 1.0


def split_rule(rows: Rows) -> SplitRule:
    return _RULES[rows.schema.task](rows)


def _variance(rows: Rows) -> SplitRule:
    shift, scale = map(float, conditioning(rows.target))
    target = (rows.target - shift) / scale
    return SplitRule(target, np.zeros(len(rows), np.uint8), 1, shift, scale, scale**2)


def _gini_of_two(rows: Rows) -> SplitRule:
    """It is twice the variance of a target of zeros and ones."""
    return SplitRule(np.array(rows.target), np.zeros(len(rows), np.uint8), impurity=2.0)


def _gini(rows: Rows) -> SplitRule:
    return SplitRule(np.ones(len(rows)), rows.target.astype(np.uint8), rows.schema.n_outputs)


_RULES: dict[str, Callable[[Rows], SplitRule]] = {
    "regression": _variance,
    "binary": _gini_of_two,
    "multiclass": _gini,
}
