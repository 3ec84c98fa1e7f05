"""Runs each check, and lists what they found."""

from collections.abc import Iterator

import pandas as pd

from explainer_core import Claim, Context, Findings, FittedModel, Rows
from explainer_core.base import LEFT_OUT
from explainer_core.data import COPIES, GROUPED_ROWS, as_text, is_named_as_time, numbers_rows
from explainer_core.models import ESTIMAND, no_skill
from explainer_core.plugin import JUDGED_ROWS, NoOptions
from explainer_methods.checks.follow_up import ended_records, same_clock, unnamed_event
from explainer_methods.checks.leaks import leaks
from explainer_methods.checks.time_order import time_order

_RANKINGS = 3
_PASSED = "No leak, identifier, copied or grouped rows, or trouble with time was found."


def compute(context: Context, _options: NoOptions) -> Findings:
    context.uses_no_rows("The checks are of the model's own rows")
    own = context if context.has_own_rows else context.of_model(context.model)
    found = [*_no_skill(context), *_noted(context.model), *_identifiers(own.rows)]
    if own.rows.y is not None and context.model.get(ESTIMAND) is None:
        timed = [*unnamed_event(own.rows), *same_clock(own.rows), *ended_records(own.rows)]
        found = [*timed, *leaks(own), *found, *time_order(own)]
    table = pd.DataFrame(
        [(check, name, str(claim)) for check, claim in found for name in claim.features or [None]],
        columns=["check", "feature", "text"],
        dtype=object,
    ).pipe(as_text)
    return Findings(table, [claim for _, claim in found] or [_PASSED])


def _no_skill(context: Context) -> Iterator[tuple[str, Claim]]:
    if context.has_skill() is False:
        yield "no_skill", no_skill(context.scoring(JUDGED_ROWS)).reworded(kind="caution")


def _noted(model: FittedModel) -> Iterator[tuple[str, Claim]]:
    """What was found when the rows were prepared and fitted."""
    for note in model.notes:
        if note.code in (COPIES, GROUPED_ROWS, "overdispersion"):
            yield note.code, Claim(note, "caution", note.features)
        elif note.code == LEFT_OUT and note.features:
            yield "identifier", Claim(note, "note", note.features)


def _identifiers(rows: Rows) -> Iterator[tuple[str, Claim]]:
    in_order: list[str] = []
    shuffled: list[str] = []
    for feature, values in zip(rows.schema.features, rows.X.T, strict=False):
        is_time = feature.name == rows.schema.order_by or is_named_as_time(feature.name)
        if not is_time and numbers_rows(feature, values):
            (in_order if (values[1:] > values[:-1]).all() else shuffled).append(feature.name)
    # Several orders of the same rows are rankings, which do tell something.
    for name in in_order + (shuffled if len(shuffled) < _RANKINGS else []):
        text = (
            f"{name} has its own whole number in every row, as an identifier does. "
            "Whatever it tells comes from how the rows were numbered, so leave it out."
        )
        yield "identifier", Claim(text, "caution", [name])
