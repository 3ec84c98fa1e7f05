"""A report or a result as a plan, from TOML or the command line. It is checked before any fit."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import pandas as pd

from explainer_core.base.errors import ExplainerError, NotApplicable, unknown
from explainer_core.base.naming import Naming
from explainer_core.base.roles import Role
from explainer_core.base.runner import progress_of
from explainer_core.base.words import listing, texts
from explainer_core.data.frames import find_column
from explainer_core.engine.comparison import check_comparable, compare_studies, side_by_side
from explainer_core.engine.context import check_grid
from explainer_core.engine.fitting import PlannedFit, plan_fit
from explainer_core.engine.leaderboard import check_folds, leaderboard_of
from explainer_core.engine.resampling import check_refits, explain_with_intervals
from explainer_core.engine.study import Study
from explainer_core.files.reading import read_table
from explainer_core.plugin.fit_settings import checked_options
from explainer_core.plugin.options import checked_seed, with_role
from explainer_core.plugin.registry import Registry
from explainer_core.plugin.specs import Method
from explainer_core.reports.document import Report
from explainer_core.reports.row_page import check_row, row_page
from explainer_core.reports.saved_fits import Planned, Saved, Tested
from explainer_core.reports.sections import attempt
from explainer_core.reports.standard import standard_report
from explainer_core.results.blocks import Failure, Heading, Text
from explainer_core.results.explanation import Result


@attrs.frozen
class Request:
    """One method to run, on some models by label or on all."""

    method: str
    options: Mapping[str, Any] = attrs.field(factory=dict)
    models: Sequence[str] | None = None
    title: str | None = None
    refits: int = 0


@attrs.frozen
class Standard:
    """The standard report's chapters."""


@attrs.frozen
class Leaderboard:
    folds: int = 5


Part = Heading | Text | Request | Standard | Leaderboard


@attrs.frozen(kw_only=True)
class Plan:
    path: Path
    #: The keywords of `read_table`.
    reading: Mapping[str, Any] = attrs.field(factory=dict)
    #: Each backend, or saved model, with the keywords of `fit`.
    models: Sequence[tuple[str | Saved, Mapping[str, Any]]]
    #: A second table, on which the models are scored.
    test: Path | None = None
    parts: Sequence[Part] = (Standard(),)
    #: Options for the standard report's sections, by method.
    options: Mapping[str, Mapping[str, Any]] = attrs.field(factory=dict)
    title: str | None = None
    #: With a row, the page is about it alone, in place of the parts.
    row: Any = None

    def report(self, registry: Registry) -> Report:
        models, failures = [], []
        for planned in self._planned(registry):
            try:
                models.append(planned.run())
            except ExplainerError as error:
                failures.append(Failure(f"Fitting {planned.label}", str(error)))
        if not models:
            raise ExplainerError(" ".join(dict.fromkeys(failure.reason for failure in failures)))
        studies = side_by_side(models, registry, overrides=self.options)
        if self.row is not None:
            page = row_page(studies, self.row, self.title)
            page.blocks[:0] = failures
            return page
        schema = studies[0].model.schema
        document = Report(
            self.title or f"What drives {Naming(schema.display_names)(schema.outcome)}"
        )
        document.blocks.extend(failures)
        for part in self.parts:
            if isinstance(part, Standard):
                standard = standard_report(studies)
                document.subtitle = standard.subtitle
                document.add(standard)
            elif isinstance(part, Leaderboard):
                make = partial(leaderboard_of, studies, part.folds)
                document.blocks.extend(attempt("Leaderboard", make, required=True))
            elif isinstance(part, Request):
                title = part.title or registry.method(part.method).title
                document.blocks.extend(attempt(title, partial(_run, part, studies), required=True))
            else:
                document.blocks.append(part)
        return document

    def result(self, registry: Registry) -> Result:
        """The result of a plan whose one part is a request."""
        (request,) = (part for part in self.parts if isinstance(part, Request))
        models = [planned.run() for planned in self._planned(registry)]
        return _run(request, side_by_side(models, registry))

    def _labelled(self) -> Sequence[tuple[str | Saved, Mapping[str, Any]]]:
        """Several saved models go by the names of their files."""
        files = [name.path.name for name, _ in self.models if isinstance(name, Saved)]
        return [
            (name, {"label": name.path.name, **values})
            if isinstance(name, Saved) and len(files) > 1
            else (name, values)
            for name, values in self.models
        ]

    def _planned(self, registry: Registry) -> list[Planned]:
        """The fits, once everything that can be checked without them has been."""
        requests = [part for part in self.parts if isinstance(part, Request)]
        tuned = [Request(method, values) for method, values in self.options.items()]
        for name, values in self.models:
            if isinstance(name, Saved):
                name.check(values)
            else:
                checked_options(registry.backend(name), values)
        for request in (*requests, *tuned):
            registry.method(request.method).checked_options(request.options)
            check_refits(request.refits)
            checked_seed(request.options.get("seed"))
        with progress_of(f"Reading {self.path.name}"):
            frame = read_table(self.path, **self.reading)
            fits = [_plan_one(registry, name, frame, values) for name, values in self._labelled()]
            if self.test is not None:
                test = read_table(self.test, **self.reading)
                fits = [Tested.of(planned, test, self.test.name) for planned in fits]
        for request in requests:
            method = registry.method(request.method)
            for planned in _chosen(request, fits, [planned.label for planned in fits]):
                _check_served(method, planned, registry)
        for request in (*requests, *tuned):
            _check_features(registry.method(request.method), request, fits)
            _check_grid(registry.method(request.method), request, fits)
        for part in self.parts:
            if isinstance(part, Leaderboard):
                check_folds(part.folds, min(len(planned.rows) for planned in fits))
        check_row(self.row, fits[0].rows.source, fits[0].rows.schema)
        check_comparable([(planned.label, planned.rows.schema) for planned in fits])
        return fits


def _plan_one(
    registry: Registry, name: str | Saved, frame: pd.DataFrame, values: Mapping[str, Any]
) -> Planned:
    values = {
        key: _columns(own, frame) if key in ("features", "exclude") and own else own
        for key, own in values.items()
    }
    if isinstance(name, Saved):
        return name.planned(registry, frame, values)
    return plan_fit(registry, name, frame, values)


def _columns(given: Any, frame: pd.DataFrame) -> list[str]:
    """Commas separate names, except in one that the table has."""
    names: list[str] = []
    for text in texts(given):
        try:
            names.append(find_column(frame, text, ""))
        except ExplainerError:
            names += filter(None, map(str.strip, str(text).split(",")))
    return names


def _chosen(request: Request, items: Sequence[Any], labels: list[str]) -> list[Any]:
    for label in request.models or ():
        if label not in labels:
            raise unknown("model", label, labels, f"in the {request.method} section")
        if labels.count(label) > 1:
            raise ExplainerError(f"Two models are labelled {label!r}. Give each its own label.")
    return [items[labels.index(label)] for label in request.models or ()] or list(items)


def _run(request: Request, studies: list[Study]) -> Result:
    chosen = _chosen(request, studies, [study.model.label for study in studies])
    if len(chosen) == 1:
        return explain_with_intervals(chosen[0], request.method, request.options, request.refits)
    return compare_studies(chosen, request.method, request.options, request.refits)


def _check_served(method: Method, planned: Planned, registry: Registry) -> None:
    method.check_task(planned.rows.schema.task, planned.label)
    # A backend that declares nothing may still have it, which only its fit can show.
    fit = planned.fit if isinstance(planned, Tested) else planned
    provides = fit.recipe.backend.provides if isinstance(fit, PlannedFit) else ()
    for need in method.needs if provides else ():
        if need not in provides:
            raise NotApplicable(
                f"{method.name} needs {need.name}, which this {planned.label} model lacks. "
                f"Backends with {need.name}: {listing(registry.providers(need)) or 'none'}."
            )


def _check_features(method: Method, request: Request, fits: list[Planned]) -> None:
    known = dict.fromkeys(name for planned in fits for name in planned.rows.schema.names)
    for key in with_role(method.options, Role.FEATURES, Role.FEATURE):
        named = request.options.get(key)
        named = [named] if isinstance(named, str) else named
        for name in named if isinstance(named, Sequence | Mapping) else ():
            if str(name) not in known:
                raise unknown("feature", name, known, f"for {request.method}")


def _check_grid(method: Method, request: Request, fits: list[Planned]) -> None:
    for name in with_role(method.options, Role.GRID):
        check_grid(grid := getattr(method.checked_options(request.options), name))
        for feature in (feature for planned in fits for feature in planned.rows.schema.features):
            if isinstance(grid, Mapping) and feature.name in grid:
                feature.encode(grid[feature.name])
