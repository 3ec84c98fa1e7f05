"""A report: a title and a list of blocks, composed by chaining."""

from itertools import islice
from pathlib import Path
from typing import Any, Self

import attrs
import pandas as pd
from markupsafe import Markup

from explainer_core.base.errors import ExplainerError
from explainer_core.base.statements import Claim
from explainer_core.files.writing import output_path, write_atomically
from explainer_core.reports.blocks import Block, as_result
from explainer_core.reports.claims import claims_table
from explainer_core.results.blocks import Failure, Heading, Text
from explainer_core.results.explanation import Result
from explainer_core.results.page import whole_page
from explainer_core.results.saving import check_page_options
from explainer_core.results.storage import as_file, block_to_json

REPORT_ENDINGS = (".html", ".json")
#: A reason may quote a cell.
_REASON = "Its reason is left out of a public page."


def _as_published(findings: list[str], private: Result, public: Result) -> list[str]:
    """The findings, with those that a result has withheld or reworded put as it now has them."""
    gone = {*private.sentences, *private.notes} - {*public.sentences, *public.notes}
    fresh = iter([sentence for sentence in public.sentences if sentence not in private.sentences])
    kept: list[str] = []
    for finding in findings:
        if finding in gone and finding in private.sentences:
            kept.extend(islice(fresh, 1))
        elif not any(text in finding for text in gone):
            kept.append(finding)
    return kept


@attrs.define(eq=False, repr=False)
class Report:
    """A page of results, charts and text, composed by chaining."""

    title: str = "Report"
    subtitle: str = ""
    #: Plain sentences that open the report.
    findings: list[str] = attrs.field(factory=list, kw_only=True)
    blocks: list[Block] = attrs.field(factory=list, kw_only=True)

    def heading(self, text: str, level: int = 2) -> Self:
        """Start a chapter, or with `level=3` a part of one."""
        if level not in (2, 3):
            raise ExplainerError(f"A heading's level is 2 or 3, not {level!r}.")
        self.blocks.append(Heading(str(text), level))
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
        """Add explanations, pandas tables, Altair charts, Markdown or whole reports.

        A table or chart of your own is taken to show single rows, so a public page leaves it out,
        unless `row_level=False` says that it is an aggregate.
        """
        for item in items:
            if isinstance(item, Report):
                self.findings.extend(item.findings)
                self.blocks.extend(item.blocks)
            elif isinstance(item, list | tuple):
                self.add(*item, title=title, description=description, row_level=row_level)
            elif isinstance(item, str):
                self.text(item)
            else:
                self.blocks.append(as_result(item, title, description, row_level))
        return self

    @property
    def results(self) -> list[Result]:
        return [block for block in self.blocks if isinstance(block, Result)]

    @property
    def claims(self) -> pd.DataFrame:
        """The findings as a table of kind, feature, feature_2, text, evidence and model."""
        return claims_table(self.findings)

    @property
    def failures(self) -> list[Failure]:
        """The sections that could not be made, each with its reason."""
        return [block for block in self.blocks if isinstance(block, Failure)]

    def public(self) -> "Report":
        """This report without what shows single rows of the data, or rests on fewer than five."""
        blocks: list[Block] = []
        findings = list(self.findings)
        for block in self.blocks:
            if isinstance(block, Result):
                public = block.public()
                findings = _as_published(findings, block, public)
                blocks.append(public)
            else:
                blocks.append(
                    Failure(block.title, _REASON) if isinstance(block, Failure) else block
                )
        return attrs.evolve(self, findings=findings, blocks=blocks)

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
        parts = shown.title, shown.blocks, shown.subtitle, shown.findings
        return whole_page(*parts, runtime=runtime, nonce=nonce, row_tables=row_tables)

    def save(self, path: str | Path, *, public: bool = False, **page_options: Any) -> Path:
        """Write an .html page, with the options of `to_html`, or a .json file for `ex.load`."""
        target = output_path(path, REPORT_ENDINGS)
        check_page_options(page_options)
        shown = self.public() if public else self
        if target.suffix.lower() == ".html":
            return write_atomically(target, shown.to_html(**page_options))
        content = {
            "kind": "report",
            "title": shown.title,
            "subtitle": shown.subtitle,
            "findings": shown.findings,
            "about": list(map(vars, Claim.several(shown.findings))),
            "blocks": [block_to_json(block) for block in shown.blocks],
        }
        return write_atomically(target, as_file(content))

    def _repr_html_(self) -> str:
        frame = Markup('<iframe title="{}" srcdoc="{}" width="100%" height="800"></iframe>')
        # Without a base, a link in the contents would load the notebook itself into the frame.
        page = str(self.to_html()).replace("<head>", '<head><base href="about:srcdoc">', 1)
        return str(frame.format(self.title, page))

    def __repr__(self) -> str:
        return f"<Report {self.title!r}: {len(self.results)} results, {len(self.failures)} failed>"
