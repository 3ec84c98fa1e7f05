"""Whether a changed row is still like the rows in the data."""

import numpy as np
from scipy.spatial.distance import cdist

from explainer_core import Rows
from explainer_core.data import spread_evenly
from explainer_methods.counterfactuals.moves import LEVEL_CHANGE, places

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 5_000, 200_000, 500
#: Two numbers' neighbourhoods are wide enough to share this many rows, were they unrelated.
_SHARED_ROWS = 16
#: Values clash if they should meet in this many rows or more, and all but never do.
_TELLING, _ALL_BUT_NEVER = 8, 0.01
_PROBES, _USUAL = 200, 0.99


class Likeness:
    """Two tests: no two values that the data keep apart, and a real row not far away."""

    def __init__(self, rows: Rows) -> None:
        features, X = rows.schema.features, rows.X
        X = X if rows.weights is None else X[rows.weights > 0]
        count = max(min(_MOST_ROWS, _MOST_CELLS // len(features)), _FEWEST_ROWS)
        self.X = X[spread_evenly(len(X), count), : len(features)]
        self.is_level = np.array([feature.is_category for feature in features])
        self.seen = [np.sort(column[~np.isnan(column)]) for column in self.X.T]
        self.width = min(np.sqrt(_SHARED_ROWS / len(self.X)), 1)
        self.numbers, self.levels = self._placed(self.X)
        probes = spread_evenly(len(self.X), _PROBES)
        distances = self._distances(self.X[probes])
        distances[np.arange(len(distances)), probes] = np.inf
        nearest = distances.min(axis=1)
        self.usual, self.far = np.quantile(nearest, [0.5, _USUAL], method="higher")

    def near(self, column: int, values: np.ndarray) -> np.ndarray:
        """Values × rows: 1 where the row has that level, or a number close to it in rank."""
        held, seen = self.X[:, column], self.seen[column]
        low = high = values
        if len(seen) and not self.is_level[column]:
            middle = places(seen, values).clip(self.width / 2, 1 - self.width / 2)
            low, high = (
                seen[np.round((middle + side * self.width / 2) * (len(seen) - 1)).astype(int)]
                for side in (-1, 1)
            )
        is_near = (held >= low[:, None]) & (held <= high[:, None])
        return np.where(np.isnan(values)[:, None], np.isnan(held), is_near).astype(np.float32)

    def near_row(self, row: np.ndarray) -> np.ndarray:
        """`near` for each feature's value in one row."""
        return np.vstack([self.near(at, row[at : at + 1]) for at in range(self.X.shape[1])])

    def clashes(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        """For each pair of lines from `near`, whether the data keep those values apart."""
        expected = np.outer(some.sum(axis=1), others.sum(axis=1)) / len(self.X)
        # Sums of ones are exact, so BLAS's threads cannot change them.
        return (expected >= _TELLING) & (some @ others.T < _ALL_BUT_NEVER * expected)

    def reach(self, row: np.ndarray) -> float:
        """How far from any real row its changed forms may be. An odd row may stay as odd."""
        return max(self.far, self.isolation(row[None])[0] + self.usual) + 1e-9

    def isolation(self, X: np.ndarray) -> np.ndarray:
        """The distance to the nearest real row."""
        return self._distances(X).min(axis=1)

    def _placed(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Numbers as ranks with a gap in the middle, and levels as codes."""
        ranks = np.column_stack([places(seen, X[:, at]) for at, seen in enumerate(self.seen)])
        X = X[:, : len(self.seen)]
        numbers = np.where(np.isnan(X), 0.5, ranks)[:, ~self.is_level]
        return numbers, np.nan_to_num(X[:, self.is_level], nan=-1)

    def _distances(self, X: np.ndarray) -> np.ndarray:
        numbers, levels = self._placed(X)
        distances = cdist(numbers, self.numbers, "cityblock")
        if count := levels.shape[1]:
            distances += LEVEL_CHANGE * count * cdist(levels, self.levels, "hamming")
        return distances
