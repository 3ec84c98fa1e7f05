"""The values that each feature may take, and how large each change is."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from explainer_core import ExplainerError
from explainer_core.data import Feature, Schema, default_grid, spread_evenly

#: The size of a change of level, or of filling a gap. Crossing a number's whole range is 1.
LEVEL_CHANGE = 0.5
_FEW_VALUES, _FEWEST_KEPT = 50, 3
_STEPS_IN_RANGE = 300
_FINE_POINTS, _CLOSE_POINTS = 48, 250
_SIGNS = {"up": 1, "increase": 1, "down": -1, "decrease": -1}


@attrs.frozen(eq=False)
class Mover:
    """One feature that may change."""

    feature: Feature
    #: The data's known values, sorted, and the distinct ones with no more digits than matter.
    seen: np.ndarray
    values: np.ndarray
    #: Those of `values` that the search tries first.
    coarse: np.ndarray
    #: 1 if it may only rise, -1 if it may only fall.
    direction: int

    @classmethod
    def of(cls, feature: Feature, column: np.ndarray, direction: int) -> Mover:
        seen = np.sort(column[~np.isnan(column)])
        tidy = seen if feature.is_category else _rounded(seen, feature.kind == "date")
        return cls(feature, seen, np.unique(tidy), default_grid(feature, tidy, None), direction)

    def points(self, own: float) -> np.ndarray:
        """Where a row with this value may go. A gap has no direction to move in."""
        points = self.coarse
        if not (self.feature.is_category or np.isnan(own)):
            at = np.searchsorted(self.values, own)
            points = np.union1d(points, self.values[max(at - 1, 0) : at + 2])
        return points[self.allows(own, points)]

    def allows(self, own: float, new: np.ndarray) -> np.ndarray:
        return (new - own) * self.direction > 0 if self.direction else new != own

    def around(self, own: float, new: float) -> np.ndarray:
        """The values that lie between the coarse points on either side of a new one."""
        if self.feature.is_category:
            return np.empty(0)
        below, above = self.coarse[self.coarse < new], self.coarse[self.coarse > new]
        points = self._between(below.max(initial=-np.inf), above.min(initial=np.inf))
        points = points[spread_evenly(len(points), _CLOSE_POINTS)]
        return points[self.allows(own, points)]

    def _between(self, low: float, high: float) -> np.ndarray:
        return self.values[(self.values > low) & (self.values < high)]

    def short_of(self, own: float, new: float) -> np.ndarray:
        """The smaller changes on the way to a new value, the smallest first, from none at all."""
        if np.isnan(own) or not self.feature.is_ordered:
            return np.array([own])
        between = self._between(min(own, new), max(own, new))[:: 1 if new > own else -1]
        # Evenly all the way, and then every value next to the new one.
        count = len(between)
        last = np.arange(max(count - _FINE_POINTS, 0), count)
        return np.append(own, between[np.union1d(spread_evenly(count, _FINE_POINTS), last)])

    def size(self, own: float, new: np.ndarray) -> np.ndarray:
        """The mean of the share of the rows that a change passes, and its share of the range."""
        if np.isnan(own) or not self.feature.is_ordered:
            return np.full(np.shape(new), LEVEL_CHANGE)
        passed = abs(places(self.seen, new) - places(self.seen, own))
        return (passed + abs(new - own) / (self.seen[-1] - self.seen[0] or 1)) / 2


def places(seen: np.ndarray, values: np.ndarray | float) -> np.ndarray:
    """Where values stand among sorted ones, from 0 to 1."""
    ends = np.searchsorted(seen, values, "left") + np.searchsorted(seen, values, "right")
    return ends / (2 * max(len(seen), 1))


def _rounded(seen: np.ndarray, is_date: bool) -> np.ndarray:
    """Whole numbers, and a few short values such as 0.125 and 0.25, are left as they are."""
    spread = np.ptp(np.quantile(seen, [0.1, 0.9])) or np.ptp(seen) or 1
    decimals = max(-int(np.floor(np.log10(spread / _STEPS_IN_RANGE))), 0)
    if len(np.unique(seen)) <= _FEW_VALUES and np.array_equal(seen.round(decimals + 3), seen):
        return seen
    if is_date and spread < _FEW_VALUES:
        return seen
    rounded = seen.round(0 if is_date else decimals)
    inside = rounded[(rounded >= seen[0]) & (rounded <= seen[-1])]
    return inside if len(np.unique(inside)) > _FEWEST_KEPT else seen


def movers_of(
    schema: Schema, X: np.ndarray, fixed: Sequence[str], directions: Mapping[str, str]
) -> dict[int, Mover]:
    """By position, the features that may change."""
    held = {schema.index(name) for name in fixed}
    signs = {schema.index(name): _SIGNS[way] for name, way in directions.items()}
    for at in signs:
        if not schema.features[at].is_ordered:
            raise ExplainerError(
                f"The levels of {schema.names[at]!r} have no order, so it has no direction. Put it "
                "in fixed, or make it an ordered category."
            )
    return {
        at: Mover.of(feature, X[:, at], signs.get(at, 0))
        for at, feature in enumerate(schema.features)
        if at not in held and not np.isnan(X[:, at]).all()
    }
