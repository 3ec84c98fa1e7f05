"""From an option such as `rows=[17]` to the rows that it means."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.data.lookup import as_words, identifier, is_lookup, row_labels, rows_holding
from explainer_core.data.rows import Rows
from explainer_core.models.gaps import predictable
from explainer_core.models.model import FittedModel

if TYPE_CHECKING:
    from explainer_core.engine.context import Context


@attrs.frozen(eq=False, slots=False)
class Picked:
    """The rows that the user chose, with a model that knows their levels."""

    model: FittedModel
    rows: Rows
    #: The table that `rows.positions` counts in, and the one in which identifiers are sought.
    table: pd.DataFrame
    known: pd.DataFrame
    #: The columns by which the rows were looked up.
    keys: tuple[str, ...] = ()

    @property
    def is_new(self) -> bool:
        return self.table is not self.known

    @cached_property
    def labels(self) -> list[str]:
        """What people call each row: its id, its label in the index, or else its position."""
        schema, index, positions = self.model.schema, self.table.index, self.rows.positions
        keys = list(self.keys)
        is_numbered = index.dtype.kind in "iu" and index.name is None
        if not keys and (is_numbered or not index.is_unique):
            used = {*schema.positions, *schema.target_columns}
            name = identifier(self.known, used)
            keys = [name] if name and name in self.table.columns else []
        unnamed = [f"{'New row' if self.is_new else 'Row'} {at}" for at in positions]
        if self.is_new and len(index) == 1:
            unnamed = ["New row"]
        is_counted = is_numbered and index.equals(pd.RangeIndex(len(index)))
        if not keys and (is_counted or not index.is_unique):
            return unnamed
        labels = row_labels(self.table.iloc[positions], keys, unnamed)
        return labels if len(set(labels)) == len(labels) else unnamed


def pick(context: Context, wanted: Any) -> Picked:
    """A count, positions, a mask, a mapping that looks rows up, or new rows."""
    schema, source = context.schema, context.rows.source
    if wanted is None:
        context.note("No row was chosen, so this is the first. Choose others in rows.")
        return Picked(context.model, context.rows.take(slice(1)), source, source)
    if isinstance(wanted, int):
        # A pool's own size would mean nothing to the reader, who is told of the partitions.
        sampler = attrs.evolve(context, notes=[]) if context.is_partitioned else context
        return Picked(context.model, sampler.sampled_rows(wanted), source, source)

    keys = tuple(wanted) if is_lookup(wanted, schema.positions) else ()
    table = source
    if keys or _is_positions(wanted):
        if context.is_partitioned:
            raise ExplainerError(
                "A Dask table has no positions. Give the rows themselves as a frame."
            )
        positions = positions_in(source, wanted, schema.names)
    elif len(getattr(wanted, "shape", (0,))) == 0:
        raise ExplainerError(f"rows must be a count, positions or new rows, not {wanted!r}.")
    else:
        table = schema.frame_of(wanted)
        positions = np.arange(len(table))
    if not len(positions):
        raise ExplainerError("rows holds no row. Give at least one, or leave it unset.")
    frame = table.iloc[positions]
    model = context.model.covering(frame)
    # A new row needs no target, and may hold anything there.
    inputs = frame[[name for name in frame.columns if name in model.schema.positions]]
    rows = attrs.evolve(Rows.encode(model.schema, inputs), positions=positions)
    usable = predictable(model, rows)
    if len(usable) < len(rows):
        first = rows.positions[~np.isin(rows.positions, usable.positions)][0]
        raise ExplainerError(
            f"Row {first} has a gap that the {model.label} model cannot take. "
            "Fill it in, or leave the row out."
        )
    return Picked(model, rows, table, source, keys)


def positions_in(table: pd.DataFrame, wanted: Any, features: list[str]) -> np.ndarray:
    """In the table as it was given, so that rows held out of the fit can be explained too."""
    if isinstance(wanted, Mapping):
        positions = rows_holding(table, wanted)
        asked_for = max(np.size(value) for value in wanted.values())
        if len(positions) > asked_for and any(str(name) in features for name in wanted):
            raise ExplainerError(
                f"{len(positions):,} rows have {as_words(wanted)}. Pick by a column that tells "
                "rows apart, or give a new row with all of the model's columns."
            )
        return positions
    positions = np.asarray(wanted)
    if positions.dtype == bool and len(positions) == len(table):
        positions = np.flatnonzero(positions)
    if positions.size and (
        positions.dtype.kind not in "iu" or positions.min() < 0 or positions.max() >= len(table)
    ):
        raise ExplainerError(
            f"Positions in rows must be whole numbers from 0 to {len(table) - 1:,}. "
            "Give new rows as a frame or a mapping."
        )
    return pd.unique(positions.astype(np.int64))


def _is_positions(wanted: Any) -> bool:
    if isinstance(wanted, pd.Series):
        return wanted.dtype == bool
    return not isinstance(wanted, Mapping) and len(getattr(wanted, "shape", (0,))) == 1
