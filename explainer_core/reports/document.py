"""A report: a title and a list of blocks, composed by chaining."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import attrs
import pandas as pd
from markupsafe import Markup

from explainer_core.base.errors import ExplainerError
from explainer_core.files.writing import output_path, write_atomically
from explainer_core.pages.views import render
from explainer_core.reports.blocks import Block, as_result
from explainer_core.reports.claims import claims_table
from explainer_core.reports.publishing import Publication
from explainer_core.results.blocks import Failure, Heading, Picker, Text, every_block, results_in
from explainer_core.results.explanation import Result
from explainer_core.results.page import as_claims, whole_page
from explainer_core.results.saving import check_page_options
from explainer_core.results.storage import as_file, block_to_json
from explainer_core.results.views import still

REPORT_ENDINGS = (".html", ".json")


@attrs.define(eq=False, repr=False)
class Report:
    """A page of results, charts and text, composed by chaining."""

    title: str = "Report"
    subtitle: str = ""
    #: Sentences that open the report. A `Claim` of kind "caution" comes first, in its own box.
    findings: list[str] = attrs.field(factory=list, kw_only=True)
    blocks: list[Block] = attrs.field(factory=list, kw_only=True)
    #: The result whose first chart stands beside the findings, with at most ten features.
    lead: Result | None = attrs.field(default=None, kw_only=True)

    def heading(self, text: str, level: int = 2, folded: bool = False) -> Self:
        """Start a chapter, or with `level=3` a part of one. A folded one opens on a click."""
        if level not in (2, 3):
            raise ExplainerError(f"A heading's level is 2 or 3, not {level!r}.")
        self.blocks.append(Heading(str(text), level, bool(folded)))
        return self

    def text(self, markdown: str) -> Self:
        """Add Markdown. HTML inside it is shown as text."""
        self.blocks.append(Text(str(markdown)))
        return self

    def add(
        self,
        *items: Any,
        title: str | None = None,
        description: str | None = None,
        row_level: bool = True,
    ) -> Self:
        """Add explanations, pandas tables, Altair charts, figures, Markdown or whole reports.

        A figure is matplotlib's, or a picture as a `Path` or as bytes. A table, chart or figure of
        your own is taken to show single rows, so a public page leaves it out,
        unless `row_level=False` says that it is an aggregate.
        """
        for item in items:
            if isinstance(item, Report):
                self.findings.extend(item.findings)
                self.blocks.extend(item.blocks)
                self.lead = item.lead if self.lead is None else self.lead
            elif isinstance(item, Heading | Text | Failure | Picker):
                self.blocks.append(item)
            elif isinstance(item, list | tuple):
                self.add(*item, title=title, description=description, row_level=row_level)
            elif isinstance(item, str):
                self.text(item)
            else:
                self.blocks.append(as_result(item, title, description, row_level))
        return self

    def picker(
        self,
        label: str,
        choices: Mapping[str, Any] | Iterable[tuple[str, Any]],
        *,
        row_level: bool = True,
    ) -> Self:
        """Add a menu that shows one choice at a time. Each name has anything that `add` takes."""
        pairs = list(choices.items() if isinstance(choices, Mapping) else choices)
        if not pairs or not all(isinstance(p, tuple | list) and len(p) == 2 for p in pairs):
            raise ExplainerError('A picker needs choices by name, such as {"Age": result}.')
        made = [(name, Report().add(items, row_level=row_level).blocks) for name, items in pairs]
        self.blocks.append(Picker(str(label), made))
        return self

    @property
    def results(self) -> list[Result]:
        """Every result, folded or in a picker too, and last the lead unless it is among them."""
        results, lead = results_in(self.blocks), self.lead
        if lead is None or any(len(r.table) and r.table.equals(lead.table) for r in results):
            return results
        return [*results, lead]

    @property
    def claims(self) -> pd.DataFrame:
        """The findings as a table of kind, feature, feature_2, text, evidence and model."""
        return claims_table(self.findings)

    @property
    def failures(self) -> list[Failure]:
        """The sections that could not be made, each with its reason."""
        return [block for block in every_block(self.blocks) if isinstance(block, Failure)]

    def public(self) -> Report:
        """This report without what shows single rows of the data, or rests on fewer than five."""
        publication = Publication(list(self.findings))
        blocks = publication.blocks(self.blocks)
        lead = None if self.lead is None else publication.result(self.lead)
        return attrs.evolve(self, findings=publication.findings, blocks=blocks, lead=lead)

    def to_html(
        self,
        *,
        runtime: str | None = "inline",
        nonce: str | None = None,
        public: bool = False,
        row_tables: bool = False,
    ) -> Markup:
        """The whole page. `row_tables=True` offers row-level tables as CSV too."""
        shown = self.public() if public else self
        parts = shown.title, shown.blocks, shown.subtitle, shown.findings, shown.lead
        return whole_page(*parts, runtime=runtime, nonce=nonce, row_tables=row_tables)

    def save(self, path: str | Path, *, public: bool = False, **page_options: Any) -> Path:
        """Write an .html page, with the options of `to_html`, or a .json file for `ex.load`."""
        target = output_path(path, REPORT_ENDINGS)
        check_page_options(page_options)
        shown = self.public() if public else self
        if target.suffix.lower() == ".html":
            return write_atomically(target, shown.to_html(**page_options))
        content: dict[str, Any] = {
            "kind": "report",
            "title": shown.title,
            "subtitle": shown.subtitle,
            "findings": shown.findings,
            "about": list(map(vars, as_claims(shown.findings))),
            "blocks": [block_to_json(block) for block in shown.blocks],
        }
        if shown.lead is not None:
            content["lead"] = block_to_json(shown.lead)
        return write_atomically(target, as_file(content))

    def _repr_html_(self) -> str:
        # Without a base, a link in the contents would load the notebook itself into the frame.
        page = str(self.to_html()).replace("<head>", '<head><base href="about:srcdoc">', 1)
        # An untrusted notebook drops the frame, and shows the findings and a picture.
        drawn = (r for r in (self.lead, *self.results) if r is not None and r.drawings())
        picture = {} if (first := next(drawn, None)) is None else still(first)
        words = {"title": self.title, "findings": self.findings}
        return str(render("notebook_report.html", page=page, **words, **picture))

    def __repr__(self) -> str:
        return f"<Report {self.title!r}: {len(self.results)} results, {len(self.failures)} failed>"
