"""A result in the names that its reader knows. Its tables keep the real ones."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import attrs
import pandas as pd

from explainer_core.base.naming import Naming
from explainer_core.base.words import texts

#: The columns whose cells name features.
_NAMED = ("feature", "feature_2", "term", "terms", "group", "given", "condition", "segment")


def naming_of(provenance: Mapping[str, Any]) -> Naming:
    models = provenance.get("models", ())
    return Naming({k: v for model in models for k, v in model.get("display_names", {}).items()})


def reworded(result: Any) -> Any:
    """With its sentences and notes in those names."""
    if not (naming := naming_of(result.provenance)):
        return result
    retell = result.retell
    if retell is not None:
        retell = attrs.evolve(retell, describe=partial(_retold, naming, retell.describe))
    sentences, notes = (map(naming.of_sentence, own) for own in (result.sentences, result.notes))
    return attrs.evolve(result, sentences=sentences, notes=notes, retell=retell)


def as_drawn(result: Any) -> Any:
    """What a chart function is handed: a copy that has those names everywhere."""
    if not (naming := naming_of(result.provenance)):
        return result
    tables = {name: _renamed(table, naming) for name, table in result.all_tables.items()}
    return attrs.evolve(
        result,
        table=tables.pop("table"),
        tables=tables,
        sentences=[own.reworded(features=map(naming, own.features)) for own in result.sentences],
        axis=naming(result.axis),
        details={key: _in_details(value, naming) for key, value in result.details.items()},
    )


def _retold(naming: Naming, describe: Callable[[Any], Iterable[str]], table: Any) -> list[str]:
    return list(map(naming.of_sentence, texts(describe(table))))


def _renamed(table: pd.DataFrame, naming: Naming) -> pd.DataFrame:
    present = [name for name in _NAMED if name in table and table[name].dtype.kind not in "biuf"]
    return table.assign(
        **{
            name: table[name].map(
                {cell: naming(str(cell)) for cell in table[name].dropna().unique()}
            )
            for name in present
        }
    )


def _in_details(value: Any, naming: Naming) -> Any:
    if isinstance(value, Mapping):
        return {naming.names.get(key, key): _in_details(own, naming) for key, own in value.items()}
    if isinstance(value, list):
        return [_in_details(own, naming) for own in value]
    return naming(value) if isinstance(value, str) else value
