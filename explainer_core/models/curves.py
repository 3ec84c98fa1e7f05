"""Partial dependence curves as tables, with a band wherever the model can give one."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from explainer_core.base.roles import Scale
from explainer_core.data.associations import partners
from explainer_core.data.grids import positions, shares, support
from explainer_core.data.rows import Rows
from explainer_core.data.weighted import Weights
from explainer_core.models.capabilities import ADDITIVE, UNCERTAINTY
from explainer_core.models.links import IDENTITY
from explainer_core.models.model import FittedModel
from explainer_core.models.sweeps import Sweep, mean_predictions
from explainer_core.models.uncertainty import mean_band, mean_gradient


def curve_means(
    model: FittedModel,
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
    model: FittedModel,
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


def band_df(model: FittedModel) -> float | None:
    """The degrees of freedom of the model's bands, or None for normal quantiles."""
    uncertainty = model.get(UNCERTAINTY)
    return None if uncertainty is None else uncertainty.df


def band_wording(model: FittedModel, level: float = 0.95) -> str:
    """What the model's bands cover, for a result's `interval`. Empty if it gives none."""
    uncertainty = model.get(UNCERTAINTY)
    return "" if uncertainty is None else uncertainty.describe(level)


def extrapolated(model: FittedModel, rows: Rows, features: Sequence[int]) -> list[int]:
    """Those of these features whose partial dependence would rest on rows that do not occur."""
    # An additive feature's curve has the same shape, however the rows are mixed.
    additive = (model.get(ADDITIVE) or ()) if model.link == IDENTITY else ()
    return list(partners(rows, [at for at in features if at not in additive]))
