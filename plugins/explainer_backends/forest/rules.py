"""What each task gives the grower to split on, and what it makes of the sums."""

from collections.abc import Callable
from functools import cached_property

import attrs
import numpy as np

from explainer_core import Rows
from explainer_core.data import FollowUp, Regression, conditioning


@attrs.frozen(eq=False, slots=False)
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
    #: For log-rank splits, each row's time, negative where censored. Otherwise empty.
    times: np.ndarray = attrs.Factory(lambda: np.empty(0))
    #: The smallest leaf that is chosen unasked.
    least_leaf: int = 1

    @cached_property
    def order(self) -> np.ndarray | None:
        """The order in which the kernel needs the rows, if any."""
        return FollowUp.of(self.times).order if len(self.times) else None

    def part(self, which: np.ndarray) -> SplitRule:
        times = self.times[which] if len(self.times) else self.times
        return attrs.evolve(self, target=self.target[which], slots=self.slots[which], times=times)

    def judged(self, rows: Rows) -> Rows:
        """The rows with the target that the nodes' values predict, by which a forest is tuned."""
        if not len(self.times):
            return rows
        return attrs.evolve(
            rows, schema=attrs.evolve(rows.schema, task=Regression()), y=self.target
        )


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


def _log_rank(rows: Rows) -> SplitRule:
    """Until a horizon is set, nodes hold their mean log-rank score, which serves every one."""
    scores = FollowUp.of(rows.target, rows.weights).log_rank_scores()
    slots = np.zeros(len(rows), np.uint8)
    # A smaller leaf often has no row that is followed to the horizon, and its chance is too low.
    return SplitRule(scores, slots, times=np.array(rows.target), least_leaf=6)


_RULES: dict[str, Callable[[Rows], SplitRule]] = {
    "regression": _variance,
    "binary": _gini_of_two,
    "multiclass": _gini,
    "survival": _log_rank,
}
