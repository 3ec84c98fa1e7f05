"""Which of a file's rows names the columns, and what those names are."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.base.statements import left_out
from explainer_core.base.words import counted, listing
from explainer_core.data.frames import find_column
from explainer_core.files.cells import is_gap, tidy
from explainer_core.files.dates import like_date
from explainer_core.files.dialect import Dialect, giving, quoted
from explainer_core.files.numbers import like_number

EMPTY = "The table is empty. It needs a header and rows of data below it."
#: How many rows are examined for the header, the separator and the decimal mark.
HEAD_ROWS = 200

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

    @property
    def labels(self) -> list[str]:
        return [self.label(position) for position in range(len(self.names))]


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
    header = Header(row, _names(head.get(row, ()), below, dialect), [])
    _refuse_repeated_names(header)
    if above := [cells for number, cells in head.items() if number < row]:
        title = quoted(next(cell for cell in above[0] if cell))
        header.notes.append(left_out(f"{counted(len(above), 'row')} above the header: {title}"))
    if dialect.skip:
        header.notes.append(left_out(f"the file's rows {listing(sorted(dialect.skip))}, as asked"))
    return header


def _names(written: Sequence[str], below: Sequence[Sequence[str]], dialect: Dialect) -> list[str]:
    """Those in the header's cells, or made up where it has none, or else the user's."""
    names = list(written)
    if not names:
        names = [f"column {position + 1}" for position in range(len(below[0]))]
    elif all(len(cells) == len(names) + 1 for cells in below):
        # R's write.table leaves out the cell above its row names.
        firsts = {cells[0] for cells in below}
        if len(firsts) == len(below) and any(cells[-1] for cells in below):
            names.insert(0, "")
    if dialect.names:
        named = [position for position, name in enumerate(names) if name]
        if len(named) != len(dialect.names):
            raise ExplainerError(
                f"names must have one name for each of the {len(named)} columns, and has "
                f"{len(dialect.names)}."
            )
        for position, name in zip(named, dialect.names, strict=True):
            names[position] = name
    return names


def _refuse_repeated_names(header: Header) -> None:
    for name, count in Counter(header.labels).items():
        if count > 1:
            places = listing(at for at, label in enumerate(header.labels, 1) if label == name)
            raise ExplainerError(
                f"The header in row {header.row} repeats the name {name!r}, in columns {places}. "
                "Rename them in the file, list all the names with names= (--names), or give the "
                "row that holds them with header= (--header)."
            )


def with_text_columns(dialect: Dialect, header: Header) -> Dialect:
    """The dialect, with the columns to keep as text spelt as the header spells them."""
    known = pd.DataFrame(columns=header.labels)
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
    if not cells or not all(map(like_value, cells)) or (_is_series(cells) and not nearly_full):
        return row
    if nearly_full or (before and len(used[before]) > max(1, len(common) / 2)):
        return before
    raise ExplainerError(
        f"Row {row} holds values such as {quoted(cells[0])} where the column names should be. "
        f"Give {giving('header', row)} if these are the names, or {giving('header', 0)} if the "
        "file has none."
    )


def like_value(cell: str) -> bool:
    return like_number(cell) or like_date(cell)


def _value_columns(head: Head, row: int) -> list[int]:
    below = [cells for number, cells in head.items() if number > row][:10]
    return [
        place
        for place in range(len(head[row]))
        if 2 * sum(place < len(cells) and like_value(cells[place]) for cells in below) > len(below)
    ]


def _is_series(cells: list[str]) -> bool:
    """Whether numbers run as column names do: years, or the positions 0, 1, 2."""
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 5 for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    steps = np.diff(numbers)
    years = numbers[0] >= 1900 and numbers[-1] <= 2100
    return bool((steps > 0).all() if years else (steps == 1).all() and numbers[0] == 0)
