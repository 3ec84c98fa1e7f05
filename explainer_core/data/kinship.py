"""Finds the rows that belong together where the user has not said: copies, and one subject's."""

from collections.abc import Collection

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.statements import Note
from explainer_core.base.words import counted
from explainer_core.data.feature import Feature
from explainer_core.data.keys import (
    dates_of,
    group_numbers,
    is_named_as_identifier,
    is_named_as_time,
    row_hashes,
    twins,
    words_of,
)
from explainer_core.data.rows import Rows

#: The codes of the notes that say what was found.
COPIES, GROUPED_ROWS = "copies", "grouped_rows"


#: Fewer copies than this, in number or in share, cannot flatter a score.
_FEWEST_COPIES, _LEAST_SHARE_COPIED = 5, 0.01
#: A row's twin is no chance if independent columns would give it fewer than this many.
_EXPECTED_TWINS = 0.05
#: Copies share their target too, by this much of what chance leaves.
_AGREEMENT = 0.8

_SUBJECT_WORDS = {"subject", "subj", "patient", "participant", "person", "individual", "respondent"}
_OWNER_WORDS = {"customer", "client", "user", "household", "family", "firm", "student", "animal"}
_FEWEST_NAMED, _FEWEST_SUBJECTS = 5, 20
_CANDIDATES, _WITNESSES, _ROWS = 20, 60, 5_000
#: A trait of a subject has under this share of its variance within subjects.
_WITHIN = 0.05


def with_kin(
    rows: Rows, barred: Collection[str] = (), is_wanted: bool = True
) -> tuple[Rows, list[str]]:
    """The rows with any groups found, and notes on those. `barred` columns name no subjects."""
    found, originals = [], first_copies(rows)
    grouped, distinct = attrs.evolve(rows, groups=originals), rows
    if originals is not None:
        distinct = rows.take(originals == np.arange(len(rows)))
        text = (
            f"{counted(len(rows) - len(distinct), 'row')} of the {len(rows):,} are "
            "copies of others."
        )
        found.append((Note(text, COPIES), "no row is scored by a fit to its twin"))
    if (name := _subject_column(distinct, barred)) is not None:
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
    if is_copy.sum() < enough or is_original.sum() < _FEWEST_SUBJECTS:
        return None
    if rows.y is not None:
        # Columns that go together give twins by chance too, but not the same target each time.
        by_chance = (pd.Series(rows.y).value_counts(normalize=True) ** 2).sum()
        agree = np.mean(rows.y[is_copy] == rows.y[originals[is_copy]])
        if agree < by_chance + _AGREEMENT * (1 - by_chance):
            return None
    return np.where(is_copy, originals, np.arange(len(rows)))


def numbers_rows(feature: Feature, values: np.ndarray) -> bool:
    """Whether a column is a serial number: whole, and all different by design."""
    if feature.kind != "integer" or len(values) < _FEWEST_SUBJECTS:
        return False
    if not (pd.Index(values[:1_000]).is_unique and pd.Index(values).is_unique):
        return False
    # Amounts that lay as close together would have this many ties.
    return is_named_as_identifier(feature.name) or bool(len(values) ** 2 / 2 > 8 * np.ptp(values))


def _subject_column(rows: Rows, barred: Collection[str]) -> str | None:
    schema = rows.schema
    taken = {*barred, schema.target.name, schema.weights, *(own.column for own in schema.offsets)}
    kinds = {own.name: own.kind for own in schema.features}
    candidates = []
    for name in rows.source.columns:
        if name in taken or kinds.get(name) in ("number", "date"):
            continue
        if candidate := _Candidate.of(rows.source[name].iloc[rows.positions]):
            candidates.append(candidate)
    candidates.sort(key=lambda one: (not one.is_named, -len(one.sizes)))
    return next((one.name for one in candidates[:_CANDIDATES] if one.is_borne_out(rows)), None)


@attrs.frozen(eq=False)
class _Candidate:
    """A column with many labels, most of which stand in several rows."""

    name: str
    #: Each row's label, in the labels' order, and how many rows each has.
    codes: np.ndarray
    sizes: np.ndarray
    is_named: bool
    #: Whether its numbers may be a quantity, and no mere labels.
    may_be_amount: bool
    #: Whether every label has as many rows, as in a panel.
    is_balanced: bool

    @classmethod
    def of(cls, values: pd.Series) -> "_Candidate | None":
        name, is_number = str(values.name), values.dtype.kind in "iuf"
        if values.dtype.kind in "bcmM" or (is_number and not _is_whole(values.head(100))):
            return None
        if is_number and is_named_as_time(name) and not is_named_as_identifier(name):
            return None
        try:
            codes, labels = pd.factorize(values, sort=is_number)
        except TypeError:
            return None
        sizes, root = np.bincount(codes[codes >= 0]), np.sqrt(len(values))
        if len(sizes) < _FEWEST_NAMED or sizes[sizes > 1].sum() < len(values) / 3:
            return None
        words = set(words_of(name))
        is_bare = bool(words) and words <= _SUBJECT_WORDS | {"id", "no", "nr", "number", "code"}
        is_balanced, is_in_runs = np.ptp(sizes) == 0, np.count_nonzero(np.diff(codes)) < len(sizes)
        is_panel = is_in_runs and np.bincount(sizes).max() >= 0.7 * len(sizes)
        is_orderly = is_balanced or is_in_runs
        is_owner = bool(words) and words <= _OWNER_WORDS and (is_balanced or is_panel)
        is_named = (
            is_owner
            or (is_bare and not words <= {"no", "nr", "number", "code"})
            or (len(sizes) >= max(root, _FEWEST_NAMED * 2) and is_named_as_identifier(name))
        )
        is_code = not is_number or is_orderly or labels[-1] - labels[0] < 2 * len(sizes)
        is_many = len(sizes) >= max(_FEWEST_SUBJECTS, root / 2 if is_orderly else 2 * root)
        is_many = is_many and len(sizes) <= len(values) / 1.5
        if not (is_named or (is_code and is_many)) or dates_of(values) is not None:
            return None
        may_be_amount = is_number and not is_panel
        return cls(name, codes, sizes, bool(is_named), may_be_amount, bool(is_balanced))

    def is_borne_out(self, rows: Rows) -> bool:
        """By its name, or by another column that keeps one value for each label."""
        if self.is_named:
            return True
        repeated = np.flatnonzero(self.sizes > 1)
        kept = repeated[: max(int(_ROWS / self.sizes[repeated].mean()), _FEWEST_SUBJECTS)]
        chosen = np.flatnonzero(np.isin(self.codes, kept))
        others = [at for at, name in enumerate(rows.schema.names) if name != self.name]
        columns = rows.X[np.ix_(chosen, others[:_WITNESSES])]
        limits = np.full(columns.shape[1], _WITHIN)
        if rows.y is not None:
            columns = np.column_stack([columns, rows.y[chosen]])
            is_panel = self.is_balanced and len(self.sizes) >= 2 * np.sqrt(len(rows))
            limits = np.append(limits, 0.7 if is_panel else _WITHIN)
        ranks = pd.DataFrame(columns).rank(na_option="top")
        by_label = ranks.groupby(self.codes[chosen])
        means = by_label.mean()
        within = ((ranks - by_label.transform("mean")) ** 2).sum() / (len(chosen) - len(means))
        varies = (means != means.median()).sum() >= _FEWEST_NAMED
        is_trait = varies & (within < limits * ranks.var())
        if self.may_be_amount:
            # A quantity fixes whatever is derived from it, but then neighbours are alike.
            steps = (means.diff() ** 2).mean() / (2 * means.var())
            is_trait &= steps.between(0.6, 1.4)
        return len(means) >= _FEWEST_SUBJECTS and bool(is_trait.any())


def are_new(rows: Rows, fitted: Rows) -> bool:
    """Whether these rows share none with those of a fit, but for twins that chance explains."""
    known = rows.y is not None and fitted.y is not None
    new, old = (
        pd.Series(
            row_hashes(part.X) ^ (pd.util.hash_array(part.target + 0.0) if known else np.uint64(0)),
            part.source.index[part.positions],
        )
        for part in (rows, fitted)
    )
    if not (matched := new.isin(old).sum()):
        return True
    expected = old.duplicated(keep=False).mean() * len(new)
    # Measurements with many digits never meet by chance, where whole numbers now and then do.
    is_fine = any(len(pd.unique(column)) > 0.9 * len(column) for column in fitted.X[:1_000].T)
    if matched > expected + 3 * np.sqrt(expected + (not is_fine)):
        return False
    if not new.index.isin(old.index).any():
        return True
    # The labels of two files overlap too, but then they seldom stand for the same values.
    same = len({*zip(new.index, new, strict=True)} & {*zip(old.index, old, strict=True)})
    by_chance = len(new) * ((old.value_counts() / len(old)) ** 2).sum() - len(new) / len(old)
    is_part = new.value_counts().sub(old.value_counts(), fill_value=0).max() <= 0
    return not is_part and same <= by_chance + 4 * np.sqrt(max(by_chance, 0))


def _is_whole(values: pd.Series) -> bool:
    numbers = values.to_numpy(float, na_value=0.0)
    return bool((numbers == np.floor(numbers)).all())
