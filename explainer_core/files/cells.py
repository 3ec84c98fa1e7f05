"""From the cells of a column to numbers, dates, true and false, or text."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.base.words import listing
from explainer_core.data.texts import as_text
from explainer_core.files.dates import FIRST_YEAR, WrittenDates, like_date
from explainer_core.files.dialect import Dialect, giving, quoted
from explainer_core.files.numbers import is_number, like_number, number_pattern, to_number

#: Gaps that are not worth a note in a column of numbers.
PLAIN_GAPS = ("", "NA", "NaN", "nan")
#: From this many digits on, a float cannot tell every whole number from the next.
LONG_DIGITS = 16
_STEPS_OF_A_SCALE = 20
_GAPS = re.compile(
    r"|NA|na|NaN|nan|NAN|NULL|null|(?i:n/a|n\.a\.|<na>)|NaT|\\N|[.?–—]|\.\.|--?"
    r"|#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)"
)


def tidy(cell: Any) -> Any:
    """Text without its padding and in one Unicode form. A workbook's numbers pass through."""
    if not isinstance(cell, str):
        return cell
    # Old programs end a file with Ctrl-Z.
    cell = cell.strip().removesuffix("\x1a")
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell.strip("\ufeff\u200b"))


@attrs.frozen
class Column:
    """Cells as the file has them. Each distinct one is held, and so examined, only once."""

    name: str
    #: Text, or a float where a workbook stores a fraction.
    distinct: np.ndarray
    codes: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, name: str, cells: Sequence[Any] | np.ndarray, rows: np.ndarray) -> Column:
        codes, raw = pd.factorize(np.asarray(cells, dtype=object))
        merged, distinct = pd.factorize(np.array([tidy(cell) for cell in raw], dtype=object))
        return cls(name, distinct, merged[codes], rows)

    def only(self, keep: np.ndarray) -> Column:
        codes, used = pd.factorize(self.codes[keep])
        return Column(self.name, self.distinct[used], codes, self.rows[keep])

    def where(self, test: Callable[[Any], Any]) -> np.ndarray:
        """Which of the distinct cells pass a test."""
        return np.array([bool(test(cell)) for cell in self.distinct], dtype=bool)

    def mostly(self, test: Callable[[Any], Any]) -> bool:
        """Whether most cells pass. An even sample is enough, and spares a long column of names."""
        codes, counts = np.unique(self.codes[:: len(self.codes) // 500 + 1], return_counts=True)
        passed = [bool(test(cell)) for cell in self.distinct[codes]]
        return bool(2 * counts[passed].sum() > counts.sum()) if passed else False

    def holds_numbers(self) -> bool:
        """Whether most cells are numbers, or nearly all but one word that fills most rows."""
        some = self.distinct[:: len(self.distinct) // 100 + 1]
        return self.mostly(like_number) or sum(map(like_number, some)) > 0.9 * len(some)

    def first(self, chosen: np.ndarray) -> tuple[int, Any]:
        """The row and the cell where one of the chosen distinct cells first appears."""
        position = chosen[self.codes].argmax()
        return int(self.rows[position]), self.distinct[self.codes[position]]

    def pointing(self, chosen: np.ndarray) -> str:
        row, cell = self.first(chosen)
        return f"Row {row} of column {self.name!r} holds {quoted(cell)}"

    def filled(self) -> Column:
        return self.only(~self.where(is_gap)[self.codes])


def is_gap(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_GAPS.fullmatch(cell))


def decimal_mark(columns: Iterable[Column], dialect: Dialect) -> str | None:
    """The decimal mark that the user gave or the numbers show. None if nothing settles it."""
    if dialect.decimal or dialect.thousands in (".", ","):
        return dialect.decimal or ("," if dialect.thousands == "." else ".")
    lead = 0
    for column in columns:
        if column.name not in dialect.text and column.filled().holds_numbers():
            for cell in column.distinct:
                if isinstance(cell, str) and not cell.isdecimal():
                    lead += is_number(cell, ".") - is_number(cell, ",")
        if abs(lead) > 100:
            break
    if lead == 0:
        return None
    return "." if lead > 0 else ","


def typed(column: Column, decimal: str | None, dialect: Dialect, notes: list[str]) -> pd.Series:
    """The column in the type that its cells show."""
    stays_text = column.name in dialect.text
    gaps = column.where(
        lambda cell: cell == "" or str(cell) in dialect.missing or (not stays_text and is_gap(cell))
    )
    if "+" in column.distinct and "-" not in dialect.missing:
        gaps &= column.distinct != "-"
    filled = column.only(~gaps[column.codes])
    words = pd.Series(as_text(filled.distinct))
    if stays_text:
        values = words
    elif words.empty:
        values = pd.Series(dtype=float)
    elif len(words) < 9 and words.str.lower().isin(["true", "false"]).all():
        values = (words.str.lower() == "true").astype("boolean" if gaps.any() else bool)
    elif filled.mostly(like_date):
        values = _dates(filled, dialect, notes)
    elif not filled.holds_numbers():
        values = words
        _note_near_twins(column.name, words, notes)
    elif (codes := _codes(words)).any():
        example = quoted(words[codes].iloc[0])
        notes.append(f"Kept {column.name} as text, since it holds codes such as {example}.")
        values = words
    elif top := _open_top(words):
        notes.append(f"Kept {column.name} as text, since its scale ends in {quoted(top)}.")
        values = words
    else:
        values = _numbers(filled, decimal, dialect, notes)
    usual = ("",) if values is words else PLAIN_GAPS
    if spellings := [quoted(cell) for cell in column.distinct[gaps] if cell not in usual]:
        notes.append(f"Read {listing(spellings)} in {column.name} as missing.")
    positions = np.full(len(column.codes), -1)
    positions[~gaps[column.codes]] = filled.codes
    return pd.Series(values.array.take(positions, allow_fill=True))


def _open_top(words: pd.Series) -> str:
    """The last step of a short scale such as 0, 1, 2 and 3+, if that is what the cells are."""
    if len(words) > _STEPS_OF_A_SCALE:
        return ""
    is_step = words.str.fullmatch("[0-9]{1,3}")
    top = re.fullmatch(r"([0-9]{1,3}) ?(\+|or more)", ",".join(words[~is_step]))
    return top[0] if top and (words[is_step].astype(int) < int(top[1])).all() else ""


def _note_near_twins(name: str, levels: pd.Series, notes: list[str]) -> None:
    """Levels such as Aa and aa may truly differ, so they are pointed out and never merged."""
    if len(levels) <= 1000:
        folded = levels.str.normalize("NFKC").str.casefold().str.rstrip(".")
        if (again := folded.duplicated()).any():
            twins = listing(map(quoted, levels[folded == folded[again].iloc[0]]))
            notes.append(f"{name} has the separate levels {twins}. Respell them if they are one.")


def _stray(column: Column, strays: np.ndarray, kind: str, dialect: Dialect) -> ExplainerError:
    row, cell = column.first(strays)
    more = int(strays[column.codes].sum()) - 1
    ways = [
        f"{giving('missing', [str(cell)])} to read it as a gap",
        f"{giving('text', [column.name])} to keep the column as text",
        f"{giving('skip', sorted({*dialect.skip, row}))} to leave out the row",
    ]
    if marks := [mark for mark in ".," if kind == "numbers" and is_number(cell, mark)]:
        ways.insert(0, f"{giving('decimal', marks[0])} if that is the file's decimal mark")
    return ExplainerError(
        f"{column.pointing(strays)}, which does not fit the column's {kind}"
        f"{f' (nor do {more:,} more)' if more > 1 else ''}. "
        f"Correct the cell, or give {listing(ways, last='or')}."
    )


def _numbers(column: Column, decimal: str | None, dialect: Dialect, notes: list[str]) -> pd.Series:
    def read(mark: str) -> tuple[np.ndarray, np.ndarray]:
        pairs = [to_number(cell, mark, dialect.thousands) for cell in column.distinct]
        return np.array([value for value, _ in pairs]), np.array([sign for _, sign in pairs])

    values, signs = read(decimal or ".")
    other = values if decimal else read(",")[0]
    if (unsure := (values < other) | (values > other)).any():
        raise ExplainerError(
            f"{column.pointing(unsure)}, and nothing in the file shows whether its mark sets off "
            f"decimals or thousands. Give {giving('decimal', '.')} or {giving('decimal', ',')}."
        )
    sign = pd.Series(signs[column.codes]).mode()[0]
    if (strays := np.isnan(values) | ((signs != sign) & (values != 0))).any():
        raise _stray(column, strays, "numbers", dialect)
    pattern = number_pattern(decimal or ".", dialect.thousands)
    found = (pattern.fullmatch(cell) for cell in column.distinct if isinstance(cell, str))
    example = next((match[0] for match in found if match and (sign or match["mark"])), None)
    if example:
        value = to_number(example, decimal or ".", dialect.thousands)[0]
        notes.append(f"Read {column.name} as numbers: {quoted(example)} is {value:.15g}.")
    # Floats cannot hold the last digits of a long whole number.
    is_long = 2**53 <= np.abs(values).max() < 2**63
    if is_long and all(str(cell).lstrip("+-").isdecimal() for cell in column.distinct):
        return pd.Series([int(cell) for cell in column.distinct])
    return pd.Series(values)


def _dates(column: Column, dialect: Dialect, notes: list[str]) -> pd.Series:
    written = WrittenDates([str(cell) for cell in column.distinct])
    orders = [dialect.dates] if dialect.dates else written.orders()
    readings = {order: written.read(order) for order in orders}
    dates = max(readings.values(), key=pd.Series.count)
    if dates.hasnans:
        raise _stray(column, dates.isna().to_numpy(), "dates", dialect)
    whole = {order: reading for order, reading in readings.items() if not reading.hasnans}
    if (unsure := np.any([reading != dates for reading in whole.values()], axis=0)).any():
        raise ExplainerError(
            f"{column.pointing(unsure)}, and no date there shows the order of day, month and year. "
            f"Give {listing((giving('dates', order) for order in whole), last='or')}."
        )
    example = column.distinct[0]
    if not re.match(r"\d{4}-", example):
        notes.append(f"Read {column.name} as dates: {quoted(example)} is {dates[0]:%Y-%m-%d}.")
    if written.has_short_year:
        notes.append(f"Read the years in {column.name} as {FIRST_YEAR} to {FIRST_YEAR + 99}.")
    if written.has_offset:
        notes.append(f"Converted the times in {column.name} to UTC.")
    return dates


def _codes(words: pd.Series) -> pd.Series:
    """The cells that a number would spoil: by their leading zeros, or by their many digits."""
    if not words.str.contains("[.,]").any():
        is_long = words.str.fullmatch(rf"\d{{{LONG_DIGITS},}}") & ~words.str.startswith("-").any()
        return words.str.fullmatch(r"0\d+") | is_long
    # Measurements that are padded to one width lose nothing.
    is_padded = words.str.replace(r"^[^.,]*", "", regex=True).str.len().nunique() == 1
    return words.str.fullmatch(r"0\d+([.,]\d+)?") & (not is_padded)
