"""Makes users' text safe to draw."""

import re
import textwrap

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


def wrapped(*remarks: str) -> list[str]:
    """Remarks in lines that fit under a title. Joined by spaces, they read as before."""
    lines = textwrap.TextWrapper(52, break_long_words=False, break_on_hyphens=False)
    return [line for remark in remarks if remark for line in lines.wrap(clean(remark))]


def tip_title(text: object) -> str:
    """Text that can name a line of a tooltip, which Vega-Lite writes into an expression."""
    plain = clean(str(text).replace("\\", "⧵"))
    # Vega's own tooltips take these two as a heading, and as the address of a picture.
    return plain + _ZERO_WIDTH_SPACE if plain in ("title", "image") else plain
