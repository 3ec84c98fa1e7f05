"""Whether a model does much worse on later rows than its usual score says."""

from collections.abc import Iterator
from itertools import islice

import attrs
import numpy as np
import pandas as pd

from explainer_core import Claim, Context, FittedModel, NotApplicable, Rows
from explainer_core.data import (
    dates_of,
    is_named_as_identifier,
    is_named_as_time,
    spread_evenly,
    times_of,
)
from explainer_core.models import (
    PlainGuess,
    Recipe,
    Scoring,
    cross_validated,
    metrics_of,
    scored,
    scored_refit,
    smooth_loss,
)
from explainer_core.plugin import JUDGED_ROWS, REFIT

_DATES_TRIED, _ROWS, _FEWEST_ROWS = 2, 5_000, 60
#: Much worse is this share of a plain guess's loss, and also 30% more loss or half the skill.
_OF_A_GUESS, _OF_ITS_OWN = 0.05, 0.3
#: From this rank correlation with the rows' places, an unsorted table is a series with a trend.
_TREND = 0.8
#: With a smaller share of its steps against the trend, it may be sorted by its target, in parts.
_AGAINST = 0.2
_PLACE = "their place in the table"


def time_order(context: Context) -> Iterator[tuple[str, Claim]]:
    model, rows = context.model, context.rows
    if rows.times is not None or len(rows) < _FEWEST_ROWS:
        return
    for name, times in list(islice(_dates(rows), _DATES_TRIED)) or _own_order(rows):
        if not context.has_skill() or (recipe := model.get(REFIT)) is None:
            return
        timed = attrs.evolve(rows, schema=attrs.evolve(rows.schema, order_by=name), times=times)
        timed = timed.take(~np.isnan(times))
        some = timed.take(timed.validation.sample(_ROWS, context.rng("rows")))
        try:
            if not _is_much_worse(model, recipe.hasty(model, some), some):
                continue
            timed = timed.take(timed.validation.sample(10 * _ROWS, context.rng("rows")))
            later = _in_brief(cross_validated(model, recipe, timed))
        except NotApplicable as refusal:
            context.note(f"Later rows by {name} could not be scored. {refusal}")
            continue
        text = (
            "The model does much worse on later rows. With rows mixed in time it has "
            f"{_in_brief(context.scoring(JUDGED_ROWS))}, but fitted on earlier rows by {name} and "
            f"scored on later ones it has {later}. To forecast, expect the second, and set "
            "order_by."
        )
        yield (
            "time_order",
            Claim(text, "caution", [] if name == _PLACE else [name], "on later rows"),
        )
        return


def _dates(rows: Rows) -> Iterator[tuple[str, np.ndarray]]:
    """The table's dates and calendar years, whether or not they are features."""
    for name in rows.source.columns.drop(list(rows.schema.target_columns), errors="ignore"):
        column = rows.source[name]
        is_number = column.dtype.kind in "iuf"
        if is_number and name.casefold() not in ("year", "date", "timestamp"):
            continue
        column = column.iloc[rows.positions]
        times = times_of(column) if is_number else dates_of(column)
        if times is not None and len(np.unique(times[~np.isnan(times)])) > 2:
            yield name, times


def _own_order(rows: Rows) -> Iterator[tuple[str, np.ndarray]]:
    """A series often comes with no date, or with a mere count of its periods."""
    rows, places = rows.take(spread_evenly(len(rows), _ROWS)), rows.positions.astype(float)
    if rows.groups is not None or rows.schema.task.has_classes or rows.schema.task.is_timed:
        return
    if not abs(pd.Series(rows.target).rank().corr(pd.Series(range(len(rows))))) > _TREND:
        return
    steps = np.diff(rows.target)
    if min((steps > 0).sum(), (steps < 0).sum()) < _AGAINST * len(steps):
        return
    # In a table that is sorted by anything else, that is why the target runs with the order.
    keys = [str(name) for name, values in rows.frame.items() if _is_sorted(values)]
    if all(is_named_as_time(name) or is_named_as_identifier(name) for name in keys):
        yield _PLACE, places


def _is_sorted(values: pd.Series) -> bool:
    """Numbers that only rise or only fall, or labels that each come in one run."""
    values = values.dropna()
    if values.dtype.kind not in "iuf":
        values = pd.Series(values.astype(str).factorize()[0])
        if values.is_unique:
            return False
    is_monotonic = values.is_monotonic_increasing or values.is_monotonic_decreasing
    return is_monotonic and values.nunique() > 1


def _is_much_worse(model: FittedModel, recipe: Recipe, rows: Rows) -> bool:
    mixed = scored_refit(model, recipe, attrs.evolve(rows, times=None))
    later, mixed = scored_refit(model, recipe, rows).beside(mixed)
    loss, both = smooth_loss(model), later.rows
    each = (later.predictions(), mixed.predictions(), PlainGuess.of(model, both)(both))
    ahead, usual, guessed = (loss.of_rows(both, own, later.classes) for own in each)
    found = both.validation.mean(np.column_stack([ahead - usual, usual, guessed]), both.weights)
    rise, own, guess = found.estimate
    is_large = rise > max(_OF_A_GUESS * guess, min(_OF_ITS_OWN * own, (guess - own) / 2))
    return bool(is_large and found.p_above()[0] < 0.01)


def _in_brief(scoring: Scoring) -> str:
    table, scores = scored(scoring, scoring.predictions())
    return metrics_of(scoring.model).brief(table, scores.leading)
