"""A feature as a few columns whose weighted sum can take most shapes."""

import numpy as np
import pandas as pd

from explainer_core.data.feature import Feature

_KNOTS = np.array([0, 0.02, 0.1, 0.22, 0.36, 0.5, 0.64, 0.78, 0.9, 0.98, 1])
_MOST_LEVELS = 30


def flexible_columns(feature: Feature, values: np.ndarray, most: int = _MOST_LEVELS) -> np.ndarray:
    """Up to about `most`: the commonest levels, or a broken line and any gaps. No constant."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    if feature.is_category or len(distinct) <= min(len(_KNOTS), most + 1):
        commonest = np.argsort(-np.bincount(codes), kind="stable")
        return 1.0 * (codes[:, None] == commonest[: min(max(most, 1), len(distinct) - 1)])
    shares = _KNOTS if most >= len(_KNOTS) - 1 else np.linspace(0, 1, max(most, 1) + 1)
    is_gap = np.isnan(values)
    knots = np.unique(np.quantile(values[~is_gap], shares))
    hats = [np.interp(values, knots, peak) for peak in np.eye(len(knots))[1:]]
    return np.nan_to_num(np.column_stack([*hats, is_gap] if is_gap.any() else hats))
