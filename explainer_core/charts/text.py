"""Makes users' text safe to draw."""

import re

from explainer_core.base.words import printable

# Vega keeps text in plain objects, where these names are already taken.
_RESERVED = re.compile(
    r"constructor|to(Locale)?String|valueOf|hasOwnProperty|isPrototypeOf|propertyIsEnumerable"
    r"|__\w+__|then|if|.*\\"
)
_ZERO_WIDTH_SPACE = "\u200b"


def clean(text: object) -> str:
    """Text that can be a title or a value."""
    plain = printable(str(text))
    return plain + _ZERO_WIDTH_SPACE if _RESERVED.fullmatch(plain) else plain
