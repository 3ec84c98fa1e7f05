"""What tells rows apart, and what ties them together: names, labels, dates and values."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.data.feature import Feature, WrongKind, label_of

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_IDENTIFIER_WORDS = {
    *("id", "uid", "uuid", "guid", "pid", "patid", "ptid", "subjid", "seqno", "recno"),
    *("rownames", "rowname", "rowid", "unnamed", "isbn"),
}
SUBJECT_WORDS = {"subject", "subj", "patient", "participant", "person", "individual", "respondent"}
OWNER_WORDS = {"customer", "client", "user", "household", "family", "firm", "student", "animal"}
_ROW_WORDS = {
    *("case", "obs", "observation", "row", "record", "serial", "sample"),
    *("woman", "man", "child", "kid", *SUBJECT_WORDS, *OWNER_WORDS),
}
_TIME_WORDS = {"time", "date", "day", "week", "month", "year", "period", "quarter", "timestamp"}
_PLACES = (
    "region|state|county|district|province|country|village|"
    "cluster|site|station|store|clinic|hospital"
)
_KINDS = "occupation|industry|race|ethnicity|brand|type"
#: Matched against a name's words in lower case, joined by spaces.
_CODE = re.compile(
    rf"(.* )?(zip|fips|id)|(.* |\w{{0,4}})code|(\w+ )?({_KINDS})|{_PLACES}"
    rf"|({_PLACES}|school|vill|prov|dist) ?(id|code|num|number|no|nr)"
)
_COLUMNS_AT_ONCE = 4


def words_of(name: str) -> list[str]:
    """The parts of a name such as patientID or patient_id, in lower case."""
    return [word.lower() for word in _WORDS.findall(name)]


def is_named_as_row(name: str) -> bool:
    """Such as `case`, `patnr` or `county`: a serial number's name, which may be another's too."""
    words = words_of(name)
    has_ending = bool(re.search(r"(id|nr|no|num|number|key|seqn?)$", "".join(words)))
    return has_ending or is_named_as_code(name) or (bool(words) and set(words) <= _ROW_WORDS)


def is_named_as_key(name: str) -> bool:
    """Such as `id` or `patient_id`, which identifies something even where it repeats."""
    words = words_of(name)
    return not _IDENTIFIER_WORDS.isdisjoint(words[:1] + words[-1:])


def is_named_as_identifier(name: str) -> bool:
    """Such as `id`, `patient_id` or `index`."""
    # An index is no key: one that repeats is mostly a count within batches, or a score.
    return is_named_as_key(name) or words_of(name) == ["index"]


def is_named_as_code(name: str) -> bool:
    """Such as `zip`, `region` or `store_no`, whose numbers only label places or kinds."""
    return bool(_CODE.fullmatch(" ".join(words_of(name))))


def group_numbers(labels: pd.Series) -> np.ndarray:
    """A number for each label, the same in any part of a table. A row with none stands alone."""
    codes, distinct = pd.factorize(labels)
    hashes = pd.util.hash_array(np.array([*map(label_of, distinct), ""], dtype=object))[codes]
    hashes[codes < 0] += np.flatnonzero(codes < 0).astype(np.uint64)
    return (hashes >> np.uint64(1)).astype(np.int64)


def dates_of(values: pd.Series) -> np.ndarray | None:
    """Days from 1970, if the column holds dates, as such or as text like 2024-01-31."""
    first = values.loc[values.notna().to_numpy()].head(5)
    is_text = all(isinstance(cell, str) and re.match(r"\d{4}-\d\d", cell) for cell in first)
    if not len(first) or not (is_text or Feature.of(first).kind == "date"):
        return None
    if is_text:
        values = values.astype(object)
    try:
        return Feature(str(values.name), "date").encode(values)
    except WrongKind:
        return None


def times_of(values: pd.Series) -> np.ndarray:
    """Numbers in the order of a column of dates, numbers or ordered levels."""
    if (days := dates_of(values)) is not None:
        return days
    feature = Feature.of(values)
    if not feature.is_ordered:
        raise ExplainerError(
            f"order_by needs dates, numbers or ordered levels, and {feature.name!r} holds text. "
            "Convert it, for instance with pandas.to_datetime."
        )
    return feature.encode(values)


def row_hashes(X: np.ndarray) -> np.ndarray:
    # Adding zero makes -0 and 0 one value.
    return pd.util.hash_pandas_object(pd.DataFrame(X + 0.0), index=False).to_numpy()


def twins(X: np.ndarray, columns: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows that equal another in these columns, and a number for each set."""
    rows, hashes = np.arange(len(X)), np.zeros(len(X), np.uint64)
    # A few columns at a time, since most tables have no twin left after the first ones.
    for start in range(0, len(columns), _COLUMNS_AT_ONCE):
        block = X[np.ix_(rows, columns[start : start + _COLUMNS_AT_ONCE])]
        hashes = pd.util.hash_array(hashes) ^ row_hashes(block)
        is_twin = pd.Series(hashes).duplicated(keep=False).to_numpy()
        rows, hashes = rows[is_twin], hashes[is_twin]
        if not len(rows):
            return rows, rows
    return rows, pd.factorize(hashes)[0]


def is_named_as_time(name: str) -> bool:
    """Whether a column's name says that it counts time."""
    return not _TIME_WORDS.isdisjoint(words_of(name))
