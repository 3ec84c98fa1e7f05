"""Formats that store their own types: Parquet, Feather and JSON Lines."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.base.extras import optional_module
from explainer_core.base.statements import left_out
from explainer_core.base.words import counted, listing
from explainer_core.data.frames import check_size
from explainer_core.files.cells import Column, typed
from explainer_core.files.dates import like_date
from explainer_core.files.delimited import count_lines
from explainer_core.files.dialect import Dialect, quoted
from explainer_core.files.layout import whole_as_integers

PARQUET_ENDINGS = (".parquet", ".pq", ".parq")


def read_parquet(file: Path, dialect: Dialect) -> pd.DataFrame:
    shape = optional_module("pyarrow.parquet", "Parquet", "parquet").read_metadata(file)
    check_size(shape.num_rows, shape.num_columns)
    return _with_notes(pd.read_parquet(file), [])


def read_parquet_folder(folder: Path, dialect: Dialect) -> pd.DataFrame:
    """The parts in the order of their numbers. A folder named year=2024 gives a column."""
    parts = parquet_parts(folder)
    arrow = optional_module("pyarrow", "Parquet", "parquet")
    dataset = optional_module("pyarrow.dataset", "Parquet", "parquet").dataset
    paths, layout = list(map(str, parts)), {"partition_base_dir": str(folder)}
    whole = dataset(paths, partitioning="hive", **layout)
    # Left to itself, pyarrow would take the first part's columns for those of all.
    schemas = [part.physical_schema for part in whole.get_fragments()]
    for part, schema in zip(parts, schemas, strict=True):
        if odd := sorted({*schema.names} ^ {*schemas[0].names}):
            raise ExplainerError(
                f"{part.name} and {parts[0].name} differ in the columns {listing(odd)}, so they "
                "are not parts of one table. Name one file."
            )
    schema = arrow.unify_schemas([whole.schema, *schemas], promote_options="permissive")
    whole = dataset(paths, schema=schema, partitioning="hive", **layout)
    check_size(whole.count_rows(), len(schema))
    frame = whole.to_table().to_pandas()
    notes = [f"Read {counted(len(parts), 'Parquet file')} as one table."]
    return _with_notes(frame, notes).reset_index(drop=True)


def parquet_parts(folder: Path) -> list[Path]:
    """Spark and its kin mark what is no part of the table with a dot or an underscore."""

    def place(part: Path) -> str:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), str(part))

    parts = [
        part
        for part in folder.rglob("*")
        if part.suffix.lower() in PARQUET_ENDINGS and part.is_file()
        if not any(name[0] in "._" for name in part.relative_to(folder).parts)
    ]
    if not parts:
        raise ExplainerError("This is a folder with no Parquet files. Name a table in it.")
    return sorted(parts, key=place)


def read_feather(file: Path, dialect: Dialect) -> pd.DataFrame:
    table = optional_module("pyarrow.feather", "Feather", "parquet").read_table(file)
    check_size(*table.shape)
    return _with_notes(table.to_pandas(), [])


def read_json_lines(file: Path, dialect: Dialect) -> pd.DataFrame:
    """An object a line. A nested object gives columns such as address.town."""
    check_size(count_lines(file), 1)
    with file.open(encoding=dialect.encoding or "utf-8-sig") as lines:
        records = [_record(row, line) for row, line in enumerate(lines, 1) if line.strip()]
    frame = pd.DataFrame(records)
    notes: list[str] = []
    if any(type(cell) is dict for record in records for cell in record.values()):
        frame = pd.json_normalize(records)
        # An object that is null in some lines leaves an empty column beside its fields.
        parents = {name.rpartition(".")[0] for name in frame}
        frame = frame.drop(columns=[n for n in frame if n in parents and not frame[n].count()])
    texts = [name for name in frame if frame[name].dtype.kind == "O"]
    if lists := [name for name in texts if frame[name].map(type).eq(list).any()]:
        notes.append(left_out(f"{listing(lists)}, whose cells hold lists"))
    for name in texts:
        # JSON has no dates, so they come as text.
        if name not in lists and pd.api.types.infer_dtype(frame[name]) == "string":
            cells = Column.of(name, frame[name].fillna(""), np.arange(len(frame)) + 1)
            if cells.only(frame[name].notna().to_numpy()).mostly(like_date):
                frame[name] = typed(cells, None, dialect, notes)
    return _with_notes(frame.drop(columns=lists).apply(tidied), notes)


def tidied(values: pd.Series) -> pd.Series:
    """As a CSV file gives it: empty text is a gap, and whole numbers are integers."""
    held = pd.api.types.infer_dtype(values)
    if held == "string":
        return values.mask(values == "")
    is_number = held in ("integer", "floating", "mixed-integer-float", "empty")
    is_number &= values.dtype.kind != "i"
    return whole_as_integers(values.astype(float)) if is_number and len(values) else values


def _record(row: int, line: str) -> dict[str, object]:
    try:
        record = json.loads(line)
    except ValueError, RecursionError:
        record = None
    if not isinstance(record, dict):
        raise ExplainerError(
            f"Line {row} ({quoted(line.strip())}) is not one JSON object. JSON Lines has an object "
            "on each line."
        )
    return record


def _with_notes(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    # A named index is a column to every other program.
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(named) if named else frame
    frame.attrs = {"notes": notes}
    return frame
