"""How many rows to explain, and the check that their parts add up."""

from typing import Any

import numpy as np

from explainer_core import ExplainerError, FittedModel
from explainer_core.base import number

DEFAULT_TABLE_ROWS = 2_000_000
MAX_TABLE_ROWS = 50_000_000
#: Boosting libraries add their leaves up in float32.
_TOLERANCE = 5e-5


def sample_size(max_rows: Any, affordable: int, n_rows: int) -> int:
    if max_rows == "auto":
        return max(int(float(f"{affordable:.2g}")), 10)
    return n_rows if max_rows is None else max_rows


def check_size(n_rows: int, lines_per_row: int) -> None:
    if n_rows * lines_per_row > MAX_TABLE_ROWS:
        raise ExplainerError(
            f"SHAP values for {n_rows:,} rows would fill {n_rows * lines_per_row:,} rows of "
            f"table, past the limit of {MAX_TABLE_ROWS:,}. Ask for fewer in rows or max_rows."
        )


def check_sums(
    model: FittedModel,
    prediction: np.ndarray,
    baseline: np.ndarray,
    offset: np.ndarray,
    shares: np.ndarray,
) -> None:
    miss = abs(baseline + offset + shares.sum(axis=1) - prediction).max()
    size = max(abs(values).max() for values in (prediction, baseline, shares, offset))
    if not miss <= _TOLERANCE * size:
        raise ExplainerError(
            f"The SHAP values miss the {model.label} model's predictions by up to {number(miss)}, "
            "so they are withheld. Check that it predicts the same each time, and that a row's "
            "prediction does not depend on other rows."
        )
