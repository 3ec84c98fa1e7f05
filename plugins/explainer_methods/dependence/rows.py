"""The rows that both methods work on, and their predictions as tables."""

from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core import Context, FittedModel, NotApplicable, Rows
from explainer_core.base import counted
from explainer_core.data import box_table, positions, trend_table
from explainer_core.plugin import TREES, Scale

Tables = dict[str, pd.DataFrame]


@attrs.frozen(eq=False)
class Sample:
    """Rows, and the trees × rows mask if they are to be predicted out of bag."""

    rows: Rows
    out_of_bag: np.ndarray | None

    @classmethod
    def of(cls, context: Context, out_of_bag: bool | None, max_rows: int | None) -> Sample:
        whole = cls(context.rows, None)
        if out_of_bag or (out_of_bag is None and context.out_of_bag is not None):
            mask = context.require_out_of_bag()
            whole, usable = cls(context.rows, mask), mask.any(axis=0)
            if not usable.any():
                raise NotApplicable("Every tree saw every row. Set out_of_bag=False.")
            context.note("Each row is predicted by the trees that did not see it.")
            if not usable.all():
                context.note(
                    f"Left out {counted(int((~usable).sum()), 'row')} that every tree saw."
                )
                whole = whole.take(np.flatnonzero(usable))
        context.rows_used = len(whole.rows)
        return whole.take(context.sample(len(whole.rows), max_rows))

    def take(self, which: np.ndarray) -> Sample:
        if len(which) == len(self.rows):
            return self
        mask = None if self.out_of_bag is None else self.out_of_bag[:, which]
        return Sample(self.rows.take(which), mask)

    def predictions(self, model: FittedModel, scale: Scale) -> np.ndarray:
        if self.out_of_bag is None:
            return model.evaluate(self.rows.X, scale)
        values = model.require(TREES).predict(self.rows.X, self.out_of_bag)
        return values if scale == "link" else model.link.inverse(values)

    def details(self, scale: Scale) -> dict[str, Any]:
        return {"scale": scale, "out_of_bag": self.out_of_bag is not None}


def dependence_tables(rows: Rows, position: int, predictions: np.ndarray) -> Tables:
    """Each row's prediction against one feature, their trend, and for a category their boxes."""
    schema, column = rows.schema, rows.X[:, position]
    feature = schema.features[position]
    table = positions(feature, column)
    table.insert(0, "row", rows.positions)
    tables = {
        "table": schema.by_class(table, estimate=predictions),
        "trend": trend_table(schema, feature, column, predictions, rows.weights),
    }
    if feature.is_category:
        tables["boxes"] = box_table(schema, feature, column, predictions, rows.weights)
    return tables
