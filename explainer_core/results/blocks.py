"""The things that a page holds beside results."""

import attrs


@attrs.frozen
class Heading:
    text: str
    level: int = 2


@attrs.frozen
class Text:
    markdown: str


@attrs.frozen
class Failure:
    title: str
    reason: str


#: By the word for each in a saved file.
PLAIN_BLOCKS: dict[str, type] = {"heading": Heading, "text": Text, "failure": Failure}
