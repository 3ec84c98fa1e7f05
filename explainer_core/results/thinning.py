"""Takes out of a table whatever rests on fewer than five rows, going by its columns' names."""

import numpy as np
import pandas as pd

from explainer_core.data.feature import label_of
from explainer_core.data.grids import positions, shares
from explainer_core.results.census import FEWEST_ROWS, Census, Column
from explainer_core.results.coarsening import is_over_time, too_fine

_COUNTS = ("n_rows", "count", "n", "size")
_EXTREMES, _QUARTILES = ("min", "max", "low", "high"), ("q1", "median", "q3", "25%", "50%", "75%")
#: A remark can go on its own. Any other text says what its row is about.
_REMARKS = ("note", "text")
#: A curve with no more points may be plain means, which cannot stand in for their neighbours.
_FEW_POINTS = 6


def thinned(
    table: pd.DataFrame, census: Census, n_rows: pd.Series, of_means: bool = False
) -> pd.DataFrame:
    """`n_rows` is, for each line, the number of rows of which its `share` is a part.

    `of_means` says that lines are means of their own rows, which add up to the mean of all.
    """
    if table.empty or not table.columns.is_unique:
        return table
    table, counts = table.reset_index(drop=True), row_counts(table, n_rows).reset_index(drop=True)
    is_curve = table["value"].notna() if _has_points(table) else np.zeros(len(table), dtype=bool)
    is_few = _names_few(table, census) | _in_thin_cell(table, census)
    if is_over_time(table):
        is_few = too_fine(table, is_few)
    if of_means and "feature" in table:
        is_few |= _covering(table, counts, is_few | (counts < FEWEST_ROWS))
    table = table[(is_curve | ~(counts < FEWEST_ROWS)) & ~is_few]
    for end in ("", "_2"):
        if _has_points(table, end) and len(table):
            keys = [key for key in ("model", f"feature{end}", "group") if key in table]
            curves = table.groupby(keys, sort=False, dropna=False)
            parts = [_curve(part, end, census, counts) for _, part in curves]
            table = pd.concat(parts).sort_index()
    return _without_extremes(table, census).reset_index(drop=True)


def row_counts(table: pd.DataFrame, n_rows: pd.Series) -> pd.Series:
    """How many rows each line rests on, with a gap where the table does not tell."""
    for name in _COUNTS:
        if name in table and table[name].dtype.kind in "iuf":
            return table[name].astype(float)
    if "share" in table and "feature" in table:
        return (table["share"] * n_rows).round(6)
    return n_rows.astype(float)


def _has_points(table: pd.DataFrame, end: str = "") -> bool:
    return {f"feature{end}", f"value{end}"} <= set(table) and table[
        f"value{end}"
    ].dtype.kind in "iuf"


def _names_few(table: pd.DataFrame, census: Census) -> np.ndarray:
    found = np.zeros(len(table), dtype=bool)
    for name, cells in table.items():
        column = census.columns.get(str(name))
        if cells.dtype.kind in "iuf" and column is not None and not column.feature.is_category:
            held = column.holding(cells.to_numpy(float, na_value=np.nan))
            found |= (held > 0) & (held < FEWEST_ROWS) & _is_key(cells, column)
        elif (cells.dtype.kind in "OM" or column is not None) and name not in _REMARKS:
            owner = str(name).replace("level", "feature")
            owners = table[owner] if owner != name and owner in table else [name] * len(table)
            pairs = list(zip(owners, cells, strict=True))
            verdicts = {
                pair: _is_few(census, str(name), *pair) for pair in set(pairs) if pd.notna(pair[1])
            }
            found |= [verdicts.get(pair, False) for pair in pairs]
    return found


def _in_thin_cell(table: pd.DataFrame, census: Census) -> np.ndarray:
    """The lines of a surface that stand for a few rows, though each of the two levels is common."""
    found = np.zeros(len(table), dtype=bool)
    if {"feature", "value", "level", "feature_2", "value_2", "level_2"} <= set(table):
        for names, part in table.groupby(["feature", "feature_2"]):
            cells = census.thin_cells(*names)
            ends = (
                map(
                    label_of,
                    np.where(part[f"level{e}"].isna(), part[f"value{e}"], part[f"level{e}"]),
                )
                for e in ("", "_2")
            )
            found[part.index] = [cell in cells for cell in zip(*ends, strict=True)]
    return found


def _covering(table: pd.DataFrame, counts: pd.Series, withheld: pd.Series) -> np.ndarray:
    """A further line for each feature whose few withheld rows could be found by subtraction."""
    found = np.zeros(len(table), dtype=bool)
    keys = [key for key in ("model", "feature", "group", "class") if key in table]
    for _, part in table.groupby(keys, dropna=False):
        sizes, gone = counts[part.index], withheld[part.index]
        are_plain_means = "value" not in part or part["value"].count() <= _FEW_POINTS
        if are_plain_means and 0 < sizes[gone].sum() < FEWEST_ROWS and not gone.all():
            found[sizes[~gone].idxmin()] = True
    return found


def _is_key(cells: pd.Series, column: Column) -> bool:
    """Whether the cells are values of the column, and not figures that share its name."""
    return bool((column.holding(cells.dropna().to_numpy(float)) > 0).mean() >= 0.5)


def _is_few(census: Census, name: str, owner: object, cell: object) -> bool:
    text = label_of(cell)
    if name in ("feature", "feature_2"):
        return census.singles_out_few(text)
    if name in ("metric", "source", "model", "date", "date_2"):
        return False
    if str(owner) in census.columns:
        return census.is_rare(text, owner)
    is_term = name in ("term", "term_2", "coefficient") and census.is_thin_term(text)
    return is_term or census.is_rare(text) or census.discloses(text)


def _curve(part: pd.DataFrame, end: str, census: Census, counts: pd.Series) -> pd.DataFrame:
    """One feature's points, less its extremes, with five rows or more nearest to each."""
    value, column = f"value{end}", census.columns.get(str(part[f"feature{end}"].iloc[0]))
    numbers = part.dropna(subset=value).drop_duplicates(value).sort_values(value)
    if numbers.empty:
        return part
    points, is_counted = numbers[value].to_numpy(float), not {"share", *_COUNTS}.isdisjoint(part)
    sizes, may_merge = (
        counts[numbers.index].to_numpy(),
        "share" in part and len(points) > _FEW_POINTS,
    )
    allowed = np.ones(len(points), dtype=bool)
    if column is not None and len(column.values):
        allowed = (points >= column.range[0]) & (points <= column.range[1])
        allowed &= [label_of(point) not in column.in_thin_cells for point in points]
        if not is_counted:
            sizes = np.round(shares(column.feature, column.values, points) * len(column.values))
            may_merge = column.holding(points).sum() < len(column.values)
    if may_merge and (column is None or "group" in part):
        allowed[[0, -1]] = False  # They are the extremes of rows that the census cannot single out.
    stands_for = (
        _merged(sizes, allowed)
        if may_merge
        else np.where(allowed & ~(sizes < FEWEST_ROWS), np.arange(len(points)), -1)
    )
    kept = np.unique(stands_for[stands_for >= 0])
    shown = points.copy()
    if column is not None:
        shown[kept] = column.blurred(points[kept])
    # Points that are rounded to the same place become one.
    _, first, place = np.unique(shown[kept], return_index=True, return_inverse=True)
    if len(kept):
        stands_for = np.where(
            stands_for < 0, -1, kept[first][place][np.searchsorted(kept, stands_for)]
        )
    part = _moved(part, value, points, shown)
    at = pd.Series(np.searchsorted(points, part.pop("_from")), part.index)[part[value].notna()]
    for name in {"share", "n_rows"} & set(part) if may_merge else ():
        totals = numbers[name].groupby(stands_for).sum()
        part.loc[at.index, name] = totals.reindex(at, fill_value=0).to_numpy()
    part = part.drop(at.index[~at.isin(kept[first])])
    if column is not None and f"date{end}" in part and column.feature.kind == "date":
        part[f"date{end}"] = positions(column.feature, part[value].to_numpy())["date"].to_numpy()
    return part


def _moved(part: pd.DataFrame, value: str, points: np.ndarray, shown: np.ndarray) -> pd.DataFrame:
    """The curves read again at the places shown, with each line's old place in `_from`."""
    moved = part.assign(_from=part[value])
    if np.array_equal(points, shown):
        return moved
    moved[value] = part[value].map(dict(zip(points, shown, strict=True)))
    fixed = ("value", "value_2", "share", *_COUNTS)
    figures = [name for name in part.select_dtypes(float) if name not in fixed]
    known = part.dropna(subset=value)
    # Classes, or a second feature's points, come in the same order at every point.
    for _, curve in known.groupby(known.groupby(value).cumcount()):
        curve = curve.sort_values(value)
        places = moved.loc[curve.index, value]
        places = places[places != curve[value]]
        for name in figures:
            moved.loc[places.index, name] = np.interp(places, curve[value], curve[name])
    return moved


def _merged(sizes: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """For each point, the one that stands for it: the fullest of a run with enough rows, or -1."""
    stands_for, start = np.full(len(sizes), -1), 0
    for stop in range(1, len(sizes) + 1):
        run = slice(start, stop)
        if sizes[run].sum() >= FEWEST_ROWS and allowed[run].any():
            stands_for[start:] = start + np.where(allowed[run], sizes[run], -1).argmax()
            start = stop
    return stands_for


def _without_extremes(table: pd.DataFrame, census: Census) -> pd.DataFrame:
    table = table.copy()
    subjects = [census.columns.get(str(name)) for name in table.get("feature", [None] * len(table))]
    is_of_column, labels = "level" not in table, table.iloc[:, 0].astype(str)
    is_summary = {"min", "max"} & {*labels} and not {"feature", "level"} & {*table}
    down_the_side = labels[labels.isin(["min", "max", *_QUARTILES]) & bool(is_summary)]
    for name, cells in table.items():
        if name in _REMARKS:
            table[name] = cells.mask(
                [pd.notna(cell) and census.discloses(str(cell)) for cell in cells]
            )
        elif cells.dtype.kind in "iuf" and name in (*_EXTREMES, *_QUARTILES):
            table[name] = [
                _order_statistic(str(name), cell, column if is_of_column else None)
                for cell, column in zip(cells, subjects, strict=True)
            ]
        elif cells.dtype.kind in "iuf" and name not in (*_COUNTS, "value", "value_2"):
            table[name] = cells.mask(cells.isin(census.telling_numbers))
        # pandas' own summary has its statistics down the side.
        for line, label in down_the_side.items() if cells.dtype.kind in "iuf" else ():
            table[name] = table[name].astype(float)
            table.loc[line, name] = _order_statistic(
                label, cells[line], census.columns.get(str(name))
            )
    return table


def _order_statistic(name: str, cell: float, column: Column | None) -> float:
    """Each is one row's value, so it must be shared, or rounded and well inside the rows."""
    if pd.isna(cell):
        return np.nan
    if column is None:
        return np.nan if name in _EXTREMES else float(f"{cell:.3g}")
    return np.nan if column.is_extreme(cell) else float(column.blurred(np.array([cell]))[0])
