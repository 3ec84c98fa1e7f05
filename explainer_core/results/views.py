"""What a page shows of a result."""

from __future__ import annotations

import base64
from typing import TYPE_CHECKING

from markupsafe import Markup

from explainer_core.files.writing import as_csv
from explainer_core.pages.runtime import runtime_html
from explainer_core.pages.views import ResultView, render, slug, table_view

if TYPE_CHECKING:
    from explainer_core.results.explanation import Result

#: Rows printed from a table that is all there is to see, and from one beside a chart.
_ROWS_ALONE, _ROWS_BESIDE_CHART = 200, 30


def view_of(result: Result, with_model_notes: bool = True) -> ResultView:
    """Everything that is read: text, charts and printed tables."""
    drawings, tables = result.drawings(), result.all_tables
    printed = result.printed or (() if drawings or result.table.empty else ("table",))
    most = _ROWS_BESIDE_CHART if drawings else _ROWS_ALONE
    notes: list[str] = [note for note in result.notes if with_model_notes or not note.of_model]
    if result.interval:
        notes.insert(0, f"Intervals: {result.interval.rstrip('.')}.")
    return ResultView(
        drawings=drawings,
        tables=[table_view(name, tables[name], most) for name in printed if name in tables],
        title=result.title,
        summary=" ".join(claim for claim in result.sentences if claim.model is None),
        points=[claim for claim in result.sentences if claim.model is not None],
        reading=result.reading,
        notes=notes,
    )


def downloads(result: Result, row_tables: bool) -> list[tuple[str, str, str]]:
    offered = []
    for name, table in result.all_tables.items():
        if not table.empty and (row_tables or name not in result.row_level):
            content = as_csv(table).encode("utf-8-sig", errors="replace")
            file = slug(result.title if name == "table" else f"{result.title} {name}") + ".csv"
            address = f"data:text/csv;base64,{base64.b64encode(content).decode()}"
            offered.append((name.replace("_", " "), file, address))
    return offered


def fragment(result: Result, runtime: str | None, nonce: str | None, text: bool) -> Markup:
    view = view_of(result)
    if not text:
        view = ResultView(drawings=view.drawings, tables=[] if view.drawings else view.tables)
    return render("fragment.html", view=view, runtime=runtime_html(runtime, nonce))
