"""The grid and the limits of the R package gamRR 0.7.0, for checking published figures."""

import numpy as np

from explainer_core import Context, ExplainerError, FittedModel
from explainer_core.data import label_of, margin
from explainer_core.models import Sweep, row_predictions

POINTS = 10
INTERVAL = (
    "gamRR's limits, which show how much the other features vary. They ignore the model's "
    "uncertainty and are not a confidence interval"
)


def complete_rows(context: Context) -> np.ndarray:
    """Every row of the table that has all the features, whether or not the fit used it."""
    frame = context.rows.source[list(context.schema.positions)].dropna()
    for column in context.schema.columns:
        if column.is_category:
            values = frame[column.name]
            seen = [level for level in values.unique() if label_of(level) in column.labels]
            frame = frame[values.isin(seen)]
    if len(frame) < 2:
        raise ExplainerError(
            "gamRR's limits need two rows with no gap in any feature. Use the default style."
        )
    return context.schema.encode(frame)


def grid(column: np.ndarray, reference: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Even steps moved to the nearest observed values, and a mask of the reference's step."""
    observed = np.unique(column)
    steps = np.linspace(observed[0], observed[-1], count)
    is_reference = (np.arange(count) == np.abs(steps - reference).argmin()) & ~np.isnan(reference)
    steps[is_reference] = reference
    return observed[[np.abs(observed - step).argmin() for step in steps]], is_reference


def half_widths(
    model: FittedModel, X: np.ndarray, sweep: Sweep, count: int, level: float
) -> np.ndarray:
    """Points × outputs, before division by the reference's prediction. `X` samples `count` rows."""
    spread = row_predictions(model, X, [sweep])[0].std(axis=0, ddof=1)
    # gamRR writes 1.96, and its tables are printed to more digits than that has.
    return round(margin(1, level), 2) * spread / np.sqrt(count - 1)
