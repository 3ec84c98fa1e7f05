"""Numbers and lists as they read in a sentence."""

import math
from collections.abc import Iterable


def listing(items: Iterable[object], most: int = 6, last: str = "and") -> str:
    """'a, b and c', cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, noun: str, plural: str = "") -> str:
    """'1 row', '4,454 rows'."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def number(value: float, digits: int = 3) -> str:
    """A value to `digits` significant digits, with whole units never rounded away."""
    if math.isfinite(value) and 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"


def texts(given: Iterable[str]) -> tuple[str, ...]:
    """Several texts, or a single one, as a tuple."""
    return (given,) if isinstance(given, str) else tuple(given)
