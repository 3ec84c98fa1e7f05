"""Saves results and reports by the ending of the file, and loads them from versioned JSON."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from explainer_core.errors import ExplainerError, unknown
from explainer_core.files.writing import as_csv, output_path, write_atomically
from explainer_core.plugin.registry import default_registry
from explainer_core.reports.blocks import Block, Failure, Heading, Text
from explainer_core.reports.document import Report
from explainer_core.results.explanation import Result
from explainer_core.results.publishing import Publisher, already_public
from explainer_core.results.storage import result_from_json, result_to_json

#: Raise this with any change to what is stored, and teach `load` to read the earlier ones.
FORMAT = 1
REPORT_ENDINGS = (".html", ".json")
_PLAIN_BLOCKS: dict[str, type] = {"heading": Heading, "text": Text, "failure": Failure}


def _stored(content: Mapping[str, Any]) -> str:
    return json.dumps({"format": FORMAT, **content}, allow_nan=False, separators=(",", ":"))


def _csv(result: Result) -> str:
    if result.table.columns.empty:
        raise ExplainerError(f"{result.title} has no table to write. Choose another ending.")
    return as_csv(result.table)


def _page(result: Result, **page_options: Any) -> str:
    return Report(result.title, blocks=[result.drawn()]).to_html(**page_options)


RESULT_WRITERS: dict[str, Callable[[Result], str | bytes]] = {
    ".json": lambda result: _stored(_block_to_json(result)),
    ".html": _page,
    ".svg": Result.to_svg,
    ".png": Result.to_png,
    ".csv": _csv,
}


def save_result(result: Result, path: str | Path, page_options: Mapping[str, Any]) -> Path:
    target = output_path(path, RESULT_WRITERS)
    _check_page_options(page_options)
    if target.suffix.lower() == ".html":
        return write_atomically(target, _page(result, **page_options))
    return write_atomically(target, RESULT_WRITERS[target.suffix.lower()](result))


def save_report(report: Report, path: str | Path, page_options: Mapping[str, Any]) -> Path:
    target = output_path(path, REPORT_ENDINGS)
    _check_page_options(page_options)
    if target.suffix.lower() == ".html":
        return write_atomically(target, report.to_html(**page_options))
    content = {
        "kind": "report",
        "title": report.title,
        "subtitle": report.subtitle,
        "findings": report.findings,
        "blocks": [_block_to_json(block) for block in report.blocks],
    }
    return write_atomically(target, _stored(content))


def _check_page_options(given: Mapping[str, Any]) -> None:
    for name in given:
        if name not in (known := Report.to_html.__kwdefaults__ or ()):
            raise unknown("option", name, known, "for save")


def load(path: str | Path) -> Any:
    """The `Result` or `Report` in a saved .json file. No plugin is needed, and no code is run."""
    try:
        stored = json.loads(Path(path).expanduser().read_bytes())
        if stored["format"] != FORMAT:
            raise ExplainerError(
                f"{path} has format {stored['format']!r}, and this release reads format {FORMAT}. "
                "Upgrade explainer-core."
            )
        if stored["kind"] != "report":
            return _block_from_json(stored)
        blocks = [_block_from_json(block) for block in stored["blocks"]]
        return Report(
            stored["title"], stored["subtitle"], findings=stored["findings"], blocks=blocks
        )
    except OSError as error:
        raise ExplainerError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise ExplainerError(
            f"{path} is damaged, or is not a saved explanation or report ({error!r}). "
            "Load a .json file written by save."
        ) from error


def _block_to_json(block: Block) -> dict[str, Any]:
    if isinstance(block, Result):
        stored = {"kind": "explanation", **result_to_json(block)}
        # What is rare can only be told while the data are at hand.
        if block.publish is already_public:
            return {**stored, "public": True}
        return (
            stored
            if block.publish is None
            else {**stored, "public": result_to_json(block.public())}
        )
    return {"kind": type(block).__name__.lower(), **attrs.asdict(block)}


def _block_from_json(stored: Mapping[str, Any]) -> Block:
    if stored["kind"] != "explanation":
        return _PLAIN_BLOCKS[stored["kind"]](**{k: v for k, v in stored.items() if k != "kind"})
    result = result_from_json(stored)
    # Converters are code, so they come from the installed method and never from the file.
    method = default_registry().methods.get(result.provenance.get("method", ""))
    publish: Callable[[Result], Result] = Publisher(chart=method.chart if method else None)
    if stored.get("public") is True:
        publish = already_public
    elif "public" in stored:
        publish = partial(_stored_public, result_from_json(stored["public"]))
    return attrs.evolve(result, converters=method.converters if method else {}, publish=publish)


def _stored_public(public: Result, _private: Result) -> Result:
    return attrs.evolve(public, publish=already_public)
