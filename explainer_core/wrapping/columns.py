"""Gives each column its role for a model that the user has already fitted."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.base.statements import left_out
from explainer_core.base.words import counted, listing, plural
from explainer_core.data.feature import Feature, label_of
from explainer_core.data.preparation import Roles
from explainer_core.data.schema import Schema
from explainer_core.data.settings import display_names_of
from explainer_core.data.tasks import Task, describe_target


def without_roles(frame: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """The columns that may be the estimator's inputs."""
    offsets = (own.column for own in roles.offsets)
    taken = {roles.target, roles.event, roles.weights, *roles.exclude, *offsets}
    return frame.loc[:, [str(label) not in taken for label in frame.columns]]


def fitted_features(
    frame: pd.DataFrame,
    roles: Roles,
    names: Sequence[str] | None,
    count: int | None,
    categories: Sequence[int] = (),
) -> tuple[list[Feature], list[str]]:
    """The estimator's columns in its order, and a note on any others."""
    labels = {str(label): label for label in frame.columns}
    free = [str(label) for label in without_roles(frame, roles).columns]
    if names is None:
        if count is not None and count < len(free):
            free = [name for name in free if name != roles.group_by]
        if count is not None and count < len(free):
            free = [name for name in free if name != roles.order_by]
        if count not in (None, len(free)):
            raise ExplainerError(
                f"The estimator was fitted on {counted(count or 0, 'column')} with no names, and X "
                f"has {len(free):,}. Give those columns alone, in the same order."
            )
        names = free
    coded = {names[at] for at in categories}
    # A pipeline may have been shown the target, only to drop it.
    names = [name for name in names if name not in (roles.target, roles.event)]
    if absent := [repr(name) for name in names if name not in labels]:
        raise ExplainerError(
            f"X lacks the {plural(len(absent), 'column')} {listing(absent)}, which the estimator "
            "was fitted on. Add what is missing under the same name."
        )
    if not names:
        raise ExplainerError("X has no column besides the target. Give the estimator's inputs.")
    taken = {*names, roles.group_by, roles.order_by}
    notes: list[str] = []
    if extra := [name for name in free if name not in taken]:
        notes.append(left_out(f"{listing(extra, 20)}, which the estimator was not fitted on"))
    features = [Feature.of(frame[labels[name]], as_category=name in coded) for name in names]
    return features, notes


def fitted_target(
    y: pd.Series, classes: Sequence[Any] | None, is_regressor: bool, roles: Roles
) -> tuple[Feature, Task]:
    """The target and the task, which the estimator settles where it can. `y` may be empty."""
    if classes is None and not is_regressor and (len(y) or roles.task not in (None, "regression")):
        y = y if len(y) else pd.Series([0, 1], name=y.name)
        return describe_target(y, roles.task, roles.positive)
    if roles.task is not None and (roles.task == "regression") != (classes is None):
        raise ExplainerError(
            f"task is {roles.task!r}, but the estimator is a "
            f"{'regressor' if classes is None else 'classifier'}. Leave task out, or wrap a "
            "function that gives the predictions that you mean."
        )
    if classes is None:
        numbers = y if y.nunique() > 1 else pd.Series([0.5, 1.5], name=y.name)
        return describe_target(numbers, "regression", roles.positive)

    seen = Feature.of(y, as_category=True)
    known = {label_of(level) for level in classes}
    if known.issuperset(seen.labels):
        # The estimator may know classes that these rows lack.
        fits = isinstance(y.dtype, pd.CategoricalDtype) and len(seen.levels) == len(known)
        y = y if fits else pd.Series(list(classes), name=y.name)
    elif len(seen.levels) != len(classes) or list(classes) != list(range(len(classes))):
        raise ExplainerError(
            f"The estimator's classes are {listing(classes, 10)}, but y holds "
            f"{listing(seen.labels, 10)}. Give y as it was given to fit."
        )
    return describe_target(y, roles.task or "classification", roles.positive)


def adopted_schema(
    frame: pd.DataFrame, roles: Roles, features: list[Feature], target: Feature, task: Task
) -> Schema:
    names = {feature.name for feature in features}
    labels = {str(label): label for label in frame.columns}
    carried = dict.fromkeys(o.column for o in roles.offsets if o.column not in names)
    return Schema(
        features=tuple(features),
        carried=tuple(Feature(name, "number", column=labels[name]) for name in carried),
        target=target,
        task=task,
        offsets=roles.offsets,
        weights=roles.weights,
        group_by=roles.group_by or None,
        order_by=roles.order_by,
        display_names=display_names_of(frame, roles.display_names),
    )
