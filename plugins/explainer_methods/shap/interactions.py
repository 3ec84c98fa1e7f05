"""SHAP interaction values: each feature's part split into its own and those of its pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from explainer_core import Context, ExplainerError, Findings, FittedModel, Rows
from explainer_core.base import listing, number
from explainer_core.data import Schema, as_text, mean, positions, spread_evenly
from explainer_core.models import prediction_name
from explainer_core.plugin import TREES
from explainer_methods.shap import ShapInteractions
from explainer_methods.shap.checking import check_size, check_sums, sample_size
from explainer_methods.shap.trees import TreeShares

_DEFAULT_FEATURES = 50
_DEFAULT_ROWS, _DEFAULT_LINES = 2_000, 1_000_000
#: Rows are worked on 128 at a time, however few are asked for.
_MOST_CELLS_PER_ROW = 400_000
_RANKING_ROWS = 256
_NAMED = 3


def compute(context: Context, options: ShapInteractions) -> Findings:
    picked = None if options.rows is None else context.picked(options.rows)
    model = context.model if picked is None else picked.model
    schema = model.schema
    paired = _paired(context, model, options.features, picked.rows if picked else context.rows)
    count, cells = len(paired), len(paired) ** 2 * schema.n_outputs
    if cells > _MOST_CELLS_PER_ROW:
        raise ExplainerError(
            f"These features give {cells:,} values for each row, past the limit of "
            f"{_MOST_CELLS_PER_ROW:,}. Name fewer in features."
        )
    # All other features share a last slot, so that each feature's own part stays what it is.
    slot_of = np.full(len(schema.columns), count)
    slot_of[paired] = np.arange(count)
    shares = TreeShares(model.require(TREES), slot_of)
    if picked is None:
        affordable = min(shares.affordable_rows // 10, _DEFAULT_ROWS, _DEFAULT_LINES // cells)
        picked = context.picked(sample_size(options.max_rows, affordable, len(context.rows)))
    rows = picked.rows
    check_size(len(rows), cells)
    values = shares.interactions(rows.X)
    prediction, offset = model.evaluate(rows.X, "link"), rows.offset[:, None]
    check_sums(model, prediction, shares.baseline, offset, values.sum(axis=2))
    values = values[:, :count, :count]

    names = [schema.names[at] for at in paired]
    sizes = mean(abs(values), rows.weights)
    pairs = _pair_table(schema, names, sizes)
    held = [
        positions(schema.features[at], rows.X[:, at]).assign(row=rows.positions) for at in paired
    ]
    tables = {"pairs": pairs, "values": pd.concat(held, ignore_index=True)}
    axis, is_single = prediction_name(model, "link"), len(rows) == 1
    details: dict[str, Any] = {"features": names, "baseline": shares.baseline.tolist()}
    return Findings(
        _long_table(schema, names, rows, values),
        _describe(pairs, sizes, axis, "this row" if is_single else "the average row"),
        tables=tables,
        axis=axis,
        details=details | ({"label": picked.labels[0]} if is_single else {}),
        row_level=("table", *tables) if is_single else ("table", "values"),
    )


def _paired(
    context: Context, model: FittedModel, named: Sequence[str] | None, rows: Rows
) -> list[int]:
    schema = model.schema
    if named is not None or len(schema.features) <= _DEFAULT_FEATURES:
        return schema.select(named)
    shares = TreeShares(model.require(TREES), np.arange(len(schema.columns)))
    sizes = abs(shares(rows.X[spread_evenly(len(rows), _RANKING_ROWS)])).sum(axis=(0, 2))
    context.note(
        f"Of the {len(schema.features):,} features, the {_DEFAULT_FEATURES} with the largest SHAP "
        "values are paired. Name others in features."
    )
    return sorted(np.argsort(-sizes, kind="stable")[:_DEFAULT_FEATURES].tolist())


def _long_table(schema: Schema, names: list[str], rows: Rows, values: np.ndarray) -> pd.DataFrame:
    def along(axis: int, labels: Any) -> Any:
        codes = np.arange(len(labels)).reshape([-1] + [1] * (values.ndim - 1 - axis))
        return labels.take(np.broadcast_to(codes, values.shape).ravel())

    features = as_text(names)
    columns = {
        "row": along(0, rows.positions),
        "feature": along(1, features),
        "feature_2": along(2, features),
    }
    if schema.task.is_by_class:
        columns["class"] = along(3, as_text(schema.classes))
    return pd.DataFrame(columns | {"estimate": values.ravel()}, copy=False)


def _pair_table(schema: Schema, names: list[str], sizes: np.ndarray) -> pd.DataFrame:
    """Each pair once, with the mean absolute value of both its halves, the largest first."""
    first, second = np.triu_indices(len(names), 1)
    whole = 2 * sizes[first, second]
    order = np.argsort(-whole.sum(axis=1), kind="stable")
    features = as_text(names)
    pairs = pd.DataFrame({"feature": features[first[order]], "feature_2": features[second[order]]})
    return schema.by_class(pairs, estimate=whole[order])


def _describe(pairs: pd.DataFrame, sizes: np.ndarray, axis: str, subject: str) -> list[str]:
    means = pairs.groupby(["feature", "feature_2"], sort=False)["estimate"].mean()
    means = means[means > 1e-9 * sizes.max()].head(_NAMED)
    if means.empty:
        return [f"No pair of these features acts together on the {axis} of {subject}."]
    first, second = means.index[0]
    others = listing(f"{a} with {b} ({number(size)})" for (a, b), size in means.iloc[1:].items())
    in_pairs = 1 - np.trace(sizes).sum() / sizes.sum()
    return [
        f"In the model, {first} and {second} act together most, moving the {axis} by "
        f"{number(means.iloc[0])} for {subject}" + (f", followed by {others}." if others else "."),
        f"Pairs make up {in_pairs:.0%} of all the parts by size, and single features the rest.",
    ]
