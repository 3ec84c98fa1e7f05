"""Makes a report's blocks public, and keeps its findings in step with them."""

from collections.abc import Iterable
from itertools import islice

import attrs

from explainer_core.reports.blocks import Block
from explainer_core.results.blocks import Failure, Heading, Picker, Text, results_in, section_end
from explainer_core.results.explanation import Result

#: A reason may quote a cell.
_REASON = "Its reason is left out of a public page."


@attrs.define
class Publication:
    """The findings, as they stand after the results that have been made public so far."""

    findings: list[str]

    def result(self, private: Result) -> Result:
        public = private.public()
        gone = {*private.sentences, *private.notes} - {*public.sentences, *public.notes}
        fresh = iter([text for text in public.sentences if text not in private.sentences])
        kept: list[str] = []
        for finding in self.findings:
            if finding in gone and finding in private.sentences:
                kept.extend(islice(fresh, 1))
            elif not any(text in finding for text in gone):
                kept.append(finding)
        self.findings = kept
        return public

    def blocks(self, private: Iterable[Block]) -> list[Block]:
        blocks = [self._block(block) for block in private]
        dropped = {at for at, block in enumerate(blocks) if _is_emptied(block)}
        # A heading and its words go with the picker that they introduce.
        for at, block in enumerate(blocks):
            if isinstance(block, Heading):
                section = range(at, section_end(blocks, at, block.level))
                content = [n for n in section if not isinstance(blocks[n], Heading | Text)]
                if content and dropped.issuperset(content):
                    dropped.update(section)
        return [block for at, block in enumerate(blocks) if at not in dropped]

    def _block(self, block: Block) -> Block:
        if isinstance(block, Result):
            return self.result(block)
        if isinstance(block, Picker):
            choices = [(name, self.blocks(inside)) for name, inside in block.choices]
            return Picker(block.label, [choice for choice in choices if _shows(choice[1])])
        return Failure(block.title, _REASON) if isinstance(block, Failure) else block


def _is_emptied(block: Block) -> bool:
    return isinstance(block, Picker) and not block.choices


def _shows(choice: list[Block]) -> bool:
    """A choice whose results are all gone goes too, since its name and words may be of one row."""
    results = results_in(choice)
    if not results:
        return bool(choice)
    return any(r.sentences or r.drawings() or not r.table.empty for r in results)
