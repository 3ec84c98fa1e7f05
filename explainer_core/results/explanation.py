"""The Explanation protocol, what a method returns, and the stock result made from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import attrs
import pandas as pd

if TYPE_CHECKING:
    from explainer_core.charts import Chart, Panel


@runtime_checkable
class Explanation(Protocol):
    """What reports and pages may ask of any result."""

    @property
    def title(self) -> str: ...
    @property
    def table(self) -> pd.DataFrame: ...
    @property
    def tables(self) -> Mapping[str, pd.DataFrame]: ...
    @property
    def notes(self) -> tuple[str, ...]: ...
    @property
    def provenance(self) -> Mapping[str, Any]: ...
    def summary(self) -> str: ...
    def chart(self) -> Chart: ...
    def to_html(self) -> str: ...
    def save(self, path: str | Path) -> Path: ...


@attrs.frozen(eq=False, repr=False)
class Findings:
    """What a method's `compute` returns."""

    table: pd.DataFrame
    #: Plain sentences. The first should stand alone, as it may open a report.
    sentences: tuple[str, ...] = attrs.field(
        default=(), converter=lambda text: (text,) if isinstance(text, str) else tuple(text)
    )
    tables: Mapping[str, pd.DataFrame] = attrs.field(factory=dict, kw_only=True)
    #: Plain values that the chart needs or that record a choice: "axis", "interval", "scale".
    details: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True)
    #: The tables that hold single rows of the user's data. The main one is named "table".
    row_level: tuple[str, ...] = attrs.field(default=(), converter=tuple, kw_only=True)
    #: The tables that a page prints beside the chart, as a reader wants their figures.
    printed: tuple[str, ...] = attrs.field(default=(), converter=tuple, kw_only=True)


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Result(Findings):
    """The stock explanation: a method's findings, with how they were made and how to draw them."""

    title: str
    reading: str = ""
    notes: tuple[str, ...] = attrs.field(default=(), converter=tuple)
    provenance: Mapping[str, Any] = attrs.field(factory=dict)
    draw: Callable[[Result], Any] | None = None
    converters: Mapping[str, Callable[[Result], Any]] = attrs.field(factory=dict)

    def summary(self) -> str:
        return " ".join(self.sentences)

    def panels(self) -> list[Panel]:
        """The single charts that make up `chart()`. Pages lay these out to fit their width."""
        from explainer_core.charts import as_panels

        return [] if self.draw is None else as_panels(self.draw(self), self)

    def chart(self) -> Chart:
        """A plain Altair chart."""
        from explainer_core.charts import arrange

        return arrange(self.panels(), self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("to_") and name[3:] in self.converters:
            return partial(self.converters[name[3:]], self)
        raise AttributeError(f"A result has no attribute {name!r}")

    def __repr__(self) -> str:
        return "\n".join([self.title, self.summary(), repr(self.table), *self.notes])
