"""CSV and its kin. One pass checks the rows, then pandas' C parser reads the cells."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.base.words import counted
from explainer_core.data.frames import check_size
from explainer_core.files.cells import LONG_DIGITS, PLAIN_GAPS, Column, decimal_mark, tidy
from explainer_core.files.dialect import Dialect, giving, quoted
from explainer_core.files.header import (
    HEAD_ROWS,
    Head,
    Header,
    find_header,
    is_blank,
    with_text_columns,
)
from explainer_core.files.layout import assemble

_CELLS_PER_CHUNK, _LINES_PER_SEARCH = 500_000, 500
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
#: Before pandas 3.1, the usual parser could miss the last digits.
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}
csv.field_size_limit(2**31 - 1)


@attrs.frozen
class _Text:
    """A file with its encoding and separator."""

    file: Path
    encoding: str
    sep: str = ","
    quoting: Any = csv.QUOTE_MINIMAL

    def open(self, errors: str = "strict") -> Any:
        return self.file.open(encoding=self.encoding, errors=errors)

    def records(self, lines: Any) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.sep, skipinitialspace=True, quoting=self.quoting)

    def head(self, dialect: Dialect) -> Head:
        with self.open() as lines:
            wanted = (
                (row, cells)
                for row, cells in enumerate(self.records(lines), 1)
                if row not in dialect.skip and not is_blank(cells)
            )
            return dict(islice(wanted, HEAD_ROWS + (dialect.header or 0)))


def read_delimited(file: Path, dialect: Dialect) -> pd.DataFrame:
    try:
        encoding = codecs.lookup(str(dialect.encoding or "utf-8")).name
        quoting = csv.QUOTE_NONE if dialect.quotes == "text" else csv.QUOTE_MINIMAL
        text = _Text(file, "utf-8-sig" if encoding == "utf-8" else encoding, quoting=quoting)
        text.open().close()
    except LookupError:
        raise ExplainerError(
            f"Unknown encoding {dialect.encoding!r}. Usual ones are utf-8, cp1252 and utf-16."
        ) from None
    try:
        return _read(attrs.evolve(text, sep=dialect.sep or _separator(text, dialect)), dialect)
    except UnicodeError:
        raise _undecodable(text) from None
    except (csv.Error, pd.errors.ParserError) as error:
        raise ExplainerError(
            f"The text does not form a table ({str(error).strip()}). Look for a quotation mark "
            f"that is never closed, or give {giving('quotes', 'text')}."
        ) from None


def _read(text: _Text, dialect: Dialect) -> pd.DataFrame:
    head = text.head(dialect)
    if any("\0" in cell for cell in next(iter(head.values()), ())):
        raise UnicodeError
    check_size(count_lines(text.file) - 1, max(map(len, head.values()), default=0))
    header = find_header(head, dialect)
    dialect = with_text_columns(dialect, header)
    body = {row: cells for row, cells in head.items() if row > header.row}
    # A separator at the end of some lines makes no column.
    while not header.names[-1] and all(is_blank(c[len(header.names) - 1 :]) for c in body.values()):
        header.names.pop()
    places = range(len(header.names))
    sample = [
        Column.of(
            header.label(place),
            [cells[place] if place < len(cells) else "" for cells in body.values()],
            np.array(list(body)),
        )
        for place in places
    ]
    # A file that separates cells with commas has decimal points, unless it shows otherwise.
    decimal = decimal_mark(sample, dialect) or ("." if text.sep == "," else None)
    numeric = [place for place in places if _is_plain(sample[place], decimal, dialect)]
    rows, skipped, with_codes = _check_rows(text, header, dialect)
    numeric = [place for place in numeric if place not in with_codes]

    cells = _parse(text, len(rows), skipped, list(places), numeric, decimal)
    if surprises := [place for place in places if place not in cells]:
        cells |= _parse(text, len(rows), skipped, surprises, [], decimal)
    columns = [
        values if values.dtype != object else Column.of(header.label(place), values, rows)
        for place, values in sorted(cells.items())
    ]
    decimal = decimal or decimal_mark((c for c in columns if isinstance(c, Column)), dialect)
    return assemble(header, columns, rows, decimal, dialect)


def _separator(text: _Text, dialect: Dialect) -> str:
    """The mark that cuts the most rows into the same number of cells."""

    def agreeing_rows(sep: str) -> int:
        try:
            head = attrs.evolve(text, sep=sep).head(dialect)
        except csv.Error:
            return 0
        widths = Counter(len(cells) for cells in head.values() if len(cells) > 1)
        width = max(widths, key=widths.__getitem__, default=0)
        # A header is often one cell short, and then counts for a little less than a full row.
        return 2 * widths[width] + (widths[width - 1] == 1) if 2 * widths.total() > len(head) else 0

    # Commas come last, since a tie means that they are decimal marks or part of the text.
    scores = {sep: agreeing_rows(sep) for sep in "\t;|,"}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    return " " if text.file.suffix.lower() != ".csv" and agreeing_rows(" ") else ","


def count_lines(file: Path) -> int:
    with file.open("rb") as stream:
        blocks = iter(lambda: stream.read(1 << 20), b"")
        return sum(block.count(b"\n") or block.count(b"\r") for block in blocks)


def _check_rows(
    text: _Text, header: Header, dialect: Dialect
) -> tuple[np.ndarray, set[int], set[int]]:
    """The numbers of the rows with data, those of the others, and the columns with a code like 012.

    pandas would pad a short row and shift a long one, both without a word.
    """
    sep, width = text.sep, len(header.names)
    needed = max(place + 1 for place, name in enumerate(header.names) if name or not place)
    has_content = re.compile(rf'[^\s"\ufeff{re.escape(sep)}]').search
    skipped: set[int] = set()
    with_codes: set[int] = set()
    row, unsearched = 0, []
    with text.open() as lines:
        for row, line in enumerate(lines, 1):
            wanted = row > header.row and row not in dialect.skip
            if line.count(sep) != width - 1 or ('"' in line and _quotes_matter(line, sep)):
                cells = next(text.records(chain([line], lines)), [])
                if dialect.quotes is None and _swallows_rows(cells, sep, width):
                    raise ExplainerError(
                        f"Row {row} ({quoted(line.strip())}) opens a quotation mark, and the lines "
                        f"that it encloses look like rows. Give {giving('quotes', 'text')} if they "
                        f"are, or {giving('quotes', 'enclose')} if they are one cell."
                    )
                wanted = wanted and not is_blank(cells)
                if wanted and (len(cells) < needed or not is_blank(cells[width:])):
                    raise ExplainerError(
                        f"Row {row} ({quoted(sep.join(cells))}) has {counted(len(cells), 'cell')}, "
                        f"and the header has {width}. Correct it, leave it out with "
                        f"{giving('skip', sorted({*dialect.skip, row}))}, or give the separator "
                        f"with sep= (--sep) if it is not {sep!r}."
                    )
                line = sep.join(cell.replace(sep, "_") for cell in cells)
            if wanted and has_content(line):
                unsearched.append(line)
            else:
                skipped.add(row)
            if len(unsearched) == _LINES_PER_SEARCH:
                with_codes |= _columns_with_codes(unsearched, sep)
                unsearched = []
    with_codes |= _columns_with_codes(unsearched, sep)
    return np.delete(np.arange(row + 1), [0, *skipped]), skipped, with_codes


def _columns_with_codes(lines: list[str], sep: str) -> set[int]:
    # Most tables have none, which their bytes show ten times sooner than the pattern would.
    text = np.frombuffer("\n".join(["", *lines]).encode(errors="replace"), np.uint8)
    before, zero, after = text[:-2], text[1:-1] == ord("0"), text[2:]
    starts_cell = (before <= ord('"')) | (before == sep.encode()[-1]) | (before > 127)
    if not (starts_cell & zero & ((after - ord("0") < 10) | (after > 127))).any():
        return set()
    find_codes = re.compile(rf'0(?<![^\s"{re.escape(sep)}]0)\d').finditer
    return {line.count(sep, 0, code.start()) for line in lines for code in find_codes(line)}


def _quotes_matter(line: str, sep: str) -> bool:
    """Whether a quotation mark stays open, or has a separator inside it."""
    pieces = line.split('"')
    return len(pieces) % 2 == 0 or sep in "".join(pieces[1::2])


def _swallows_rows(cells: list[str], sep: str, width: int) -> bool:
    """Whether its lines would be whole rows if the quotation marks were only text."""
    record = sep.join(cell if "\n" in cell else cell.replace(sep, "_") for cell in cells)
    lines = [line.split(sep) for line in record.split("\n") if line.strip()]
    return (
        width > 1
        and len(lines) > 1
        and all(len(own) >= width and is_blank(own[width:]) for own in lines)
    )


def _has_long_digits(values: np.ndarray) -> bool:
    large = values[values >= 10 ** (LONG_DIGITS - 1)]
    return len(large) > 0 and not np.any(np.floor(values) < values)


def _is_plain(sample: Column, decimal: str | None, dialect: Dialect) -> bool:
    """Whether the C parser may read a column as numbers, judging by its first cells."""
    fraction = rf"(\{decimal}\d*)?" if decimal else ""
    plain = re.compile(rf"[-+]?\d*{fraction}([eE][-+]?\d+)?").fullmatch
    cells = [cell for cell in sample.distinct if cell not in PLAIN_GAPS]
    special = sample.name in dialect.text or any(re.search(r"\d", gap) for gap in dialect.missing)
    return all(map(plain, cells)) and not special


def _parse(
    text: _Text,
    n_rows: int,
    skipped: set[int],
    places: list[int],
    numeric: list[int],
    decimal: str | None,
) -> dict[int, np.ndarray]:
    """Columns as arrays of numbers or text, without any that was wrongly expected to be numbers."""
    as_text = set(places) - set(numeric)
    columns = {
        place: np.empty(n_rows, object if place in as_text else np.int64) for place in places
    }
    stop = 0
    with text.open() as lines:
        for chunk in pd.read_csv(
            lines,
            sep=text.sep,
            quoting=text.quoting,
            header=None,
            names=range(places[-1] + 1),
            usecols=places,
            index_col=False,
            skiprows={row - 1 for row in skipped},
            skip_blank_lines=False,
            skipinitialspace=True,
            dtype=dict.fromkeys(as_text, object),
            keep_default_na=False,
            na_values=dict.fromkeys(numeric, PLAIN_GAPS),
            # While the mark is unknown, nothing with one may pass as a number.
            decimal=decimal or "\x01",
            low_memory=False,
            chunksize=max(1000, _CELLS_PER_CHUNK // (places[-1] + 1)),
            **_EXACT_FLOATS,
        ):
            start, stop = stop, stop + len(chunk)
            if stop > n_rows:
                break
            for place, column in list(columns.items()):
                values = chunk[place].to_numpy()
                if place in as_text or (values.dtype.kind in "if" and not _has_long_digits(values)):
                    if values.dtype.kind == "f" and column.dtype.kind == "i":
                        columns[place] = np.empty(n_rows)
                        columns[place][:start] = column[:start]
                    columns[place][start:stop] = values
                else:
                    del columns[place]
    if stop != n_rows:
        raise csv.Error("it is not clear where its rows end")
    return columns


def _undecodable(text: _Text) -> ExplainerError:
    where = "The file"
    try:
        with text.open("replace") as lines:
            for row, line in enumerate(lines, 1):
                if cell := re.search("[^,;\t]*\ufffd[^,;\t]*", line):
                    where = f"Line {row} ({quoted(tidy(cell[0]))})"
                    break
    except UnicodeError:  # UTF-16 refuses a file without its byte-order mark outright.
        pass
    return ExplainerError(
        f"{where} is not {text.encoding.removesuffix('-sig').upper()} text. Name the file's "
        f"encoding, such as {giving('encoding', 'cp1252')} for Western European Windows or "
        'encoding="utf-16" for Excel\'s Unicode text, or save it as CSV UTF-8.'
    )
