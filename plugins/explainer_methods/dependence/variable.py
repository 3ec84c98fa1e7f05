"""From a model to each row's prediction against each feature."""

import numpy as np
import pandas as pd

from explainer_core import Context, Findings
from explainer_core.base import listing
from explainer_core.data import Weights, stacked, variance
from explainer_core.models import prediction_name
from explainer_methods.dependence import VariableDependence
from explainer_methods.dependence.rows import Sample, dependence_tables


def compute(context: Context, options: VariableDependence) -> Findings:
    model, chosen = context.model, context.schema.select(options.features)
    sample = Sample.of(context, options.out_of_bag, options.max_rows)
    predictions = sample.predictions(model, options.scale)
    parts = [dependence_tables(sample.rows, position, predictions) for position in chosen]
    movement = {
        context.schema.names[position]: _movement(part["trend"], predictions, sample.rows.weights)
        for position, part in zip(chosen, parts, strict=True)
    }
    strongest = sorted(movement, key=lambda name: -movement[name])
    axis, details = prediction_name(model, options.scale), sample.details(options.scale)
    details["order"] = strongest if options.features is None else list(movement)
    runners_up = [name for name in strongest[1:3] if movement[name] >= 0.01]
    shares = [f"{name} for {movement[name]:.0%}" for name in runners_up]
    others = f"; {listing(shares)}" if shares else ""
    sentence = (
        f"Taken alone, {strongest[0]} accounts for {movement[strongest[0]]:.0%} of the variation "
        f"in the {axis}{others}."
    )
    tables = stacked(parts)
    return Findings(
        tables.pop("table"),
        sentence,
        tables=tables,
        axis=axis,
        details=details,
        row_level=["table"],
    )


def _movement(trend: pd.DataFrame, predictions: np.ndarray, weights: Weights) -> float:
    """The variance of the trend over the rows, as a share of that of the predictions."""
    curve = trend["estimate"].to_numpy().reshape(-1, predictions.shape[1])
    share = trend["share"].to_numpy()[:: predictions.shape[1]]
    between = share @ (curve - np.average(curve, axis=0, weights=share)) ** 2
    total = variance(predictions - predictions[0], weights).sum()
    return min(1.0, float(between.sum() / total)) if total > 0 else 0.0
