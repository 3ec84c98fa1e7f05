"""From a model to its SHAP values: which rows, which algorithm, and the check that they add up."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core import Context, ExplainerError, Findings, FittedModel, NotApplicable, Rows
from explainer_core.base import chunks, counted, number, numbers_apart
from explainer_core.data import Weights, drawn_by_weight, mean, spread_evenly, variance
from explainer_core.models import predictable, prediction_name
from explainer_core.plugin import ADDITIVE, TREES
from explainer_methods.shap import Shap
from explainer_methods.shap.background import (
    MAX_STACKED_CELLS,
    AdditiveShares,
    Payout,
    SampledShares,
    additive_rows,
)
from explainer_methods.shap.sentences import describe_importance, describe_row
from explainer_methods.shap.tables import Parts, importance_table, long_table
from explainer_methods.shap.trees import TreeShares

#: Each takes an encoded matrix to rows × columns × outputs.
Shares = TreeShares | AdditiveShares | SampledShares

DEFAULT_ROWS = 10_000
DEFAULT_TABLE_ROWS = 2_000_000
MAX_TABLE_ROWS = 50_000_000
#: Boosting libraries add their leaves up in float32.
_TOLERANCE = 5e-5
_BASELINE_ROWS = 1_000


def plan(context: Context) -> dict[str, Any] | None:
    model = context.model
    if (trees := model.get(TREES)) is not None:
        affordable = TreeShares(trees, len(model.schema.columns)).affordable_rows // 8
    elif _is_additive(model):
        affordable = additive_rows(len(model.schema.columns))
    else:
        return None
    count = min(max(affordable // 100 * 100, 100), 1_000)
    # With max_rows alone, the importance would run over every partition.
    return {"rows" if context.is_partitioned else "max_rows": count}


def compute(context: Context, options: Shap) -> Findings:
    given = _given_rows(context, options.rows)
    model, chosen = (context.model, None) if given is None else given
    schema, payout = model.schema, Payout(model, options.scale)
    drawn = None if options.dependence is None else schema.select(options.dependence)
    shares = _choose(context, payout, options)
    cells = len(schema.features) * schema.n_outputs
    if chosen is None:
        count = options.rows if isinstance(options.rows, int) else options.max_rows
        if count == "auto":
            count = min(shares.affordable_rows, DEFAULT_ROWS, DEFAULT_TABLE_ROWS // cells)
            count = max(int(float(f"{count:.2g}")), 10)
        # A pool's own size would mean nothing to the reader, who is told of the partitions below.
        sampler = attrs.evolve(context, notes=[]) if context.is_partitioned else context
        chosen = sampler.sampled_rows(count)
    if len(chosen) * cells > MAX_TABLE_ROWS:
        raise ExplainerError(
            f"SHAP values for {len(chosen):,} rows would fill {len(chosen) * cells:,} rows of "
            f"table, past the limit of {MAX_TABLE_ROWS:,}. Ask for fewer in rows or max_rows."
        )
    context.rows_used = len(chosen)
    parts = _checked_parts(payout, shares, chosen.X)

    sizes = mean(abs(parts.shares), chosen.weights)
    if isinstance(shares, TreeShares):
        is_own = given is None and context.has_own_rows
        _note_baseline(context, payout, shares.baseline, (chosen, parts) if is_own else None)
    if context.is_partitioned and options.rows is None and not isinstance(shares, SampledShares):
        sums = list(context.each_partition(partial(_summed_sizes, payout, shares), chosen))
        total = context.rows_used
        sizes = np.sum([summed for summed, _ in sums], axis=0) / sum(weight for _, weight in sums)

        context.note(
            f"The importance covers all {total:,} rows. The single values are for {len(chosen):,} "
            "of them, drawn at random across the partitions."
        )
    elif context.is_partitioned and given is None:
        context.note(f"Computed on {len(chosen):,} rows drawn at random across the partitions.")

    table, importance = long_table(schema, chosen, parts), importance_table(schema, sizes)
    axis = prediction_name(model, options.scale)
    details: dict[str, Any] = {"scale": options.scale, "algorithm": shares.algorithm}
    if drawn is not None:
        details["dependence"] = [schema.names[at] for at in drawn]
    is_single = len(chosen) == 1
    row_level: tuple[Any, ...] = ("table", "importance") if is_single else ("table",)
    return Findings(
        table,
        describe_row(table, axis) if is_single else describe_importance(importance, parts, axis),
        tables={"importance": importance},
        axis=axis,
        details=details,
        row_level=row_level,
    )


def _is_additive(model: FittedModel) -> bool:
    return len(model.get(ADDITIVE) or ()) == len(model.schema.features)


def _choose(context: Context, payout: Payout, options: Shap) -> Shares:
    model = payout.model
    n_columns = len(model.schema.columns)
    if payout.is_linear and (trees := model.get(TREES)) is not None:
        if options.background or options.coalitions:
            context.note("Trees are explained exactly, with no background rows or coalitions.")
        return TreeShares(trees, n_columns)
    if payout.is_linear and _is_additive(model):
        background = _background(context, options.background or additive_rows(n_columns))
        return AdditiveShares(payout, *background)

    subsets = max(2 ** min(n_columns, 40) - 2, 2)
    coalitions = min(options.coalitions or max(512, 8 * n_columns), subsets)
    if coalitions < (least := min(4 * n_columns, subsets)):
        raise ExplainerError(f"Raise coalitions to at least {least:,} for this many features.")
    room = MAX_STACKED_CELLS // (coalitions * n_columns)
    if room < min(options.background or 1, len(model.rows)):
        raise (ExplainerError if options.background or options.coalitions else NotApplicable)(
            f"This model needs the shap package, and {coalitions:,} coalitions of {n_columns:,} "
            f"features leave memory for {counted(room, 'background row')}. Lower background or "
            "coalitions, or explain a tree model on the link scale."
        )
    background = _background(context, options.background or min(50, room))
    how = "exactly" if coalitions == subsets else f"from {coalitions:,} coalitions for each row"
    context.note(f"The shap package computed the values {how}.")
    return SampledShares(payout, *background, coalitions, int(context.rng("shap").integers(2**32)))


def _background(context: Context, count: int) -> tuple[np.ndarray, Weights]:
    """Always the model's own rows, so that a row's values do not depend on its company."""
    rows, rng = context.own_rows, context.rng("background")
    if count >= len(rows):
        context.note(f"The background is all {len(rows):,} of the model's rows.")
        return rows.X, rows.weights
    context.note(
        f"The background is {count:,} rows drawn at random from the model's {len(rows):,}."
    )
    if rows.weights is None:
        return rows.X[np.sort(rng.choice(len(rows), count, replace=False))], None
    order = rng.permutation(len(rows))
    return rows.X[order[drawn_by_weight(rows.weights[order], count, rng)]], None


def _note_baseline(
    context: Context, payout: Payout, baseline: np.ndarray, known: tuple[Rows, Parts] | None
) -> None:
    """Trees start from the mean of their leaves, which need not be the average prediction."""
    if known is None or len(known[0]) < min(len(context.rows), _BASELINE_ROWS):
        rows = context.own_rows.take(spread_evenly(len(context.own_rows), _BASELINE_ROWS))
        predictions = payout(rows.X)
    else:
        rows, predictions = known[0], known[1].prediction - known[1].offset
    average = mean(predictions, rows.weights)
    gaps = abs(average - baseline) - 0.1 * np.sqrt(variance(predictions, rows.weights))
    if gaps[at := gaps.argmax()] > 1e-9 * abs(baseline[at]):
        start, usual = numbers_apart(baseline[at], average[at])
        of_class = f" for {context.schema.classes[at]}" if len(baseline) > 1 else ""
        context.note(
            f"The baseline{of_class}, {start}, is the mean of the trees' leaves under the weights "
            f"that their fit gave the rows. The average prediction is about {usual}."
        )


def _given_rows(context: Context, wanted: Any) -> tuple[FittedModel, Rows] | None:
    """The rows that were picked or handed in, with a model that knows their levels."""
    if wanted is None or isinstance(wanted, int):
        return None
    if _is_positions(wanted):
        frame, positions = _rows_at(context, np.asarray(wanted))
    elif len(getattr(wanted, "shape", (0,))) == 0:
        raise ExplainerError(f"rows must be a count, positions or new rows, not {wanted!r}.")
    else:
        frame = context.schema.frame_of(wanted)
        positions = np.arange(len(frame))
    if not len(frame):
        raise ExplainerError("rows holds no row. Give at least one, or leave it unset.")
    model = context.model.covering(frame)
    # A new row needs no target, and may hold anything there.
    inputs = frame[[name for name in frame.columns if name in model.schema.positions]]
    rows = attrs.evolve(Rows.encode(model.schema, inputs), positions=positions)
    if len(usable := predictable(model, rows)) < len(rows):
        first = rows.positions[~np.isin(rows.positions, usable.positions)][0]
        raise ExplainerError(
            f"Row {first} has a gap that the {model.label} model cannot take. "
            "Fill it in, or leave the row out."
        )
    return model, rows


def _is_positions(wanted: Any) -> bool:
    if isinstance(wanted, pd.Series):
        return wanted.dtype == bool
    return not isinstance(wanted, Mapping) and len(getattr(wanted, "shape", (0,))) == 1


def _rows_at(context: Context, positions: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """From the table as it was given, so that rows held out of the fit can be explained too."""
    if context.is_partitioned:
        raise ExplainerError("A Dask table has no positions. Give the rows themselves as a frame.")
    source = context.rows.source
    if positions.dtype == bool and len(positions) == len(source):
        positions = np.flatnonzero(positions)
    if positions.size and (
        positions.dtype.kind not in "iu" or positions.min() < 0 or positions.max() >= len(source)
    ):
        raise ExplainerError(
            f"Positions in rows must be whole numbers from 0 to {len(source) - 1:,}. "
            "Give new rows as a frame or a mapping."
        )
    positions = pd.unique(positions.astype(np.int64))
    return source.iloc[positions], positions


def _checked_parts(payout: Payout, shares: Shares, X: np.ndarray) -> Parts:
    model = payout.model
    found, prediction = shares(X), model.evaluate(X, payout.scale)
    # Behind a link an exposure does not simply add, so it takes its share as a player.
    of_features, of_carried = np.split(found, [len(model.schema.features)], axis=1)
    offset = payout.offset(X)[:, None] + of_carried.sum(axis=1)
    miss = abs(shares.baseline + offset + of_features.sum(axis=1) - prediction).max()
    size = max(abs(values).max() for values in (prediction, shares.baseline, found, offset))
    if not miss <= _TOLERANCE * size:
        raise ExplainerError(
            f"The SHAP values miss the {model.label} model's predictions by up to {number(miss)}, "
            "so they are withheld. Check that it predicts the same each time, and that a row's "
            "prediction does not depend on other rows."
        )
    return Parts(of_features, shares.baseline, offset, prediction)


def _summed_sizes(
    payout: Payout, shares: Shares, rows: Rows, _number: int
) -> tuple[np.ndarray, float]:
    schema = rows.schema
    total = np.zeros((len(schema.features), schema.n_outputs))
    for part in chunks(len(rows), DEFAULT_TABLE_ROWS // total.size):
        sizes = abs(_checked_parts(payout, shares, rows.X[part]).shares)
        total += np.einsum("r,rfk->fk", rows.case_weights[part], sizes)
    return total, rows.case_weights.sum()
