"""A feature as columns: flexible ones for its own effect, and a few for its products."""

import attrs
import numpy as np
import pandas as pd

from explainer_core.data import Feature, flexible_columns

_ROWS_PER_COLUMN, _CROSSED_LEVELS, _BINS, _ROWS_TO_PLACE = 40, 6, 4, 10


@attrs.frozen(eq=False)
class Columns:
    own: np.ndarray
    #: One column that rises with it, and one for each of its bins but the first.
    trend: np.ndarray
    bins: np.ndarray

    @classmethod
    def of(cls, feature: Feature, values: np.ndarray, outcome: np.ndarray) -> Columns:
        """`outcome` orders a category's levels."""
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        sizes = np.bincount(codes)
        own = flexible_columns(feature, values, min(max(len(values) // _ROWS_PER_COLUMN, 2), 30))
        if not feature.is_ordered:
            # A rare level would be placed by the very rows that are then tested.
            means = np.bincount(codes, outcome - outcome.mean()) / (sizes + 5)
            values = np.where(sizes >= _ROWS_TO_PLACE, means, 0)[codes]
        ranks = pd.Series(values).rank(pct=True).fillna(0.5).to_numpy()
        bins = codes if len(distinct) <= _CROSSED_LEVELS else np.ceil(ranks * _BINS - 1e-9)
        bins = _dummies(bins)
        return cls(
            np.column_stack([own, bins, ranks]),
            ranks[:, None] - ranks.mean(),
            bins - bins.mean(axis=0),
        )

    def crossed(self, other: Columns) -> list[np.ndarray]:
        """The trends' product, which is the sharper test, and that with the bins' products."""
        cells = (self.bins[:, :, None] * other.bins[:, None, :]).reshape(len(self.own), -1)
        trends = self.trend * other.trend
        return [trends, np.column_stack([trends, cells])]


def _dummies(codes: np.ndarray) -> np.ndarray:
    return 1.0 * (codes[:, None] == np.unique(codes)[1:])
