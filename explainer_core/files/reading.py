"""`ex.read_table`: a table from a file as people save it."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import attrs
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.data.frames import check_size
from explainer_core.files.delimited import read_delimited
from explainer_core.files.dialect import Dialect
from explainer_core.files.layout import EMPTY
from explainer_core.files.workbook import read_workbook
from explainer_core.files.writing import protect_input

_NESTED_TEXT = re.compile(
    rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[\s*[\[{"]|\[[-\d][^\n]*\]\s*\n\s*\[|<(\?xml|!doctype|html|table)\b)',
    re.IGNORECASE,
)


def read_table(
    path: str | PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
    names: list[str] | None = None,
    skip: Sequence[str | int] | None = None,
    missing: list[str] | None = None,
    text: list[str] | None = None,
    dates: str | None = None,
    totals: str | None = None,
    quotes: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, XLSX or Parquet file.

    Where the file is ambiguous, an error names the cell and the option that settles it. What was
    left out or retyped is listed in `frame.attrs["notes"]`. Rows count from 1, as in a spreadsheet.

    Args:
        sep: The mark between cells, such as ";" or "tab".
        decimal: The decimal mark, "." or ",".
        thousands: The mark between thousands.
        encoding: The text encoding, such as cp1252, if it is not UTF-8.
        sheet: The name of a workbook's sheet, or its number.
        header: The row with the column names, or 0 if there is none.
        names: Names for all the columns, in place of the header's.
        skip: Rows to leave out, such as 2 or 51-53.
        missing: Further spellings of a missing value.
        text: Columns to keep as text.
        dates: The order of day, month and year: dmy, mdy or ymd.
        totals: Whether to drop or keep rows that look like totals.
        quotes: "enclose" if quotation marks enclose cells, and "text" if they are part of them.
    """
    given = locals()
    dialect = Dialect(**{name: given[name] for name in attrs.fields_dict(Dialect)})
    if not isinstance(path, str | PathLike):
        raise ExplainerError(f"read_table takes the path of a file, not {type(path).__name__}.")
    try:
        frame = _read(file := Path(path).expanduser(), dialect)
        frame.attrs["path"] = str(file.resolve())
        protect_input(file)
        return frame
    except FileNotFoundError:
        problem = "There is no such file. Check the name and the folder."
    except OSError as error:
        problem = f"The file cannot be read ({error.strerror or error}). Check its permissions."
    except ExplainerError as error:
        problem = str(error)
    raise ExplainerError(f"{path}: {problem}")


def _read(file: Path, dialect: Dialect) -> pd.DataFrame:
    if file.is_dir():
        raise ExplainerError("This is a folder. Name a CSV, TSV, XLSX or Parquet file in it.")
    if file.exists() and not file.is_file():
        raise ExplainerError("This is a pipe or a device. Save the table to a file first.")
    with file.open("rb") as stream:
        start = stream.read(200)
    signature = start[:4]
    if not signature:
        raise ExplainerError(EMPTY)
    # By content, since exports are often given the wrong extension.
    if signature == b"PAR1" and file.suffix.lower() not in (".csv", ".tsv"):
        dialect.refuse("Parquet, which stores its own types", *attrs.fields_dict(Dialect))
        return _read_parquet(file)
    if signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        dialect.refuse("a workbook", "sep", "encoding", "quotes")
        return read_workbook(file, dialect)
    if signature.startswith(b"\x1f\x8b"):
        raise ExplainerError("The file is compressed. Unpack it first.")
    if _NESTED_TEXT.match(start):
        raise ExplainerError("This is JSON, XML or HTML. Export the table as CSV or Parquet.")
    dialect.refuse("a text file", "sheet")
    return read_delimited(file, dialect)


def _read_parquet(file: Path) -> pd.DataFrame:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ExplainerError(
            "Parquet needs pyarrow. Install it with: pip install 'explainer-core[parquet]'"
        ) from None
    try:
        shape = pyarrow.parquet.read_metadata(file)
        check_size(shape.num_rows, shape.num_columns)
        frame = pd.read_parquet(file)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise ExplainerError(f"This is not valid Parquet ({reason}). Export it again.") from None
    if frame.empty:
        raise ExplainerError(EMPTY)
    # A named index is a column to every other program.
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(named) if named else frame
    frame.attrs = {"notes": []}
    return frame
