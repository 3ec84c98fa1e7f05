"""Finds the columns that a statsmodels model took its offset and exposure from."""

from typing import Any

import numpy as np
import pandas as pd

from explainer_backends.statsmodels.designs import fitted_frame


def fitted_offsets(model: Any) -> dict[str, np.ndarray]:
    """By role, the values on the link scale."""
    held: dict[str, Any] = {role: getattr(model, role, None) for role in ("offset", "exposure")}
    return {role: np.asarray(values, float) for role, values in held.items() if np.any(values)}


def found_offsets(model: Any, frame: pd.DataFrame, is_fitted_rows: bool) -> dict[str, Any]:
    """`offset` and `exposure` for `ex.wrap`: a column's name, or else the fit's own values."""
    table = fitted_frame(model)
    table = frame if table is None and is_fitted_rows else table
    found: dict[str, Any] = {}
    for role, values in fitted_offsets(model).items():
        if table is not None and len(table) != len(values) and table.index.is_unique:
            # A formula leaves out the rows with a gap.
            table = table.reindex(model.data.row_labels)
        named = {} if table is None else _column_of(values, table.filter(frame.columns))
        if named and not named.keys() & found.keys():
            found |= named
        elif is_fitted_rows and role not in found:
            found[role] = np.exp(values) if role == "exposure" else values
        else:
            return {}
    return found


def _column_of(values: np.ndarray, table: pd.DataFrame) -> dict[str, str]:
    if len(table) != len(values):
        return {}
    for name, column in table.select_dtypes("number").items():
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
        if np.allclose(numbers, values, rtol=1e-9, atol=1e-12):
            return {"offset": str(name)}
        if (numbers > 0).all() and np.allclose(np.log(numbers), values, rtol=1e-9, atol=1e-12):
            return {"exposure": str(name)}
    return {}
