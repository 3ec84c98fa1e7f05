"""Chooses the rows on which a study's model is judged, and says why."""

from typing import TYPE_CHECKING, cast

import numpy as np

from explainer_core.base.errors import ExplainerError, NotApplicable
from explainer_core.base.statements import left_out
from explainer_core.base.words import counted
from explainer_core.data.overlap import are_new
from explainer_core.data.rows import Rows
from explainer_core.data.survival.follow_up import FollowUp
from explainer_core.data.survival.task import Survival, as_time, usual_horizon
from explainer_core.models.capabilities import OUT_OF_BAG
from explainer_core.models.model import FittedModel
from explainer_core.models.scoring import Scoring

if TYPE_CHECKING:
    from explainer_core.engine.context import Context
    from explainer_core.engine.study import Study

_AS_GIVEN = "Scored on the rows given. If the model was fitted on them, the figures flatter it."
#: Fewer rows than this would show only the strongest skill, and so short a table is quick to refit.
_FEWEST_HELD_OUT = 50


def honest_scoring(
    context: Context, study: Study, out_of_bag: bool, cross_validate: bool
) -> Scoring:
    """The most honest rows that have a target. Its notes go to the context."""
    model = study.model
    if out_of_bag and (mask := context.out_of_bag) is not None:
        scoring = Scoring(model, study.rows, "out-of-bag", mask)
    elif not context.has_own_rows:
        scoring = _of_other_rows(context, study)
    # The latest rows of a panel are those of subjects that the fit has seen.
    elif (held := model.holdout) is not None and not (
        _is_own(held, model) and _shares_groups(held, model)
    ):
        is_short = cross_validate and _is_own(held, model) and len(held) < _FEWEST_HELD_OUT
        scoring = (is_short and _in_place_of(held, context, study)) or _held_out(context, held)
    # A forest has learned its own rows by heart, so it is never scored on them unasked.
    elif cross_validate or (out_of_bag and model.get(OUT_OF_BAG) is not None):
        scoring = _cross_validated(context, study)
    else:
        context.note(_AS_GIVEN)
        scoring = Scoring(model, study.rows, "on the rows given")
    scoring = _known(context, study, scoring if context.weighted else scoring.unweighted())
    is_timed = model.task.is_timed and study.partitions is None
    return _within_follow_up(context, scoring) if is_timed else scoring


def _within_follow_up(context: Context, scoring: Scoring) -> Scoring:
    """Rows that all leave before the horizon say nothing of it, so an earlier one is scored."""
    task, y = cast(Survival, scoring.model.task), scoring.rows.target
    if (seen := FollowUp.of(y)).reaches(task.horizon):
        return scoring
    time = context.schema.target.name
    short = f"The rows scored are followed only to {time} {as_time(seen.times.max())}"
    try:
        scoring = scoring.at(horizon := usual_horizon(y))
    except ExplainerError:
        raise NotApplicable(f"{short}, which is too soon. Give other rows as data=.") from None
    context.note(f"{short}, so the horizon of these figures is {as_time(horizon)}.")
    return scoring


def _of_other_rows(context: Context, study: Study) -> Scoring:
    if study.source == "on the rows given":
        context.note(_AS_GIVEN)
    elif study.source == "on new rows" and _shares_groups(study.rows, study.model):
        context.note(f"The fit has seen other rows with the same {context.schema.group_by}.")
    return Scoring(study.model, study.rows, study.source)


def _held_out(context: Context, held: Rows) -> Scoring:
    model = context.model
    if not (_is_own(held, model) or are_new(held, model.rows)):
        context.note("The holdout shares rows with the fit, so the figures may flatter it.")
        return Scoring(model, held, "on the rows given")
    is_later = _is_own(held, model) and held.times is not None
    return Scoring(model, held, "on later rows" if is_later else "on held-out rows")


def _in_place_of(held: Rows, context: Context, study: Study) -> Scoring | None:
    try:
        scoring = study.cross_validated()
    except NotApplicable:
        return None
    context.note(f"A holdout of {counted(len(held), 'row')} says little, so refits are scored.")
    for note in scoring.notes:
        context.note(note)
    return scoring


def _cross_validated(context: Context, study: Study) -> Scoring:
    try:
        scoring = study.cross_validated()
    except NotApplicable as refusal:
        reason = f"{refusal} Give it a holdout, or new rows as data=."
        if study.bag_fault:
            raise NotApplicable(f"{study.bag_fault} {reason}") from None
        context.note(f"{_AS_GIVEN} {reason}")
        return Scoring(study.model, study.rows, "on the rows given")
    if study.bag_fault:
        context.note(f"{study.bag_fault} It is scored by cross-validation instead.")
    for note in scoring.notes:
        context.note(note)
    return scoring


def _is_own(held: Rows, model: FittedModel) -> bool:
    """Whether the backend set these rows aside itself."""
    return held.source is model.rows.source


def _shares_groups(rows: Rows, model: FittedModel) -> bool:
    own = model.rows
    if own.schema.group_by is None or rows.groups is None or own.groups is None:
        return False
    fitted = own.groups
    if _is_own(rows, model):
        fitted = fitted[~np.isin(own.positions, rows.positions)]
    return bool(np.isin(rows.groups, fitted).any())


def _known(context: Context, study: Study, scoring: Scoring) -> Scoring:
    unusable = {f"with no {context.schema.target.name}": np.isnan(scoring.rows.target)}
    if scoring.out_of_bag is not None:
        unusable["that every tree saw"] = ~scoring.out_of_bag.any(axis=0)
    for reason, mask in unusable.items():
        if mask.any() and (parts := study.partitions) and parts.n_rows > len(mask):
            context.note(left_out(f"the rows {reason}"))
        elif mask.any():
            context.note(left_out(f"{counted(int(mask.sum()), 'row')} {reason}"))
    keep = ~np.any(list(unusable.values()), axis=0)
    if not keep.any():
        raise NotApplicable(f"No row can be scored {scoring.source}. Give other rows as data=.")
    return scoring if keep.all() else scoring.take(np.flatnonzero(keep))
