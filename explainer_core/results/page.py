"""Results and text as one HTML page, ending with how it was made."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
from markdown_it import MarkdownIt
from markupsafe import Markup

from explainer_core.base.records import versions
from explainer_core.pages.runtime import runtime_html
from explainer_core.pages.views import render, slug
from explainer_core.results.blocks import Failure, Heading, Text
from explainer_core.results.views import downloads, view_of

if TYPE_CHECKING:
    from explainer_core.results.explanation import Result
from explainer_core.base.words import counted, listing


def whole_page(
    title: str,
    blocks: Sequence[Result | Heading | Text | Failure],
    subtitle: str = "",
    findings: Sequence[str] = (),
    *,
    runtime: str | None = "inline",
    nonce: str | None = None,
    row_tables: bool = False,
) -> Markup:
    results = [block for block in blocks if not isinstance(block, Heading | Text | Failure)]
    items = list(_items(blocks, row_tables))
    if len(items) == 1 and items[0].get("heading") == title:
        del items[0]["heading"]
    anchors = Counter(["how-it-was-made"])
    for item in items:
        if item.get("heading"):
            anchors[name := slug(item["heading"])] += 1
            item["anchor"] = name if anchors[name] == 1 else f"{name}--{anchors[name]}"
    has_charts = any(result.drawings() for result in results)
    return render(
        "report.html",
        title=title,
        subtitle=subtitle,
        findings=findings,
        items=items,
        made=list(_how_it_was_made(results)),
        nonce=nonce,
        runtime=runtime_html(runtime if has_charts else None, nonce),
    )


def _items(
    blocks: Sequence[Result | Heading | Text | Failure], row_tables: bool
) -> Iterator[dict[str, Any]]:
    markdown = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    markdown.add_render_rule("image", _image)
    level = 2
    for block in blocks:
        if isinstance(block, Heading):
            level = 3
            yield {"heading": block.text, "level": block.level}
        elif isinstance(block, Text):
            yield {"prose": Markup(markdown.render(block.markdown))}
        elif isinstance(block, Failure):
            yield {"heading": block.title, "level": level, "failure": block.reason}
        else:
            # What concerns a whole model is said once, not under each of its results.
            view = view_of(block, with_model_notes=False)
            view = attrs.evolve(view, downloads=downloads(block, row_tables))
            yield {"heading": block.title, "level": level, "view": view}


def _models(results: list[Result]) -> list[Mapping[str, Any]]:
    models: list[Mapping[str, Any]] = []
    for result in results:
        models.extend(m for m in result.provenance.get("models", ()) if m not in models)
    return models


def _how_it_was_made(results: list[Result]) -> Iterator[tuple[str, list[str]]]:
    for model in _models(results):
        source = f" from {model['data']}" if model.get("data") else ""
        size = f"{counted(model['n_rows'], 'row')} and {counted(model['n_features'], 'feature')}"
        data = f"{model['task'].capitalize()} model of {model['target']}, on {size}{source}."
        settings = {name: model[name] for name in ("backend", "seed") if name in model}
        options = _settings(settings | model.get("options", {}))
        yield f"Model: {model['label']}", [data, options, *model["notes"]]
    methods = []
    used: dict[str, str] = {}
    for made in (result.provenance for result in results):
        used |= made.get("versions", {})
        if "method" in made:
            labels = listing(model["label"] for model in made.get("models", ()))
            settings = {key: made[key] for key in ("seed", "refits", "rows_used") if key in made}
            subject = f"{made['method']} on {labels}" if labels else made["method"]
            methods.append(f"{subject}: {_settings(made.get('options', {}) | settings)}")
    if methods:
        yield "Methods", methods
    yield (
        "Versions",
        [", ".join(f"{name} {number}" for name, number in (used or versions()).items())],
    )


def _settings(values: Mapping[str, Any]) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, Mapping):
            return "{" + _settings(value) + "}"
        return f"[{', '.join(map(shown, value))}]" if isinstance(value, list) else str(value)

    return ", ".join(f"{k} = {shown(v)}" for k, v in values.items() if v is not None)


def _image(renderer: Any, tokens: Any, at: int, options: Any, environment: Any) -> str:
    """A picture from elsewhere becomes a link, since the page must fetch nothing."""
    address = tokens[at].attrGet("src")
    if address.startswith("data:") or not re.match(r"//|[a-z][\w+.-]*:", address, re.IGNORECASE):
        return type(renderer).image(renderer, tokens, at, options, environment)
    return str(Markup('<a href="{}">{}</a>').format(address, tokens[at].content or address))
