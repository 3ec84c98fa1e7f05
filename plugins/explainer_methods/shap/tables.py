"""SHAP values as tidy tables, and back as the shap package's own object."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core import Result, Rows
from explainer_core.data import MISSING, Schema, as_text
from explainer_core.models import Link
from explainer_methods.shap.players import Players


@attrs.frozen(eq=False)
class Parts:
    """The baseline, the offset and the shares add up to the prediction. Outputs come last."""

    #: Rows × players × outputs.
    shares: np.ndarray
    baseline: np.ndarray
    offset: np.ndarray
    prediction: np.ndarray
    #: The shares' standard errors, where they were sampled.
    errors: np.ndarray | None = None

    def of_row(self, at: int) -> Parts:
        errors = None if self.errors is None else self.errors[[at]]
        return Parts(
            self.shares[[at]], self.baseline, self.offset[[at]], self.prediction[[at]], errors
        )

    def through(self, link: Link) -> Parts:
        """One row's parts, taken from the link scale to the prediction's own.

        They all grow together from nothing, and each is credited with what it moves on the way.
        With one output that scales them alike, so their order and their signs stay. Any offset
        becomes part of the baseline, which is then that of a row with the same exposure.
        """
        parts, origin = self.shares[0], self.baseline + self.offset[0]
        points, weights = np.polynomial.legendre.leggauss(64)
        way = origin + (points[:, None, None] + 1) / 2 * (self.prediction - origin)
        nudges = 1e-5 * (abs(way).max() or 1) * np.eye(len(self.baseline))
        moved = link.inverse(way + nudges) - link.inverse(way - nudges)
        slopes = np.einsum("t,tjk->jk", weights / 2, moved) / (2 * nudges[0, 0])
        start, end = link.inverse(origin), link.inverse(self.prediction)
        parts = np.einsum("pj,jk->pk", parts, slopes)
        # What the quadrature misses goes to the parts by their size, so that they add up exactly.
        sizes = abs(parts).sum(axis=0)
        parts += (end - start - parts.sum(axis=0)) * abs(parts) / np.where(sizes > 0, sizes, 1)
        errors = None if self.errors is None else np.einsum("rpj,jk->rpk", self.errors, abs(slopes))
        return Parts(parts[None], start, np.zeros((1, 1)), end, errors)


def long_table(schema: Schema, players: Players, rows: Rows, parts: Parts) -> pd.DataFrame:
    """Row by row, then feature by feature, then class by class, with no Python work per cell."""
    shape = parts.shares.shape
    features = [schema.features[at] for at in players.first_columns]
    # A group holds no one value.
    is_group = players.is_group[: shape[1]]
    X = np.where(is_group, np.nan, rows.X[:, players.first_columns])

    def spread(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, shape).flatten()

    def text(labels: Sequence[str | None], codes: np.ndarray) -> Any:
        return as_text(labels).take(spread(codes))

    labels, codes = [None, MISSING], (np.isnan(X) & ~is_group).astype(np.intp)
    for at, feature in enumerate(features):
        if feature.is_category and not is_group[at]:
            codes[:, at] = np.nan_to_num(X[:, at] + len(labels), nan=1)
            labels += feature.labels
    columns = {
        "row": spread(rows.positions[:, None, None]),
        "feature": text(players.names, np.arange(shape[1])[:, None]),
        "value": spread(np.where(codes, np.nan, X)[..., None]),
        "level": text(labels, codes[..., None]),
    }
    if any(is_date := [feature.kind == "date" for feature in features]):
        days = np.where(is_date, X, np.nan)[..., None]
        columns["date"] = spread(np.round(days * 86_400e3).astype("datetime64[ms]"))
    if schema.task.is_by_class:
        columns["class"] = text(schema.classes, np.arange(shape[2]))
    columns["estimate"] = parts.shares.ravel()
    if parts.errors is not None:
        columns["se"] = parts.errors.ravel()
    columns["baseline"] = spread(parts.baseline)
    if schema.offsets:
        columns["offset"] = spread(parts.offset[:, None])
    columns["prediction"] = spread(parts.prediction[:, None])
    return pd.DataFrame(columns, copy=False)


def importance_table(schema: Schema, names: list[str], sizes: np.ndarray) -> pd.DataFrame:
    """Mean absolute values, features × outputs, with the largest total first."""
    order = np.argsort(-sizes.sum(axis=1), kind="stable")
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
