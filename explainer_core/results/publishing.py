"""The one rule for public results: nothing in them rests on fewer than five rows."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import attrs
import pandas as pd

from explainer_core.base.deferred import Deferred
from explainer_core.base.statements import QUOTES_CELLS
from explainer_core.base.words import texts
from explainer_core.charts.drawing import Drawing
from explainer_core.results.census import FEWEST_ROWS, Census
from explainer_core.results.thinning import row_counts, thinned

if TYPE_CHECKING:
    from explainer_core.results.explanation import Result

_NO_ROWS = "What shows single rows of the data is left out."
_NOT_FEW = "What rests on fewer than five rows is left out."
_WITHHELD = "(withheld)"
_FEW_ROWS = re.compile(r"(?<![\d,.])[1-4] rows?\b")


@attrs.frozen(eq=False)
class Publisher:
    """Makes a result public. It keeps the chart function, which a drawn result has let go of."""

    census: Census | None = None
    chart: Deferred | None = None

    def __call__(self, result: Result) -> Result:
        used = result.provenance.get("rows_used")
        is_of_few = (isinstance(used, int) and used < FEWEST_ROWS) or bool(
            self.census and self.census.is_of_few
        )
        hidden = set(result.all_tables if is_of_few else result.row_level)
        shown = {name: table for name, table in result.all_tables.items() if name not in hidden}
        census = self.census or _inferred(shown, result)
        tables = {
            name: thinned(table, census, _n_rows(table, result), name == "trend")
            for name, table in shown.items()
        }
        # A table that lost nothing keeps its index and its dtypes.
        changed = {n: t for n, t in tables.items() if not t.equals(shown[n].reset_index(drop=True))}
        tables = shown | changed
        lean = attrs.evolve(
            result,
            table=tables.get("table", result.table.iloc[:0, :0]),
            tables={name: table for name, table in tables.items() if name != "table"},
            sentences=_allowed(_retold(result, tables), census),
            notes=[
                note
                for note in result.notes
                if note.code != QUOTES_CELLS and not census.discloses(note)
            ],
            # Both come back from the details.
            axis="",
            interval="",
            details=_scrubbed(result.details, census),
            provenance=_scrubbed(result.provenance, census),
            printed=[name for name in result.printed if name in tables],
            row_level=(),
            retell=None,
            publish=already_public,
        )
        is_thinned = bool(changed) or (lean.sentences, lean.notes) != (
            result.sentences,
            result.notes,
        )
        drawings = () if is_of_few else self._drawings(result, lean, hidden, is_thinned)
        if "table" in hidden and not drawings:
            lean = attrs.evolve(lean, sentences=(), reading="", axis="", interval="", details={})
        lost_rows = hidden or (
            isinstance(result.draw, tuple) and any(d.row_level for d in result.draw)
        )
        reasons = [text for text, holds in ((_NO_ROWS, lost_rows), (_NOT_FEW, is_thinned)) if holds]
        return attrs.evolve(lean, draw=drawings, notes=(*lean.notes, *reasons))

    def _drawings(
        self, result: Result, lean: Result, hidden: set[str], is_thinned: bool
    ) -> tuple[Drawing, ...]:
        """The charts again, from what is left, or with the single rows if they insist on them."""
        attempts = [] if is_thinned else [result]
        if self.chart is not None and (is_thinned or hidden):
            rows = {name: result.all_tables[name] for name in hidden}
            table = rows.pop("table", lean.table)
            with_rows = attrs.evolve(
                lean, table=table, tables={**lean.tables, **rows}, row_level=result.row_level
            )
            attempts = [attrs.evolve(one, draw=self.chart) for one in (lean, with_rows)]
        for attempt in attempts:
            # A plugin's chart has never met these tables. If it fails on them, it is left out.
            with suppress(Exception):
                return tuple(drawing for drawing in attempt.drawings() if not drawing.row_level)
        return ()


def already_public(result: Result) -> Result:
    return result


def with_captions(public: Result, private: Result, publish: Any) -> Result:
    """The public result, with what may be said of the captions that its charts had."""
    if public is private or not isinstance(private.draw, tuple):
        return public
    captions = {drawing.title: drawing.caption for drawing in private.draw if drawing.caption}
    if not captions:
        return public
    census = publish.census if isinstance(publish, Publisher) else None

    def retold(caption: str) -> str:
        own = [claim for claim in private.sentences if claim in caption]
        if caption == " ".join(own):
            about = {(claim.features, claim.model) for claim in own if claim.features}
            return " ".join(
                c for c in public.sentences if c in own or (c.features, c.model) in about
            )
        if any(claim not in public.sentences for claim in own):
            return ""
        if census is not None:
            return " ".join(_allowed([caption], census))
        return "" if _NOT_FEW in " ".join(public.notes) else caption

    drawings = tuple(
        attrs.evolve(drawing, caption=retold(drawing.caption or captions.get(drawing.title, "")))
        if not drawing.caption or drawing.caption in captions.values()
        else drawing
        for drawing in public.drawings()
    )
    return attrs.evolve(public, draw=drawings)


def _n_rows(table: pd.DataFrame, result: Result) -> pd.Series:
    """For each line, the rows of its group, or else of its model."""
    groups, used = result.tables.get("groups"), result.provenance.get("rows_used")
    if groups is not None and "group" in table and {"group", "n_rows"} <= set(groups):
        return table["group"].map(groups.groupby("group")["n_rows"].min()).astype(float)
    if isinstance(used, Mapping):
        used = min(used.values())
    return pd.Series(used, index=table.index, dtype=float)


def _inferred(tables: Mapping[str, pd.DataFrame], result: Result) -> Census:
    """For a result without its data: the levels that its own tables show to be rare."""
    census = Census()
    for table in tables.values():
        if "level" in table and table.columns.is_unique:
            is_rare = row_counts(table, _n_rows(table, result)) < FEWEST_ROWS
            census.inferred.update(table["level"][is_rare].dropna().astype(str))
    return census


def _retold(result: Result, tables: Mapping[str, pd.DataFrame]) -> Iterable[str]:
    if result.retell is None:
        return result.sentences
    table = tables.get(result.retell.table, ())
    return texts(result.retell.describe(table)) if len(table) else ()


def _allowed(sentences: Iterable[str], census: Census) -> list[str]:
    return [text for text in sentences if not (_FEW_ROWS.search(text) or census.discloses(text))]


def _scrubbed(value: Any, census: Census) -> Any:
    if isinstance(value, Mapping):
        return {
            key: _scrubbed(item, census)
            for key, item in value.items()
            if not census.discloses(str(key))
        }
    if isinstance(value, list | tuple):
        return [item for item in (_scrubbed(item, census) for item in value) if item != _WITHHELD]
    if isinstance(value, str):
        return _WITHHELD if census.discloses(value) else value
    return None if isinstance(value, int | float) and value in census.telling_numbers else value
