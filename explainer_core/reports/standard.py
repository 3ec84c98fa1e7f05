"""The standard report: the findings, a chapter for each of a reader's questions, and the rest."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from explainer_core.base.errors import ExplainerError, NotApplicable
from explainer_core.base.memory import return_freed_memory
from explainer_core.base.naming import Naming
from explainer_core.base.runner import progress_of, settings
from explainer_core.base.statements import CAUTION, LEFT_OUT, Claim
from explainer_core.base.words import counted, listing, plural
from explainer_core.engine.comparison import Models, attributed, consensus, side_by_side
from explainer_core.engine.context import Context
from explainer_core.engine.leaderboard import leaderboard_of, leaderboard_on_data
from explainer_core.engine.study import Study
from explainer_core.models.model import Model
from explainer_core.plugin.registry import Registry, default_registry
from explainer_core.plugin.specs import Method
from explainer_core.reports.blocks import Block
from explainer_core.reports.claims import in_reading_order
from explainer_core.reports.document import Report
from explainer_core.reports.sections import Made, attempt, computed, section_of
from explainer_core.results.blocks import Heading, Picker
from explainer_core.results.explanation import Result

_CHAPTER_TITLES = {
    "importance": "What matters",
    "effects": "How each driver acts",
    "interactions": "What acts together",
    "performance": "How well it predicts, and where it fails",
    "cases": "Single cases",
    "model": "Inside the model",
    "data": "The data",
    "more": "More",
}
Make = Callable[[list[Study], Iterable[Method]], list[Made]]


def report(
    *models: Model | Models,
    row: Any = None,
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

    With `row`, the page is about that row alone: a position, a mapping such as `{"id": "A17"}`
    that picks it, or a new row.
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
        studies = side_by_side(listed, registry, data, options)
        if row is None:
            return standard_report(studies, title)
        from explainer_core.reports.row_page import row_page

        return row_page(studies, row, title)


def standard_report(studies: list[Study], title: str | None = None) -> Report:
    first = studies[0]
    naming = Naming(first.model.schema.display_names)
    title = title or f"What drives {naming(first.model.schema.outcome)}"
    document = Report(title, naming(_subtitle(studies)))
    methods = sorted(
        (m for m in first.registry.methods.values() if m.section or m.name in first.overrides),
        key=lambda m: (section_of(m).place, m.name),
    )
    with progress_of("Writing the report", len(methods) * len(studies)) as advance:
        for study in studies:
            study.is_tested = True
            _try_rankings(study)
        write = _write_one if len(studies) == 1 else _write_comparison
        write(document, studies, methods, partial(_make, advance))
    notes = attributed({study.model.label: study.model.notes for study in studies})
    for note in map(naming.of_sentence, notes):
        # Rows and columns that were left out change what the findings are about.
        if note.code in (LEFT_OUT, CAUTION):
            document.findings.append(Claim(note, "caution" if note.code == CAUTION else "note"))
    document.findings = in_reading_order(document.findings)
    return document


def _make(
    advance: Callable[[], None], studies: list[Study], methods: Iterable[Method]
) -> list[Made]:
    methods, begun, has_story = list(methods), {}, any(map(_has_story, studies))
    return_freed_memory()
    # The last chapters take longest to draw, which goes on while the others are computed.
    for method in reversed(methods):
        begun[method.name] = computed(studies, method)
        for _ in studies:
            advance()
    return_freed_memory()
    return [Made.of(studies, method, begun[method.name], has_story) for method in methods]


def _has_story(study: Study) -> bool:
    # A model that cannot be scored says why in that section.
    with suppress(Exception):
        return Context(study, study.model.seed).has_skill() is not False
    return True


def _write_one(document: Report, studies: list[Study], methods: list[Method], make: Make) -> None:
    made = make(studies, methods)
    document.findings, document.lead = _findings(made, studies[0]), _lead(made)
    document.blocks = [*_chapters(made), *_for_specialists(made)]


def _write_comparison(
    document: Report, studies: list[Study], methods: list[Method], make: Make
) -> None:
    board = attempt("Leaderboard", partial(_leaderboard_or_reason, studies))
    scores = [block for block in board if isinstance(block, Result) and len(block.table)]
    by_label = {study.model.label: study for study in studies}
    best = by_label[scores[0].table["model"].iloc[0]] if scores else studies[0]
    # The best model leads every chart, and its drivers get the cards.
    studies = [best, *(study for study in studies if study is not best)]
    rankings = [study.ranked_features() for study in studies]
    agreed = dict.fromkeys([*_drivers(best), *consensus(rankings)])
    for study in studies:
        study.ranking = [name for name in agreed if name in study.model.features]
    overlaid = [m for m in methods if section_of(m).compared and not m.scores]
    rest = [m for m in methods if m not in overlaid]
    of_data = [m for m in rest if section_of(m).chapter == "data"]
    shared = [*make(studies, overlaid), *make([best], of_data)]
    own = {
        study.model.label: make(
            [study],
            [
                m
                for m in rest
                if m not in of_data and (study is best or section_of(m).chapter != "cases")
            ],
        )
        for study in studies
    }
    # The best model tells the story, and all of them say where they agree.
    told = [m for m in overlaid if section_of(m).headline and not m.judges]
    story = [*own[best.model.label], *make([best], told), *shared[len(overlaid) :]]
    findings = _findings(story, best, f"{best.model.label}: ")
    if _has_story(best):
        joint = [claim for one in shared if one.method.judges for claim in one.findings()]
        findings = [
            *(claim for block in scores for claim in block.sentences[:2]),
            *joint,
            *findings,
        ]
    cautions = {
        label: [claim for one in made for claim in one.findings() if claim.kind == "caution"]
        for label, made in own.items()
    }
    findings = [claim for claim in findings if claim not in cautions[best.model.label]]
    document.findings = [*(Claim(text, "caution") for text in attributed(cautions)), *findings]
    document.lead = _lead(shared)
    details = [(label, _in_detail(made)) for label, made in own.items()]
    document.blocks = [
        Heading("Which model predicts best"),
        *board,
        *_chapters(shared),
        Heading("Each model in detail"),
        Picker("Model", details),
        *_for_specialists(shared),
    ]


def _drivers(study: Study) -> list[str]:
    """The first feature of each clear group. A test that fails says why in its own section."""
    with suppress(Exception):
        if (judged := Context(study, study.model.seed).verdicts()) is not None:
            return list(judged.table[judged.table["clear"]].drop_duplicates("group")["feature"])
    return []


def _findings(made: list[Made], study: Study, whose: str = "") -> list[str]:
    """With no skill there are only cautions, and the one sentence that says so."""
    has_story = _has_story(study)
    return [
        claim.reworded(f"{whose}{claim}")
        if whose and claim.kind in ("effect", "interaction")
        else claim
        # What is wrong with the data comes before what is wrong with the fit.
        for one in sorted(made, key=lambda one: section_of(one.method).chapter != "data")
        for claim in one.findings()
        if has_story or claim.kind == "caution" or one.method.scores
    ]


def _lead(made: list[Made]) -> Result | None:
    """The drivers, unless they were tested and none is clear."""
    found = (one.result for one in made if one.method.judges == "features")
    result = next(filter(None, found), None)
    is_told = result is not None and (
        result.table["clear"].any() or result.table["p_value"].isna().all()
    )
    return result if is_told else None


def _chapters(made: list[Made]) -> Iterator[Block]:
    for chapter, title in _CHAPTER_TITLES.items():
        own = [one for one in made if section_of(one.method).chapter == chapter]
        if blocks := [block for one in own if _is_open(one) for block in one.laid_out()]:
            yield from (Heading(title), *blocks)


def _is_open(made: Made) -> bool:
    """A failure must be seen, and a test of pairs that found none has nothing to show."""
    if made.result is None:
        return True
    return not made.is_folded and (
        made.method.judges != "pairs" or made.result.table["clear"].any()
    )


def _for_specialists(made: list[Made]) -> list[Block]:
    blocks = [block for one in made if not _is_open(one) for block in one.laid_out()]
    return [Heading("For specialists", folded=True), *blocks] if blocks else []


def _subtitle(studies: list[Study]) -> str:
    model = max((study.model for study in studies), key=lambda model: len(model.rows))
    labels = listing(study.model.label for study in studies)
    parts = [
        f"{plural(len(studies), 'Model')}: {labels}",
        counted(len(model.rows), "row"),
        counted(len(model.features), "feature"),
    ]
    if model.task.predicts_chances and not model.task.is_by_class:
        parts.append(f"chances are of {model.task.subject(model.schema.target)}")
    return " · ".join(parts)


def _leaderboard_or_reason(studies: list[Study]) -> Result:
    try:
        is_new = all(s.rows is not s.model.rows and s.source == "on new rows" for s in studies)
        return leaderboard_on_data(studies) if is_new else leaderboard_of(studies)
    except NotApplicable as refusal:
        sentences = [str(refusal), "Each model's own scores are given with its details."]
        return Result(pd.DataFrame(), sentences, title="Leaderboard")


def _try_rankings(study: Study) -> None:
    """A ranking that fails says why in its own section, and must not take the others along."""
    for method in study.rankers():
        try:
            if study.section(method.name) is not None:
                return
        except Exception:
            study.failed.add(method.name)


def _in_detail(made: list[Made]) -> list[Block]:
    """One model of several: its scores and what the user names, with the rest folded."""
    shown: list[Block] = []
    folded: list[Block] = []
    for one in made:
        is_open = one.method.scores or one.is_named or one.result is None
        (shown if is_open else folded).extend(one.laid_out())
    return [*shown, Heading("More on this model", 3, folded=True), *folded] if folded else shown
