"""Partial dependence curves as tables, with a band wherever the model can give one."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from explainer_core.data.grids import positions, shares, support
from explainer_core.data.rows import Rows
from explainer_core.data.weighted import Weights
from explainer_core.models.model import Model
from explainer_core.models.sweeps import Sweep, mean_predictions
from explainer_core.models.uncertainty import mean_band, mean_gradient
from explainer_core.plugin import UNCERTAINTY, Scale


def curve_means(
    model: Model,
    X: np.ndarray,
    weights: Weights,
    grids: Mapping[int, np.ndarray],
    scale: Scale = "response",
    out_of_bag: np.ndarray | None = None,
) -> np.ndarray:
    """All that the curves need, as means over the rows, so that parts of a table can be pooled.

    There is a row for each grid point, feature after feature. The columns are the predictions,
    the share of the data at the point, and then any gradient.
    """
    sweeps = [Sweep.along(feature, points) for feature, points in grids.items()]
    columns = [
        mean_predictions(model, X, sweeps, scale, out_of_bag, weights),
        [
            shares(model.schema.features[f], X[:, f], points, weights)[:, None]
            for f, points in grids.items()
        ],
    ]
    if model.get(UNCERTAINTY) is not None:
        columns.append([mean_gradient(model, X, sweep, scale, weights) for sweep in sweeps])
    return np.hstack([np.vstack(column) for column in columns])


def curve_table(
    model: Model,
    grids: Mapping[int, np.ndarray],
    means: np.ndarray,
    rows: Rows,
    scale: Scale = "response",
    level: float = 0.95,
) -> pd.DataFrame:
    """`curve_means` as feature, value, level, estimate and share, with any lower and upper."""
    schema = model.schema
    table = pd.concat(
        [positions(schema.features[feature], points) for feature, points in grids.items()],
        ignore_index=True,
    )
    estimate, share, gradient = np.hsplit(means, [schema.n_outputs, schema.n_outputs + 1])
    values = {"estimate": estimate}
    if model.get(UNCERTAINTY) is not None:
        values["lower"], values["upper"] = mean_band(model, estimate[:, 0], gradient, scale, level)
    values["share"] = np.repeat(share, schema.n_outputs)
    if rows.weights is not None:
        each = (
            support(schema.features[at], rows.X[:, at], points, rows.weights, schema.n_outputs)
            for at, points in grids.items()
        )
        values["n_rows"] = np.concatenate([own["n_rows"] for own in each])
    return schema.by_class(table, **values)


def band_details(model: Model, level: float = 0.95) -> dict[str, str]:
    """What the band covers, for a result's details. Empty if the model gives none."""
    uncertainty = model.get(UNCERTAINTY)
    return {} if uncertainty is None else {"interval": uncertainty.describe(level)}
