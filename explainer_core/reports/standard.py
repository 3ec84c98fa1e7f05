"""The standard report: every method that asks for a section, and can run, in its chapter."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import attrs
import pandas as pd

from explainer_core.base.errors import ExplainerError, NotApplicable
from explainer_core.base.roles import Role
from explainer_core.base.runner import progress_of, settings
from explainer_core.base.statements import CAUTION, LEFT_OUT, Claim
from explainer_core.base.words import counted, listing, plural
from explainer_core.engine.comparison import (
    Models,
    attributed,
    compare_studies,
    consensus,
    side_by_side,
)
from explainer_core.engine.leaderboard import leaderboard_of
from explainer_core.engine.study import Study
from explainer_core.models.capabilities import OUT_OF_BAG
from explainer_core.models.model import Model
from explainer_core.plugin.options import with_role
from explainer_core.plugin.registry import Registry, default_registry
from explainer_core.plugin.specs import Method, Section
from explainer_core.reports.blocks import Block
from explainer_core.reports.claims import in_reading_order
from explainer_core.reports.document import Report
from explainer_core.results.blocks import Failure, Heading
from explainer_core.results.explanation import Result

_CHAPTER_TITLES = {
    "performance": "How well it predicts",
    "importance": "What matters",
    "effects": "How each feature acts",
    "interactions": "What acts together",
    "model": "Inside the model",
    "data": "The data",
    "more": "More",
}


def report(
    *models: Model | Models,
    title: str | None = None,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    data: Any = None,
    threads: int | None = None,
    client: Any = None,
    registry: Registry | None = None,
) -> Report:
    """The standard report on one model, or a comparison of several.

    `options` sets those of its sections by method, as in `{"vimp": {"noise": "anti"}}`. A section
    that fails shows its reason, and is listed in the report's `failures`.
    """
    registry, options = registry or default_registry(), options or {}
    if not isinstance(options, Mapping) or not all(
        isinstance(v, Mapping) for v in options.values()
    ):
        raise ExplainerError(
            'options holds a mapping for each method: {"vimp": {"noise": "anti"}}.'
        )
    for name, values in options.items():
        registry.method(name).checked_options(values)
    listed: Any = models
    if len(models) == 1 and isinstance(models[0], list | tuple | Mapping):
        listed = models[0]
    with settings(threads=threads, client=client):
        return standard_report(side_by_side(listed, registry, data, options), title)


def standard_report(studies: list[Study], title: str | None = None) -> Report:
    first = studies[0]
    schema = first.model.schema
    document = Report(title or f"What drives {schema.target.name}", _subtitle(studies))
    methods = sorted(
        (m for m in first.registry.methods.values() if m.section or m.name in first.overrides),
        key=lambda m: (_section(m).place, m.name),
    )
    with progress_of("Writing the report", len(methods) * len(studies)) as advance:
        for study in studies:
            study.is_tested = True
            _try_rankings(study)
        if len(studies) == 1:
            _add_chapters(document, studies, methods, advance)
        else:
            _add_comparison(document, studies, methods, advance)
    # Rows and columns that were left out change what the findings are about.
    notes = attributed({study.model.label: study.model.notes for study in studies})
    document.findings.extend(note for note in notes if note.code == LEFT_OUT)
    document.findings.extend(Claim(note, "caution") for note in notes if note.code == CAUTION)
    for result in document.results:
        document.findings.extend(claim for claim in result.sentences if claim.kind == "caution")
    document.findings = in_reading_order(document.findings)
    return document


def attempt(title: str, make: Callable[[], Result | None], required: bool = False) -> list[Block]:
    """The section that `make` gives, or its failure. One that does not apply is passed over."""
    try:
        result = make()
        return [] if result is None else [attrs.evolve(result.drawn(), title=title)]
    except NotApplicable as refusal:
        return [Failure(title, str(refusal))] if required else []
    except ExplainerError as error:
        return [Failure(title, str(error))]
    except Exception as error:
        return [Failure(title, f"{type(error).__name__}: {error}")]


def _section(method: Method) -> Section:
    return method.section or Section()


def _subtitle(studies: list[Study]) -> str:
    model = max((study.model for study in studies), key=lambda model: len(model.rows))
    labels = listing(study.model.label for study in studies)
    parts = [
        f"{plural(len(studies), 'Model')}: {labels}",
        counted(len(model.rows), "row"),
        counted(len(model.features), "feature"),
    ]
    if model.task.has_positive_class:
        parts.append(f"chances are of {model.task.subject(model.schema.target)}")
    return " · ".join(parts)


def _add_comparison(
    document: Report, studies: list[Study], methods: list[Method], advance: Callable[[], None]
) -> None:
    board = attempt("Leaderboard", partial(_leaderboard_or_reason, studies))
    _extend(document, "Which model predicts best", board)
    boards = [block for block in board if isinstance(block, Result) and len(block.table)]
    document.findings.extend(block.summary() for block in boards)
    validated = {label for block in boards for label in block.table["model"]}
    agreed = consensus([study.ranked_features() for study in studies])
    for study in studies:
        study.ranking = [name for name in agreed if name in study.model.features]
    shared = [m for m in methods if _section(m).compared and not m.scores]
    _add_chapters(document, studies, shared, advance)
    of_data = [m for m in methods if _section(m).chapter == "data" and m not in shared]
    for study in studies:
        own = [m for m in methods if m not in shared and m not in of_data]
        if study.model.label in validated:
            own = [m for m in own if not _is_superseded(m, study)]
        blocks = [block for _, made in _sections([study], own, advance) for block in made]
        _extend(document, f"{study.model.label} in detail", blocks)
    _add_chapters(document, studies[:1], of_data, advance)


def _leaderboard_or_reason(studies: list[Study]) -> Result:
    try:
        return leaderboard_of(studies)
    except NotApplicable as refusal:
        sentences = [str(refusal), "Each model's own scores are given with its details."]
        return Result(pd.DataFrame(), sentences, title="Leaderboard")


def _is_superseded(method: Method, study: Study) -> bool:
    """Whether the leaderboard has judged the model on fairer terms than this section can."""
    if study.asks_for(method.name) or _section(method).chapter != "performance":
        return False
    model = study.model
    flatters = study.rows is model.rows and model.holdout is None and model.get(OUT_OF_BAG) is None
    # A method with needs of its own, such as a posterior check, says what no score does.
    return (method.scores and study.rows is model.rows) or (flatters and not method.needs)


def _add_chapters(
    document: Report, studies: list[Study], methods: list[Method], advance: Callable[[], None]
) -> None:
    chapters: dict[str, list[Block]] = {}
    for method, blocks in _sections(studies, methods, advance):
        chapters.setdefault(_section(method).chapter, []).extend(blocks)
        for block in blocks:
            if isinstance(block, Result):
                joint = [claim for claim in block.sentences if claim.model is None]
                document.findings.extend(
                    (joint or block.sentences[:1])[: _section(method).headline]
                )
    for chapter, blocks in chapters.items():
        _extend(document, _CHAPTER_TITLES[chapter], blocks)


def _extend(document: Report, heading: str, blocks: list[Block]) -> None:
    if blocks:
        document.blocks.extend([Heading(heading), *blocks])


def _sections(
    studies: list[Study], methods: list[Method], advance: Callable[[], None]
) -> Iterator[tuple[Method, list[Block]]]:
    for method in methods:
        asked_for = studies[0].asks_for(method.name) and len(studies) == 1
        yield method, attempt(method.title, partial(_made, studies, method), asked_for)
        for _ in studies:
            advance()


def _made(studies: list[Study], method: Method) -> Result | None:
    plans = [plan for study in studies if (plan := study.planned(method.name)) is not None]
    if not plans:
        return None
    if len(studies) == 1:
        return studies[0].explain(method.name, plans[0])
    return compare_studies(studies, method.name, _merged(plans, method), skip_refusals=True)


def _merged(plans: list[dict[str, Any]], method: Method) -> dict[str, Any]:
    """One plan for all: the first departure from each default, and the smallest sample."""
    defaults = {field.name: field.default for field in attrs.fields(method.options)}
    options: dict[str, Any] = {}
    for plan in plans:
        for name, value in plan.items():
            if name not in options or _is_default(options[name], defaults.get(name)):
                options[name] = value
    for name in with_role(method.options, Role.ROW_LIMIT):
        if caps := [plan[name] for plan in plans if plan.get(name)]:
            options[name] = min(caps)
    return options


def _is_default(value: Any, default: Any) -> bool:
    return type(value) is type(default) and value == default


def _try_rankings(study: Study) -> None:
    """A ranking that fails says why in its own section, and must not take the others along."""
    for method in study.rankers():
        try:
            if study.section(method.name) is not None:
                return
        except Exception:
            study.failed.add(method.name)
