"""What a page shows, as plain values, and the templates that show it."""

import re
from functools import cache
from typing import Any

import attrs
import jinja2
import pandas as pd
from markupsafe import Markup

from explainer_core.base.words import number
from explainer_core.charts.drawing import Drawing
from explainer_core.pages.cells import cell_of
from explainer_core.pages.markup import Html

#: The characters across a printed page, and those of a column beyond which its text wraps.
_SHEET, _WRAPS_AT = 112, 30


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
        return sum(self._widths()) <= 64

    @property
    def sheets(self) -> list[list[int]]:
        """The columns in runs that each fit across a printed page, each led by the first."""
        widths = [min(width, _WRAPS_AT) for width in self._widths()]
        runs = [[0]]
        for at in range(1, len(widths)):
            if sum(widths[n] for n in runs[-1]) + widths[at] > _SHEET:
                runs.append([0])
            runs[-1].append(at)
        return runs

    def _widths(self) -> list[int]:
        # A heading wraps between its words.
        words = [max(text.split(" "), key=len) for text in self.header]
        return [max(map(len, column)) + 2 for column in zip(words, *self.rows, strict=True)]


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
    environment.filters["cell"] = cell_of
    environment.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    return environment


def table_view(name: str, table: pd.DataFrame, most: int) -> TableView:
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
