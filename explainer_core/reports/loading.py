"""`ex.load`: reports and results from versioned JSON."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from explainer_core.base.errors import ExplainerError, in_brief
from explainer_core.base.statements import Claim, Note
from explainer_core.charts.drawing import Drawing
from explainer_core.plugin.registry import default_registry
from explainer_core.reports.blocks import Block
from explainer_core.reports.document import Report
from explainer_core.results.blocks import PLAIN_BLOCKS, Picker, results_in
from explainer_core.results.displaying import as_drawn
from explainer_core.results.explanation import Result
from explainer_core.results.publishing import Publisher, already_public
from explainer_core.results.storage import FORMAT, table_from_json


def load(path: str | Path) -> Any:
    """The `Result` or `Report` in a saved .json file. No plugin is needed, and no code is run."""
    try:
        # NaN is never written, and `int` refuses it.
        stored = json.loads(Path(path).expanduser().read_bytes(), parse_constant=int)
        if stored["format"] != FORMAT:
            raise ExplainerError(
                f"{path} has format {stored['format']!r}, and this release reads format {FORMAT}. "
                "Upgrade explainer-core."
            )
        loaded = _report(stored) if stored["kind"] == "report" else _explanation(stored)
        _try_out(loaded if isinstance(loaded, Report) else Report(blocks=[loaded]))
        return loaded
    except OSError as error:
        raise ExplainerError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except ExplainerError:
        raise
    except Exception as error:  # Any field may hold anything.
        raise ExplainerError(
            f"{path} is damaged, or is not a saved explanation or report ({in_brief(error)}). "
            "Load a .json file written by save."
        ) from error


def _try_out(report: Report) -> None:
    """A page reads every field, so damage shows now and not at some later use."""
    lead = [] if report.lead is None else [report.lead]
    results = results_in([*report.blocks, *lead])
    public = [result.public() for result in results if isinstance(result.publish, partial)]
    attrs.evolve(report, blocks=[*report.blocks, *lead, *public]).to_html(runtime=None)
    for result in [*results, *public]:
        as_drawn(result)


def _report(stored: Mapping[str, Any]) -> Report:
    about = stored.get("about") or [{}] * len(stored["findings"])
    return Report(
        stored["title"],
        stored["subtitle"],
        findings=[Claim(t, **fields) for t, fields in zip(stored["findings"], about, strict=True)],
        blocks=[_block(block) for block in stored["blocks"]],
        lead=_explanation(stored["lead"]) if "lead" in stored else None,
    )


def _block(stored: Mapping[str, Any]) -> Block:
    if stored["kind"] == "picker":
        return Picker(
            stored["label"], [(n, map(_block, inside)) for n, inside in stored["choices"]]
        )
    if stored["kind"] != "explanation":
        return PLAIN_BLOCKS[stored["kind"]](**{k: v for k, v in stored.items() if k != "kind"})
    return _explanation(stored)


def _explanation(stored: Mapping[str, Any]) -> Result:
    result = _result(stored)
    # Converters and charts are code, so they come from the installed method and never the file.
    method = default_registry().methods.get(result.provenance.get("method", ""))
    publish: Callable[[Result], Result] = Publisher(chart=method.chart if method else None)
    if stored.get("public") is True:
        publish = already_public
    elif "public" in stored:
        publish = partial(_stored_public, _result(stored["public"]))
    return attrs.evolve(result, converters=method.converters if method else {}, publish=publish)


def _stored_public(public: Result, _private: Result) -> Result:
    return attrs.evolve(public, publish=already_public)


def _result(stored: Mapping[str, Any]) -> Result:
    tables = {name: table_from_json(table) for name, table in stored["tables"].items()}
    about = stored.get("about") or _about_bare_texts(stored)
    claims, notes = (zip(stored[name], about[name], strict=True) for name in ("sentences", "notes"))
    return Result(
        tables.pop("table"),
        [Claim(text, **fields) for text, fields in claims],
        tables=tables,
        notes=[Note(text, **fields) for text, fields in notes],
        seed=stored["provenance"].get("seed"),
        draw=tuple(Drawing(**drawing) for drawing in stored["drawings"]),
        **{
            k: stored[k]
            for k in ("title", "reading", "details", "provenance", "row_level", "printed")
        },
    )


def _about_bare_texts(stored: Mapping[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """A file from 0.1.0 shows only by their wording what its sentences and notes are about."""
    models = stored["provenance"].get("models", ())
    labels = [model["label"] for model in models]
    endings = tuple(f": {note}" for model in models for note in model["notes"])
    return {
        "sentences": [
            {"model": next((label for label in labels if text.startswith(f"{label}: ")), None)}
            for text in stored["sentences"]
        ],
        "notes": [{"of_model": f": {text}".endswith(endings)} for text in stored["notes"]],
    }
