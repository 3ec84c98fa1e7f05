"""Saves a result in the form that the ending of the file names."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from explainer_core.base.errors import ExplainerError, unknown
from explainer_core.files.writing import as_csv, output_path, write_atomically
from explainer_core.results.page import whole_page
from explainer_core.results.storage import as_file, block_to_json

if TYPE_CHECKING:
    from explainer_core.results.explanation import Result


def _csv(result: Result) -> str:
    if result.table.columns.empty:
        raise ExplainerError(f"{result.title} has no table to write. Choose another ending.")
    return as_csv(result.table)


def _page(result: Result, **page_options: Any) -> str:
    return whole_page(result.title, [result.drawn()], **page_options)


RESULT_WRITERS: dict[str, Callable[[Result], str | bytes]] = {
    ".json": lambda result: as_file(block_to_json(result)),
    ".html": _page,
    ".svg": lambda result: result.to_svg(),
    ".png": lambda result: result.to_png(),
    ".csv": _csv,
}


def save_result(result: Result, path: str | Path, page_options: Mapping[str, Any]) -> Path:
    target = output_path(path, RESULT_WRITERS)
    check_page_options(page_options)
    if target.suffix.lower() == ".html":
        return write_atomically(target, _page(result, **page_options))
    return write_atomically(target, RESULT_WRITERS[target.suffix.lower()](result))


def check_page_options(given: Mapping[str, Any]) -> None:
    for name in given:
        if name not in (known := [*(whole_page.__kwdefaults__ or ()), "public"]):
            raise unknown("option", name, known, "for save")
