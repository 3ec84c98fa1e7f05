"""Where the table lies among a file's rows, and what in it is not data."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.base.statements import LEFT_OUT, Note
from explainer_core.base.words import counted, listing, plural
from explainer_core.data.frames import find_column
from explainer_core.data.texts import TEXT
from explainer_core.files.cells import Column, is_gap, like_number, tidy, typed
from explainer_core.files.dates import like_date
from explainer_core.files.dialect import Dialect, giving, quoted

EMPTY = "The table is empty. It needs a header and rows of data below it."
#: How many rows are examined for the header, the separator and the decimal mark.
HEAD_ROWS = 200

_TOTAL = "(grand )?totals?|totale|totaal|sum|summe|gesamt|suma|razem|итого|всего|合計|合计|tổng"
_TOTAL_ANYWHERE = re.compile(rf"({_TOTAL}|sub-?total):?", re.IGNORECASE)
_TOTAL_AT_THE_END = re.compile(rf"({_TOTAL})[ :].*|(average|mean|overall):?", re.IGNORECASE)

#: Rows that are not blank, by their number in the file.
Head = Mapping[int, Sequence[Any]]


@attrs.frozen
class Header:
    #: Its row in the file, or 0 if there is none.
    row: int
    #: A name for each column from the file's first to the last in use, empty where it has none.
    names: list[str]
    notes: list[str]

    def label(self, position: int) -> str:
        return self.names[position] or f"column {position + 1}"


def is_blank(cells: Sequence[Any]) -> bool:
    return all(tidy(cell) == "" for cell in cells)


def find_header(head: Head, dialect: Dialect) -> Header:
    head = {row: [str(tidy(cell)) for cell in cells] for row, cells in head.items()}
    row = _header_row(head) if dialect.header is None else dialect.header
    below = [cells for number, cells in head.items() if number > row]
    if not below:
        raise ExplainerError(EMPTY)
    if row and row not in head:
        raise ExplainerError(f"Row {row} is blank, so it cannot be the header. Rows count from 1.")
    names = list(head.get(row, ()))
    # R's write.table leaves out the cell above its row names.
    if names and all(len(cells) == len(names) + 1 for cells in below):
        firsts = {cells[0] for cells in below}
        if len(firsts) == len(below) and any(cells[-1] for cells in below):
            names.insert(0, "")
    if not row:
        names = [f"column {position + 1}" for position in range(len(below[0]))]
    if dialect.names:
        named = [position for position, name in enumerate(names) if name]
        if len(named) != len(dialect.names):
            raise ExplainerError(
                f"names must have one name for each of the {len(named)} columns, "
                f"and has {len(dialect.names)}."
            )
        for position, name in zip(named, dialect.names, strict=True):
            names[position] = name
    header = Header(row, names, [])
    labels = [header.label(position) for position in range(len(names))]
    for name, count in Counter(labels).items():
        if count > 1:
            places = listing(place + 1 for place, label in enumerate(labels) if label == name)
            raise ExplainerError(
                f"The header in row {row} repeats the name {name!r}, in columns {places}. Rename "
                "them in the file, list all the names with names= (--names), or give the row that "
                "holds them with header= (--header)."
            )
    if above := [cells for number, cells in head.items() if number < row]:
        title = quoted(next(cell for cell in above[0] if cell))
        header.notes.append(
            Note(f"Left out {counted(len(above), 'row')} above the header: {title}.", LEFT_OUT)
        )
    if dialect.skip:
        header.notes.append(
            Note(f"Left out the file's rows {listing(sorted(dialect.skip))}, as asked.", LEFT_OUT)
        )
    return header


def with_text_columns(dialect: Dialect, header: Header) -> Dialect:
    """The dialect, with the columns to keep as text spelt as the header spells them."""
    known = pd.DataFrame(columns=[header.label(place) for place in range(len(header.names))])
    return attrs.evolve(dialect, text=[find_column(known, name, "text") for name in dialect.text])


def _header_row(head: Head) -> int:
    """The first row that names every column in common use. Row names need no name."""
    if len(head) < 2:
        raise ExplainerError(EMPTY)
    used = {row: {place for place, cell in enumerate(cells) if cell} for row, cells in head.items()}
    lower = list(used.values())[len(used) // 2 :]
    counts = Counter(place for places in lower for place in places)
    common = sorted(place for place, count in counts.items() if 2 * count >= len(lower))
    needed = set(common[1:] or common)
    fewest = 1 if len(common) > 1 else min(2, max(map(len, used.values())))
    row = next(
        (row for row, places in used.items() if places >= needed and len(places) >= fewest),
        min(head),
    )
    values = _value_columns(head, row)
    before = max((number for number in head if number < row), default=0)
    nearly_full = before and len(used[before]) >= max(2, len(used[row]) - 1, len(common) - 1)
    if not values:
        return before if nearly_full and before == row - 1 else row
    cells = [head[row][place] for place in values if place < len(head[row])]
    cells = [cell for cell in cells if not is_gap(cell)]
    if not cells or not all(map(_like_value, cells)) or (_is_series(cells) and not nearly_full):
        return row
    if nearly_full or (before and len(used[before]) > max(1, len(common) / 2)):
        return before
    raise ExplainerError(
        f"Row {row} holds values such as {quoted(cells[0])} where the column names should be. "
        f"Give {giving('header', row)} if these are the names, or {giving('header', 0)} if the "
        "file has none."
    )


def _like_value(cell: str) -> bool:
    return like_number(cell) or like_date(cell)


def _value_columns(head: Head, row: int) -> list[int]:
    below = [cells for number, cells in head.items() if number > row][:10]
    return [
        place
        for place in range(len(head[row]))
        if 2 * sum(place < len(cells) and _like_value(cells[place]) for cells in below) > len(below)
    ]


def _is_series(cells: list[str]) -> bool:
    """Whether numbers run as column names do: years, or the positions 0, 1, 2."""
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 5 for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    steps = np.diff(numbers)
    years = numbers[0] >= 1900 and numbers[-1] <= 2100
    return bool((steps > 0).all() if years else (steps == 1).all() and numbers[0] == 0)


def assemble(
    header: Header,
    columns: Sequence[Column | np.ndarray],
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
    frame = frame if index is None else frame.set_axis(index)
    if dialect.totals != "keep" and (name := _summed_column(frame)):
        last = rows[keep][-1:]
        cell = f"Row {last[0]} of column {name!r} holds the sum of the rows above"
        _drop_totals(cell, last, dialect, notes)
        frame = frame.iloc[:-1].apply(whole_as_integers)
    frame.attrs["notes"] = notes
    return frame


def whole_as_integers(values: pd.Series) -> pd.Series:
    """A workbook cannot tell 12 from 12.0, so no format does."""
    if values.dtype != float:
        return values
    numbers = values.to_numpy()
    whole = (numbers == np.floor(numbers)).all() and np.abs(numbers).max() < 2**53
    return values.astype(np.int64) if whole else values


def _refuse_second_header(
    header: Header, columns: Sequence[Column | np.ndarray], rows: np.ndarray, dialect: Dialect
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


def _footnotes(
    columns: Sequence[Column | np.ndarray], rows: np.ndarray, notes: list[str]
) -> np.ndarray:
    """Lone pieces of text that a blank row sets off from the end of the table."""
    found = np.zeros(len(rows), dtype=bool)
    breaks = np.flatnonzero(np.diff(rows) > 1) + 1
    # Where blank rows are everywhere, they set nothing off.
    for start in breaks[::-1] if len(breaks) < len(rows) / 2 else ():
        filled = [
            column
            for column in columns
            if (
                column.distinct[column.codes[start:]] != ""
                if isinstance(column, Column)
                else ~np.isnan(column[start:])
            ).any()
        ]
        lone = filled[0] if len(filled) == 1 < len(columns) else None
        if not isinstance(lone, Column) or any(map(_like_value, lone.distinct[lone.codes[start:]])):
            break
        found[start:] = True
        first = quoted(lone.distinct[lone.codes[start]])
    if found.any():
        notes.append(
            Note(f"Left out {counted(int(found.sum()), 'row')} below the table: {first}.", LEFT_OUT)
        )
    return found


def _valueless(
    columns: Sequence[Column | np.ndarray], rows: np.ndarray, dialect: Dialect, notes: list[str]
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
        notes.append(
            Note(
                f"Left out {counted(int(found.sum()), 'row')} with no value in any column.",
                LEFT_OUT,
            )
        )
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
    notes.append(
        Note(f"Left out the totals in {plural(len(rows), 'row')} {listing(rows)}.", LEFT_OUT)
    )
