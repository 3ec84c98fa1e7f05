"""Stata, SPSS and SAS files, with their value labels and variable labels."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from explainer_core.base.words import listing
from explainer_core.data.feature import label_of
from explainer_core.data.frames import check_size
from explainer_core.files.dialect import Dialect
from explainer_core.files.typed_formats import tidied

#: A column with more codes than this that lack a label is a number with a few remarks on it.
_MOST_UNLABELLED = 10


def read_labelled(function: str, file: Path, dialect: Dialect) -> pd.DataFrame:
    """Through one of pyreadstat's functions, which all answer alike."""
    import pyreadstat

    read = getattr(pyreadstat, function)
    options: dict[str, Any] = {"encoding": dialect.encoding} if dialect.encoding else {}
    shape = read(str(file), metadataonly=True, **options)[1]
    check_size(shape.number_rows or 0, shape.number_columns)
    frame, about = read(str(file), dates_as_pandas_datetime=True, **options)
    labels, notes = dict(about.variable_value_labels), []
    if function == "read_sas7bdat" and (catalogue := _catalogue(file)):
        formats = pyreadstat.read_sas7bcat(str(catalogue), **options)[1].value_labels
        labels = {n: formats[own] for n, own in about.variable_to_label.items() if own in formats}
        notes.append(f"Took the value labels from {catalogue.name}.")
    for name, kind in about.readstat_variable_types.items():
        if kind == "float" and frame[name].dtype == float:
            frame[name] = _as_typed(frame[name])
    columns = {
        name: _labelled(tidied(values), labels.get(name, {}), notes)
        for name, values in frame.items()
    }
    frame = pd.DataFrame(columns, copy=False)
    frame.attrs = {"notes": notes, "display_names": _display_names(about.column_names_to_labels)}
    return frame


def _catalogue(file: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    beside = (file.with_suffix(".sas7bcat"), file.with_name("formats.sas7bcat"))
    return next(filter(Path.is_file, beside), None)


def _as_typed(values: pd.Series) -> pd.Series:
    """Stata's usual numbers have seven digits, and 5.1 would otherwise be read as 5.0999999."""
    distinct = values.dropna().unique()
    return values.map(pd.Series(distinct.astype("float32").astype(str).astype(float), distinct))


def _labelled(values: pd.Series, labels: Mapping[Any, str], notes: list[str]) -> pd.Series:
    """A category whose levels follow the codes' order."""
    if not labels:
        return values
    codes = sorted(values.dropna().unique())
    named = {code: labels[code].strip() for code in codes if labels.get(code, "").strip()}
    if not named:
        return values
    remarks = listing(f"{label_of(code)} is {label!r}" for code, label in named.items())
    unlabelled = len(codes) - len(named)
    if unlabelled > min(_MOST_UNLABELLED, len(named)) and values.dtype.kind in "if":
        notes.append(
            f"Kept {values.name} as numbers, since only some have a label: {remarks}. If such a "
            "code stands for no answer, declare it missing in the file."
        )
        return values
    levels = [named.get(code, label_of(code)) for code in codes]
    times = Counter(levels)
    levels = [
        level if times[level] == 1 else f"{level} ({label_of(code)})"
        for code, level in zip(codes, levels, strict=True)
    ]
    return pd.Series(pd.Categorical.from_codes(pd.Index(codes).get_indexer(values), levels))


def _display_names(labels: Mapping[str, str | None]) -> dict[str, str]:
    """Two columns must not go by one name, so a shared label is followed by the column's own."""
    shown = {name: " ".join((label or "").split()) or name for name, label in labels.items()}
    times = Counter(shown.values())
    return {
        name: label if times[label] == 1 else f"{label} ({name})"
        for name, label in shown.items()
        if label != name
    }
