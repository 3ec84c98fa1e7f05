"""Turns what a user adds to a report into its blocks."""

from typing import Any

import attrs
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.base.records import plain
from explainer_core.charts.drawing import Drawing
from explainer_core.reports.pictures import spec_of_picture
from explainer_core.results.blocks import Failure, Heading, Picker, Text
from explainer_core.results.explanation import Explanation, Result

Block = Heading | Text | Failure | Picker | Result


def as_result(item: Any, title: str | None, description: str | None, row_level: bool) -> Result:
    """Any explanation, table, Altair chart or picture as a result with its charts drawn."""
    if isinstance(item, Result):
        return attrs.evolve(item.drawn(), title=title or item.title)
    marked = ("table",) if row_level else ()
    if isinstance(item, Explanation):
        title = title or getattr(item, "title", type(item).__name__)
        chart, description = item.chart(), description or item.summary()
        return Result(
            item.table,
            item.summary(),
            tables=item.tables,
            title=title,
            notes=item.notes,
            provenance=plain(item.provenance),
            row_level=(*marked, *item.tables) if row_level else (),
            draw=() if chart is None else (_drawing(chart, description, row_level),),
        )
    if isinstance(item, pd.DataFrame | pd.Series):
        table = pd.DataFrame(item)
        labelled = table.index.dtype.kind not in "iu" or table.index.name is not None
        table = table.reset_index(drop=not labelled, allow_duplicates=True)
        if table.columns.nlevels > 1:
            table.columns = [" ".join(map(str, levels)).strip() for levels in table.columns]

        return Result(table, description or (), title=title or "", row_level=marked)
    if type(item).__module__.partition(".")[0] == "altair" or hasattr(item, "mark_point"):
        drawing = _drawing(item, description or title, row_level)
        return Result(pd.DataFrame(), title=title or "", draw=(drawing,))
    if spec := spec_of_picture(item):
        drawing = Drawing(spec, description or title or "A picture.", True, row_level)
        return Result(pd.DataFrame(), title=title or "", draw=(drawing,))
    raise ExplainerError(
        "A report takes explanations, pandas tables, Altair charts, matplotlib figures and "
        f"pictures, not {type(item).__name__}. Add Markdown with .text()."
    )


def _drawing(chart: Any, description: str | None, row_level: bool) -> Drawing:
    from explainer_core.charts.specs import spec_of

    try:
        spec = spec_of(chart)
    except (ValueError, TypeError) as error:
        raise ExplainerError(f"Altair cannot write this chart: {error}") from error
    if not spec.keys() & {"mark", "layer", "spec", "concat", "hconcat", "vconcat"}:
        raise ExplainerError("This chart has no mark. Give it one, such as .mark_point().")
    fields = [
        str(channel["field"])
        for channel in spec.get("encoding", {}).values()
        if isinstance(channel, dict) and "field" in channel
    ]
    fallback = f"A chart of {' against '.join(fields[::-1])}." if fields else "A chart."
    return Drawing(spec, description or spec.get("description") or fallback, True, row_level)
