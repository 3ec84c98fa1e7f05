"""Runs methods on one model and one set of rows, and remembers the results."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import pandas as pd

from explainer_core.base.blas import single_blas
from explainer_core.base.deferred import resolve
from explainer_core.base.errors import ExplainerError, NotApplicable, within_memory
from explainer_core.base.records import plain, versions
from explainer_core.base.roles import Role
from explainer_core.base.runner import progress_of
from explainer_core.data.overlap import are_new
from explainer_core.data.rows import Rows
from explainer_core.engine.context import Context
from explainer_core.engine.own_models import as_model
from explainer_core.models.bags import bag_fault
from explainer_core.models.capabilities import OUT_OF_BAG, REFIT, Lazy
from explainer_core.models.gaps import readable
from explainer_core.models.model import FittedModel, Model, prediction_name
from explainer_core.models.scoring import Scoring, Source, cross_validated
from explainer_core.plugin.contracts import COEFFICIENTS
from explainer_core.plugin.options import checked_seed, chosen_values, option_values, with_role
from explainer_core.plugin.registry import Registry
from explainer_core.plugin.specs import Method, common_options
from explainer_core.results.census import Census
from explainer_core.results.displaying import reworded
from explainer_core.results.explanation import Findings, Result
from explainer_core.results.publishing import Publisher

if TYPE_CHECKING:
    from explainer_core.engine.partitions import Partitions

_SETTINGS = ("group_by", "order_by", "display_names")


@attrs.define(eq=False, repr=False, slots=False)
class Study:
    model: FittedModel
    registry: Registry
    rows: Rows = attrs.Factory(lambda self: self.model.rows, takes_self=True)
    #: What may be claimed of `rows`, where they are not the model's own and that is known.
    _source: Source | None = None
    notes: tuple[str, ...] = ()
    partitions: Partitions | None = None
    #: Rows that set the default grids in place of `rows`, the first with the feature deciding.
    grid_rows: tuple[Rows, ...] = ()
    #: The user's options for the sections of the standard report, by method.
    overrides: Mapping[str, Mapping[str, Any]] = attrs.field(factory=dict)
    #: The order of the features, where several models have agreed on one.
    ranking: list[str] | None = None
    #: Whether features are ranked by their test, as in a report, though that may take refits.
    is_tested: bool = False
    #: The methods whose failure a report already shows, and which are not asked for a ranking.
    failed: set[str] = attrs.field(factory=set, init=False)
    #: By what was asked for: each scoring with its notes, so that its rows are predicted once.
    scorings: dict[tuple[Any, ...], Any] = attrs.field(factory=dict, init=False)
    _results: dict[str, Result] = attrs.field(factory=dict, init=False)

    @classmethod
    def of(cls, given: Model, registry: Registry, data: Any = None) -> Study:
        """A study of the model's own rows, or of `data`."""
        model = as_model(given, registry)
        if data is None:
            return cls(model, registry)
        if hasattr(data, "npartitions"):
            from explainer_core.engine.partitions import Partitions

            parts = Partitions.of(model, data)
            return cls(parts.model, registry, parts.pool, notes=parts.notes, partitions=parts)
        model, rows, notes = readable(model, data)
        if not len(rows):
            reasons = " ".join(notes)
            raise ExplainerError(
                f"The data hold no row that the model can predict. {reasons} Give other rows."
            )
        return cls(model, registry, rows, None, tuple(notes))

    def explain(self, method: object, options: Mapping[str, Any]) -> Result:
        spec = self.registry.method(method)
        values = chosen_values(method) | dict(options)
        seed = checked_seed(values.get("seed"))
        seed = self.model.seed if seed is None else seed
        chosen = spec.checked_options({**values, "seed": seed})
        weighted = common_options(values, spec.name).weighted
        self.check(spec)
        # A table has no faithful text, so a request that holds one is never taken for another.
        if any(hasattr(value, "shape") for value in values.values()):
            return self._run(spec, chosen, seed, weighted)
        key = repr((spec.name, chosen, seed, weighted))
        if key not in self._results:
            self._results[key] = self._run(spec, chosen, seed, weighted)
        return self._results[key]

    @cached_property
    def census(self) -> Census:
        holdout = self.model.holdout
        is_apart = holdout is not None and holdout.source is not self.model.rows.source
        return Census(
            [self.model.rows, self.rows, holdout if is_apart else None], partial(_terms, self.model)
        )

    def check(self, spec: Method) -> None:
        """Refuse a method that cannot run here, saying why and which backends would serve."""
        spec.check_task(self.model.task, self.model.label)
        for capability in spec.needs:
            try:
                self.model.require(capability, spec.name)
            except NotApplicable as refusal:
                others = ", ".join(self.registry.providers(capability)) or "none installed"
                raise NotApplicable(
                    f"{refusal} Backends with {capability.name}: {others}."
                ) from None

    def can_run(self, method: str) -> bool:
        try:
            self.check(self.registry.method(method))
        except ExplainerError:
            return False
        return True

    def asks_for(self, method: str) -> bool:
        """Whether the user named a method. Turning weights off for all of them names none."""
        return method in self.overrides and set(self.overrides[method]) != {"weighted"}

    def planned(self, method: str) -> dict[str, Any] | None:
        """The options with which the standard report runs a method, or None if it does not."""
        if not self.can_run(method):
            return None
        section = self.registry.method(method).section
        plan: Mapping[str, Any] | None = None if section is None else {}
        if section is not None and section.plan is not None:
            plan = resolve(section.plan)(Context(self, self.model.seed))
        if plan is None and not self.asks_for(method):
            return None
        return {**(plan or {}), **self.overrides.get(method, {})}

    def section(self, method: str) -> Result | None:
        try:
            options = self.planned(method)
            return None if options is None else self.explain(method, options)
        except NotApplicable:
            return None

    def rankers(self) -> list[Method]:
        """The methods that rank features, in the order in which they are asked."""
        specs = [
            spec
            for spec in self.registry.methods.values()
            if spec.ranks_features and (self.is_tested or not spec.judges)
        ]
        return sorted(specs, key=lambda spec: spec.section.order if spec.section else 100)

    def ranked_features(self) -> list[str]:
        """All features by the first ranking that the model can give, else in the table's order."""
        if self.ranking is not None:
            return self.ranking
        for spec in self.rankers():
            if spec.name in self.failed:
                continue
            # A ranking that is refused says why in its own section. A fault is not hidden.
            with suppress(ExplainerError):
                if (result := self.section(spec.name)) is not None:
                    ranked = dict.fromkeys([*_in_order(result.table, spec), *self.model.features])
                    return [name for name in ranked if name in self.model.features]
        return list(self.model.features)

    def _run(self, spec: Method, options: Any, seed: int, weighted: bool) -> Result:
        context = Context(self, seed, list(self.notes), weighted=weighted)
        if self.partitions is not None and not spec.partitions:
            context.note(
                f"Computed on {len(self.rows):,} rows drawn at random across the partitions, "
                f"of {self.partitions.n_rows:,}."
            )
        with progress_of(spec.title), within_memory(), single_blas():
            findings = resolve(spec.compute)(context, options)
        findings = Findings(findings) if isinstance(findings, pd.DataFrame) else findings
        if not isinstance(findings, Findings) or not all(
            isinstance(table, pd.DataFrame) for table in (findings.table, *findings.tables.values())
        ):
            raise ExplainerError(
                f"The {spec.name} method must return Findings with pandas tables from its compute."
            )
        # It may be another method's whole result, of which only the findings are kept.
        found = {name: getattr(findings, name) for name in attrs.fields_dict(Findings)}
        result = Result(
            **found | {"details": plain(findings.details)},
            title=spec.title,
            reading=spec.reading,
            seed=seed,
            notes=dict.fromkeys(
                [*context.notes, *getattr(findings, "notes", ()), *self.model.notes]
            ),
            provenance={
                "method": spec.name,
                "options": _recorded(options) | ({} if weighted else {"weighted": False}),
                "seed": seed,
                "rows_used": context.rows_used or len(self.rows),
                "models": [describe_model(self.model)],
                "versions": versions(),
            },
            draw=spec.chart or (),
            converters=spec.converters,
            publish=Publisher(self.census, spec.chart),
        )
        return reworded(result)

    @cached_property
    def source(self) -> Source:
        if self._source is not None:
            return self._source
        return "on new rows" if are_new(self.rows, self.model.rows) else "on the rows given"

    @cached_property
    def bag_fault(self) -> str:
        mask = self.model.get(OUT_OF_BAG)
        return "" if mask is None else bag_fault(mask, self.model.rows)

    @cached_property
    def cross_validated(self) -> Lazy[Scoring]:
        return Lazy(partial(_cross_validated, self.model))

    def verdicts(self, on: str) -> Result | None:
        """The result of the method that judges features, or pairs, as the report has it."""
        judges = [spec.name for spec in self.registry.methods.values() if spec.judges == on]
        return next((self.section(name) for name in judges if name not in self.failed), None)


def _in_order(table: pd.DataFrame, spec: Method) -> list[str]:
    """A ranking's features. Each clear group's first speaks for it, and comes before the rest."""
    if not spec.judges:
        return list(table["feature"])
    return [*table[table["clear"]].drop_duplicates("group")["feature"], *table["feature"]]


def _recorded(options: Any) -> dict[str, Any]:
    """The options for provenance. Rows of data are only named, as they may be private."""
    values = option_values(options)
    for name in with_role(type(options), Role.ROWS):
        if not isinstance(values[name], int | tuple | None):
            values[name] = "the rows given"
    return plain(values)


def describe_model(model: FittedModel) -> dict[str, Any]:
    """How a model was made, in plain values."""
    return {
        "label": model.label,
        "task": str(model.task),
        "target": model.schema.target.name,
        **({"predicts": prediction_name(model), "horizon": model.horizon} if model.horizon else {}),
        "n_rows": len(model.rows),
        "n_features": len(model.features),
        "notes": plain(model.notes),
        "data": Path(model.rows.source.attrs.get("path", "")).name or None,
        **plain(model.provenance),
        **{key: value for key in _SETTINGS if (value := getattr(model.schema, key))},
        "seed": model.seed,
    }


def _terms(model: FittedModel) -> list[str]:
    coefficients = model.get(COEFFICIENTS)
    return [] if coefficients is None else list(map(str, coefficients(0.95).table["term"]))


def _cross_validated(model: FittedModel) -> Scoring:
    try:
        recipe = model.held(REFIT)
    except NotApplicable as refusal:
        raise NotApplicable(f"It cannot be refitted. {refusal}".strip()) from None
    return cross_validated(model, recipe, model.rows)
