"""A sheet of a workbook, through calamine."""

import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from explainer_core.base.errors import ExplainerError, unknown
from explainer_core.base.words import listing
from explainer_core.data.frames import check_size
from explainer_core.files.cells import Column, decimal_mark
from explainer_core.files.dialect import Dialect, giving
from explainer_core.files.header import (
    EMPTY,
    HEAD_ROWS,
    Header,
    find_header,
    is_blank,
    with_text_columns,
)
from explainer_core.files.layout import assemble

_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*><(?:v|is|f)\b')
#: A sheet is held as one rectangle. Past this many cells, it must not be nearly all empty.
_SMALL_AREA = 2_000_000
_UNSAVED_FORMULA = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f>[^<]*</f>(<v ?/>|<v></v>)?</c>'
)


def read_workbook(file: Path, dialect: Dialect) -> pd.DataFrame:
    try:
        with file.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheet = _chosen_sheet(book, partial(_load, file, book), dialect)
            names = book.sheet_names
            check_size(sheet.height, sheet.width)
            grid = sheet.to_python(skip_empty_area=False)
        _refuse_unsaved_formulas(_xml(file, names.index(sheet.name)))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ExplainerError(
            f"This is not a workbook that can be read ({error}). Unpack it if it is an archive, "
            "or save it again as XLSX without a password."
        ) from None
    notes = [f"Read the sheet {sheet.name!r}."] if len(names) > 1 else []
    filled = {
        row: cells
        for row, cells in enumerate(grid, 1)
        if row not in dialect.skip and not is_blank(cells)
    }
    head = islice(filled.items(), HEAD_ROWS + (dialect.header or 0))
    header = find_header({row: [_plain(cell) for cell in cells] for row, cells in head}, dialect)
    dialect = with_text_columns(dialect, header)
    if not _is_ods(file):
        notes += _repeat_merged_cells(sheet, grid, header)
    header.notes[:0] = dict.fromkeys(notes)

    body = {row: cells for row, cells in filled.items() if row > header.row}
    rows = np.array(list(body))
    columns: list[Column | np.ndarray] = []
    for place, cells in enumerate(zip(*body.values(), strict=True)):
        name = header.label(place)
        special = dialect.missing or name in dialect.text
        if not special and all(type(cell) is float or cell == "" for cell in cells):
            columns.append(np.array([np.nan if cell == "" else cell for cell in cells]))
        else:
            columns.append(Column.of(name, [_plain(cell) for cell in cells], rows))
    decimal = decimal_mark((column for column in columns if isinstance(column, Column)), dialect)
    return assemble(header, columns, rows, decimal, dialect)


def _repeat_merged_cells(sheet: Any, grid: list[list[Any]], header: Header) -> list[str]:
    """Fill in the rows that a merged cell covers, and give a note for each such cell."""
    notes = []
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if header.row <= top < min(bottom, len(grid) - 1) and left < len(grid[top]):
            for cells in grid[top + 1 : bottom + 1]:
                cells[left] = grid[top][left]
            notes.append(f"Repeated merged cells of {header.label(left)} in each of their rows.")
    return notes


def _plain(cell: Any) -> Any:
    """A cell as a CSV file would spell it, but for fractions, whose text could be ambiguous."""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else cell
    return str(cell)


def _chosen_sheet(book: Any, load: Callable[[str], Any], dialect: Dialect) -> Any:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if dialect.sheet is not None:
        known = {str(number): name for number, name in enumerate(names, 1)}
        known |= {sheet.name.strip().casefold(): sheet.name for sheet in sheets}
        if (name := known.get(str(dialect.sheet).strip().casefold())) is None:
            raise unknown("sheet", dialect.sheet, names)
        return load(name)
    if not names:
        raise ExplainerError(EMPTY)
    first = load(names[0])
    top = first.to_python(nrows=HEAD_ROWS) if first.height else []
    numbers = sum(type(cell) in (int, float) for cells in top for cell in cells)
    if first.width > 2 and numbers >= max(10, len(top) / 2):
        return first
    # A cover or a list of notes is narrow or holds few numbers, and comes before something better.
    for name in names[1:]:
        other = load(name)
        larger = other.height * other.width > first.height * first.width
        if min(other.height, other.width) > 1 and (larger or first.width < 2):
            raise ExplainerError(
                f"The first sheet, {first.name!r}, does not look like the table of data. Choose "
                f"from {listing(map(repr, names), 20, 'or')}, as in {giving('sheet', name)}."
            )
    return first


def _refuse_unsaved_formulas(xml: bytes) -> None:
    """Programs other than spreadsheets write formulas with no value, which would read as gaps."""
    if found := _UNSAVED_FORMULA.search(xml):
        raise ExplainerError(
            f"Cell {found[1].decode()} holds a formula with no saved value. Open the "
            "workbook in a spreadsheet program and save it again."
        )


def _load(file: Path, book: Any, name: str) -> Any:
    cells = _FILLED_CELL.findall(_xml(file, book.sheet_names.index(name)))
    if cells:
        lowest, widest = cells[-1], max(cells, key=lambda cell: (len(cell[0]), cell[0]))
        height = int(lowest[1])
        width = sum((letter - 64) * 26**at for at, letter in enumerate(widest[0][::-1]))
        if height * width > max(_SMALL_AREA, 20 * len(cells)):
            stray = lowest if height > len({row for _, row in cells}) * 2 else widest
            raise ExplainerError(
                f"Cell {b''.join(stray).decode()} of the sheet {name!r} lies far outside the "
                "table. Delete it, or copy the table to a new sheet."
            )
    return book.get_sheet_by_name(name, load_merged_cells=not _is_ods(file))


def _is_ods(file: Path) -> bool:
    with file.open("rb") as stream:
        return b"opendocument" in stream.read(100)


def _xml(file: Path, position: int) -> bytes:
    """A sheet as XLSX stores it. Other kinds of workbook give nothing."""
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(file) as archive:
        return archive.read(f"xl/worksheets/sheet{position + 1}.xml")
    return b""
