"""The things that a page holds beside results."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import attrs

if TYPE_CHECKING:
    from explainer_core.results.explanation import Result


@attrs.frozen
class Heading:
    text: str
    level: int = 2
    #: Whether all up to the next heading of this level, or a higher one, starts out closed.
    folded: bool = False


@attrs.frozen
class Text:
    markdown: str


@attrs.frozen
class Failure:
    title: str
    reason: str


def _choices(given: Any) -> tuple[tuple[str, tuple[Any, ...]], ...]:
    pairs = given.items() if isinstance(given, Mapping) else given
    return tuple((str(name), tuple(blocks)) for name, blocks in pairs)


@attrs.frozen
class Picker:
    """Named lists of blocks, of which a page shows one at a time."""

    label: str
    choices: tuple[tuple[str, tuple[Any, ...]], ...] = attrs.field(converter=_choices)


#: By the word for each in a saved file.
PLAIN_BLOCKS: dict[str, type] = {"heading": Heading, "text": Text, "failure": Failure}

if TYPE_CHECKING:
    AnyBlock = Heading | Text | Failure | Picker | Result


def every_block(blocks: Iterable[AnyBlock]) -> Iterator[AnyBlock]:
    """The blocks in the page's order, each picker followed by what it holds."""
    for block in blocks:
        yield block
        if isinstance(block, Picker):
            for _, inside in block.choices:
                yield from every_block(inside)


def results_in(blocks: Iterable[AnyBlock]) -> list[Result]:
    return [b for b in every_block(blocks) if not isinstance(b, Heading | Text | Failure | Picker)]


def section_end(blocks: list[AnyBlock], start: int, level: int) -> int:
    """Where the section ends that a heading of this level opens at `start`."""
    for at in range(start + 1, len(blocks)):
        if isinstance(block := blocks[at], Heading) and block.level <= level:
            return at
    return len(blocks)
