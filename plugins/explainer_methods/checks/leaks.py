"""Says which columns give the target away, and what is left without them."""

from collections.abc import Iterator
from functools import cache

import attrs
import numpy as np
import pandas as pd

from explainer_core import Claim, Context, ExplainerError, Rows
from explainer_core.base import listing
from explainer_core.data import has_exposure, is_named_as_time
from explainer_core.models import metrics_of, scored
from explainer_core.plugin import JUDGED_ROWS, REFIT
from explainer_methods.checks.determining import (
    RUNNING,
    banded_leaks,
    joint_leak,
    regrouped_leaks,
    single_leaks,
)

_ROWS, _RAREST_CLASS_ROWS = 3_000, 100
#: A model that leaves under this share of a plain guess's loss all but knows the target.
_NEAR_PERFECT = 0.25
#: The share of a trend's steps that a leak tells.
_OF_THE_STEPS = 0.8


def leaks(context: Context) -> Iterator[tuple[str, Claim]]:
    told: set[tuple[str, ...]] = set()
    some = _independent(context)
    for rows in (*some.views(), *_as_rates(some)):
        for check, claim in _leak(context, rows):
            if (names := tuple(claim.features)) not in told:
                told.add(names)
                yield check, claim


def _as_rates(rows: Rows) -> list[Rows]:
    """A column may hold the target over its exposure."""
    if rows.schema.task.predicts_chances or not has_exposure(rows.schema.offsets):
        return []
    return [attrs.evolve(rows, y=rows.target / np.exp(rows.offset))]


def _leak(context: Context, rows: Rows) -> Iterator[tuple[str, Claim]]:
    schema = rows.schema
    found = [at for at in single_leaks(rows) if not (_is_clock(rows, at) or _drift(rows, [at]))]
    verb = "each all but determine" if len(found) > 1 else "all but determines"
    if not found:
        verb = "together all but determine"
        leading = cache(lambda: schema.select(context.leading_features(len(schema.features))))
        found = joint_leak(rows, leading, _is_near_perfect(context))
    if not found:
        found = banded_leaks(rows)
        verb = "each mark exact ranges of" if len(found) > 1 else "marks exact ranges of"
    if not found:
        found = regrouped_leaks(rows)
        verb = "each only regroup" if len(found) > 1 else "only regroups"
        verb += " the classes of"
    if not found or _drift(rows, found):
        return
    names = [schema.names[at] for at in found]
    they_are, them = ("they are", "them") if len(names) > 1 else ("it is", "it")
    text = (
        f"{listing(names)} {verb} {schema.target.name}, which looks like a leak. If {they_are} "
        f"computed from {schema.target.name}, or known only afterwards, leave {them} out. "
        f"{_without(context, found, them)}"
    )
    yield "leak", Claim(text.strip(), "caution", names)


def _independent(context: Context) -> Rows:
    """One row of each group, as a subject's own rows would vouch for each other."""
    rows = context.rows
    if rows.groups is not None:
        rows = rows.take(np.unique(rows.groups, return_index=True)[1])
    most = _ROWS
    if rows.schema.task.has_classes:
        rarest = pd.Series(rows.target).value_counts(normalize=True).min()
        most = int(np.clip(_RAREST_CLASS_ROWS / rarest, _ROWS, 10 * _ROWS))
    return rows.take(rows.validation.sample(most, context.rng("rows")))


def _is_near_perfect(context: Context) -> bool:
    scoring = attrs.evolve(context, notes=[]).scoring(JUDGED_ROWS)
    truth = scoring.rows.truth
    return ((truth - scoring.predictions()) ** 2).mean() < _NEAR_PERFECT * truth.var(axis=0).mean()


def _without(context: Context, found: list[int], them: str) -> str:
    model = context.model
    if len(found) == len(model.features):
        return "There is no other feature."
    try:
        rows = context.rows.take(context.rows.validation.sample(10 * _ROWS, context.rng("rows")))
        rest = context.of_model(model.require(REFIT)(rows.shuffled(found, context.rng("leak"))))
        if not rest.has_skill():
            return f"Without {them}, the model predicts no better than chance."
        scoring, judged = rest.scoring(), rest.verdicts()
    except ExplainerError:
        return f"The model cannot be refitted to show what is left without {them}."
    table, scores = scored(scoring, scoring.predictions())
    text = f"Without {them}, the model has {metrics_of(model).brief(table, scores.leading)}"
    clear = (
        []
        if judged is None
        else judged.table[judged.table["clear"]].groupby("group", sort=False)["feature"].first()
    )
    return f"{text}, and is driven by {listing(clear, 4)}." if len(clear) else f"{text}."


def _is_clock(rows: Rows, at: int) -> bool:
    """Whether a column only keeps time, in which any smooth series is all but known."""
    name = rows.schema.names[at]
    if name == rows.schema.order_by:
        return True
    series = pd.DataFrame({"x": rows.X[:, at], "y": rows.target, "place": rows.positions})
    ties = series.corr("spearman").abs()
    is_running = ties["x"]["place"] > 0.99 or is_named_as_time(name)
    return is_running and not rows.schema.task.has_classes and ties["x"]["y"] < 0.99


def _drift(rows: Rows, found: list[int]) -> bool:
    """Whether these columns only share a trend with the target, and do not tell its steps."""
    if rows.schema.task.has_classes:
        return False
    series = pd.DataFrame(np.column_stack([rows.target, rows.X[:, found]]), rows.positions)
    series = series.dropna().sort_index()
    ties = series.rank().corrwith(series.index.to_series().rank()).abs()
    steps = np.diff(series.to_numpy(), axis=0)
    # In a table that is sorted by its target, every leak runs with the order.
    if not (ties > RUNNING).all() or (steps[:, 0] >= 0).all() or (steps[:, 0] <= 0).all():
        return False
    own, others = np.hsplit(steps - steps.mean(axis=0), [1])
    left = own - others @ np.linalg.lstsq(others, own, rcond=None)[0]
    return bool(left.var() > (1 - _OF_THE_STEPS) * own.var())
