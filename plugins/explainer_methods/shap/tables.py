"""SHAP values as tidy tables, and back as the shap package's own object."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core import Result, Rows
from explainer_core.data import MISSING, Schema


@attrs.frozen(eq=False)
class Parts:
    """The baseline, the offset and the shares add up to the prediction. Outputs come last."""

    #: Rows × features × outputs.
    shares: np.ndarray
    baseline: np.ndarray
    offset: np.ndarray
    prediction: np.ndarray


def long_table(schema: Schema, rows: Rows, parts: Parts) -> pd.DataFrame:
    """Row by row, then feature by feature, then class by class, with no Python work per cell."""
    shape = parts.shares.shape
    X = rows.X[:, : shape[1]]

    def spread(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, shape).flatten()

    def text(labels: Sequence[str | None], codes: np.ndarray) -> Any:
        return pd.array(labels, dtype="str").take(spread(codes))

    labels, codes = [None, MISSING], np.isnan(X).astype(np.intp)
    for at, feature in enumerate(schema.features):
        if feature.is_category:
            codes[:, at] = np.nan_to_num(X[:, at] + len(labels), nan=1)
            labels += feature.labels
    columns = {
        "row": spread(rows.positions[:, None, None]),
        "feature": text(schema.names, np.arange(shape[1])[:, None]),
        "value": spread(np.where(codes, np.nan, X)[..., None]),
        "level": text(labels, codes[..., None]),
    }
    if any(is_date := [feature.kind == "date" for feature in schema.features]):
        days = np.where(is_date, X, np.nan)[..., None]
        columns["date"] = spread(np.round(days * 86_400e3).astype("datetime64[ms]"))
    if schema.task.is_by_class:
        columns["class"] = text(schema.classes, np.arange(shape[2]))
    columns |= {"estimate": parts.shares.ravel(), "baseline": spread(parts.baseline)}
    if schema.offsets:
        columns["offset"] = spread(parts.offset[:, None])
    columns["prediction"] = spread(parts.prediction[:, None])
    return pd.DataFrame(columns, copy=False)


def importance_table(schema: Schema, sizes: np.ndarray) -> pd.DataFrame:
    """Mean absolute values, features × outputs, with the largest total first."""
    order = np.argsort(-sizes.sum(axis=1), kind="stable")
    names = schema.names
    features = pd.DataFrame({"feature": [names[at] for at in order]})
    return schema.by_class(features, estimate=sizes[order])


def to_shap(result: Result) -> Any:
    """A `shap.Explanation`, whose base values include any offset."""
    import shap

    table = result.table
    names = list(table["feature"].unique())
    classes = list(table["class"].unique()) if "class" in table else None
    shape = (-1, len(names), len(classes)) if classes else (-1, len(names))
    cells = table.iloc[:: len(classes) if classes else 1]
    level = cells["level"].mask(cells["level"] == MISSING).to_numpy(object).reshape(shape[:2])
    data = cells["value"].to_numpy(copy=True).reshape(shape[:2])
    shown = np.where(pd.notna(level), level, data)
    for at in np.flatnonzero(pd.notna(level).any(axis=0)):
        codes = pd.factorize(level[:, at], sort=True)[0]
        data[:, at] = np.where(codes < 0, np.nan, codes)
    start = table["baseline"] + table.get("offset", 0)
    return shap.Explanation(
        values=table["estimate"].to_numpy(copy=True).reshape(shape),
        base_values=start.to_numpy(copy=True).reshape(shape)[:, 0],
        data=data,
        display_data=shown,
        feature_names=names,
        output_names=classes,
    )
