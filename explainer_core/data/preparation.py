"""Gives each column of a raw table its role, and says what is left out."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.base.statements import LEFT_OUT, Note, left_out
from explainer_core.base.words import counted, listing, plural
from explainer_core.data.derived import Derived, with_derived
from explainer_core.data.feature import Feature
from explainer_core.data.frames import as_frame, find_column, with_text_labels
from explainer_core.data.keys import (
    dates_of,
    is_named_as_code,
    is_named_as_identifier,
    is_named_as_row,
)
from explainer_core.data.kinship import numbers_rows, with_kin, within_groups
from explainer_core.data.rows import Rows, checked_weights
from explainer_core.data.schema import Offset, Schema, has_exposure
from explainer_core.data.settings import display_names_of
from explainer_core.data.survival.task import Survival
from explainer_core.data.tasks import describe_target

#: With fewer rows than this, a text that differs in every row may just be a category.
_FEWEST_ROWS_FOR_IDENTIFIER, _FEWEST_LABELS = 3, 20
#: A column names its rows if this share of them hold a level that no other row does.
_UNIQUE_SHARE = 0.8


@attrs.frozen(kw_only=True)
class Roles:
    """What the user, or a formula, says about the columns."""

    target: str | None = None
    #: None takes every column that has no other role.
    features: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    #: Columns to treat as categories whatever they hold.
    categories: tuple[str, ...] = ()
    #: Whether the user has said of every number that it is one, as a formula does.
    has_kinds: bool = False
    offsets: tuple[Offset, ...] = ()
    weights: str | None = None
    task: str | None = None
    positive: Any = None
    #: The column that makes the target a time to an event, and the time that is predicted.
    event: str | None = None
    horizon: float | None = None
    #: None has groups looked for, and False has not.
    group_by: str | Literal[False] | None = None
    order_by: str | None = None
    display_names: Mapping[str, str] | None = None
    #: A target or weights that are worked out from other columns.
    derived: tuple[Derived, ...] = ()


def prepare(data: Any, roles: Roles, accepts_gaps: bool = True) -> tuple[Rows, list[str]]:
    """The rows to fit on, and notes on the rows and columns that were left out."""
    given = as_frame(data)
    notes: list[str] = list(given.attrs.get("notes", ()))
    if roles.target is None:
        raise ExplainerError("No target is named. Give the column to explain as the target.")
    source = with_derived(with_text_labels(given), roles.derived)
    target = find_column(source, roles.target, "target")
    names = _feature_names(source, roles, target)
    offsets = [offset.column for offset in roles.offsets]

    keep = _with_every_role(source, roles, target, notes)
    # Before gaps are left out, so that every backend has the same horizon and names the same row.
    timed = timed_target(source, target, roles, keep)
    if codes := _codes(source, names, roles):
        roles = attrs.evolve(roles, categories=(*roles.categories, *codes))
    features = _informative(source.loc[keep, names], roles, accepts_gaps, notes)
    if not accepts_gaps:
        gaps = source[[feature.name for feature in features]].isna()
        worst = gaps[keep].sum().sort_values(ascending=False, kind="stable")
        if worst.any():
            each = [f"{name} ({count:,})" for name, count in worst[worst > 0].items()]
            where = listing(each) if each[1:] else worst.index[0]
            _leave_out(keep, gaps.any(axis=1), f"with a gap in {where}", notes)
            complete = _kept(source, keep, notes)[gaps.columns]
            features = _informative(complete, roles, accepts_gaps, notes)

    frame = _kept(source, keep, notes)
    carried = dict.fromkeys(name for name in offsets if name not in [f.name for f in features])
    target_feature, task = timed or describe_target(frame[target], roles.task, roles.positive)
    if isinstance(task, Survival):
        task = task.on(frame, target_feature, roles.horizon, notes)
    schema = Schema(
        features=tuple(features),
        carried=tuple(_offset_column(frame[name]) for name in carried),
        target=target_feature,
        task=task,
        offsets=roles.offsets,
        weights=roles.weights,
        group_by=roles.group_by or None,
        order_by=roles.order_by,
        display_names=display_names_of(given, roles.display_names),
        derived=roles.derived,
    )
    rows = Rows.encode(schema, frame)
    rows = attrs.evolve(rows, y=rows.target, source=source, positions=np.flatnonzero(keep))
    # A column that the user names as a feature is wanted as one, and so must be in every fold.
    is_free = roles.features is None and len(features) > 1
    rows = with_ties(rows, roles, notes, barred=() if is_free else schema.names)
    if is_free and rows.schema.group_by in schema.names:
        rows = _without_features(rows, [schema.index(rows.schema.group_by)])
        subjects = rows.schema.group_by
        notes.append(left_out(f"{subjects} as a feature, since it identifies the groups"))
    if is_free and not roles.has_kinds and (nested := within_groups(rows)):
        names = [rows.schema.names[at] for at in nested]
        rows = _without_features(rows, nested)
        notes.append(left_out(f"{listing(names, 20)}, whose levels each belong to a single group"))
    if codes := [name for name in codes if name in rows.schema.names]:
        notes.append(
            f"The numbers of {listing(codes, 20)} are read as codes, with no order. To keep them "
            "as amounts, give features."
        )
    return rows, notes


def timed_target(
    frame: pd.DataFrame, time: str, roles: Roles, keep: np.ndarray
) -> tuple[Feature, Survival] | None:
    """The target and the task of the rows kept, if the roles name an event."""
    if roles.event is None:
        if roles.horizon is not None:
            raise ExplainerError("horizon is for a time to an event. Give event too, or unset it.")
        return None
    if roles.task not in (None, Survival.name):
        raise ExplainerError(f"An event makes the task survival, not {roles.task}. Unset one.")
    if has_exposure(roles.offsets):
        raise ExplainerError("A time to an event is its own exposure. Leave exposure unset.")
    return Survival.of(frame, time, roles.event, roles.positive, keep)


def with_ties(rows: Rows, roles: Roles, notes: list[str], barred: Collection[str] = ()) -> Rows:
    """The rows with their groups and times checked, or with groups looked for if none is named."""
    if not roles.group_by and roles.order_by is None:
        rows, found = with_kin(rows, barred, roles.group_by is None)
        notes.extend(found)
    elif rows.groups is not None:
        if (count := rows.validation.n_units) < 2:
            raise ExplainerError(
                f"All rows have the same {roles.group_by}, so none could be kept back to score the "
                "model. Give group_by a column with more values."
            )
        notes.append(f"Rows with the same {roles.group_by} are kept together, in {count:,} groups.")
        if gaps := int(rows.frame[roles.group_by].isna().sum()):
            notes.append(f"Of those, {gaps:,} are single rows with no {roles.group_by}.")
    if rows.times is not None and not np.ptp(rows.times):
        raise ExplainerError(
            f"All rows have the same {roles.order_by}, so none is later than another. Give "
            "order_by a column with more values."
        )
    return rows


def _without_features(rows: Rows, places: list[int]) -> Rows:
    features = tuple(own for at, own in enumerate(rows.schema.features) if at not in places)
    schema = attrs.evolve(rows.schema, features=features)
    return attrs.evolve(rows, schema=schema, X=np.delete(rows.X, places, axis=1))


def _feature_names(source: pd.DataFrame, roles: Roles, target: str) -> list[str]:
    excluded = {find_column(source, name, "excluded") for name in roles.exclude}
    if roles.features is None:
        offsets = (offset.column for offset in roles.offsets)
        taken = {target, roles.event, roles.weights, roles.group_by, *offsets, *excluded}
        return [name for name in source.columns if name not in taken]
    names = dict.fromkeys(find_column(source, name, "feature") for name in roles.features)
    for role, name in (("target", target), ("event", roles.event)):
        if name in names:
            raise ExplainerError(f"The {role} {name!r} cannot be a feature too. Leave it out.")
    return [name for name in names if name not in excluded]


def _codes(source: pd.DataFrame, names: list[str], roles: Roles) -> list[str]:
    """Columns whose whole numbers, by their names, only label places or kinds."""
    if roles.features is not None or roles.has_kinds:
        return []
    taken = {roles.order_by, *roles.categories}
    named = (source[name] for name in names if name not in taken and is_named_as_code(name))
    return [
        str(values.name)
        for values in named
        if (feature := Feature.of(values)).kind == "integer"
        and values.min() >= 0
        and 2 < values.nunique() <= len(values) / 2
        # Zero is the commonest value of a count, as of stays in a column named hospital.
        and values.mode().iloc[0] > 0
        and not _is_identifier(feature, values)
    ]


def _with_every_role(
    source: pd.DataFrame, roles: Roles, target: str, notes: list[str]
) -> np.ndarray:
    """A mask of the rows that have a target, some weight, and any offset and time."""
    keep = np.ones(len(source), dtype=bool)
    for name in filter(None, [target, roles.event]):
        _leave_out(keep, source[name].isna(), f"with no {name}", notes)
    if roles.weights:
        weightless = checked_weights(source[roles.weights].where(keep, 1)) == 0
        _leave_out(keep, weightless, "with a weight of zero", notes)
    for name in filter(None, [*(offset.column for offset in roles.offsets), roles.order_by]):
        _leave_out(keep, source[name].isna(), f"with no {name}", notes)
    _kept(source, keep, notes)
    return keep


def _leave_out(keep: np.ndarray, unwanted: Any, reason: str, notes: list[str]) -> None:
    unwanted = np.asarray(unwanted) & keep
    if unwanted.any():
        notes.append(left_out(f"{counted(int(unwanted.sum()), 'row')} {reason}"))
        keep &= ~unwanted


def _kept(source: pd.DataFrame, keep: np.ndarray, notes: list[str]) -> pd.DataFrame:
    if keep.sum() < 2:
        raise ExplainerError(
            " ".join(["Fewer than two rows are left to fit on.", *notes])
            + " Add rows, or exclude the columns with most gaps."
        )
    return source if keep.all() else source[keep]


def _informative(
    frame: pd.DataFrame, roles: Roles, accepts_gaps: bool, notes: list[str]
) -> list[Feature]:
    features = []
    reasons: dict[str, list[str]] = {"empty": [], "constant": [], "identifier": []}
    serial: list[str] = []
    for name, values in frame.items():
        feature = Feature.of(values, as_category=name in roles.categories)
        filled = values.count()
        if feature.is_category:
            varies = len(feature.levels) > 1
        else:
            varies = filled > 0 and values.dropna().min() != values.dropna().max()
        if filled == 0:
            reasons["empty"].append(name)
        # One value and some gaps still tell two kinds of row apart.
        elif not varies and (filled == len(values) or not accepts_gaps):
            reasons["constant"].append(name)
        elif roles.features is None and _is_identifier(feature, values):
            if feature.is_category and dates_of(values) is not None:
                text = (
                    f"Left out {name}, whose dates are text. To use it, apply pandas.to_datetime."
                )
                notes.append(Note(text, LEFT_OUT))
                continue
            reasons["identifier"].append(name)
            serial.extend([] if feature.is_category else [feature.name])
        else:
            features.append(feature)
    notes.extend(
        Note(
            f"Left out the {reason} {plural(len(names), 'column')} {listing(names, 20)}.",
            LEFT_OUT,
            features=[name for name in names if name in serial],
        )
        for reason, names in reasons.items()
        if names
    )
    if not features:
        raise ExplainerError(
            " ".join(["No feature is left to explain the target with.", *notes])
            + " Add a column that varies."
        )
    return features


def _offset_column(values: pd.Series) -> Feature:
    feature = Feature.of(values)
    if feature.kind not in ("number", "integer"):
        raise ExplainerError(f"The offset or exposure {feature.name!r} must hold numbers.")
    return feature


def _is_identifier(feature: Feature, values: pd.Series) -> bool:
    if feature.kind == "integer" and is_named_as_identifier(feature.name):
        # A few rows may share a label, as when some patients came twice.
        is_many = values.nunique() > max(_FEWEST_LABELS, 2 / 3 * values.count())
        return is_many or numbers_rows(feature, feature.encode(values))
    if feature.kind == "integer" and is_named_as_row(feature.name):
        return numbers_rows(feature, feature.encode(values))
    filled = values.count()
    if filled < max(_FEWEST_ROWS_FOR_IDENTIFIER, len(values) / 2):
        return False
    wanted = _UNIQUE_SHARE * filled
    return len(feature.levels) >= wanted and (values.value_counts() == 1).sum() >= wanted
