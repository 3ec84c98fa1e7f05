"""Results as plain JSON values, with every value, dtype and level order intact."""

import datetime
import json
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.records import plain
from explainer_core.data.texts import as_text
from explainer_core.results.blocks import Failure, Heading, Picker, Text
from explainer_core.results.publishing import already_public

if TYPE_CHECKING:
    from explainer_core.results.blocks import AnyBlock
    from explainer_core.results.explanation import Result

#: Raise this with any change that an earlier reader would misread, and teach `load` the old ones.
FORMAT = 1


def as_file(content: Mapping[str, Any]) -> str:
    return json.dumps({"format": FORMAT, **content}, allow_nan=False, separators=(",", ":"))


def block_to_json(block: AnyBlock) -> dict[str, Any]:
    if isinstance(block, Picker):
        choices = [[name, list(map(block_to_json, inside))] for name, inside in block.choices]
        return {"kind": "picker", "label": block.label, "choices": choices}
    if isinstance(block, Heading | Text | Failure):
        return {"kind": type(block).__name__.lower(), **_fields(block)}
    stored = {"kind": "explanation", **_result_to_json(block)}
    # What is rare can only be told while the data are at hand.
    if block.publish is already_public:
        return {**stored, "public": True}
    return (
        stored if block.publish is None else {**stored, "public": _result_to_json(block.public())}
    )


def _fields(record: Any) -> dict[str, Any]:
    """Less those that are unused and newer than the first release, which can then read it."""
    fields = attrs.asdict(record, recurse=False)
    return {k: value for k, value in fields.items() if value or k not in ("folded", "caption")}


def _result_to_json(result: Result) -> dict[str, Any]:
    return {
        "title": result.title,
        "sentences": list(result.sentences),
        "about": {
            "sentences": list(map(vars, result.sentences)),
            "notes": list(map(vars, result.notes)),
        },
        "reading": result.reading,
        "notes": list(result.notes),
        "details": plain(result.details),
        "provenance": plain(result.provenance),
        "row_level": list(result.row_level),
        "printed": list(result.printed),
        "tables": {name: _table_to_json(table) for name, table in result.all_tables.items()},
        "drawings": list(map(_fields, result.drawings())),
    }


def _table_to_json(table: pd.DataFrame) -> dict[str, Any]:
    stored: dict[str, Any] = {
        "n_rows": len(table),
        "columns": [
            {"name": _cell_to_json(name), **_column_to_json(column)}
            for name, column in table.items()
        ],
    }
    if table.columns.name is not None:
        stored["columns_name"] = plain(table.columns.name)
    if not table.index.equals(pd.RangeIndex(len(table))) or table.index.name is not None:
        stored["index"] = [
            {"name": plain(name), **_column_to_json(table.index.get_level_values(at).to_series())}
            for at, name in enumerate(table.index.names)
        ]
    return stored


def table_from_json(stored: Mapping[str, Any]) -> pd.DataFrame:
    columns = dict(enumerate(map(_column_from_json, stored["columns"])))
    if any(len(column) != stored["n_rows"] for column in columns.values()):
        raise ValueError("a column does not have the table's number of rows")
    table = pd.DataFrame(columns, index=pd.RangeIndex(stored["n_rows"]))
    names = tuple(_cell_from_json(column["name"]) for column in stored["columns"])
    if not pd.api.types.is_hashable(names):
        raise ValueError("a column is named by a list")
    table.columns = pd.Index(list(names))
    table.columns.name = stored.get("columns_name")
    if "index" in stored:
        levels = [_column_from_json(level).rename(level["name"]) for level in stored["index"]]
        table = table.set_index(levels)
    return table


def _column_to_json(column: pd.Series) -> dict[str, Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return {
            "dtype": "category",
            "levels": _column_to_json(column.cat.categories.to_series()),
            "ordered": bool(column.cat.ordered),
            "values": column.cat.codes.tolist(),
        }
    return {"dtype": str(column.dtype), "values": [_cell_to_json(cell) for cell in column.tolist()]}


def _column_from_json(stored: Mapping[str, Any]) -> pd.Series:
    if stored["dtype"] == "category":
        levels = pd.Index(_column_from_json(stored["levels"]))
        return pd.Series(pd.Categorical.from_codes(stored["values"], levels, stored["ordered"]))
    cells = [_cell_from_json(cell) for cell in stored["values"]]
    if stored["dtype"] == "str":
        return pd.Series(as_text(cells))
    return pd.Series(cells, dtype=stored["dtype"])


def _cell_to_json(cell: Any) -> Any:
    """What JSON has no word for becomes an object with one key, which names its kind."""
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return None
    if isinstance(cell, float) and not math.isfinite(cell):
        return {"float": str(cell)}
    if isinstance(cell, pd.Timestamp | pd.Timedelta):
        return {type(cell).__name__.lower(): cell.isoformat()}
    if type(cell) is datetime.date:
        return {"date": cell.isoformat()}
    if isinstance(cell, pd.Interval):
        return {"interval": [_cell_to_json(cell.left), _cell_to_json(cell.right), cell.closed]}
    if isinstance(cell, tuple | list):
        return {"tuple" if isinstance(cell, tuple) else "list": [_cell_to_json(c) for c in cell]}
    return cell if isinstance(cell, str | int | float) else str(cell)


def _cell_from_json(cell: Any) -> Any:
    if not isinstance(cell, dict):
        return cell
    ((kind, value),) = cell.items()
    readers: dict[str, Any] = {
        "float": float,
        "timestamp": pd.Timestamp,
        "date": datetime.date.fromisoformat,
        "timedelta": pd.Timedelta,
        "interval": lambda parts: pd.Interval(*map(_cell_from_json, parts)),
        "tuple": lambda items: tuple(map(_cell_from_json, items)),
        "list": lambda items: list(map(_cell_from_json, items)),
    }
    return readers[kind](value)
