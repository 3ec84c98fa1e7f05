"""What a page shows of a result, and the templates that show it."""

import base64
import re
from collections.abc import Collection
from functools import cache
from typing import Any

import attrs
import jinja2
import pandas as pd
from markupsafe import Markup

from explainer_core.charts.specs import on_page
from explainer_core.files.writing import as_csv
from explainer_core.pages.markup import Html
from explainer_core.pages.runtime import runtime_html
from explainer_core.results.explanation import Drawing, Result
from explainer_core.words import number

#: Rows printed from a table that is all there is to see, and from one beside a chart.
_ROWS_ALONE, _ROWS_BESIDE_CHART = 200, 30


@attrs.frozen
class TableView:
    caption: str
    header: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]
    remark: str

    @property
    def is_narrow(self) -> bool:
        """Whether it fits a place in the grid of panels."""
        columns = zip(self.header, *self.rows, strict=True)
        return sum(max(map(len, column)) + 2 for column in columns) <= 64


@attrs.frozen(kw_only=True)
class ResultView:
    drawings: list[Drawing]
    tables: list[TableView]
    title: str = ""
    summary: str = ""
    #: In a comparison, a sentence for each model.
    points: list[str] = attrs.field(factory=list)
    reading: str = ""
    notes: list[str] = attrs.field(factory=list)
    #: The name, file name and data address of each CSV on offer.
    downloads: list[tuple[str, str, str]] = attrs.field(factory=list)


def view_of(result: Result, known_notes: Collection[str] = ()) -> ResultView:
    """Everything that is read: text, charts and printed tables, without notes given elsewhere."""
    drawings, tables = result.drawings(), result.all_tables
    printed = result.printed or (() if drawings or result.table.empty else ("table",))
    most = _ROWS_BESIDE_CHART if drawings else _ROWS_ALONE
    # In a comparison a note may be led by the models that it concerns.
    endings = tuple(f": {note}" for note in known_notes)
    notes = [note for note in result.notes if not f": {note}".endswith(endings)]
    sentences, points = result.sentences_apart()
    if interval := result.details.get("interval"):
        notes.insert(0, f"Intervals: {str(interval).rstrip('.')}.")
    return ResultView(
        drawings=drawings,
        tables=[_table_view(name, tables[name], most) for name in printed if name in tables],
        title=result.title,
        summary=" ".join(sentences),
        points=points,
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


def render(template: str, **values: Any) -> Markup:
    return Html(_templates().get_template(template).render(**values).strip())


def slug(text: str) -> str:
    return re.sub(r"\W+", "-", text.lower()).strip("-")[:60] or "section"


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("explainer_core.pages", "assets"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["on_page"] = on_page
    environment.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    return environment


def _table_view(name: str, table: pd.DataFrame, most: int) -> TableView:
    shown = table.head(most)
    columns = [shown.iloc[:, at] for at in range(shown.shape[1])]
    return TableView(
        caption="" if name == "table" else name.replace("_", " ").capitalize(),
        header=[str(label) for label in shown.columns],
        numeric=[column.dtype.kind in "iuf" for column in columns],
        rows=list(zip(*([_cell(value) for value in column] for column in columns), strict=True)),
        remark=f"The first {most} of {len(table):,} rows." if len(table) > most else "",
    )


def _cell(value: Any) -> str:
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float):
        if value.is_integer() and abs(value) < 1e15:
            return f"{value:.0f}" if abs(value) < 1e4 else f"{value:,.0f}"
        # A decimal is kept, since criteria in the thousands are compared by their differences.
        return f"{value:,.1f}" if 1e3 <= abs(value) < 1e6 else number(value, 4)
    return str(value)
