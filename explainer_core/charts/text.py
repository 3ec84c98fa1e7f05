"""Makes users' text safe to draw."""

import re

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
# Vega keeps text in plain objects, where these names are already taken.
_RESERVED = re.compile(
    r"constructor|to(Locale)?String|valueOf|hasOwnProperty|isPrototypeOf|propertyIsEnumerable"
    r"|__\w+__|then|if|.*\\"
)
_ZERO_WIDTH_SPACE = "\u200b"


def printable(text: str) -> str:
    """Without control characters, which break charts and abort the process during export."""
    return text if text.isprintable() else _UNPRINTABLE.sub(" ", text)


def clean(text: object) -> str:
    """Text that can be a title or a value."""
    plain = printable(str(text))
    return plain + _ZERO_WIDTH_SPACE if _RESERVED.fullmatch(plain) else plain
