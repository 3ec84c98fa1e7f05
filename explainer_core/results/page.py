"""Results and text as one HTML page, ending with how it was made."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import attrs
from markdown_it import MarkdownIt
from markupsafe import Markup

from explainer_core.base.records import versions
from explainer_core.base.statements import Claim, Note
from explainer_core.base.words import counted, listing
from explainer_core.charts.dressing import Dress
from explainer_core.charts.pictures import picture_in
from explainer_core.pages.runtime import runtime_html
from explainer_core.pages.views import ResultView, render, slug
from explainer_core.results.blocks import (
    Failure,
    Heading,
    Picker,
    Text,
    every_block,
    results_in,
    section_end,
)
from explainer_core.results.views import downloads, view_of

if TYPE_CHECKING:
    from explainer_core.results.blocks import AnyBlock
    from explainer_core.results.explanation import Result

Item = dict[str, Any]
#: The most features in the chart on the first screen.
_LEAD_FEATURES = 10


def whole_page(
    title: str,
    blocks: Sequence[AnyBlock],
    subtitle: str = "",
    findings: Sequence[str] = (),
    lead: Result | None = None,
    *,
    runtime: str | None = "inline",
    nonce: str | None = None,
    row_tables: bool = False,
) -> Markup:
    results = results_in([*blocks, *([] if lead is None else [lead])])
    outline = _Outline(row_tables, names_models=len(_models(results)) > 1)
    items = outline.items(list(blocks))
    if len(items) == 1 and items[0].get("heading") == title and not items[0].get("folded"):
        del items[0]["heading"]
        outline.contents.clear()
    folds = any(isinstance(block, Heading) and block.folded for block in every_block(blocks))
    made = {"heading": "How it was made", "level": 2, "anchor": "how-it-was-made"}
    items.append(made | {"made": list(_how_it_was_made(results)), "folded": folds, "inside": []})
    needs_script = (
        folds
        or any(isinstance(block, Picker) for block in blocks)
        or any(not picture_in(d.spec) for result in results for d in result.drawings())
    )
    return render(
        "report.html",
        title=title,
        subtitle=subtitle,
        **_by_weight(findings),
        lead=None if lead is None else _lead_view(lead),
        items=items,
        contents=[*outline.contents, made],
        nonce=nonce,
        runtime=runtime_html(runtime if needs_script else None, nonce),
    )


def as_claims(findings: Sequence[str]) -> tuple[Claim, ...]:
    return Claim.several(
        Claim(text, "caution") if isinstance(text, Note) and text.code == "caution" else text
        for text in findings
    )


def _by_weight(findings: Sequence[str]) -> dict[str, list[Claim]]:
    claims = as_claims(findings)
    main = [claim for claim in claims if claim.kind not in ("caution", "note")]
    notes = [claim for claim in claims if claim.kind == "note"]
    return {
        "cautions": [claim for claim in claims if claim.kind == "caution"],
        # Notes are set smaller only beside something larger.
        "findings": main or notes,
        "notes": notes if main else [],
    }


def _lead_view(lead: Result) -> ResultView | None:
    drawings = lead.drawn()._dressed(Dress(top=_LEAD_FEATURES)).drawings()[:1]
    return ResultView(drawings=drawings, tables=[]) if drawings else None


@attrs.define
class _Outline:
    """Turns blocks into what the template shows, with a name of its own for each link and file."""

    row_tables: bool
    names_models: bool
    contents: list[Item] = attrs.field(factory=list)
    anchors: Counter[str] = attrs.field(factory=lambda: Counter(["how-it-was-made"]))
    files: Counter[str] = attrs.field(factory=Counter)

    def items(
        self, blocks: list[AnyBlock], level: int = 2, chosen: Sequence[str] = ()
    ) -> list[Item]:
        """`level` is that of a result's title, and `chosen` the choices that the blocks are in."""
        items, at = [], 0
        while at < len(blocks):
            block, end = blocks[at], at + 1
            item = self._item(block, level, chosen)
            if item.get("heading") and not chosen:
                item["anchor"] = _unique(slug(item["heading"]), self.anchors)
                self.contents.append(item)
            if isinstance(block, Heading):
                level = 3
                if block.folded:
                    end = section_end(blocks, at, block.level)
                    item |= {"folded": True, "inside": self.items(blocks[at + 1 : end], 3, chosen)}
            items.append(item)
            at = end
        return items

    def _item(self, block: AnyBlock, level: int, chosen: Sequence[str]) -> Item:
        if isinstance(block, Heading):
            return {"heading": block.text, "level": block.level}
        if isinstance(block, Text):
            return {"prose": _prose(block.markdown)}
        if isinstance(block, Failure):
            return {"heading": block.title, "level": level, "failure": block.reason}
        if isinstance(block, Picker):
            return {
                "label": block.label,
                "is_small": all(_is_one_card(inside) for _, inside in block.choices),
                "choices": [
                    (name, self.items(list(inside), level, [*chosen, name]))
                    for name, inside in block.choices
                ],
            }
        labels = [model["label"] for model in block.provenance.get("models", ())]
        owners = [*chosen, *(labels if self.names_models and len(labels) == 1 else ())]
        offered = downloads(block, self.row_tables, partial(self._file_name, owners))
        # What concerns a whole model is said once, not under each of its results.
        view = attrs.evolve(view_of(block, with_model_notes=False), downloads=offered)
        is_named = bool(chosen) and block.title == chosen[-1]
        return {"heading": "" if is_named else block.title, "level": level, "view": view}

    def _file_name(self, owners: list[str], name: str) -> str:
        return _unique("-".join(dict.fromkeys(map(slug, [*owners, name]))), self.files) + ".csv"


def _unique(name: str, taken: Counter[str]) -> str:
    taken[name] += 1
    return name if taken[name] == 1 else f"{name}--{taken[name]}"


def _is_one_card(blocks: Sequence[AnyBlock]) -> bool:
    """Whether two such choices can be printed side by side."""
    results = results_in(blocks)
    shown = [drawing.wide for result in results for drawing in result.drawings()]
    return len(results) == 1 and shown == [False] and not results[0].printed


def _prose(text: str) -> Markup:
    markdown = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    markdown.add_render_rule("image", _image)
    return Markup(markdown.render(text))


def _models(results: list[Result]) -> list[Mapping[str, Any]]:
    models: list[Mapping[str, Any]] = []
    for result in results:
        models.extend(m for m in result.provenance.get("models", ()) if m not in models)
    return models


def _how_it_was_made(results: list[Result]) -> Iterator[tuple[str, list[str]]]:
    for model in _models(results):
        source = f" from {model['data']}" if model.get("data") else ""
        # A public result withholds any number that is also a column's extreme.
        counts = {"row": model["n_rows"], "feature": model["n_features"]}
        size = listing(counted(count, noun) for noun, count in counts.items() if count is not None)
        size = size and f", on {size}"
        data = f"{model['task'].capitalize()} model of {model['target']}{size}{source}."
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
        yield "Methods", list(dict.fromkeys(methods))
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
