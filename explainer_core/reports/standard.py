"""The standard report: every method that asks for a section, and can run, in its chapter."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import attrs

from explainer_core.analysis.comparison import compare_studies, consensus, side_by_side
from explainer_core.analysis.leaderboard import leaderboard_of
from explainer_core.analysis.study import Study
from explainer_core.errors import ExplainerError, NotApplicable
from explainer_core.models.model import Model
from explainer_core.parallel.runner import progress_of, settings
from explainer_core.plugin import Method, Section
from explainer_core.plugin.registry import Registry, default_registry
from explainer_core.plugin.specs import CHAPTERS
from explainer_core.reports.blocks import Block, Failure, Heading
from explainer_core.reports.document import Report
from explainer_core.results.explanation import Result
from explainer_core.words import counted, listing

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
    *models: Model | Sequence[Model],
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
    for name, values in options.items():
        registry.method(name).checked_options(values)
    listed = [m for item in models for m in (item if isinstance(item, Sequence) else [item])]
    with settings(threads=threads, client=client):
        studies = side_by_side(listed, registry, data)
        for study in studies:
            study.overrides = options
        return standard_report(studies, title)


def standard_report(studies: list[Study], title: str | None = None) -> Report:
    first = studies[0]
    schema = first.model.schema
    document = Report(title or f"What drives {schema.target.name}", _subtitle(studies))
    methods = sorted(
        (m for m in first.registry.methods.values() if m.section or m.name in first.overrides),
        key=lambda m: (CHAPTERS.index(_section(m).chapter), _section(m).order, m.name),
    )
    with progress_of("Writing the report", len(methods) * len(studies)) as advance:
        if len(studies) == 1:
            _add_chapters(document, studies, methods, advance)
        else:
            _add_comparison(document, studies, methods, advance)
    # Rows and columns that were left out change what the findings are about.
    for note in dict.fromkeys(note for study in studies for note in study.model.notes):
        labels = [study.model.label for study in studies if note in study.model.notes]
        if note.startswith("Left out"):
            document.findings.append(
                note if len(labels) == len(studies) else f"{listing(labels)}: {note}"
            )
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
        f"Model{'s' * (len(studies) > 1)}: {labels}",
        counted(len(model.rows), "row"),
        counted(len(model.features), "feature"),
    ]
    if model.task == "binary":
        parts.append(f"chances are of {model.schema.target.name} = {model.schema.classes[-1]}")
    return " · ".join(parts)


def _add_comparison(
    document: Report, studies: list[Study], methods: list[Method], advance: Callable[[], None]
) -> None:
    board = attempt("Leaderboard", partial(leaderboard_of, studies), required=True)
    _extend(document, "Which model predicts best", board)
    document.findings.extend(s for b in board if isinstance(b, Result) for s in b.sentences[:2])
    agreed = consensus([study.ranked_features() for study in studies])
    for study in studies:
        study.ranking = [name for name in agreed if name in study.model.features]
    # The leaderboard has compared their performance, on fairer terms than their own scores can.
    shared = [m for m in methods if _section(m).compared and not m.scores]
    _add_chapters(document, studies, shared, advance)
    of_data = [m for m in methods if _section(m).chapter == "data" and m not in shared]
    for study in studies:
        own = [m for m in methods if m not in shared and m not in of_data]
        blocks = [block for _, made in _sections([study], own, advance) for block in made]
        _extend(document, f"{study.model.label} in detail", blocks)
    _add_chapters(document, studies[:1], of_data, advance)


def _add_chapters(
    document: Report, studies: list[Study], methods: list[Method], advance: Callable[[], None]
) -> None:
    chapters: dict[str, list[Block]] = {}
    for method, blocks in _sections(studies, methods, advance):
        chapters.setdefault(_section(method).chapter, []).extend(blocks)
        for block in blocks:
            if isinstance(block, Result):
                document.findings.extend(block.sentences[: _section(method).headline])
    for chapter, blocks in chapters.items():
        _extend(document, _CHAPTER_TITLES[chapter], blocks)


def _extend(document: Report, heading: str, blocks: list[Block]) -> None:
    if blocks:
        document.blocks.extend([Heading(heading), *blocks])


def _sections(
    studies: list[Study], methods: list[Method], advance: Callable[[], None]
) -> Iterator[tuple[Method, list[Block]]]:
    for method in methods:
        asked_for = method.name in studies[0].overrides and len(studies) == 1
        yield method, attempt(method.title, partial(_made, studies, method), asked_for)
        for _ in studies:
            advance()


def _made(studies: list[Study], method: Method) -> Result | None:
    plans = (study.planned(method.name) for study in studies)
    if (options := next((plan for plan in plans if plan is not None), None)) is None:
        return None
    if len(studies) == 1:
        return studies[0].explain(method.name, options)
    return compare_studies(studies, method.name, options, skip_refusals=True)
