"""Reads a report that is declared in TOML. A spec holds names and values, and never code."""

import inspect
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import attrs

from explainer_core.base.errors import ExplainerError, unknown
from explainer_core.base.roles import Names
from explainer_core.files.packed import STANDARD_INPUT
from explainer_core.files.reading import read_table
from explainer_core.plugin.fit_settings import FitSettings
from explainer_core.plugin.options import build_options
from explainer_core.plugin.registry import Registry
from explainer_core.reports.plan import Leaderboard, Part, Plan, Request, Standard
from explainer_core.reports.saved_fits import Saved
from explainer_core.results.blocks import Heading, Text


@attrs.frozen(kw_only=True)
class _Spec:
    data: Mapping[str, Any]
    title: str | None = None
    out: str | None = None
    public: bool = False
    models: Sequence[Mapping[str, Any]] = ()
    sections: Sequence[Mapping[str, Any]] = ()
    options: Mapping[str, Mapping[str, Any]] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class _Section:
    heading: str | None = None
    level: Literal[2, 3] = 2
    text: str | None = None
    standard: bool = False
    leaderboard: bool = False
    folds: int = 5


@attrs.frozen(kw_only=True)
class _MethodSection:
    method: str
    heading: str | None = None
    text: str | None = None
    title: str | None = None
    models: Names | None = None
    refits: int = 0


def read_spec(
    path: Path, registry: Registry, saved: Sequence[Saved] = ()
) -> tuple[Plan, Path | None, bool]:
    """The plan, where to write it, and whether it is public. Paths start at the spec's folder.

    `saved` are models from the command line, which go before the spec's own.
    """
    try:
        written = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise ExplainerError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise ExplainerError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    spec = build_options(_Spec, written, path.name)
    data = dict(spec.data)
    reading = [name for name in inspect.signature(read_table).parameters if name != "path"]
    known = ["path", "test", *attrs.fields_dict(FitSettings), *reading]
    for key in data:
        if key not in known:
            raise unknown("key", key, known, "in [data]")
    if not isinstance(table := data.pop("path", None), str):
        raise ExplainerError(f'[data] in {path.name} needs path = "...", the table to read.')
    test = data.pop("test", None)
    how_to_read = {key: data.pop(key) for key in reading if key in data}
    models: list[tuple[str | Saved, dict[str, Any]]] = [(own, data) for own in saved]
    for entry in spec.models or ([] if saved else [{}]):
        values = {**data, **_flattened(entry)}
        if "fitted" not in values:
            models.append((values.pop("backend", None) or registry.default_backend(), values))
        elif "backend" in values:
            raise ExplainerError("A model has both backend and fitted. Give it one of them.")
        else:
            models.append((Saved(_beside(path, values.pop("fitted"), "fitted")), values))
    parts = [part for at, entry in enumerate(spec.sections, 1) for part in _parts(entry, at)]
    plan = Plan(
        path=_beside(path, table, "path"),
        test=None if test is None else _beside(path, test, "test"),
        reading=how_to_read,
        models=models,
        parts=parts or [Standard()],
        options=spec.options,
        title=spec.title,
    )
    return plan, None if spec.out is None else path.parent / spec.out, spec.public


def _beside(spec: Path, name: Any, key: str) -> Path:
    if not isinstance(name, str):
        raise ExplainerError(f"{key} in {spec.name} must be the name of a file, not {name!r}.")
    return Path(name) if name == STANDARD_INPUT else spec.parent / Path(name).expanduser()


def _flattened(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Options may stand beside the other keys, or in a table named `options`."""
    if not isinstance(nested := entry.get("options", {}), Mapping):
        raise ExplainerError(f"options must be a table, such as {{n_trees = 100}}, not {nested!r}.")
    return {key: value for key, value in entry.items() if key != "options"} | dict(nested)


def _parts(entry: Mapping[str, Any], number: int) -> list[Part]:
    where = f"section {number}"
    if "method" in entry:
        own = {k: v for k, v in entry.items() if k in attrs.fields_dict(_MethodSection)}
        asked = build_options(_MethodSection, own, where)
        options = _flattened({key: value for key, value in entry.items() if key not in own})
        request = Request(asked.method, options, asked.models, asked.title, asked.refits)
        return [*_words(asked.heading, 2, asked.text), request]
    for key in entry:
        if key not in (known := ["method", *attrs.fields_dict(_Section)]):
            raise unknown("key", key, known, f"in {where}")
    section = build_options(_Section, entry, where)
    parts = _words(section.heading, section.level, section.text)
    if section.leaderboard:
        parts.append(Leaderboard(section.folds))
    if section.standard:
        parts.append(Standard())
    if not parts:
        raise ExplainerError(f"Section {number} is empty. Give it a method, a heading or text.")
    return parts


def _words(heading: str | None, level: int, text: str | None) -> list[Part]:
    return [*([Heading(heading, level)] if heading else []), *([Text(text)] if text else [])]
