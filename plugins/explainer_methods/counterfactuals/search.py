"""The search for one row: every single change, then pairs, and so on from the most promising.

Each round adds every move to each plan that was kept, which is one call of the sweep engine.
"""

from collections.abc import Iterator
from itertools import islice

import attrs
import numpy as np

from explainer_core import FittedModel
from explainer_core.base import chunks
from explainer_core.data import spread_evenly
from explainer_core.models import Sweep, row_predictions
from explainer_methods.counterfactuals.goals import Goal
from explainer_methods.counterfactuals.likeness import Likeness
from explainer_methods.counterfactuals.moves import Mover
from explainer_methods.counterfactuals.plans import Moves, distinct, varied

#: How many plans are predicted in the round of pairs, and in each later one.
_PAIRS_TRIED, _PLANS_TRIED = 80_000, 20_000
_MOST_MOVES = 900
_MOST_ROUNDS = 12
#: Once an option is found, others may change this many more features.
_FURTHER_ROUNDS = 2
_CHECKED_AT_ONCE, _MOST_CHECKED = 64, 2_048
_NEAR_MISSES = 6
#: Trimming a copied row costs a step for each feature.
_FEATURES_TO_COPY = 150


@attrs.frozen(eq=False)
class Option:
    row: np.ndarray
    changed: frozenset[int]
    size: float


class Search:
    def __init__(
        self,
        model: FittedModel,
        row: np.ndarray,
        goal: Goal,
        movers: dict[int, Mover],
        likeness: Likeness | None,
    ) -> None:
        self.model, self.row, self.goal, self.likeness = model, row, goal, likeness
        self.movers = movers
        self.options: list[Option] = []
        points = {at: own for at, mover in movers.items() if len(own := mover.points(row[at]))}
        self.sweeps = self._strongest([Sweep.along(at, own) for at, own in points.items()])
        if likeness is not None:
            self.near_own, self.reach = likeness.near_row(row), likeness.reach(row)

    def run(self, count: int, max_changes: int) -> list[Option]:
        """At most `count` options, none of which changes all that another does."""
        if self.sweeps:
            self._by_rounds(count, min(max_changes, len(self.sweeps), _MOST_ROUNDS))
        if self.sweeps and not self.options:
            self._from_real_rows(max_changes)
        return sorted(self.options, key=lambda option: (len(option.changed), option.size))[:count]

    def _strongest(self, sweeps: list[Sweep]) -> list[Sweep]:
        """On a wide table, the features that do most by themselves."""
        if sum(len(sweep.points) for sweep in sweeps) <= _MOST_MOVES:
            return sweeps
        curves = row_predictions(self.model, self.row[None], sweeps)
        order = np.argsort([self.goal.shortfall(curve).min() for curve in curves], kind="stable")
        fits = np.cumsum([len(sweeps[at].points) for at in order]) <= _MOST_MOVES
        return [sweeps[at] for at in sorted(order[fits])]

    def _by_rounds(self, count: int, last_round: int) -> None:
        moves = Moves(self.row, self.sweeps, self.movers, self.likeness)
        column, plans = moves.column, np.empty((1, 0), np.intp)
        while len(plans) and plans.shape[1] < last_round and len(self.options) < count:
            plans, predictions = self._extended(moves, plans)
            sizes, is_sound = moves.size[plans].sum(axis=1), moves.is_plausible(plans)

            met = np.flatnonzero(is_sound & self.goal.is_met(predictions))
            met = distinct(plans, met[np.argsort(sizes[met], kind="stable")])
            self._take_plans(moves, plans[met], count)

            order = np.lexsort((sizes, self.goal.shortfall(predictions)))
            order = distinct(plans, order[self._is_fresh(column[plans[order]])])
            nearest = distinct(column[plans], order[is_sound[order]])[:_NEAR_MISSES]
            self._look_closer(moves.rows_of(plans[nearest]), count)
            if self.options:
                fewest = min(len(option.changed) for option in self.options)
                last_round = min(last_round, fewest + _FURTHER_ROUNDS)

            order = order[self._is_fresh(column[plans[order]])]
            width = (_PAIRS_TRIED if plans.shape[1] == 1 else _PLANS_TRIED) // len(column)
            plans = plans[order[varied(column[plans[order]], is_sound[order], width)]]

    def _extended(self, moves: Moves, plans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each plan with each move of a feature that it leaves alone, and their predictions."""
        curves = row_predictions(self.model, moves.rows_of(plans), self.sweeps)
        parent, move = np.nonzero((moves.column[plans][:, :, None] != moves.column).all(axis=1))
        longer = np.sort(np.column_stack([plans[parent], move]), axis=1)
        return longer, np.concatenate(curves, axis=1)[parent, move]

    def _take_plans(self, moves: Moves, plans: np.ndarray, count: int) -> None:
        """Make options of these plans, a batch at a time, until there is one to spare."""
        for _ in range(_MOST_CHECKED // _CHECKED_AT_ONCE):
            plans = plans[self._is_fresh(moves.column[plans])]
            if not len(plans) or len(self.options) > count:
                break
            self._take(moves.rows_of(plans[:_CHECKED_AT_ONCE]), count + 1)
            plans = plans[_CHECKED_AT_ONCE:]

    def _look_closer(self, X: np.ndarray, count: int) -> None:
        """A narrow goal, or a narrow peak, may lie between the points that were tried."""
        if len(self.options) >= count or not len(X):
            return
        tries = np.vstack(
            [
                Sweep.along(at, self.movers[at].around(self.row[at], row[at])).applied(row[None])
                for row in X
                for at in sorted(self._changed(row))
            ]
        )
        met = tries[self.goal.is_met(self.model.evaluate(tries))] if len(tries) else tries
        self._take(met[spread_evenly(len(met), _CHECKED_AT_ONCE)], count)

    def _is_fresh(self, changed: np.ndarray) -> np.ndarray:
        """Which plans, by their columns, do not just add to an option that is already there."""
        is_fresh = np.ones(len(changed), bool)
        for option in self.options:
            is_fresh &= np.isin(changed, list(option.changed)).sum(axis=1) < len(option.changed)
        return is_fresh

    def _take(self, X: np.ndarray, most: int) -> None:
        """Make options of these rows, in their order, where they pass and add something new."""
        for row in X[self._passes(X)]:
            changed = self._changed(row)
            if len(self.options) >= most or any(o.changed <= changed for o in self.options):
                continue
            if (option := self._trimmed(row)) is not None:
                self._add(option)

    def _add(self, option: Option) -> None:
        if not any(other.changed <= option.changed for other in self.options):
            others = [other for other in self.options if not option.changed <= other.changed]
            self.options = [*others, option]

    def _changed(self, row: np.ndarray) -> frozenset[int]:
        is_same = (row == self.row) | (np.isnan(row) & np.isnan(self.row))
        return frozenset(np.flatnonzero(~is_same).tolist())

    def _passes(self, X: np.ndarray) -> np.ndarray:
        """Whether each row meets the goal, and has a real row near it."""
        passes = self.goal.is_met(self.model.evaluate(X), X)
        if self.likeness is not None and passes.any():
            passes[passes] = self.likeness.isolation(X[passes]) <= self.reach
        return passes

    def _has_clash(self, row: np.ndarray) -> bool:
        if self.likeness is None:
            return False
        changed, near = sorted(self._changed(row)), self.near_own.copy()
        for at in changed:
            near[at] = self.likeness.near(at, row[at : at + 1])
        return bool(self.likeness.clashes(near[changed], near).any())

    def _sizes(self, row: np.ndarray) -> dict[int, float]:
        changed = sorted(self._changed(row))
        return {at: float(self.movers[at].size(self.row[at], row[at])) for at in changed}

    def _trimmed(self, row: np.ndarray) -> Option | None:
        """With each change undone if it can be, and otherwise taken back as far as it will go."""
        for may_shorten in (False, True, True):
            sizes = self._sizes(row)
            for at in sorted(sizes, key=sizes.__getitem__, reverse=may_shorten):
                points = self.movers[at].short_of(self.row[at], row[at])
                tries = Sweep.along(at, points if may_shorten else points[:1]).applied(row[None])
                sound = (one for one in tries[self._passes(tries)] if not self._has_clash(one))
                row = next(sound, row)
        sizes = self._sizes(row)
        if not sizes or self._has_clash(row):
            return None
        return Option(row, frozenset(sizes), sum(sizes.values()))

    def _from_real_rows(self, max_changes: int) -> None:
        """Where features must move together: copy a real row's values, and then trim."""
        for row in islice(self._copies(), max(_FEATURES_TO_COPY // len(self.movers), 1)):
            option = self._trimmed(row)
            if option is not None and len(option.changed) <= max_changes:
                self._add(option)

    def _copies(self) -> Iterator[np.ndarray]:
        known = self.model.rows.X
        real = known[spread_evenly(len(known), 2_000)]
        X, sizes = np.tile(self.row, (len(real), 1)), np.zeros(len(real))
        for at, mover in self.movers.items():
            own = self.row[at]
            nearest = np.searchsorted((mover.values[1:] + mover.values[:-1]) / 2, real[:, at])
            new = mover.values[nearest]
            may = mover.allows(own, new) & ~np.isnan(real[:, at])
            X[may, at] = new[may]
            sizes += may * mover.size(own, new)
        X = X[np.argsort(sizes, kind="stable")]
        for part in chunks(len(X), 256):
            yield from X[part][self._passes(X[part])]
