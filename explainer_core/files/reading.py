"""`ex.read_table`: a table from a file as people save it."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import attrs
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.files.dialect import Dialect
from explainer_core.files.formats import read_any
from explainer_core.files.packed import STANDARD_INPUT, plain_file
from explainer_core.files.writing import protect_input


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
    """Read a table: CSV, XLSX, Parquet, Feather, JSON Lines, Stata, SPSS or SAS.

    `path` may also be a compressed file, a folder of Parquet files, or "-" for standard input.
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
        file = Path(path).expanduser()
        with plain_file(file) as plain:
            frame = read_any(plain, dialect)
        if str(file) == STANDARD_INPUT:
            return frame
        frame.attrs["path"] = str(file.resolve())
        protect_input(file)
        return frame
    except FileNotFoundError:
        problem = "There is no such file. Check the name and the folder."
    except OSError as error:
        problem = f"The file cannot be read ({error.strerror or error}). Check its permissions."
    except ExplainerError as error:
        problem = str(error)
    raise ExplainerError(f"{'Standard input' if str(path) == STANDARD_INPUT else path}: {problem}")
