"""A table from a file."""

from os import PathLike
from pathlib import Path

import pandas as pd

from explainer_core.errors import ExplainerError


def read_table(
    path: str | PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """A CSV, TSV, XLSX or Parquet file as a pandas frame."""
    file = Path(path)
    if not file.is_file():
        raise ExplainerError(f"There is no file {str(path)!r}. Check the name and the folder.")
    if file.suffix == ".parquet":
        return pd.read_parquet(file)
    if file.suffix == ".xlsx":
        return pd.read_excel(file, sheet_name=sheet or 0, engine="calamine")
    return pd.read_csv(
        file,
        sep=sep or ("\t" if file.suffix == ".tsv" else ","),
        decimal=decimal or ".",
        thousands=thousands,
        encoding=encoding or "utf-8-sig",
        float_precision="round_trip",
    )
