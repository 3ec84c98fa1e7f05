"""Whatever table the user holds, as a pandas frame."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError, unknown
from explainer_core.base.words import listing

MAX_ROWS = 20_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 1_000_000_000


def as_frame(data: Any, absent: float = 0.0) -> pd.DataFrame:
    """A pandas or polars frame, an array, a mapping of columns or one row, as a pandas frame.

    `absent` is what the cells that a sparse matrix leaves out stand for.
    """
    if isinstance(data, pd.DataFrame):
        frame = data
    elif isinstance(data, pd.Series):
        frame = data.to_frame().T.infer_objects()
    elif type(data).__module__.partition(".")[0] == "polars":
        frame = _from_polars(data)
    elif hasattr(data, "tocsr"):
        check_size(*data.shape)
        frame = pd.DataFrame(densely(data, absent), copy=False)
    elif isinstance(data, np.ndarray) and (data.ndim == 2 or data.dtype.names):
        check_size(len(data), len(data.dtype.names or data.T))
        frame = pd.DataFrame(data).infer_objects()
    elif isinstance(data, Mapping | list):
        one_row = isinstance(data, Mapping) and all(np.ndim(cell) == 0 for cell in data.values())
        try:
            frame = pd.DataFrame([data] if one_row else data)
        except ValueError as error:
            raise ExplainerError(f"The data do not form a table: {error}.") from None
    else:
        hint = " Read a file with ex.read_table first." if isinstance(data, str) else ""
        raise ExplainerError(
            "The data must be a pandas or polars DataFrame or a two-dimensional array, "
            f"not {type(data).__name__}.{hint}"
        )
    check_size(*frame.shape)
    names = Counter(str(label) for label in frame.columns)
    if repeated := [repr(name) for name, count in names.items() if count > 1]:
        raise ExplainerError(f"More than one column is named {listing(repeated)}. Rename them.")
    return frame


def with_text_labels(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis([str(label) for label in frame.columns], axis=1)


def check_size(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS or n_columns > MAX_COLUMNS or n_rows * n_columns > MAX_CELLS:
        raise ExplainerError(
            f"A table of {n_rows:,} rows and {n_columns:,} columns is past the limits of "
            f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Fit on a part "
            "of it; a Dask DataFrame of all the rows can then be explained."
        )


def find_column(frame: pd.DataFrame, name: object, role: str) -> str:
    """The column that the user means, forgiving letter case and padding if only one matches."""
    names = [str(label) for label in frame.columns]
    if str(name) in names:
        return str(name)
    alike = [known for known in names if known.strip().casefold() == str(name).strip().casefold()]
    if not alike and role == "target" and str(name).startswith("Surv("):
        raise ExplainerError(
            f"{name} is no column. Name the time as the target, and the other column as event."
        )
    if len(alike) != 1:
        raise unknown(f"{role} column", name, names)
    return alike[0]


def _from_polars(data: Any) -> pd.DataFrame:
    # Column by column, since polars' own `to_pandas` needs pyarrow.
    data = data.collect() if hasattr(data, "collect") else data
    columns = {}
    for column in data.get_columns():
        values = pd.Series(column.to_numpy())
        if hasattr(column.dtype, "categories") and type(column.dtype).__name__ == "Enum":
            values = values.astype(pd.CategoricalDtype(list(column.dtype.categories), ordered=True))
        columns[column.name] = values
    return pd.DataFrame(columns)


def densely(matrix: Any, absent: float) -> np.ndarray:
    """A sparse matrix as an array, with `absent` in the cells that it leaves out."""
    values = matrix.toarray()
    if absent == 0:
        return values
    stored, filled = matrix.tocoo(), np.full(values.shape, absent, np.result_type(values, "f4"))
    filled[stored.row, stored.col] = values[stored.row, stored.col]
    return filled


def stacked(parts: Iterable[Mapping[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """Several sets of named tables as one, with the tables of each name end to end."""
    by_name: dict[str, list[pd.DataFrame]] = {}
    for part in parts:
        for name, table in part.items():
            by_name.setdefault(name, []).append(table)
    return {name: pd.concat(tables, ignore_index=True) for name, tables in by_name.items()}
