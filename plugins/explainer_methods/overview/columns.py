"""The columns of the table as it was given, with the rows that the fit left out."""

import attrs
import numpy as np
import pandas as pd

from explainer_core import Context
from explainer_core.data import Feature, Survival, Weights


@attrs.frozen(eq=False)
class Column:
    feature: Feature
    #: Encoded.
    values: np.ndarray


def column_of(context: Context, name: str) -> Column:
    """The model's view of a column, with any levels that only the rows left out have."""
    schema, values = context.schema, context.rows.source[name]
    event = [schema.task.event.column] if isinstance(schema.task, Survival) else []
    known = {column.name: column for column in (*schema.columns, schema.target, *event)}
    feature = known[name].including(values) if name in known else Feature.of(values)
    return Column(feature, feature.encode(values))


def case_weights(context: Context) -> Weights:
    if context.rows.weights is None:
        return None
    given = context.rows.source[context.schema.weights]
    return pd.to_numeric(given, errors="coerce").fillna(0).to_numpy(float)
