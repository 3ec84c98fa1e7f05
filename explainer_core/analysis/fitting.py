"""`ex.fit`: from a raw table to a model."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core.data.frames import as_frame
from explainer_core.data.preparation import Roles, prepare, with_column
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Offset
from explainer_core.errors import ExplainerError, NotApplicable
from explainer_core.models.model import FittedModel
from explainer_core.parallel.runner import progress_of, settings
from explainer_core.plugin import REFIT, Backend
from explainer_core.plugin.options import build_options, option_values
from explainer_core.plugin.registry import Registry, default_registry
from explainer_core.plugin.specs import resolve
from explainer_core.words import listing


def fit(
    backend: object,
    data: Any,
    target: Any = None,
    *,
    features: Iterable[Any] | None = None,
    exclude: Iterable[Any] = (),
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    task: str | None = None,
    positive: Any = None,
    seed: int | None = 0,
    label: str | None = None,
    threads: int | None = None,
    client: Any = None,
    registry: Registry | None = None,
    **options: Any,
) -> FittedModel:
    """Fit a backend, given by name or as its typed options, to a table.

    `target`, `weights`, `offset` and `exposure` each name a column or give one value a row. Any
    other keyword is an option of the backend.
    """
    registry = registry or default_registry()
    spec = registry.backend(backend)
    typed = {} if isinstance(backend, str) else option_values(backend)
    chosen = build_options(spec.options, typed | options, spec.name)
    seed = checked_seed(seed) or 0

    frame, target = with_column(as_frame(data), target, "target")
    frame, weights = with_column(frame, weights, "weights")
    frame, offsets = with_offsets(frame, offset, exposure)
    roles = Roles(
        target=target,
        features=None if features is None else _names(features),
        exclude=_names(exclude),
        offsets=offsets,
        weights=weights,
        task=task,
        positive=positive,
    )
    if spec.roles is not None:
        roles = resolve(spec.roles)(chosen, roles, frame)
    rows, notes = prepare(frame, roles, spec.accepts_gaps)
    _check_served(spec, rows, registry)
    with settings(threads=threads, client=client), progress_of(f"Fitting {spec.name}"):
        model = _fit_rows(spec, chosen, seed, label or spec.name, rows)
    return attrs.evolve(model, notes=(*notes, *model.notes))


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


def _names(names: Any) -> tuple[str, ...]:
    many = isinstance(names, Iterable) and not isinstance(names, str)
    return tuple(str(name) for name in (names if many else [names]))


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
