"""`ex.compare`: one method across several models, on one grid and one scale."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, ValuesView
from functools import partial
from typing import Any

import attrs
import pandas as pd

from explainer_core.base.errors import ExplainerError, NotApplicable, unknown
from explainer_core.base.roles import Role
from explainer_core.base.runner import settings
from explainer_core.base.statements import Note
from explainer_core.base.words import listing
from explainer_core.data.schema import Schema
from explainer_core.engine.agreement import agreement
from explainer_core.engine.resampling import explain_with_intervals
from explainer_core.engine.study import Study
from explainer_core.models.model import Model
from explainer_core.plugin.options import chosen_values, with_role
from explainer_core.plugin.registry import Registry, default_registry
from explainer_core.plugin.specs import Method
from explainer_core.results.displaying import reworded
from explainer_core.results.explanation import Result
from explainer_core.results.publishing import already_public

Models = Sequence[Model] | Mapping[str, Model]


def compare(
    models: Models,
    method: object,
    *,
    data: Any = None,
    refits: int = 0,
    threads: int | None = None,
    client: Any = None,
    registry: Registry | None = None,
    **options: Any,
) -> Result:
    """As `ex.explain`, for a list of models or a mapping by label. Tables gain a `model` column."""
    with settings(threads=threads, client=client):
        studies = side_by_side(models, registry or default_registry(), data)
        return compare_studies(studies, method, options, refits)


def side_by_side(
    models: Models,
    registry: Registry,
    data: Any = None,
    overrides: Mapping[str, Mapping[str, Any]] | None = None,
) -> list[Study]:
    """A study of each model, with distinct labels and shared grids."""
    given: object = models
    if isinstance(given, Iterator | ValuesView):
        models = list(given)
    if not isinstance(models, Sequence | Mapping) or not models:
        raise ExplainerError("Give a list of one or more models from ex.fit or ex.wrap.")
    listed = list(models.values() if isinstance(models, Mapping) else models)
    studies = [Study.of(model, registry, data) for model in listed]
    labels = [study.model.label for study in studies]
    labels = list(map(str, models)) if isinstance(models, Mapping) else labels
    for study, label in zip(studies, _distinct(labels), strict=True):
        if label != study.model.label:
            study.model = attrs.evolve(study.model, label=label)
        if len(studies) > 1:
            study.grid_rows = tuple(sorted((s.rows for s in studies), key=len, reverse=True))
        study.overrides = overrides or {}
    check_comparable([(study.model.label, study.model.schema) for study in studies])
    return studies


def _distinct(labels: list[str]) -> Iterator[str]:
    """A label that comes again gets the next number that is free."""
    seen: Counter[str] = Counter()
    for label in labels:
        seen[label] += 1
        while seen[label] > 1 and f"{label} {seen[label]}" in labels:
            seen[label] += 1
        yield label if seen[label] == 1 else f"{label} {seen[label]}"


def check_comparable(schemas: Sequence[tuple[str, Schema]]) -> None:
    """Refuse models, each a label and a schema, that predict different kinds of thing."""
    first_label, first = schemas[0]
    for label, schema in schemas:
        if (schema.task, schema.classes) != (first.task, first.classes):
            raise ExplainerError(
                f"{_predicts(first_label, first)}, but {_predicts(label, schema)}. Models that are "
                "compared need the same task and classes, and the same positive class."
            )
        ours, theirs = (own.task.subject(first.target) for own in (first, schema))
        if first.task.is_timed and ours != theirs:
            raise ExplainerError(
                f"{first_label} predicts {ours}, but {label} {theirs}. Give them the same event, "
                "and the same horizon with model.at(horizon)."
            )


def consensus(rankings: Sequence[Sequence[str]]) -> list[str]:
    """Names by their mean place. One that a ranking lacks comes last in it."""
    places = pd.DataFrame([{name: at for at, name in enumerate(names)} for names in rankings])
    return list(places.fillna(places.shape[1]).mean().sort_values(kind="stable").index)


def compare_studies(
    studies: list[Study],
    method: object,
    options: Mapping[str, Any],
    refits: int = 0,
    skip_refusals: bool = False,
) -> Result:
    spec = studies[0].registry.method(method)
    options = chosen_values(method) | dict(options)
    notes = []
    links = {study.model.link.name for study in studies}
    if len(links) > 1 and (scales := with_role(spec.options, Role.SCALE)):
        if any(options.setdefault(name, "response") != "response" for name in scales):
            raise ExplainerError(
                f"These models have different links ({listing(sorted(links))}), so their link "
                'scales cannot be overlaid. Use scale="response".'
            )
        notes.append("The models have different links, so all are on the response scale.")
    parts = {}
    for study in studies:
        label = study.model.label
        try:
            own = _for_model(options, spec, study, studies)
            parts[label] = explain_with_intervals(study, spec.name, own, refits)
        except NotApplicable as refusal:
            if not skip_refusals:
                raise
            notes.append(f"{label} is left out. {refusal}")
    if not parts:
        raise NotApplicable(" ".join(notes))
    return _joined(parts, spec, notes)


def _published(
    parts: Mapping[str, Result], spec: Method, notes: list[str], whole: Result
) -> Result:
    if spec.section and spec.section.picker and (column := spec.section.picker[1]) in whole.table:
        # One of a menu's choices has only its own lines.
        parts = {
            label: attrs.evolve(
                part, table=part.table[part.table[column].isin(whole.table[column])]
            )
            for label, part in parts.items()
        }
    public = _joined({label: part.public() for label, part in parts.items()}, spec, notes)
    kept = [drawing for drawing in public.drawings() if not drawing.row_level]
    return attrs.evolve(public, draw=tuple(kept), publish=already_public)


def _joined(parts: Mapping[str, Result], spec: Method, notes: list[str]) -> Result:
    first = next(iter(parts.values()))
    axes = {part.axis for part in parts.values()}
    tables = _stacked({label: part.all_tables for label, part in parts.items()})
    overlaid = spec.overlays and len(axes) == 1 and not tables["table"].empty
    # Where each panel has a sentence of its own, the first model gives them all.
    has_cards = bool(spec.section and spec.section.picker)
    sentences = [
        claim.reworded(f"{label}: {claim}", model=label)
        for label, part in parts.items()
        for claim in part.sentences[: None if has_cards and part is first else 1]
    ]
    interval = "; ".join(attributed({label: [part.interval] for label, part in parts.items()}))
    joined = attrs.evolve(
        first,
        table=tables["table"],
        tables={name: table for name, table in tables.items() if name != "table"},
        sentences=[
            *(agreement(tables["table"], spec) if overlaid or spec.judges else []),
            *sentences,
        ],
        interval=interval,
        details={**first.details, "interval": interval},
        row_level=dict.fromkeys(name for part in parts.values() for name in part.row_level),
        notes=[*notes, *attributed({label: part.notes for label, part in parts.items()})],
        provenance={
            **first.provenance,
            "models": [part.provenance["models"][0] for part in parts.values()],
            "rows_used": {label: part.provenance["rows_used"] for label, part in parts.items()},
        },
        draw=(spec.chart or ()) if overlaid else partial(_one_after_another, parts),
        converters={},
        retell=None,
        publish=partial(_published, parts, spec, notes),
    )
    return reworded(joined)


def _predicts(label: str, schema: Schema) -> str:
    classes = f" with classes {listing(schema.classes)}" if schema.classes else ""
    return f"{label} is a {schema.task} model{classes}"


def _for_model(
    options: Mapping[str, Any], spec: Method, study: Study, studies: list[Study]
) -> dict[str, Any]:
    """The options, less any feature that only other models have."""
    own, known = dict(options), study.model.features
    in_any = dict.fromkeys(name for other in studies for name in other.model.features)
    for key in with_role(spec.options, Role.FEATURES):
        named = [own[key]] if isinstance(own.get(key), str) else own.get(key)
        if not isinstance(named, Sequence | Mapping) or not named:
            continue
        if strangers := [name for name in named if str(name) not in in_any]:
            raise unknown("feature", strangers[0], in_any)
        kept = [name for name in named if str(name) in known]
        if not kept and not isinstance(named, Mapping):
            raise NotApplicable(f"The {study.model.label} model does not use {listing(named)}.")
        own[key] = {name: named[name] for name in kept} if isinstance(named, Mapping) else kept
    return own


def _stacked(by_model: Mapping[str, Mapping[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    stacked = {}
    for name in dict.fromkeys(name for tables in by_model.values() for name in tables):
        # A method may have a `model` column of its own, as one that ranks submodels does.
        parts = {
            label: tables[name].rename(columns={"model": "submodel"})
            for label, tables in by_model.items()
            if name in tables
        }
        stacked[name] = pd.concat(parts, names=["model"]).reset_index(0).reset_index(drop=True)
    return stacked


def attributed(texts: Mapping[str, Sequence[str | None]]) -> list[Note]:
    """Each text once, led by the models that it concerns unless that is all of them."""
    lines = []
    for note in dict.fromkeys(Note.several(text for own in texts.values() for text in own if text)):
        labels = [label for label, own in texts.items() if note in own]
        lines.append(
            note if len(labels) == len(texts) else note.reworded(f"{listing(labels)}: {note}")
        )
    return lines


def _one_after_another(parts: Mapping[str, Result], _result: Result) -> list[Any]:
    import altair as alt

    from explainer_core.charts.style import heading
    from explainer_core.charts.text import clean

    panels = []
    for label, part in parts.items():
        for panel in part.panels():
            chart, title = panel.chart.copy(deep=False), panel.chart.title
            if isinstance(title, alt.Title):
                chart.title = title.copy()
                chart.title["text"] = clean(f"{label}: {title['text']}")
            else:
                chart.title = heading(label if title is alt.Undefined else f"{label}: {title}")
            panels.append(
                attrs.evolve(panel, chart=chart, description=f"{label}: {panel.description}")
            )
    return panels
