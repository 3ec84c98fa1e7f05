"""Finds the rows that belong together where the user has not said: copies, and one subject's."""

from collections.abc import Collection

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.statements import Note
from explainer_core.base.words import counted
from explainer_core.data.feature import Feature
from explainer_core.data.keys import group_numbers, is_named_as_identifier, twins
from explainer_core.data.rows import Rows
from explainer_core.data.subjects import subject_column

#: The codes of the notes that say what was found.
COPIES, GROUPED_ROWS = "copies", "grouped_rows"
#: Fewer copies than this, in number or in share, cannot flatter a score.
_FEWEST_COPIES, _LEAST_SHARE_COPIED = 5, 0.01
#: A row's twin is no chance if independent columns would give it fewer than this many.
_EXPECTED_TWINS = 0.05
#: Copies share their target too, by this much of what chance leaves.
_AGREEMENT = 0.8
_COLUMNS_TRIED = 40
#: In how many groups a level may stand on average, and still belong to one.
_NEARLY_ONCE = 1.05

#: Fewer rows than this show neither copies nor a serial number.
_FEWEST_ROWS = 20


def with_kin(
    rows: Rows, barred: Collection[str] = (), is_wanted: bool = True
) -> tuple[Rows, list[str]]:
    """The rows with any groups found, and notes on those. `barred` columns name no subjects."""
    found, originals = [], first_copies(rows)
    grouped, distinct = attrs.evolve(rows, groups=originals), rows
    if originals is not None:
        distinct = rows.take(originals == np.arange(len(rows)))
        copies = counted(len(rows) - len(distinct), "row")
        text = f"{copies} of the {len(rows):,} are copies of others."
        found.append((Note(text, COPIES), "no row is scored by a fit to its twin"))
    if (name := subject_column(distinct, barred)) is not None:
        groups = group_numbers(rows.frame[name])
        schema = attrs.evolve(rows.schema, group_by=name)
        groups = groups if originals is None else groups[originals]
        grouped = attrs.evolve(rows, schema=schema, groups=groups)
        count = grouped.validation.n_units
        text = f"{name} seems to identify {count:,} groups of related rows."
        why = "scores are for groups that the fit did not see"
        found.append((Note(text, GROUPED_ROWS, features=[name]), why))
    ending = (
        "Such rows are kept together, so {}."
        if is_wanted
        else "With group_by off they are taken as unrelated, which flatters the scores."
    )
    notes: list[str] = [note.reworded(f"{note} {ending.format(why)}") for note, why in found]
    return grouped if is_wanted else rows, notes


def first_copies(rows: Rows) -> np.ndarray | None:
    """For each row the position of its first copy, or None if chance explains the twins."""
    X, features = rows.X, rows.schema.features
    # A row number would hide the copies.
    columns = [at for at, own in enumerate(features) if not numbers_rows(own, X[:, at])]
    found, sets = twins(X, columns)
    enough = max(_FEWEST_COPIES, _LEAST_SHARE_COPIED * len(rows))
    if not columns or len(found) - len(np.unique(sets)) < enough:
        return None
    expected = np.full(len(found), np.log(len(rows)))
    originals = np.arange(len(rows))
    first = found[np.unique(sets, return_index=True)[1]]
    originals[found] = first[sets]
    is_original = originals == np.arange(len(rows))
    for at in columns:
        codes = pd.factorize(X[:, at], use_na_sentinel=False)[0]
        others = np.bincount(codes[is_original])[codes[found]] - 1
        expected += np.log(np.maximum(others, 1e-3) / len(rows))
    is_copy = np.zeros(len(rows), dtype=bool)
    is_copy[found] = expected < np.log(_EXPECTED_TWINS)
    is_copy &= ~is_original
    if is_copy.sum() < enough or is_original.sum() < _FEWEST_ROWS:
        return None
    if rows.y is not None:
        # Columns that go together give twins by chance too, but not the same target each time.
        by_chance = (pd.Series(rows.y).value_counts(normalize=True) ** 2).sum()
        bar = by_chance + _AGREEMENT * (1 - by_chance)
        if np.mean(rows.y[is_copy] == rows.y[originals[is_copy]]) < bar:
            return None
        # Unless the features all but fix the target, as they then do for rows that nearly match.
        distinct, least = rows.take(is_original), max(enough, is_copy.sum() / 10)
        if _near_twins_agree(distinct, columns, bar, least):
            return None
    return np.where(is_copy, originals, np.arange(len(rows)))


def _near_twins_agree(rows: Rows, columns: list[int], bar: float, least: float) -> bool:
    """Whether many rows that differ in one column share their target, for two such columns.

    For one alone they could be copies with a stamp of their own.
    """
    count = 0
    for at in columns[:_COLUMNS_TRIED]:
        found, sets = twins(rows.X, [other for other in columns if other != at])
        first = found[np.unique(sets, return_index=True)[1]][sets]
        agree = (rows.target[found] == rows.target[first])[found != first]
        count += len(agree) >= least and agree.mean() >= bar
        if count > 1:
            return True
    return False


def within_groups(rows: Rows) -> list[int]:
    """The categories whose levels no two groups share, as a country's code under its name.

    A new group brings new levels, so they only keep a fit from learning from the other features.
    """
    if rows.schema.group_by is None or (units := rows.validation.units) is None:
        return []
    found = []
    for at, feature in enumerate(rows.schema.features):
        if len(feature.levels) >= _FEWEST_ROWS:
            known = ~np.isnan(rows.X[:, at])
            pairs = pd.unique(units[known] * len(feature.levels) + rows.X[known, at])
            if len(pairs) <= _NEARLY_ONCE * len(feature.levels):
                found.append(at)
    return found if len(found) < len(rows.schema.features) else []


def numbers_rows(feature: Feature, values: np.ndarray) -> bool:
    """Whether a column is a serial number: whole, and all different by design."""
    if feature.kind != "integer" or len(values) < _FEWEST_ROWS:
        return False
    if not (pd.Index(values[:1_000]).is_unique and pd.Index(values).is_unique):
        return False
    # Amounts that lay as close together would have this many ties.
    return is_named_as_identifier(feature.name) or bool(len(values) ** 2 / 2 > 8 * np.ptp(values))
