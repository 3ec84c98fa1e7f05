"""From rows to their options, checked as a user would check them, in tables and words."""

from functools import partial

import numpy as np
import pandas as pd

from explainer_core import Context, ExplainerError, Findings, FittedModel
from explainer_core.base import counted, listing, run_tasks
from explainer_core.data import MISSING, TEXT, Feature, positions
from explainer_methods.counterfactuals import Counterfactuals
from explainer_methods.counterfactuals.goals import Goal, goals_for
from explainer_methods.counterfactuals.likeness import Likeness
from explainer_methods.counterfactuals.moves import Mover, movers_of
from explainer_methods.counterfactuals.search import Option, Search

MAX_ROWS = 1_000
_CAUTION = "These changes describe the model, not what would happen in the world."
_COLUMNS = {
    "row": "int64",
    "option": "int64",
    "feature": TEXT,
    "value": "float64",
    "level": TEXT,
    "change": TEXT,
    "prediction": "float64",
    "estimate": "float64",
}


def compute(context: Context, options: Counterfactuals) -> Findings:
    picked = context.picked(options.rows)
    model, rows, known = picked.model, picked.rows, context.own_rows
    if len(rows) > MAX_ROWS:
        raise ExplainerError(
            f"Changes are sought for at most {MAX_ROWS:,} rows at a time, not {len(rows):,}. "
            "Give fewer in rows."
        )
    goals = goals_for(model, rows.X, options.to)
    # What a row was looked up by says which row it is, so it stays.
    fixed = [*options.fixed, *(key for key in picked.keys if key in model.features)]
    movers = movers_of(model.schema, known.X, fixed, options.directions or {})
    likeness = Likeness(known) if options.plausible else None
    job = partial(_options, model, movers, likeness, options)
    outcomes = run_tasks(job, list(zip(rows.X, goals, strict=True)), "Searching")

    lines, outlines = [], []
    nows = model.evaluate(rows.X)
    each = zip(rows.positions, picked.labels, rows.X, nows, goals, outcomes, strict=True)
    for position, label, row, prediction, goal, found in each:
        now = float(goal.shown(prediction))
        for number, (option, then) in enumerate(found or (), 1):
            outcome = {"row": position, "option": number, "prediction": then}
            for at in sorted(option.changed):
                change = _line(model.schema.features[at], row[at], option.row[at])
                lines.append(change | outcome | {"estimate": then - now})
        low, high = [*goal.edges, np.nan, np.nan][:2]
        outlines.append(
            {
                "row": position,
                "label": label,
                "goal": goal.wording,
                "axis": goal.units.axis,
                "prediction": now,
                "edge": low,
                "edge_2": high,
                "already": found is None,
                "n_options": len(found or ()),
            }
        )
    table = pd.DataFrame(lines)
    table = table.reindex(columns=list(dict.fromkeys([*_COLUMNS, *table]))).astype(_COLUMNS)
    outline = pd.DataFrame(outlines)
    _note_limits(context, options, fixed)
    sentences = _describe(table, outline, goals[0], options)
    if len(table):
        sentences.append(_CAUTION)
    return Findings(
        table,
        sentences,
        tables={"goals": outline},
        axis=f"change in the {goals[0].units.axis}",
        row_level=("table", "goals"),
    )


def _options(
    model: FittedModel,
    movers: dict[int, Mover],
    likeness: Likeness | None,
    options: Counterfactuals,
    task: tuple[np.ndarray, Goal],
) -> list[tuple[Option, float]] | None:
    """Each option with its prediction, or None for a row that is already there."""
    row, goal = task
    if goal.is_met(model.evaluate(row[None]), row[None])[0]:
        return None
    search = Search(model, row, goal, movers, likeness)
    if not (found := search.run(options.count, options.max_changes or len(row))):
        return []
    # By way of the user's own columns and dtypes, which may round a value.
    frame = model.schema.decode(np.array([option.row for option in found]))
    predictions = model.predict(frame).reshape(len(found), -1)
    holds = goal.is_met(predictions, model.schema.encode(frame))
    checked = zip(found, goal.shown(predictions).tolist(), holds, strict=True)
    return [(option, prediction) for option, prediction, is_met in checked if is_met]


def _line(feature: Feature, own: float, new: float) -> dict[str, object]:
    place = positions(feature, np.array([new])).iloc[0].to_dict()
    return place | {"change": _change(feature, own, new)}


def _change(feature: Feature, own: float, new: float) -> str:
    """The new value has all its digits, since a rounded one might not do."""
    is_number = feature.kind in ("number", "integer")
    after = f"{new:.15g}" if is_number else feature.describe(new)
    if is_number and new == np.float32(new) and not new.is_integer():
        after = str(np.float32(new))
    before = feature.describe(own)
    if is_number and before != MISSING and (float(before) - new) * (own - new) <= 0:
        before = f"{own:.15g}"
    return f"{feature.name} from {before} to {after}"


def _note_limits(context: Context, options: Counterfactuals, fixed: list[str]) -> None:
    if fixed:
        context.note(f"Held fixed: {listing(dict.fromkeys(fixed), 12)}.")
    if options.directions:
        ways = (f"{name} {way}" for name, way in options.directions.items())
        context.note(f"Allowed one way only: {listing(ways, 12)}.")
    if not (fixed or options.directions):
        context.note("Any feature may change. Name those that cannot in fixed or directions.")
    if options.to is None:
        context.note("No goal was given, so one was chosen. Set your own in to.")


def _describe(
    table: pd.DataFrame, outline: pd.DataFrame, goal: Goal, options: Counterfactuals
) -> list[str]:
    if len(outline) > 1:
        return _describe_several(table, outline)
    units, now = goal.units, outline["prediction"].iloc[0]
    if outline["already"].iloc[0]:
        return [f"The model already gives this row {goal.wording}, so nothing needs to change."]
    if table.empty:
        most = options.max_changes
        scope = f" of at most {counted(most, 'feature')}" if most else ""
        freer = "Allow more to change" + (", set plausible=False," if options.plausible else "")
        return [
            f"No change{scope} was found that makes the model give this row {goal.wording}.",
            f"Its {units.axis} is {units.amount(now)}. {freer} or ask for less in to.",
        ]
    sentences = []
    for number, lines in table.groupby("option"):
        changes = listing(lines["change"], len(lines))
        before, after, *_ = units.amounts(now, lines["prediction"].iloc[0], *goal.edges)
        sentences.append(
            f"The model would give this row {goal.wording} with {changes}, which takes the "
            f"{units.axis} from {before} to {after}."
            if number == 1
            else f"So would it with {changes} ({after})."
        )
    return sentences


def _describe_several(table: pd.DataFrame, outline: pd.DataFrame) -> list[str]:
    helped, already = int((outline["n_options"] > 0).sum()), int(outline["already"].sum())
    goal = outline["goal"].iloc[0] if outline["goal"].nunique() == 1 else "their goals"
    sentences = [f"Changes were found that bring {helped:,} of {len(outline):,} rows to {goal}."]
    if already:
        sentences.append(f"No change is needed for {counted(already, 'row')}.")
    if stuck := len(outline) - helped - already:
        sentences.append(f"None was found for {counted(stuck, 'row')}.")
    if helped:
        often = table["feature"][table["option"] == 1].value_counts().head(3)
        named = listing(f"{name} ({counted(times, 'row')})" for name, times in often.items())
        sentences.append(f"The first options most often change {named}.")
    return sentences
