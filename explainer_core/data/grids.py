"""The points at which a feature's effect is evaluated, and how tables name them."""

from itertools import pairwise

import numpy as np
import pandas as pd

from explainer_core.base.words import number, numbers_apart
from explainer_core.data.feature import Feature
from explainer_core.data.rows import Rows
from explainer_core.data.texts import as_text
from explainer_core.data.weighted import Weights, as_counts, part_of, quantile, relative

#: The most levels in a default grid.
MAX_LEVELS = 100
DEFAULT_POINTS = 25
#: A default grid has no gap wider than this share of the range, if the data have a value in it.
_WIDEST_GAP, _FINE_STEP = 1 / 14, 1 / 36
#: A share of the rows, and a multiple of a curve's height.
_THIN, _WILD = 0.005, 3


def default_grid(
    feature: Feature, column: np.ndarray, count: int | None, weights: Weights = None
) -> np.ndarray:
    """Encoded points that follow the data, with NaN last if the column has gaps.

    Numbers get observed values at even quantiles, so an integer column gets whole numbers. With no
    count, thin tails are filled in too. Categories get their commonest `MAX_LEVELS` levels.
    """
    known = ~np.isnan(column)
    seen, weights = column[known], part_of(weights, known)
    if feature.is_category:
        sizes = np.bincount(seen.astype(np.intp), relative(weights, len(seen)), minlength=1)
        commonest = np.argsort(-sizes, kind="stable")[:MAX_LEVELS]
        points = np.sort(commonest[sizes[commonest] > 0]).astype(float)
    else:
        distinct, sizes = _tallied(seen, weights)
        points = _by_rank(distinct, sizes, count or DEFAULT_POINTS)
        points = points if count else _filled_in(points, distinct)
    return points if known.all() else np.append(points, np.nan)


def _tallied(values: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    if weights is None or not len(values):
        return np.unique(values, return_counts=True)
    distinct, which = np.unique(values, return_inverse=True)
    sizes = np.bincount(which, as_counts(weights))
    return distinct[sizes > 0], sizes[sizes > 0]


def _by_rank(distinct: np.ndarray, sizes: np.ndarray, count: int) -> np.ndarray:
    """Values at even ranks. One that would take several points leaves all but one to the others."""
    if len(distinct) <= count:
        return distinct
    ends = sizes.cumsum()
    ranks = np.round(np.linspace(0, ends[-1] - 1, count))
    at = np.searchsorted(ends, ranks, "right").clip(max=len(ends) - 1)
    at[-1] = len(ends) - 1
    chosen, times = np.unique(at, return_counts=True)
    if not len(heavy := chosen[times > 1]):
        return distinct[chosen]
    rest = _by_rank(np.delete(distinct, heavy), np.delete(sizes, heavy), count - len(heavy))
    return np.union1d(distinct[heavy], rest)


def _filled_in(points: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    if len(points) == len(distinct):
        return points
    wanted = [
        np.linspace(low, high, int((high - low) / np.ptp(points) / _FINE_STEP) + 2)[1:-1]
        for low, high in pairwise(points)
        if high - low > _WIDEST_GAP * np.ptp(points)
    ]
    nearest = np.searchsorted((distinct[1:] + distinct[:-1]) / 2, np.concatenate([[], *wanted]))
    return np.union1d(points, distinct[nearest])


def positions(feature: Feature, points: np.ndarray, suffix: str = "") -> pd.DataFrame:
    """The `feature`, `value` and `level` columns for encoded points, and `date` for dates."""
    is_level = np.isnan(points) | feature.is_category
    levels = np.full(len(points), None, dtype=object)
    distinct, which = np.unique(points[is_level], return_inverse=True)
    levels[is_level] = np.array([feature.describe(point) for point in distinct], object)[which]
    columns = {
        "feature": as_text([feature.name] * len(points)),
        "value": np.where(is_level, np.nan, points),
        "level": as_text(levels),
    }
    if feature.kind == "date":
        columns["date"] = np.round(points * 86_400e3).astype("datetime64[ms]")
    return pd.DataFrame({name + suffix: values for name, values in columns.items()})


def holds_dates(table: pd.DataFrame, suffix: str = "") -> bool:
    """Whether the `positions` in a table are dates."""
    return f"date{suffix}" in table and bool(table[f"date{suffix}"].notna().any())


def lies_outside(values: np.ndarray, column: np.ndarray) -> bool:
    """Whether any of the values is beyond the range of a column. Gaps count on neither side."""
    return bool(np.any((values < np.fmin.reduce(column)) | (values > np.fmax.reduce(column))))


def shares(
    feature: Feature, column: np.ndarray, points: np.ndarray, weights: Weights = None
) -> np.ndarray:
    """Where the data lie: the share of rows at each level, or nearest to each number."""
    known, finite = ~np.isnan(column), ~np.isnan(points)
    weights = None if weights is None else relative(weights, len(column))
    if weights is None:
        seen = np.sort(column[known])
        below = np.arange(len(seen) + 1.0)
    else:
        order = np.argsort(column)[: known.sum()]
        seen, below = column[order], np.append(0, weights[order].cumsum())
    counts = np.full(len(points), max(len(column) - below[-1], 0.0))
    distinct, which = np.unique(points[finite], return_inverse=True)
    if feature.is_category:
        starts, stops = (np.searchsorted(seen, distinct, side) for side in ("left", "right"))
    else:
        edges = np.searchsorted(seen, (distinct[1:] + distinct[:-1]) / 2, "right")
        starts, stops = np.append(0, edges), np.append(edges, len(seen))
    counts[finite] = (below[stops] - below[starts])[which]
    return counts / len(column)


def support(
    feature: Feature, column: np.ndarray, points: np.ndarray, weights: Weights, n_outputs: int = 1
) -> dict[str, np.ndarray]:
    """A curve's `share` column, and `n_rows` too where weights keep the share from telling it."""
    found = {"share": shares(feature, column, points, weights)}
    if weights is not None:
        found["n_rows"] = np.round(shares(feature, column, points) * len(column)).astype(int)
    return {name: np.repeat(values, n_outputs) for name, values in found.items()}


def typical_row(rows: Rows) -> np.ndarray:
    """Each column's median, or its commonest level, as one encoded row."""
    row = np.full(rows.X.shape[1], np.nan)
    for at, column in enumerate(rows.schema.columns):
        known = ~np.isnan(rows.X[:, at])
        seen, weights = rows.X[known, at], part_of(rows.weights, known)
        if len(seen) and column.is_category:
            row[at] = np.bincount(seen.astype(np.intp), relative(weights, len(seen))).argmax()
        elif len(seen):
            row[at] = quantile(
                seen, 0.5, weights, "lower" if column.kind == "integer" else "linear"
            )
    return row


def point_name(row: pd.Series, table: pd.DataFrame | None = None, end: str = "") -> str:
    """A row's position in words, with digits enough to tell it from the table's other points."""
    if pd.notna(level := row[f"level{end}"]):
        return str(level)
    if pd.notna(date := row.get(f"date{end}")):
        return str(date.round("s")).removesuffix(" 00:00:00")
    value = row[f"value{end}"]
    if value.is_integer() and abs(value) < 1e15:
        return f"{value:.0f}"
    others = pd.Series(dtype=float) if table is None else table[f"value{end}"].dropna()
    gaps = (others[others != value] - value).abs()
    needed = np.floor(np.log10(abs(value))) - np.floor(np.log10(gaps.min())) + 1
    return number(value, int(np.fmax(4, needed)))


def point_names(*points: pd.Series) -> list[str]:
    """Positions that stand in one sentence, rounded as a person would and all in one style."""
    rounded = numbers_apart(*(point["value"] for point in points))
    are_years = all(1_500 <= point["value"] <= 2_200 for point in points)
    return [
        point_name(point)
        if pd.notna(point.get("date")) or (are_years and point["value"] % 1 == 0)
        else text.replace(",", "" if are_years else ",")
        for point, text in zip(points, rounded, strict=True)
    ]


def well_founded(curve: pd.DataFrame) -> pd.DataFrame:
    """Less any thinly held point whose band is far wider than the curve is high elsewhere."""
    if not {"share", "lower", "upper"} <= set(curve):
        return curve
    is_thin = curve["share"] < _THIN
    usual = curve["estimate"][~is_thin]
    return curve[~(is_thin & (curve["upper"] - curve["lower"] > _WILD * usual.abs().max()))]
