"""The reference row, from whatever the user says of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from explainer_core import Context, ExplainerError
from explainer_core.base import counted, listing, unknown
from explainer_core.data import lies_outside


def reference_row(context: Context, given: int | Mapping[str, Any] | None) -> np.ndarray:
    """The reference as one encoded row, with typical values for what is not given."""
    schema, row = context.schema, context.typical_row()
    named = _named(context, given)
    for name, value in named.items():
        at = schema.positions[name]
        row[at] = schema.columns[at].encode([value])[0]
    _check_predictable(context, row)
    known = context.model.rows.X
    outside = [
        schema.columns[at].name
        for at in (schema.positions[name] for name in named)
        if not schema.columns[at].is_category and lies_outside(row[at], known[:, at])
    ]
    if outside:
        context.note(f"The reference lies outside the model's rows in {listing(outside)}.")
    return row


def _check_predictable(context: Context, row: np.ndarray) -> None:
    schema = context.schema
    n_optional = len(schema.features) if context.model.accepts_gaps else 0
    needed = zip(schema.columns[n_optional:], row[n_optional:], strict=True)
    if gaps := [column.name for column, value in needed if np.isnan(value)]:
        raise ExplainerError(
            f"The reference has no value for {listing(gaps)}, and the {context.model.label} model "
            "cannot predict without it. Choose another row, or give the values by name."
        )
    for offset in schema.offsets:
        if offset.log and row[schema.positions[offset.column]] <= 0:
            raise ExplainerError(f"The reference's exposure {offset.column!r} must be above zero.")


def private_tables(context: Context, given: int | Mapping[str, Any] | None) -> list[str]:
    """The tables that would disclose a row. Each curve shows its own feature's reference value."""
    if given is None:
        return []
    names = context.schema.names
    is_row = isinstance(given, int) or (len(names) > 1 and all(name in given for name in names))
    return ["reference", "table"] if is_row else ["reference"]


def _named(context: Context, given: int | Mapping[str, Any] | None) -> dict[str, Any]:
    source, columns = context.rows.source, context.schema.positions
    if given is None:
        return {}
    if isinstance(given, int):
        if given >= len(source):
            raise ExplainerError(
                f"reference is row {given:,}, but the table has {counted(len(source), 'row')}. "
                "Positions count from 0."
            )
        return {name: source[name].iloc[given] for name in columns}
    # A whole row brings its other columns along, but a name that is no column is a slip.
    known = {*source.columns, *context.model.rows.source.columns}
    is_whole = all(name in given for name in context.schema.names)
    if strangers := [name for name in given if name not in known and not is_whole]:
        raise unknown("feature", strangers[0], columns, "in the reference")
    if unused := [name for name in given if name not in columns and not is_whole]:
        context.note(f"The reference names {listing(unused)}, which the model does not use.")
    return {name: _single(name, given[name]) for name in columns if name in given}


def _single(name: str, value: Any) -> Any:
    if not pd.api.types.is_list_like(value):
        return value
    if len(value) != 1:
        raise ExplainerError(
            f"The reference must be one row, but has {len(value):,} values for {name!r}. Give one."
        )
    return next(iter(value))
