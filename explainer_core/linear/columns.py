"""What a formula and a family say about the columns of a table."""

from collections.abc import Sequence
from typing import Any

import attrs
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.base.words import listing
from explainer_core.data.derived import Derived, with_derived
from explainer_core.data.frames import find_column, with_text_labels
from explainer_core.data.preparation import Roles
from explainer_core.data.schema import has_exposure
from explainer_core.linear.endings import Ending
from explainer_core.linear.families.base import FAMILIES
from explainer_core.linear.formula import parse
from explainer_core.linear.response import derived_columns
from explainer_core.linear.terms import Formula, Term


def roles(options: Any, given: Roles, frame: pd.DataFrame) -> Roles:
    """The roles as `options.formula` and any `options.family` amend them."""
    derived: tuple[Derived, ...] = ()
    if options.formula is not None:
        given = _with_formula(options.formula, given, frame)
        derived = derived_columns(parse(options.formula, frame))
    family = getattr(options, "family", None)
    if len(derived) == 2 and family is not None and not FAMILIES[family].takes_classes:
        raise ExplainerError(
            f'cbind() is for family="binomial" or "quasibinomial", not {family}. Change one.'
        )
    if hasattr(options, "family") and given.target is not None and given.event is None:
        values = with_derived(with_text_labels(frame), derived)[given.target]
        given = attrs.evolve(given, task=_task(options.family, given, values))
    return given


def plain_roles(options: Any, given: Roles, frame: pd.DataFrame) -> Roles:
    """The roles as `options.formula` amends them, for a backend that takes only plain columns."""
    if options.formula is None:
        return given
    for term in parse(options.formula, frame, ["."]).terms:
        first = term.variables[0]
        is_plain = first.value.is_column and first.function in ("", "factor")
        if term.is_smooth or len(term.variables) > 1 or not is_plain:
            raise ExplainerError(
                f"Trees find curves and interactions by themselves, so their formula takes only "
                f"plain columns. Write {' + '.join(term.columns)} in place of {term.label}."
            )
    return _with_formula(options.formula, given, frame)


def _with_response(written: Formula, given: Roles) -> Roles:
    if written.response is None:
        return given
    derived = derived_columns(written)
    target = derived[0].name if derived else written.response.text
    if given.target not in (None, target, *written.response.columns):
        raise ExplainerError(
            f"The formula explains {target!r}, but target is {given.target!r}. "
            "Name the target in one place."
        )
    given = attrs.evolve(given, target=target)
    if written.trials is not None:
        if given.weights is not None:
            raise ExplainerError("With cbind() the trials are the weights. Leave weights unset.")
        given = attrs.evolve(given, weights=derived[1].name, task=given.task or "regression")
    return attrs.evolve(given, derived=derived) if derived else given


def _with_ending(ending: Ending | None, given: Roles, frame: pd.DataFrame) -> Roles:
    if ending is None:
        return given
    if given.event not in (None, ending.column):
        raise ExplainerError(
            f"The formula's event is {ending.column!r}, but event is {given.event!r}. "
            "Name the event in one place."
        )
    positive = ending.positive(with_text_labels(frame))
    if positive is None:
        return attrs.evolve(given, event=ending.column)
    if given.positive is not None:
        raise ExplainerError("The formula says which event counts. Leave positive unset.")
    return attrs.evolve(given, event=ending.column, positive=positive)


def _with_formula(text: str, given: Roles, frame: pd.DataFrame) -> Roles:
    written = parse(text, frame)
    given = _with_ending(written.ending, _with_response(written, given), frame)
    target, explained = given.target, set(written.response.columns if written.response else ())
    on_the_left = explained | set(written.trials.columns if written.trials else ())
    offsets = tuple(dict.fromkeys(given.offsets + written.offsets))
    excluded = {find_column(frame, name, "excluded") for name in given.exclude}
    taken = {target, *on_the_left, given.event, given.weights, *(own.column for own in offsets)}
    if given.features is None:
        offered = [name for name in map(str, frame.columns) if name not in {*taken, given.group_by}]
    else:
        offered = [find_column(frame, name, "feature") for name in given.features]
    offered = [name for name in offered if name not in excluded]
    terms = parse(text, frame, offered).terms if written.has_dot else written.terms
    used = dict.fromkeys(name for term in terms for name in term.columns)
    if not used:
        raise ExplainerError(f"The formula {text!r} has no term. Add a column to the right of ~.")
    _check_sides(set(used), given, explained, on_the_left)

    numeric = {str(label) for label, values in frame.items() if _holds_numbers(values)}
    factors, as_numbers = _factors(terms, numeric)
    listed = set(used if given.features is None else offered)
    _refuse(excluded & set(used), "is in the formula and in exclude. Take it out of one")
    _refuse(
        factors & as_numbers & numeric,
        "is both a factor and a number. Subtract one form, as in . - x",
    )
    _refuse(
        set(used) - listed if written.has_dot else set(used) ^ listed,
        "is in only one of the formula and features. Leave features unset",
    )
    features: tuple[str, ...] | None = tuple(used)
    if written.has_dot and given.features is None:
        _refuse(
            (taken - {target} - on_the_left) & set(used),
            'is a term as well as an offset or the weights. Name the terms in place of "."',
        )
        # With no list of features, identifier columns are found and left out.
        unused = (set(offered) | on_the_left - {target}) - set(used)
        _refuse(
            {given.group_by} & set(used),
            'is a term and in group_by. Name the terms in place of "."',
        )
        features, excluded = None, excluded | unused
    return attrs.evolve(
        given,
        features=features,
        exclude=tuple(sorted(excluded)),
        categories=(*given.categories, *sorted(factors)),
        has_kinds=True,
        offsets=offsets,
    )


def _check_sides(used: set[str], given: Roles, explained: set[str], on_the_left: set[str]) -> None:
    """Refuse terms that would give the outcome away."""
    if given.event is not None:
        outcome = {given.target, given.event, *on_the_left}
        _refuse(outcome & used, "is part of the outcome, so it cannot be a term too. Remove it")
    if given.target not in on_the_left and on_the_left and on_the_left <= used:
        _refuse(explained, "is on both sides of ~, so the target would explain itself. Remove it")


def _factors(terms: Sequence[Term], numeric: set[str]) -> tuple[set[str], set[str]]:
    """The columns that are wanted as categories, and those that are taken as they come."""
    factors: set[str] = set()
    others: set[str] = set()
    random = [term.smooth for term in terms if term.smooth and term.smooth.is_random]
    for smooth in random:
        # A lone argument can only be the groups.
        is_lone = len(smooth.arguments) == 1
        groups = smooth.arguments if is_lone else smooth.arguments[: smooth.grouping]
        factors |= {name for group in groups for name in group.columns}
    for term in terms:
        for variable in term.variables:
            if variable.function == "factor":
                factors.update(variable.columns)
            elif term.smooth not in random:
                others.update(variable.columns)
    for smooth in random:
        if {name for part in smooth.arguments for name in part.columns} <= numeric - factors:
            raise ExplainerError(
                f"The random effect {smooth.label} has only numbers. Put factor() around the "
                "column that names the groups."
            )
    return factors, others


def _holds_numbers(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)


def _refuse(columns: set[Any], reason: str) -> None:
    if columns:
        raise ExplainerError(f"The column {listing(map(repr, sorted(columns)))} {reason}.")


def _task(family: str | None, given: Roles, target: pd.Series) -> str | None:
    is_number = _holds_numbers(target)
    if family is None:
        # Counts over an exposure are counts even if none is above 1.
        is_count = has_exposure(given.offsets) and is_number and given.positive is None
        return given.task or ("regression" if is_count else None)
    if FAMILIES[family].takes_classes:
        is_share = is_number and bool(((target > 0) & (target < 1)).any())
        return given.task or ("regression" if is_share else None)
    if given.task not in (None, "regression"):
        raise ExplainerError(
            f"The {family} family fits numbers, but task is {given.task!r}. "
            'Use family="binomial" for two classes, or leave task unset.'
        )
    return "regression"
