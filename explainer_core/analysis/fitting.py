"""`ex.fit`: from a raw table to a model."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.analysis.plain_models import is_plain_model, on_rows
from explainer_core.data.frames import as_frame
from explainer_core.data.preparation import Roles, prepare, with_column
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Offset
from explainer_core.errors import ExplainerError, NotApplicable, within_memory
from explainer_core.models.model import FittedModel
from explainer_core.parallel.runner import progress_of, settings
from explainer_core.plugin import REFIT, Backend
from explainer_core.plugin.fit_settings import checked_options
from explainer_core.plugin.options import chosen_values, option_values
from explainer_core.plugin.registry import Registry, default_registry
from explainer_core.plugin.specs import resolve
from explainer_core.words import listing


@attrs.frozen(eq=False)
class PlannedFit:
    """A fit whose options and columns have been checked, and which has not yet cost any time."""

    backend: Backend
    options: Any
    rows: Rows
    notes: list[str]
    seed: int
    label: str

    def run(self) -> FittedModel:
        with progress_of(f"Fitting {self.label}"), within_memory():
            model = _fit_rows(self.backend, self.options, self.seed, self.label, self.rows)
        return attrs.evolve(model, notes=(*self.notes, *model.notes))


def fit(
    backend: object,
    data: Any,
    target: Any = None,
    *,
    threads: int | None = None,
    client: Any = None,
    registry: Registry | None = None,
    **options: Any,
) -> FittedModel:
    """Fit a backend, given by name or as its typed options, to a table.

    Every backend takes `features`, `exclude`, `weights`, `offset`, `exposure`, `task`, `positive`,
    `seed` and `label`; any other keyword is an option of its own. `target`, `weights`, `offset`
    and `exposure` each name a column or give one value a row.
    """
    planned = plan_fit(registry or default_registry(), backend, data, {"target": target, **options})
    with settings(threads=threads, client=client):
        return planned.run()


def plan_fit(
    registry: Registry, backend: object, data: Any, options: Mapping[str, Any]
) -> PlannedFit:
    spec, frame = registry.backend(backend), as_frame(data)
    values = chosen_values(backend) | dict(options)
    if frame.empty:
        raise ExplainerError("The table is empty. It needs a header and at least two rows.")
    for role in ("target", "weights", "offset", "exposure"):
        frame, values[role] = with_column(frame, values.get(role), role)
    common, chosen = checked_options(spec, values)
    frame, offsets = with_offsets(frame, common.offset, common.exposure)
    roles = Roles(
        target=common.target,
        features=None if common.features is None else tuple(common.features),
        exclude=tuple(common.exclude),
        offsets=offsets,
        weights=common.weights,
        task=common.task,
        positive=common.positive,
    )
    if spec.roles is not None:
        roles = resolve(spec.roles)(chosen, roles, frame)
    rows, notes = prepare(frame, roles, spec.accepts_gaps)
    _check_served(spec, rows, registry)
    return PlannedFit(spec, chosen, rows, notes, common.seed or 0, common.label or spec.name)


def with_offsets(
    frame: pd.DataFrame, offset: Any, exposure: Any
) -> tuple[pd.DataFrame, tuple[Offset, ...]]:
    frame, offset = with_column(frame, offset, "offset")
    frame, exposure = with_column(frame, exposure, "exposure")
    named = [(offset, False), (exposure, True)]
    return frame, tuple(Offset(name, log) for name, log in named if name is not None)


def checked_seed(seed: Any) -> int | None:
    if seed is not None and not (isinstance(seed, int | np.integer) and 0 <= seed < 2**32):
        raise ExplainerError(f"seed must be a whole number from 0 to 2**32 - 1, not {seed!r}.")
    return None if seed is None else int(seed)


def _check_served(spec: Backend, rows: Rows, registry: Registry) -> None:
    schema = rows.schema
    for wanted, what, serves in (
        (True, f"a {schema.task} task", lambda backend: schema.task in backend.tasks),
        (schema.weights, "weights", lambda backend: backend.accepts_weights),
        (schema.offsets, "an offset or exposure", lambda backend: backend.accepts_offsets),
    ):
        if wanted and not serves(spec):
            others = listing((b.name for b in registry.backends.values() if serves(b)), 10)
            raise NotApplicable(
                f"The {spec.name} backend does not take {what}, as {schema.target.name!r} asks "
                f"for here. Backends that do: {others or 'none'}."
            )


def _fit_rows(spec: Backend, options: Any, seed: int, label: str, rows: Rows) -> FittedModel:
    model = resolve(spec.fit)(rows, options, seed)
    if not isinstance(model, FittedModel) and is_plain_model(model):
        model = on_rows(model, rows)
    if not isinstance(model, FittedModel):
        raise ExplainerError(f"The {spec.name} backend must return a FittedModel from its fit.")
    used = option_values(options) | dict(model.provenance.get("options", {}))
    return attrs.evolve(
        model,
        label=label,
        accepts_gaps=spec.accepts_gaps,
        capabilities={REFIT: partial(_fit_rows, spec, options, seed, label), **model.capabilities},
        provenance={"backend": spec.name, **model.provenance, "options": used, "seed": seed},
    )
