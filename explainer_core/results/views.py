"""What a page shows of a result."""

import base64
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
import pandas as pd
from markupsafe import Markup

from explainer_core.files.writing import as_csv
from explainer_core.pages.notebook import OUTPUT_SIZE, picture_of, runtime_if_due, squeezed
from explainer_core.pages.runtime import runtime_html
from explainer_core.pages.views import ResultView, render, table_view
from explainer_core.results.wording import in_words

if TYPE_CHECKING:
    from explainer_core.results.explanation import Result

#: Rows printed from a table that is all there is to see, and from one beside a chart.
_ROWS_ALONE, _ROWS_BESIDE_CHART = 200, 30


def view_of(result: Result, with_model_notes: bool = True) -> ResultView:
    """Everything that is read: text, charts and printed tables."""
    drawings, tables = result.drawings(), result.all_tables
    printed = result.printed or (() if drawings or result.table.empty else ("table",))
    if "method" in result.provenance:
        tables = {name: in_words(table) for name, table in tables.items() if name in printed}
    most = _ROWS_BESIDE_CHART if drawings else _ROWS_ALONE
    notes: list[str] = [note for note in result.notes if with_model_notes or not note.of_model]
    if result.interval:
        notes.insert(0, f"Intervals: {result.interval.rstrip('.')}.")
    if len(models := result.provenance.get("models", ())) > 1 and drawings:
        notes += [f"{model['label']}: {model['caption']}" for model in models if "caption" in model]
    # A sentence that stands on a card is not said again above it.
    captions = " ".join(drawing.caption for drawing in drawings)
    sentences = [claim for claim in result.sentences if claim not in captions]
    return ResultView(
        drawings=drawings,
        tables=[table_view(name, tables[name], most) for name in printed if name in tables],
        title=result.title,
        summary=" ".join(claim for claim in sentences if claim.model is None),
        points=[claim for claim in sentences if claim.model is not None],
        reading=result.reading,
        notes=notes,
    )


def downloads(
    result: Result, row_tables: bool, file_name: Callable[[str], str]
) -> list[tuple[str, str, str]]:
    offered = []
    for name, table in result.all_tables.items():
        if not table.empty and (row_tables or name not in result.row_level):
            content = as_csv(_rounded(table)).encode("utf-8-sig", errors="replace")
            file = file_name(result.title if name == "table" else f"{result.title} {name}")
            address = f"data:text/csv;base64,{base64.b64encode(content).decode()}"
            offered.append((name.replace("_", " "), file, address))
    return offered


def fragment(
    result: Result, runtime: str | None, nonce: str | None, text: bool, title: str | None = None
) -> Markup:
    view = view_of(result)
    if not text:
        view = ResultView(drawings=view.drawings, tables=[] if view.drawings else view.tables)
    if title is not None:
        view = attrs.evolve(view, title=str(title))
    return render("fragment.html", view=view, runtime=runtime_html(runtime, nonce))


def for_notebook(result: Result) -> str:
    view = view_of(result)
    words = str(render("fragment.html", view=attrs.evolve(view, drawings=[]), runtime=""))
    if not view.drawings:
        return words
    live = squeezed(render("panels.html", view=ResultView(drawings=view.drawings, tables=[])))
    picture = still(result, OUTPUT_SIZE - len(live) - len(words))
    return str(render("notebook.html", view=view, live=live, runtime=runtime_if_due(), **picture))


def still(result: Result, room: int = OUTPUT_SIZE) -> dict[str, Any]:
    """A result's charts as one picture of about so many characters, for a template."""
    described = {"description": f"{result.title}. {result.summary()}"}
    try:
        address, width = picture_of(result.to_spec(), room)
    except ValueError, TypeError:
        # A user's own chart may draw only in a browser, as when its data are at an address.
        return described
    return {"picture": address, "width": width, **described}


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Computed figures to eight digits, which is far less to carry. Positions stay exact."""
    table = table.copy()
    for at, (name, column) in enumerate(table.items()):
        if column.dtype != float or str(name).startswith("value"):
            continue
        values = column.to_numpy()
        finite = values[np.isfinite(values)]
        # A column that varies only in its later digits needs them all.
        if len(finite) and np.ptp(finite) > abs(finite).max() / 100:
            rounded = [v if v % 1 == 0 else float(f"{v:.8g}") for v in values.tolist()]
            table.isetitem(at, np.array(rounded))
    return table
