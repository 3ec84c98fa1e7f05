"""Finds a column that says whose each row is, where one subject has several."""

from collections.abc import Collection

import attrs
import numpy as np
import pandas as pd

from explainer_core.data.keys import (
    OWNER_WORDS,
    SUBJECT_WORDS,
    dates_of,
    is_named_as_code,
    is_named_as_identifier,
    is_named_as_key,
    is_named_as_time,
    words_of,
)
from explainer_core.data.rows import Rows

_NUMBER_WORDS = {"no", "nr", "number", "code"}
_FEWEST_NAMED, _FEWEST_SUBJECTS = 5, 20
_CANDIDATES, _WITNESSES, _ROWS = 20, 60, 5_000
#: A trait of a subject has under this share of its variance within subjects.
_WITHIN = 0.05


def subject_column(rows: Rows, barred: Collection[str]) -> str | None:
    schema = rows.schema
    taken = {*barred, schema.target.name, schema.weights, *(own.column for own in schema.offsets)}
    kinds = {own.name: own.kind for own in schema.features}
    candidates = []
    for name in rows.source.columns:
        if name in taken or kinds.get(name) in ("number", "date"):
            continue
        if candidate := _Candidate.of(rows.source[name].iloc[rows.positions]):
            candidates.append(candidate)
    candidates.sort(
        key=lambda one: (not one.is_named, not is_named_as_code(one.name), -len(one.sizes))
    )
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
    def of(cls, values: pd.Series) -> _Candidate | None:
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
        is_balanced, is_in_runs = np.ptp(sizes) == 0, np.count_nonzero(np.diff(codes)) < len(sizes)
        is_panel = is_in_runs and np.bincount(sizes).max() >= 0.7 * len(sizes)
        is_orderly = is_balanced or is_in_runs
        is_named = _is_named_as_subject(name, is_regular=bool(is_balanced or is_panel)) or (
            is_named_as_key(name) and len(sizes) >= max(root, _FEWEST_NAMED * 2)
        )
        is_label = not is_number or is_named_as_code(name)
        is_code = is_label or is_orderly or labels[-1] - labels[0] < 2 * len(sizes)
        is_many = len(sizes) >= max(_FEWEST_SUBJECTS, root / 2 if is_orderly else 2 * root)
        is_many = is_many and len(sizes) <= len(values) / 1.5
        if not (is_named or (is_code and is_many)) or dates_of(values) is not None:
            return None
        may_be_amount = not (is_label or is_panel)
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
            is_trait &= steps.between(0.35, 1.4)
        return len(means) >= _FEWEST_SUBJECTS and bool(is_trait.any())


def _is_named_as_subject(name: str, is_regular: bool) -> bool:
    """A word such as "customer" counts only where the labels come as regularly as in a panel."""
    words = set(words_of(name))
    if words and words <= OWNER_WORDS:
        return is_regular
    telling = words - _NUMBER_WORDS
    return bool(telling) and telling <= SUBJECT_WORDS | {"id"}


def _is_whole(values: pd.Series) -> bool:
    numbers = values.to_numpy(float, na_value=0.0)
    return bool((numbers == np.floor(numbers)).all())
