"""A few rows that show the model at work: a typical one, the extremes and the worst misses."""

from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core import Context, Findings, Retelling
from explainer_core.base import Units
from explainer_core.data import spread_evenly
from explainer_core.models import Scoring, is_link_scale, prediction_name
from explainer_core.plugin import JUDGED_ROWS, NoOptions
from explainer_methods.shap import Shap
from explainer_methods.shap.algorithms import choose
from explainer_methods.shap.compute import checked_parts
from explainer_methods.shap.payout import Payout
from explainer_methods.shap.players import Players
from explainer_methods.shap.sentences import describe_row
from explainer_methods.shap.tables import long_table

_SEARCHED_ROWS = 5_000


def plan(context: Context) -> dict[str, Any] | None:
    return {} if context.has_skill() is not False and context.rows.y is not None else None


def compute(context: Context, _options: NoOptions) -> Findings:
    scoring = attrs.evolve(context, notes=[]).scoring(JUDGED_ROWS)
    scoring = scoring.take(spread_evenly(len(scoring.rows), _SEARCHED_ROWS))
    if (settled := scoring.model.task.settled(scoring.rows.target)).any():
        scoring = scoring.take(np.flatnonzero(settled))
    rows, predictions, schema = scoring.rows, scoring.predictions(), context.schema
    model, players = context.model, Players.of(schema, None)
    payout = Payout(model, "link")
    shares = choose(attrs.evolve(context, notes=[]), payout, players, Shap())
    parts, chosen, converts = [], _chosen(scoring), not is_link_scale(model, "response")
    together = checked_parts(payout, players, shares, rows.X[list(chosen)])
    for place, (at, kind) in enumerate(chosen.items()):
        row, found = rows.take(slice(at, at + 1)), together.of_row(place)
        found = found.through(model.link) if converts else found
        table, output = long_table(schema, players, row, found), int(predictions[at].argmax())
        if converts:
            table = table.drop(columns="offset", errors="ignore")
        if "class" in table:
            table = table[table["class"] == schema.classes[output]]
        parts.append(
            table.assign(
                case=kind,
                # Not by its name or id, which a report that is sent on must not give away.
                label=f"Row {rows.positions[at]}",
                actual=schema.task.describe(rows.target[at], schema.target),
                unseen=predictions[at, output] if scoring.is_crossed else np.nan,
            )
        )
    table, axis = pd.concat(parts, ignore_index=True), prediction_name(model)
    context.rows_used = len(parts)
    tell = partial(_describe, axis=axis, target=schema.target.name)
    return Findings(table, tell(table), axis=axis, row_level="table", retell=Retelling(tell))


def _chosen(scoring: Scoring) -> dict[int, str]:
    """By position. A row that is of two kinds is shown as the first."""
    predictions, rows = scoring.predictions(), scoring.rows
    by_class = scoring.model.task.is_by_class
    order = np.argsort(predictions.max(axis=1), kind="stable")
    misses = (
        ((rows.truth - predictions) ** 2).sum(axis=1)
        if by_class
        else (rows.truth - predictions)[:, 0]
    )
    middle = order[len(order) * 9 // 20 : len(order) * 11 // 20 + 1]
    kinds = {
        "A typical row": middle[np.argsort(abs(misses[middle]), kind="stable")[len(middle) // 4]],
        "The surest prediction" if by_class else "The highest prediction": order[-1],
        "The least sure prediction" if by_class else "The lowest prediction": order[0],
        "The worst miss" if by_class else "Predicted far too low": misses.argmax(),
    }
    if not by_class:
        kinds["Predicted far too high"] = misses.argmin()
    found: dict[int, str] = {}
    for kind, at in kinds.items():
        found.setdefault(int(at), kind)
    return found


def _describe(table: pd.DataFrame, axis: str, target: str) -> list[str]:
    sentences = []
    for _, case in table.groupby("case", sort=False):
        first, units = case.iloc[0], Units(axis)
        sentences += [
            f"{first['label']} has {target} = {first['actual']}.",
            *describe_row(case, units)[:2],
        ]
        if pd.notna(first["unseen"]):
            sentences.append(
                f"A fit that had not seen this row gives {units.amount(first['unseen'])}."
            )
    return sentences
