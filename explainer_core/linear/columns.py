"""What a formula and a family say about the columns of a table."""

from typing import Any

import attrs
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.base.words import listing
from explainer_core.data.frames import find_column
from explainer_core.data.preparation import Roles
from explainer_core.linear.families import FAMILIES
from explainer_core.linear.formula import parse


def roles(options: Any, given: Roles, frame: pd.DataFrame) -> Roles:
    """The roles as `options.formula` and any `options.family` amend them."""
    if options.formula is not None:
        given = _with_formula(options.formula, given, frame)
    if hasattr(options, "family") and given.target is not None:
        values = next(frame[label] for label in frame.columns if str(label) == given.target)
        given = attrs.evolve(given, task=_task(options.family, given, values))
    return given


def _with_formula(text: str, given: Roles, frame: pd.DataFrame) -> Roles:
    written = parse(text, frame)
    if None not in (written.target, given.target) and written.target != given.target:
        raise ExplainerError(
            f"The formula explains {written.target!r}, but target is {given.target!r}. "
            "Name the target in one place."
        )
    target = written.target or given.target
    offsets = tuple(dict.fromkeys(given.offsets + written.offsets))
    excluded = {find_column(frame, name, "excluded") for name in given.exclude}
    taken = {target, given.weights, *(offset.column for offset in offsets)}
    if given.features is None:
        offered = [str(label) for label in frame.columns if str(label) not in taken]
    else:
        offered = [find_column(frame, name, "feature") for name in given.features]
    offered = [name for name in offered if name not in excluded]
    terms = parse(text, frame, offered).terms if written.has_dot else written.terms
    variables = list(dict.fromkeys(variable for term in terms for variable in term.variables))
    used = dict.fromkeys(variable.column for variable in variables)
    if not used:
        raise ExplainerError(f"The formula {text!r} has no term. Add a column to the right of ~.")

    factors = {variable.column for variable in variables if variable.function == "factor"}
    as_numbers = {v.column for v in variables if v.function != "factor"}
    listed = set(used if given.features is None else offered)
    _refuse(excluded & set(used), "is in the formula and in exclude. Take it out of one")
    _refuse(factors & as_numbers, "is both a factor and a number. Subtract one form, as in . - x")
    _refuse(
        set(used) - listed if written.has_dot else set(used) ^ listed,
        "is in only one of the formula and features. Leave features unset",
    )
    features: tuple[str, ...] | None = tuple(used)
    if written.has_dot and given.features is None:
        _refuse(
            (taken - {target}) & set(used),
            'is a term as well as an offset or the weights. Name the terms in place of "."',
        )
        # With no list of features, identifier columns are found and left out.
        features, excluded = None, excluded | (set(offered) - set(used))
    return attrs.evolve(
        given,
        target=target,
        features=features,
        exclude=tuple(sorted(excluded)),
        categories=(*given.categories, *sorted(factors)),
        offsets=offsets,
    )


def _refuse(columns: set[Any], reason: str) -> None:
    if columns:
        raise ExplainerError(f"The column {listing(map(repr, sorted(columns)))} {reason}.")


def _task(family: str | None, given: Roles, target: pd.Series) -> str | None:
    is_number = pd.api.types.is_numeric_dtype(target) and not pd.api.types.is_bool_dtype(target)
    if family is None:
        # Counts over an exposure are counts even if none is above 1.
        has_exposure = any(offset.log for offset in given.offsets)
        is_count = has_exposure and is_number and given.positive is None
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
