"""What the user says about a file, and how messages point at its cells and at those options."""

import json
import re
from collections.abc import Iterable
from typing import Any

import attrs

from explainer_core.base.errors import ExplainerError, unknown


def _texts(values: Any) -> tuple[str, ...]:
    many = isinstance(values, Iterable) and not isinstance(values, str)
    return () if values is None else tuple(str(v).strip() for v in (values if many else [values]))


def _row_numbers(values: Any) -> frozenset[int]:
    rows: set[int] = set()
    for part in re.findall(r"[^,\s]+", ",".join(_texts(values))):
        if not (span := re.fullmatch(r"(\d{1,7})(?:-(\d{1,7}))?", part)):
            raise ExplainerError(f"skip takes row numbers such as 2 or 51-53, not {part!r}.")
        rows.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return frozenset(rows)


def _separator(sep: Any) -> Any:
    return "\t" if sep in ("tab", r"\t") else sep


@attrs.frozen(kw_only=True)
class Dialect:
    """The options of `read_table`, checked."""

    sep: str | None = attrs.field(converter=_separator)
    decimal: str | None
    thousands: str | None
    encoding: str | None
    sheet: str | int | None
    header: int | None
    names: tuple[str, ...] = attrs.field(converter=_texts)
    skip: frozenset[int] = attrs.field(converter=_row_numbers)
    missing: tuple[str, ...] = attrs.field(converter=_texts)
    text: tuple[str, ...] = attrs.field(converter=_texts)
    dates: str | None
    totals: str | None
    quotes: str | None

    def __attrs_post_init__(self) -> None:
        for name, choices in (
            ("decimal", (".", ",")),
            ("thousands", (",", ".", " ", "'", "_")),
            ("dates", ("dmy", "mdy", "ymd")),
            ("totals", ("drop", "keep")),
            ("quotes", ("enclose", "text")),
        ):
            if (value := getattr(self, name)) not in (None, *choices):
                raise unknown(f"value of {name}", value, map(repr, choices))
        if self.sep is not None and not re.fullmatch(r'(?![\w"\r\n])[\x01-\x7f]', str(self.sep)):
            raise ExplainerError(f"sep must be one mark, such as ';' or 'tab', not {self.sep!r}.")
        if self.decimal and self.decimal == self.thousands:
            raise ExplainerError("decimal and thousands must be different marks.")
        if self.header is not None and not (type(self.header) is int and 0 <= self.header < 1e7):
            raise ExplainerError(f"header must be a row number, or 0 for none: {self.header!r}.")

    def refuse(self, kind: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) not in (None, (), frozenset()):
                raise ExplainerError(f"The option {name} does not apply to {kind}. Leave it out.")


def giving(name: str, value: Any) -> str:
    """An option as it is typed in Python and on the command line: sep=";" (--sep ";")."""
    spelt = json.dumps(value, ensure_ascii=False)
    word = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    word = word if re.fullmatch(r"\w[\w,-]*", word) else json.dumps(word, ensure_ascii=False)
    return f"{name}={spelt} (--{name} {word})"


def quoted(cell: object) -> str:
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")
