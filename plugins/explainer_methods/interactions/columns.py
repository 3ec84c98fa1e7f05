"""A feature as columns: flexible ones for its own effect, and a few for its products."""

import attrs
import numpy as np
import pandas as pd

from explainer_core.data import Feature

_KNOTS = np.array([0, 0.02, 0.1, 0.22, 0.36, 0.5, 0.64, 0.78, 0.9, 0.98, 1])
_ROWS_PER_KNOT, _OWN_LEVELS, _CROSSED_LEVELS, _BINS = 25, 30, 6, 4


@attrs.frozen(eq=False)
class Columns:
    own: np.ndarray
    #: One column that rises with it, and one for each of its bins but the first.
    trend: np.ndarray
    bins: np.ndarray

    @classmethod
    def of(cls, feature: Feature, values: np.ndarray, outcome: np.ndarray) -> "Columns":
        """`outcome` orders a category's levels."""
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        sizes, is_gap = np.bincount(codes), np.isnan(values)
        steps = _dummies(np.argsort(np.argsort(-sizes, kind="stable"))[codes].clip(max=_OWN_LEVELS))
        if not feature.is_ordered:
            values = (np.bincount(codes, outcome - outcome.mean()) / (sizes + 5))[codes]
        ranks = pd.Series(values).rank(pct=True).fillna(0.5).to_numpy()
        bins = codes if len(distinct) <= _CROSSED_LEVELS else np.ceil(ranks * _BINS - 1e-9)
        bins = _dummies(bins)
        if feature.is_category or len(distinct) <= len(_KNOTS):
            own = np.column_stack([steps, bins, ranks])
        else:
            count = min(len(_KNOTS), max(len(values) // _ROWS_PER_KNOT, 3))
            shares = _KNOTS if count == len(_KNOTS) else np.linspace(0, 1, count)
            knots = np.unique(np.nanquantile(values, shares))
            hats = [np.interp(values, knots, peak) for peak in np.eye(len(knots))]
            own = np.column_stack([np.nan_to_num(hats).T, is_gap, bins, ranks])
        return cls(own, ranks[:, None] - ranks.mean(), bins - bins.mean(axis=0))

    def crossed(self, other: "Columns") -> list[np.ndarray]:
        """The trends' product, which is the sharper test, and that with the bins' products."""
        cells = (self.bins[:, :, None] * other.bins[:, None, :]).reshape(len(self.own), -1)
        trends = self.trend * other.trend
        return [trends, np.column_stack([trends, cells])]


def _dummies(codes: np.ndarray) -> np.ndarray:
    return 1.0 * (codes[:, None] == np.unique(codes)[1:])
