"""Which reader takes a file: by its suffix, or where that says nothing, by how it starts."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import attrs
import pandas as pd

from explainer_core.base.errors import ExplainerError, in_brief
from explainer_core.files.delimited import read_delimited
from explainer_core.files.dialect import Dialect
from explainer_core.files.header import EMPTY
from explainer_core.files.labelled import read_labelled
from explainer_core.files.typed_formats import (
    PARQUET_ENDINGS,
    read_feather,
    read_json_lines,
    read_parquet,
    read_parquet_folder,
)
from explainer_core.files.workbook import read_workbook

_TEXT_ENDINGS = (".csv", ".tsv")
_NESTED_TEXT = re.compile(
    rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[\s*[\[{"]|\[[-\d][^\n]*\]\s*\n\s*\[|<(\?xml|!doctype|html|table)\b)',
    re.IGNORECASE,
)
_UNREAD = {
    **dict.fromkeys((".pkl", ".pickle", ".joblib"), "a pickle, which would run code"),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "in R's own format"),
    **dict.fromkeys((".db", ".sqlite", ".sqlite3", ".duckdb"), "a database"),
    **dict.fromkeys((".h5", ".hdf5", ".npy", ".npz", ".mat", ".orc", ".avro"), "not read here"),
    **dict.fromkeys((".tar", ".tgz", ".7z", ".rar", ".zst"), "packed in a way not read here"),
}


@attrs.frozen
class _Format:
    """One that stores its own types, and so takes few of the reader's options."""

    name: str
    reader: Callable[[Path, Dialect], pd.DataFrame]
    endings: tuple[str, ...] = ()
    #: A pattern for its first bytes.
    start: bytes = b"(?!)"
    options: tuple[str, ...] = ()

    def read(self, file: Path, dialect: Dialect) -> pd.DataFrame:
        others = (name for name in attrs.fields_dict(Dialect) if name not in self.options)
        dialect.refuse(f"{self.name}, which stores its own types", *others)
        try:
            frame = self.reader(file, dialect)
        except ExplainerError, MemoryError:
            raise
        except Exception as error:  # Each library has errors of its own for a damaged file.
            other = ", or name its encoding" if re.search("(?i)encod|codec", repr(error)) else ""
            raise ExplainerError(
                f"This is not valid {self.name} ({in_brief(error)}). Export it again{other}."
            ) from None
        if frame.empty:
            raise ExplainerError(EMPTY)
        return frame


def _labelled(name: str, function: str, endings: tuple[str, ...], start: bytes) -> _Format:
    return _Format(name, partial(read_labelled, function), endings, start, ("encoding",))


_FORMATS = (
    _Format("Parquet", read_parquet, PARQUET_ENDINGS, b"PAR1"),
    _Format("Feather", read_feather, (".feather", ".arrow", ".ipc"), b"ARROW1\0\0"),
    _Format(
        "JSON Lines",
        read_json_lines,
        (".jsonl", ".ndjson"),
        rb'(\xef\xbb\xbf)?\{ ?"[^\n]*\}\r?\n\{',
        ("encoding", "dates"),
    ),
    _labelled("Stata", "read_dta", (".dta",), b"<stata_dta>"),
    _labelled("SPSS", "read_sav", (".sav", ".zsav"), rb"\$FL[23]@"),
    _labelled("SAS", "read_sas7bdat", (".sas7bdat",), b"\0{12}\xc2\xea\x81\x60"),
    _labelled("SAS transport", "read_xport", (".xpt",), rb"HEADER RECORD\*{7}LIB"),
)


def read_any(file: Path, dialect: Dialect) -> pd.DataFrame:
    if file.is_dir():
        return _Format("Parquet", read_parquet_folder).read(file, dialect)
    if file.exists() and not file.is_file():
        raise ExplainerError("This is a device. Name a file, or - for standard input.")
    with file.open("rb") as stream:
        start, ending = stream.read(2**16), file.suffix.lower()
    if not start:
        raise ExplainerError(EMPTY)
    if ending in _UNREAD:
        raise ExplainerError(f"This file is {_UNREAD[ending]}. Save the table as CSV or Parquet.")
    forms = [form for form in _FORMATS if ending in form.endings]
    if not forms and ending not in _TEXT_ENDINGS:
        forms = [form for form in _FORMATS if re.match(form.start, start)]
    if forms:
        return forms[0].read(file, dialect)
    # By content, since workbooks are often given the wrong suffix.
    if start[:4] in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        dialect.refuse("a workbook", "sep", "encoding", "quotes")
        return read_workbook(file, dialect)
    if _NESTED_TEXT.match(start[:200]):
        raise ExplainerError(
            "This is JSON, XML or HTML. Export the table as CSV or Parquet, or as JSON Lines in a "
            "file that ends in .jsonl."
        )
    dialect.refuse("a text file", "sheet")
    return read_delimited(file, dialect)
