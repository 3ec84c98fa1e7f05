"""A plan's models that are fitted already, and the second table on which any may be scored."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError, NotApplicable
from explainer_core.base.statements import LEFT_OUT, Note
from explainer_core.base.words import counted
from explainer_core.data.frames import find_column
from explainer_core.data.rows import Rows
from explainer_core.models.capabilities import OUT_OF_BAG
from explainer_core.models.gaps import readable
from explainer_core.models.model import FittedModel
from explainer_core.plugin.fit_settings import FitSettings
from explainer_core.plugin.options import build_options
from explainer_core.plugin.registry import Registry
from explainer_core.wrapping.entry import wrap
from explainer_core.wrapping.saved import load_estimator

_ROLES = ("target", "event", "weights", "offset", "exposure", "group_by", "order_by")


class Planned(Protocol):
    """A model whose rows are known, and that `run` makes."""

    @property
    def label(self) -> str: ...
    @property
    def rows(self) -> Rows: ...

    def run(self) -> FittedModel: ...


@attrs.frozen
class Saved:
    """A model's file, in the place of a backend's name."""

    path: Path
    #: Whether the file may run code. Only the command line says so.
    is_trusted: bool = False

    def check(self, values: Mapping[str, Any]) -> None:
        build_options(FitSettings, values, f"the fitted model {self.path.name}")

    def planned(
        self, registry: Registry, frame: pd.DataFrame, values: Mapping[str, Any]
    ) -> Planned:
        given = build_options(FitSettings, values, self.path.name)
        settings = {name: getattr(given, name) for name in values}
        named, excluded = settings.pop("features", None), settings.pop("exclude", ())
        roles = {role: own for role in _ROLES if isinstance(own := settings.get(role), str)}
        kept = {find_column(frame, name, "feature") for name in named or frame.columns}
        kept -= {find_column(frame, name, "excluded") for name in excluded}
        kept |= {find_column(frame, name, role) for role, name in roles.items()}
        estimator = load_estimator(self.path, registry, self.is_trusted)
        chosen = frame[[name for name in frame if str(name) in kept]]
        model = wrap(estimator, chosen, registry=registry, **settings)
        notes = dict.fromkeys([*frame.attrs.get("notes", ()), *model.notes])
        provenance = {**model.provenance, "file": self.path.name}
        return _Done(
            model.label, model.rows, attrs.evolve(model, notes=notes, provenance=provenance)
        )


@attrs.frozen(eq=False)
class _Done:
    label: str
    rows: Rows
    model: FittedModel

    def run(self) -> FittedModel:
        return self.model


@attrs.frozen(eq=False)
class Tested:
    """A planned model that is to be scored on a second table."""

    label: str
    rows: Rows
    fit: Planned
    test: pd.DataFrame
    name: str

    @classmethod
    def of(cls, fit: Planned, test: pd.DataFrame, name: str) -> Tested:
        _check_test_table(fit.rows, test, name)
        return cls(fit.label, fit.rows, fit, test, name)

    def run(self) -> FittedModel:
        return _scored_on(self.fit.run(), self.test, self.name)


def _check_test_table(rows: Rows, test: pd.DataFrame, name: str) -> None:
    schema, present = rows.schema, set(map(str, test.columns))
    if rows.y is None:
        raise ExplainerError(f"To score on {name}, name the column of true values as the target.")
    for column in (*schema.target_columns, *schema.positions):
        if column not in present:
            raise ExplainerError(f"{name} lacks the column {column!r}, which scoring needs.")
    try:
        _ = Rows.encode(schema.including(test), test).target
    except ExplainerError as error:
        raise ExplainerError(f"{name}: {error}") from None


def _scored_on(model: FittedModel, test: pd.DataFrame, name: str) -> FittedModel:
    """The model with these rows as its holdout."""
    wider, rows, found = readable(model, test)
    if unknown := int(np.isnan(rows.target).sum()):
        text = f"Left out {counted(unknown, 'row')} with no {model.schema.target.name}."
        found.append(Note(text, LEFT_OUT))
        rows = rows.take(~np.isnan(rows.target))
    notes = [
        note.reworded(f"In {name}: {note}")
        for note in Note.several([*test.attrs.get("notes", ()), *found])
    ]
    if not len(rows):
        raise ExplainerError(" ".join([f"No row of {name} can be scored.", *notes]))
    scored = f"The held-out rows are the {len(rows):,} of {name}."
    if model.holdout is not None:
        scored += f" They take the place of the {len(model.holdout):,} that the fit kept back."
    capabilities = dict(wider.capabilities)
    if OUT_OF_BAG in capabilities:
        # Otherwise those rows would be preferred.
        capabilities[OUT_OF_BAG] = NotApplicable(f"It is judged on {name} instead.")
    return attrs.evolve(
        wider,
        holdout=rows,
        capabilities=capabilities,
        provenance=model.provenance,
        notes=(*model.notes, scored, *notes),
    )
