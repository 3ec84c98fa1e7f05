"""`ex.load`: reports and results from versioned JSON."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from explainer_core.base.errors import ExplainerError
from explainer_core.base.statements import Claim, Note
from explainer_core.charts.drawing import Drawing
from explainer_core.plugin.registry import default_registry
from explainer_core.reports.blocks import Block
from explainer_core.reports.document import Report
from explainer_core.results.blocks import PLAIN_BLOCKS, Picker
from explainer_core.results.explanation import Result
from explainer_core.results.publishing import Publisher, already_public
from explainer_core.results.storage import FORMAT, table_from_json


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
            return _block(stored)
        about = stored.get("about") or [{}] * len(stored["findings"])
        findings = [Claim(t, **fields) for t, fields in zip(stored["findings"], about, strict=True)]
        blocks = [_block(block) for block in stored["blocks"]]
        lead = _explanation(stored["lead"]) if "lead" in stored else None
        title, subtitle = stored["title"], stored["subtitle"]
        return Report(title, subtitle, findings=list(findings), blocks=blocks, lead=lead)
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
