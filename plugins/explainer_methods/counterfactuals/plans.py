"""A move sets one feature to one value. A plan is a line of moves, each given by its number."""

from collections.abc import Mapping, Sequence

import numpy as np

from explainer_core.models import Sweep
from explainer_methods.counterfactuals.likeness import Likeness
from explainer_methods.counterfactuals.moves import Mover


class Moves:
    """Every move that is tried for one row: its column, its new value and its size."""

    def __init__(
        self,
        row: np.ndarray,
        sweeps: Sequence[Sweep],
        movers: Mapping[int, Mover],
        likeness: Likeness | None,
    ) -> None:
        each = [(sweep.features[0], sweep.points[:, 0]) for sweep in sweeps]
        self.row = row
        self.column = np.concatenate([np.full(len(points), at) for at, points in each])
        self.value = np.concatenate([points for _, points in each])
        self.size = np.concatenate([movers[at].size(row[at], points) for at, points in each])
        #: Which moves clash with each other, and which with each of the row's own values.
        self._clashes: tuple[np.ndarray, np.ndarray] | None = None
        if likeness is not None:
            near = np.vstack([likeness.near(at, points) for at, points in each])
            with_moves = likeness.clashes(near, near) & (self.column[:, None] != self.column)
            self._clashes = with_moves, likeness.clashes(near, likeness.near_row(row))

    def rows_of(self, plans: np.ndarray) -> np.ndarray:
        X = np.tile(self.row, (len(plans), 1))
        np.put_along_axis(X, self.column[plans], self.value[plans], axis=1)
        return X

    def is_plausible(self, plans: np.ndarray) -> np.ndarray:
        if self._clashes is None:
            return np.ones(len(plans), bool)
        with_moves, with_row = self._clashes
        # A clash with one of the row's own values goes when that value is changed too.
        lifted = with_row[plans[:, :, None], self.column[plans][:, None]].sum(axis=(1, 2))
        among = with_moves[plans[:, :, None], plans[:, None]].any(axis=(1, 2))
        return ~among & (with_row.sum(axis=1)[plans].sum(axis=1) == lifted)


def _keys(table: np.ndarray) -> np.ndarray:
    """A number for each line of small whole numbers. Only equal lines are likely to share one."""
    factors = np.random.default_rng(0).integers(2**62, size=table.shape[1])
    return (table * factors).sum(axis=1)


def distinct(plans: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The same order without repeats, as a plan can be reached from each of its moves."""
    return order[np.sort(np.unique(_keys(plans[order]), return_index=True)[1])]


def varied(changed: np.ndarray, is_sound: np.ndarray, width: int) -> np.ndarray:
    """Which of the ranked plans to keep: the best of each set of features before any second best.

    Plans with a clash take turns with the sound ones, since a further move may lift it.
    """
    keys = _keys(np.column_stack([changed, is_sound]))
    by_set = np.argsort(keys, kind="stable")
    turn = np.empty(len(keys), np.intp)
    turn[by_set] = np.arange(len(keys)) - np.searchsorted(keys[by_set], keys[by_set])
    # A quarter go by merit alone, so that a long way to go is not lost among many weak sets.
    by_merit = np.flatnonzero(is_sound)[: width // 4]
    return np.union1d(by_merit, np.argsort(turn, kind="stable")[: width - len(by_merit)])
