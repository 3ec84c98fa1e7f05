"""The points at which a feature's effect is evaluated, and how tables name them."""

import numpy as np
import pandas as pd

from explainer_core.data.feature import Feature
from explainer_core.data.rows import Rows

MAX_LEVELS = 100


def default_grid(feature: Feature, column: np.ndarray, count: int) -> np.ndarray:
    """Encoded points that follow the data, with NaN last if the column has gaps.

    Numbers get observed values at even quantiles, so an integer column gets whole numbers.
    Categories get their levels, or the commonest `MAX_LEVELS` of them.
    """
    seen = column[~np.isnan(column)]
    if feature.is_category:
        sizes = np.bincount(seen.astype(np.intp), minlength=1)
        commonest = np.argsort(-sizes, kind="stable")[:MAX_LEVELS]
        points = np.sort(commonest[sizes[commonest] > 0]).astype(float)
    else:
        seen = np.sort(seen)
        if np.count_nonzero(np.diff(seen)) >= count:
            seen = seen[np.round(np.linspace(0, len(seen) - 1, count)).astype(np.intp)]
        points = np.unique(seen)
    return np.append(points, np.nan) if np.isnan(column).any() else points


def positions(feature: Feature, points: np.ndarray, suffix: str = "") -> pd.DataFrame:
    """The `feature`, `value` and `level` columns for encoded points, and `date` for dates."""
    is_level = np.isnan(points) | feature.is_category
    levels = np.full(len(points), None, dtype=object)
    distinct, which = np.unique(points[is_level], return_inverse=True)
    levels[is_level] = np.array([feature.describe(point) for point in distinct], object)[which]
    columns = {
        "feature": pd.array([feature.name] * len(points), dtype="str"),
        "value": np.where(is_level, np.nan, points),
        "level": pd.array(levels, dtype="str"),
    }
    if feature.kind == "date":
        columns["date"] = np.round(points * 86_400e3).astype("datetime64[ms]")
    return pd.DataFrame({name + suffix: values for name, values in columns.items()})


def shares(feature: Feature, column: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Where the data lie: the share of rows at each level, or nearest to each number."""
    seen = np.sort(column[~np.isnan(column)])
    finite = ~np.isnan(points)
    counts = np.full(len(points), float(len(column) - len(seen)))
    distinct, which = np.unique(points[finite], return_inverse=True)
    if feature.is_category:
        sizes = np.searchsorted(seen, distinct, "right") - np.searchsorted(seen, distinct)
    else:
        edges = np.searchsorted(seen, (distinct[1:] + distinct[:-1]) / 2, "right")
        sizes = np.diff([0, *edges, len(seen)])
    counts[finite] = sizes[which]
    return counts / len(column)


def typical_row(rows: Rows) -> np.ndarray:
    """Each column's median, or its commonest level, as one encoded row."""
    row = np.full(rows.X.shape[1], np.nan)
    for at, column in enumerate(rows.schema.columns):
        seen = rows.X[~np.isnan(rows.X[:, at]), at]
        if len(seen) and column.is_category:
            row[at] = np.bincount(seen.astype(np.intp)).argmax()
        elif len(seen):
            whole = column.kind == "integer"
            row[at] = np.quantile(seen, 0.5, method="lower" if whole else "linear")
    return row
