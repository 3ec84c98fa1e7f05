"""From the columns below the header to a frame, less the rows that are not data."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.base.statements import left_out
from explainer_core.base.words import counted, listing, plural
from explainer_core.data.texts import TEXT
from explainer_core.files.cells import Column, is_gap, typed
from explainer_core.files.dialect import Dialect, giving, quoted
from explainer_core.files.header import EMPTY, Header, like_value

_TOTAL = "(grand )?totals?|totale|totaal|sum|summe|gesamt|suma|razem|итого|всего|合計|合计|tổng"
_TOTAL_ANYWHERE = re.compile(rf"({_TOTAL}|sub-?total):?", re.IGNORECASE)
_TOTAL_AT_THE_END = re.compile(rf"({_TOTAL})[ :].*|(average|mean|overall):?", re.IGNORECASE)

#: A column as the file spells it, or one that is known to hold numbers.
Cells = Column | np.ndarray


def assemble(
    header: Header,
    columns: Sequence[Cells],
    rows: np.ndarray,
    decimal: str | None,
    dialect: Dialect,
) -> pd.DataFrame:
    """The frame, from columns of cells and columns that are known to be numbers."""
    notes = list(header.notes)
    texts = [column for column in columns if isinstance(column, Column)]
    _refuse_second_header(header, columns, rows, dialect)
    keep = ~(_footnotes(columns, rows, notes) | _valueless(columns, rows, dialect, notes))
    if dialect.totals != "keep":
        for text in texts:
            if (found := _total_labels(text, keep)).any():
                _drop_totals(text.pointing(found), rows[found[text.codes]], dialect, notes)
                keep &= ~found[text.codes]
    if not keep.any():
        raise ExplainerError(EMPTY)
    frame = _frame(header, columns, keep, decimal, dialect, notes)
    if dialect.totals != "keep" and (name := _summed_column(frame)):
        last = rows[keep][-1:]
        cell = f"Row {last[0]} of column {name!r} holds the sum of the rows above"
        _drop_totals(cell, last, dialect, notes)
        frame = frame.iloc[:-1].apply(whole_as_integers)
    frame.attrs["notes"] = notes
    return frame


def _frame(
    header: Header,
    columns: Sequence[Cells],
    keep: np.ndarray,
    decimal: str | None,
    dialect: Dialect,
    notes: list[str],
) -> pd.DataFrame:
    """The rows kept, in their columns' types, with any row names as the index."""
    series: dict[str, pd.Series] = {}
    index = None
    for position, column in enumerate(columns):
        if isinstance(column, Column):
            values = typed(column if keep.all() else column.only(keep), decimal, dialect, notes)
        else:
            values = pd.Series(column if keep.all() else column[keep], copy=False)
        values = whole_as_integers(values)
        unnamed = header.names[position] in ("", "Unnamed: 0")
        if unnamed and values.count() == 0:
            continue
        leads = unnamed and not series and index is None and not values.hasnans
        if leads and (values.dtype.kind == "i" or (values.dtype == TEXT and values.is_unique)):
            notes.append("Took the unnamed first column as row names, not as data.")
            index = pd.RangeIndex(len(values)) if values.dtype.kind == "i" else pd.Index(values)
            continue
        if not header.names[position]:
            notes.append(f"Gave the name {header.label(position)!r} to a column that had none.")
        series[header.label(position)] = values
    frame = pd.DataFrame(series, copy=False)
    if frame.empty:
        raise ExplainerError(EMPTY)
    return frame if index is None else frame.set_axis(index)


def whole_as_integers(values: pd.Series) -> pd.Series:
    """A workbook cannot tell 12 from 12.0, so no format does."""
    if values.dtype != float:
        return values
    numbers = values.to_numpy()
    whole = (numbers == np.floor(numbers)).all() and np.abs(numbers).max() < 2**53
    return values.astype(np.int64) if whole else values


def _refuse_second_header(
    header: Header, columns: Sequence[Cells], rows: np.ndarray, dialect: Dialect
) -> None:
    again = np.ones(len(rows), dtype=bool)
    for name, column in zip(header.names, columns, strict=True):
        if name:
            if not isinstance(column, Column):
                return
            again &= (column.distinct == name)[column.codes]
    if again.any() and sum(map(bool, header.names)) > 1:
        repeats = rows[again].tolist()
        raise ExplainerError(
            f"Row {repeats[0]} repeats the header ({listing(filter(None, header.names), 3)}), as "
            "when files are joined. Delete it, or give "
            f"{giving('skip', sorted({*dialect.skip, *repeats[:100]}))}."
        )


def _footnotes(columns: Sequence[Cells], rows: np.ndarray, notes: list[str]) -> np.ndarray:
    """Lone pieces of text that a blank row sets off from the end of the table."""
    found = np.zeros(len(rows), dtype=bool)
    breaks = np.flatnonzero(np.diff(rows) > 1) + 1
    # Where blank rows are everywhere, they set nothing off.
    if len(breaks) >= len(rows) / 2 or len(columns) < 2:
        return found
    for start in breaks[::-1]:
        filled = [column for column in columns if _is_filled(column, start)]
        lone = filled[0] if len(filled) == 1 else None
        if not isinstance(lone, Column) or any(map(like_value, lone.distinct[lone.codes[start:]])):
            break
        found[start:] = True
        first = quoted(lone.distinct[lone.codes[start]])
    if found.any():
        notes.append(left_out(f"{counted(int(found.sum()), 'row')} below the table: {first}"))
    return found


def _is_filled(column: Cells, start: int) -> bool:
    """Whether it holds anything from this row on."""
    if isinstance(column, Column):
        return bool((column.distinct[column.codes[start:]] != "").any())
    return not np.isnan(column[start:]).all()


def _valueless(
    columns: Sequence[Cells], rows: np.ndarray, dialect: Dialect, notes: list[str]
) -> np.ndarray:
    """Rows of nothing but dashes or other marks of a gap, which are as good as blank."""
    found = np.full(len(rows), len(columns) > 1)
    for column in columns:
        if not isinstance(column, Column):
            found &= np.isnan(column)
        elif found.any():
            rest = column.only(found)
            gaps = rest.distinct == "" if column.name in dialect.text else rest.where(is_gap)
            found[found] = gaps[rest.codes]
    if found.any():
        notes.append(left_out(f"{counted(int(found.sum()), 'row')} with no value in any column"))
    return found


def _total_labels(column: Column, keep: np.ndarray) -> np.ndarray:
    """Which distinct cells label a totals row. A word that recurs is a level like any other."""
    counts = np.bincount(column.codes[keep], minlength=len(column.distinct))
    found = column.where(lambda cell: _TOTAL_ANYWHERE.fullmatch(str(cell))) & (counts > 0)
    for code in np.flatnonzero(found):
        found[code] = counts[code] == 1 or column.distinct[code].lower().startswith("sub")
    for code in column.codes[keep][-2:]:
        if counts[code] == 1 and _TOTAL_AT_THE_END.fullmatch(str(column.distinct[code])):
            found[code] = True
    return found


def _summed_column(frame: pd.DataFrame) -> str | None:
    """A column whose last cell adds up the others, if that is too much of a coincidence."""
    summed = []
    for name, values in frame.select_dtypes("number").items():
        above, last = values.to_numpy()[:-1], values.iloc[-1]
        parts = above[np.isfinite(above) & (above != 0)].astype(float)
        largest = len(parts) >= 3 and abs(last) > np.abs(parts).max()
        if largest and np.isclose(parts.sum(), last, rtol=1e-6, atol=0):
            summed.append((str(name), len(parts)))
    convincing = len(summed) > 1 or (summed and (summed[0][1] >= 10 or frame.iloc[-1].hasnans))
    return summed[0][0] if convincing else None


def _drop_totals(cell: str, rows: np.ndarray, dialect: Dialect, notes: list[str]) -> None:
    if dialect.totals is None:
        raise ExplainerError(
            f"{cell}, so it looks like a totals row. Give {giving('totals', 'drop')} to leave it "
            f"out, or {giving('totals', 'keep')} if it is data."
        )
    notes.append(left_out(f"the totals in {plural(len(rows), 'row')} {listing(rows)}"))
