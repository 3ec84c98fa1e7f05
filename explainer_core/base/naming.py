"""Puts the names that a reader knows in place of the columns' own."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs

#: Words of our own sentences that columns are often named.
_OUR_WORDS = {
    *("chance", "class", "count", "curve", "depth", "deviance", "driver", "effect", "error"),
    *("feature", "gap", "group", "interval", "level", "line", "loss", "mean", "model"),
    *("prediction", "range", "rank", "rate", "rise", "risk", "row", "score", "share", "size"),
    *("test", "time", "total", "value", "variance", "weight"),
}
_DETERMINERS = {"the", "a", "an", "its", "each", "every", "any", "this", "these", "no", "same"}
#: After one of these a noun phrase has ended, so what follows may be a name.
_BREAKS = {
    *("of", "on", "for", "by", "with", "and", "or", "to", "in", "at", "where", "predicted"),
    *("true", "actual"),
}
_VERBS = {"predicts", "gets", "puts", "leaves", "has", "is", "are"}
#: A column called "a" or "in" is told from the word by what comes next.
_SMALL_WORDS = _DETERMINERS | _BREAKS | _VERBS | {"as", "it", "from", "than", "not", "so"}
_AFTER_A_NAME = re.compile(r"\s*($|[^\w\s])|\s+(and|or|with|then|goes|is|has|does|\w+[a-rt-z]s)\b")


@attrs.frozen(eq=False)
class Naming:
    """Rewords any text, from any plugin, by whole names. Applying it twice changes nothing."""

    names: Mapping[str, str]

    def __bool__(self) -> bool:
        return bool(self.names)

    def __call__(self, text: str) -> str:
        if not self.names or text in self.names:
            return self.names.get(text, text)
        return self._pattern.sub(self._replacement, text)

    def of_sentence(self, sentence: Any) -> Any:
        """A `Claim` or a `Note`, which keeps its fields, or plain text."""
        text = self(str(sentence))
        return sentence.reworded(text) if hasattr(sentence, "reworded") else text

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        known = sorted({*self.names, *self.names.values()}, key=len, reverse=True)
        return re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, known))})(?![\w-]|\.\w)")

    def _replacement(self, found: re.Match[str]) -> str:
        name, text = found.group(), found.string
        is_ours = name in _OUR_WORDS or name.removesuffix("s") in _OUR_WORDS
        if is_ours and _is_in_phrase(text[: found.start()]):
            return name
        if name.lower() in _SMALL_WORDS and not _AFTER_A_NAME.match(text, found.end()):
            return name
        return self.names.get(name, name)


def _is_in_phrase(before: str) -> bool:
    """Whether a word here ends a phrase such as "the time" or "its squared error"."""
    clause = re.split(r"[^\w\s'-]", before)[-1]
    for word in reversed(clause.lower().split()[-4:]):
        if word in _BREAKS or word in _VERBS:
            return False
        if word in _DETERMINERS:
            return True
    return False
