"""From a model to its SHAP values, their tables and their notes."""

from functools import partial
from typing import Any

import numpy as np

from explainer_core import Context, ExplainerError, Findings, Rows
from explainer_core.base import Units, chunks, counted, numbers_apart
from explainer_core.data import mean, spread_evenly, variance
from explainer_core.models import is_link_scale, prediction_name
from explainer_core.plugin import OWN_SHAP, TREES
from explainer_methods.shap import Shap
from explainer_methods.shap.additive import additive_rows
from explainer_methods.shap.algorithms import choose, is_additive
from explainer_methods.shap.checking import DEFAULT_TABLE_ROWS, check_size, check_sums, sample_size
from explainer_methods.shap.mixtures import MixtureShares, PermutationShares, has_settled
from explainer_methods.shap.own import OwnShares
from explainer_methods.shap.payout import Payout, Shares
from explainer_methods.shap.players import Players
from explainer_methods.shap.sentences import describe_importance, describe_row
from explainer_methods.shap.tables import Parts, importance_table, long_table
from explainer_methods.shap.trees import TreeShares

DEFAULT_ROWS = 10_000
_BASELINE_ROWS = 1_000


def plan(context: Context) -> dict[str, Any] | None:
    model, n_columns = context.model, len(context.schema.columns)
    if (trees := model.get(TREES)) is not None:
        affordable = TreeShares(trees, np.arange(n_columns)).affordable_rows // 8
    elif is_additive(model):
        affordable = additive_rows(n_columns)
    elif model.get(OWN_SHAP) is not None:
        affordable = OwnShares.affordable_rows
    else:
        return None
    count = min(max(affordable // 100 * 100, 100), 1_000)
    # With max_rows alone, the importance would run over every partition.
    return {"rows" if context.is_partitioned else "max_rows": count}


def compute(context: Context, options: Shap) -> Findings:
    is_sample = options.rows is None or isinstance(options.rows, int)
    picked = None if options.rows is None else context.picked(options.rows)
    model = context.model if picked is None else picked.model
    if not isinstance(options.background, int | None):
        model = model.covering(options.background)
    schema, payout = model.schema, Payout(model, options.scale or "link")
    players = Players.of(schema, options.feature_groups)
    details: dict[str, Any] = {"scale": payout.scale}
    if options.dependence is not None:
        details["dependence"] = _drawn_alone(players, schema.select(options.dependence))
    shares = choose(context, payout, players, options)
    details["algorithm"] = shares.algorithm
    cells = len(players.names) * schema.n_outputs
    if picked is None:
        affordable = min(shares.affordable_rows, DEFAULT_ROWS, DEFAULT_TABLE_ROWS // cells)
        picked = context.picked(sample_size(options.max_rows, affordable, len(context.rows)))
    chosen = picked.rows
    check_size(len(chosen), cells)
    parts = checked_parts(payout, players, shares, chosen.X)
    axis = prediction_name(model, payout.scale)
    converts = len(chosen) == 1 and options.scale is None and not is_link_scale(model, "response")
    if converts:
        context.note(
            f"The parts and the baseline were found for the {axis}, as the table and these notes "
            "have them, and converted for the chart."
        )
    _note_errors(context, parts)

    sizes = mean(abs(parts.shares), chosen.weights)
    if isinstance(shares, TreeShares):
        is_own = is_sample and context.has_own_rows
        _note_baseline(context, payout, shares.baseline, (chosen, parts) if is_own else None)
    if context.is_partitioned and options.rows is None and not isinstance(shares, MixtureShares):
        sums = list(context.each_partition(partial(_summed_sizes, payout, players, shares), chosen))
        sizes = np.sum([summed for summed, _ in sums], axis=0) / sum(weight for _, weight in sums)
        context.note(
            f"The importance covers all {context.rows_used:,} rows. The single values are for "
            f"{len(chosen):,} of them, drawn at random across the partitions."
        )
    elif context.is_partitioned and is_sample:
        context.note(f"Computed on {len(chosen):,} rows drawn at random across the partitions.")

    table = long_table(schema, players, chosen, parts)
    tables = {"importance": importance_table(schema, players.names, sizes)}
    if len(chosen) > 1:
        sentences = describe_importance(tables["importance"], parts, axis)
        return Findings(
            table, sentences, tables=tables, axis=axis, details=details, row_level="table"
        )

    tables["waterfall"], units = table, Units(axis)
    if converts:
        converted = long_table(schema, players, chosen, parts.through(model.link))
        tables["waterfall"] = converted.drop(columns="offset", errors="ignore")
        units = Units(prediction_name(model))
    return Findings(
        table,
        describe_row(tables["waterfall"], units),
        tables=tables,
        axis=axis,
        details=details | {"label": picked.labels[0], "waterfall_axis": units.axis},
        row_level=("table", *tables),
    )


def _drawn_alone(players: Players, columns: list[int]) -> list[str]:
    chosen = players.of_column[columns]
    if len(joined := chosen[players.is_group[chosen]]):
        raise ExplainerError(
            f"A feature in dependence is in the group {players.names[joined[0]]!r}, so it has no "
            "part of its own. Take it out of one or the other."
        )
    return [players.names[at] for at in chosen]


def _note_errors(context: Context, parts: Parts) -> None:
    if parts.errors is None:
        return
    context.note(
        "The parts were sampled, and se in the table is their standard error for this background."
    )
    rows = zip(parts.shares, parts.errors, strict=True)
    if unsettled := sum(
        not all(map(has_settled, own.T, errors.T, strict=True)) for own, errors in rows
    ):
        context.note(
            f"In {counted(unsettled, 'row')} the leading parts had not settled, in size or in "
            "order, when the limit was reached. Raise coalitions to sample for longer."
        )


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


def checked_parts(payout: Payout, players: Players, shares: Shares, X: np.ndarray) -> Parts:
    named, errors = len(players.names), None
    if isinstance(shares, PermutationShares):
        found, errors = shares.with_errors(X)
        errors = errors[:, :named]
    else:
        found = shares(X)
    prediction, offset = payout.model.evaluate(X, payout.scale), payout.offset(X)[:, None]
    check_sums(payout.model, prediction, shares.baseline, offset, found)
    # Behind a link an exposure does not simply add, so it takes its share as a player.
    offset = offset + found[:, named:].sum(axis=1)
    return Parts(found[:, :named], shares.baseline, offset, prediction, errors)


def _summed_sizes(
    payout: Payout, players: Players, shares: Shares, rows: Rows, _number: int
) -> tuple[np.ndarray, float]:
    total = np.zeros((len(players.names), rows.schema.n_outputs))
    for part in chunks(len(rows), DEFAULT_TABLE_ROWS // total.size):
        sizes = abs(checked_parts(payout, players, shares, rows.X[part]).shares)
        total += np.einsum("r,rfk->fk", rows.case_weights[part], sizes)
    return total, rows.case_weights.sum()
