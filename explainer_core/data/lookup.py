"""Finds a row by what it holds, and says what people call it."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.base.words import listing
from explainer_core.data.feature import label_of
from explainer_core.data.frames import find_column

_ID_NAME = re.compile(r"(^|[\W_])(id|key|no|nr|number|ref|code)$|^id[\W_]", re.IGNORECASE)
_ROWS_LOOKED_AT, _LONGEST_NAME = 2_000, 40


def is_lookup(wanted: Any, inputs: Collection[str]) -> bool:
    """Whether a mapping picks rows. One with most of the model's inputs is meant as a new row."""
    if not isinstance(wanted, Mapping) or not wanted:
        return False
    return 2 * sum(str(name) in inputs for name in wanted) <= len(inputs)


def rows_holding(table: pd.DataFrame, wanted: Mapping[str, Any]) -> np.ndarray:
    """The positions of the rows with these values. A list stands for any of its values."""
    found = np.ones(len(table), dtype=bool)
    for name, given in wanted.items():
        codes, distinct = pd.factorize(column_named(table, name))
        # As text, since a value typed on the command line has no type.
        labels = pd.Index([_text(value) for value in distinct])
        values = [_text(value) for value in (given if np.ndim(given) else [given])]
        if absent := [value for value in values if value not in labels]:
            raise ExplainerError(
                f"None of the rows has {name} = {absent[0]}. That column holds values such as "
                f"{listing(labels[:3])}. To explain a new row, give all of the model's columns."
            )
        found &= np.isin(codes, np.flatnonzero(labels.isin(values)))
    if not found.any():
        raise ExplainerError(f"None of the rows has {as_words(wanted)} together. Check the values.")
    return np.flatnonzero(found)


def as_words(wanted: Mapping[str, Any]) -> str:
    return listing(f"{name} = {value}" for name, value in wanted.items())


def column_named(table: pd.DataFrame, name: object) -> pd.Series:
    """A column, or a named level of the index."""
    if name is not None and name in table.index.names and str(name) not in table.columns:
        return pd.Series(table.index.get_level_values(name), name=name)
    return table[find_column(table, name, "row's")]


def identifier(table: pd.DataFrame, used: Collection[str]) -> str | None:
    """The first column outside `used` that gives each row a name of its own."""
    head = table.head(_ROWS_LOOKED_AT)
    for name in (name for name in head.columns if name not in used):
        held = pd.api.types.infer_dtype(head[name])
        is_name = held == "string" and head[name].str.len().mean() <= _LONGEST_NAME
        if (is_name or (held == "integer" and _ID_NAME.search(name))) and head[name].is_unique:
            return name
    return None


def row_labels(frame: pd.DataFrame, keys: list[str], unnamed: list[str]) -> list[str]:
    """By the key columns, else by the index if it tells rows apart, else as `unnamed`."""
    if keys:
        columns = [column_named(frame, key) for key in keys]
        return [
            ", ".join(f"{c.name} {_text(cell)}" for c, cell in zip(columns, cells, strict=True))
            if pd.notna(list(cells)).all()
            else plain
            for plain, *cells in zip(unnamed, *columns, strict=True)
        ]
    if not frame.index.is_unique:
        return unnamed
    noun = frame.index.name or ("Row" if frame.index.dtype.kind in "iuf" else "")
    return [f"{noun} {_text(label)}".strip() for label in frame.index]


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_text, value))
    return label_of(value).strip().removesuffix(" 00:00:00")
