"""`ex.fit`: from a raw table to a model."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from explainer_core.base.deferred import resolve
from explainer_core.base.errors import ExplainerError, NotApplicable, within_memory
from explainer_core.base.runner import progress_of, settings
from explainer_core.base.words import listing
from explainer_core.data.frames import as_frame
from explainer_core.data.preparation import Roles, prepare
from explainer_core.data.ratings import rating_notes
from explainer_core.data.rows import Rows
from explainer_core.data.settings import with_column, with_offsets, with_order
from explainer_core.engine.own_models import is_model, on_rows
from explainer_core.models.decision import Decision, with_decision
from explainer_core.models.model import FittedModel
from explainer_core.models.recipe import Recipe
from explainer_core.plugin.fit_settings import checked_options
from explainer_core.plugin.options import chosen_values, option_values
from explainer_core.plugin.registry import Registry, default_registry
from explainer_core.plugin.specs import Backend


@attrs.frozen(eq=False)
class BackendRecipe(Recipe):
    """A backend with its options, which fits any rows alike."""

    backend: Backend
    options: Any
    seed: int
    label: str
    decision: Decision | None = None
    is_ours = True

    def __call__(self, rows: Rows) -> FittedModel:
        made = resolve(self.backend.fit)(rows, self.options, self.seed)
        if not isinstance(made, FittedModel) and not is_model(made):
            raise ExplainerError(
                f"The {self.backend.name} backend must return a FittedModel from its fit."
            )
        model = made if isinstance(made, FittedModel) else on_rows(made, rows)
        used = option_values(self.options) | dict(model.provenance.get("options", {}))
        record = {"backend": self.backend.name, **model.provenance, "options": used}
        return attrs.evolve(
            model,
            label=self.label,
            capabilities=with_decision(model.capabilities, self.decision),
            accepts_gaps=self.backend.accepts_gaps,
            seed=self.seed,
            recipe=self,
            provenance=record | {"seed": self.seed},
        )

    def checked(self) -> Recipe:
        return self

    def hasty(self, model: FittedModel, rows: Rows) -> Recipe:
        if self.backend.hasty is None:
            return self
        changes = resolve(self.backend.hasty)(model.provenance["options"], rows)
        return attrs.evolve(self, options=attrs.evolve(self.options, **changes))

    def settled(self, model: FittedModel) -> Recipe:
        chosen = {name: model.provenance["options"][name] for name in option_values(self.options)}
        return attrs.evolve(self, options=attrs.evolve(self.options, **chosen))

    def for_folds(self) -> Recipe:
        return attrs.evolve(self, options=attrs.evolve(self.options, **self.backend.in_folds))


@attrs.frozen(eq=False)
class PlannedFit:
    """A fit whose options and columns have been checked, and which has not yet cost any time."""

    recipe: BackendRecipe
    rows: Rows
    notes: list[str]

    @property
    def label(self) -> str:
        return self.recipe.label

    def run(self) -> FittedModel:
        with progress_of(f"Fitting {self.label}"), within_memory():
            model = self.recipe(self.rows)
        ratings = rating_notes(self.rows, are_counts=model.link.name == "log")
        return attrs.evolve(model, notes=(*self.notes, *model.notes, *ratings))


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
    `event`, `horizon`, `group_by`, `order_by`, `threshold`, `display_names`, `seed` and `label`;
    any other keyword is an option of its own. `target`, `event`, `weights`, `offset`, `exposure`,
    `group_by` and `order_by` each name a column or give one value a row.
    """
    planned = plan_fit(registry or default_registry(), backend, data, {"target": target, **options})
    with settings(threads=threads, client=client):
        return planned.run()


def plan_fit(
    registry: Registry, backend: object, data: Any, options: Mapping[str, Any]
) -> PlannedFit:
    spec, frame = registry.backend(backend), as_frame(data)
    values, columns = chosen_values(backend) | dict(options), set(map(str, frame.columns))
    if frame.empty:
        raise ExplainerError("The table is empty. It needs a header and at least two rows.")
    for role in ("target", "event", "weights", "offset", "exposure"):
        frame, values[role] = with_column(frame, values.get(role), role)
    has_own_times = np.ndim(values.get("order_by", "")) > 0
    frame, values["group_by"], values["order_by"] = with_order(
        frame, values.get("group_by"), values.get("order_by")
    )
    common, chosen = checked_options(spec, values)
    frame, offsets = with_offsets(frame, common.offset, common.exposure)
    exclude = tuple(common.exclude)
    if has_own_times and values["order_by"] not in columns:
        # Times that were given as values are no column of the table.
        exclude += (values["order_by"],)
    roles = Roles(
        target=common.target,
        features=None if common.features is None else tuple(common.features),
        exclude=exclude,
        offsets=offsets,
        weights=common.weights,
        task=common.task,
        positive=common.positive,
        event=common.event,
        horizon=common.horizon,
        group_by=values["group_by"],
        order_by=common.order_by,
        display_names=common.display_names,
    )
    if spec.roles is not None:
        roles = resolve(spec.roles)(chosen, roles, frame)
    rows, notes = prepare(frame, roles, spec.accepts_gaps)
    _check_served(spec, rows, registry)
    decision = Decision.at(common.threshold, rows.schema)
    recipe = BackendRecipe(spec, chosen, common.seed or 0, common.label or spec.name, decision)
    return PlannedFit(recipe, rows, notes)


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
