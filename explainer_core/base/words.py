"""Numbers and lists as they read in a sentence."""

import math
import re
from collections.abc import Iterable
from itertools import pairwise

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Without control characters, which steer terminals and abort the export of a chart."""
    return text if text.isprintable() else _UNPRINTABLE.sub(" ", text)


def numbers_apart(*values: float, digits: int = 3) -> list[str]:
    """Values with digits enough to show how far apart they are."""
    finite = sorted({value for value in values if math.isfinite(value)})
    for low, high in pairwise(finite):
        size = max(abs(low), abs(high))
        if high - low > 1e-12 * size:
            needed = math.floor(math.log10(size)) - math.floor(math.log10(high - low)) + 2
            digits = max(digits, needed)
    # Nobody reads the last digits of large amounts, but whole numbers may be codes or counts.
    is_large = max(map(abs, finite), default=0) >= 1e5
    return [
        number(float(f"{value:.{digits}g}") if is_large and value % 1 else value, digits)
        for value in values
    ]


def listing(items: Iterable[object], most: int = 6, last: str = "and") -> str:
    """'a, b and c', cut short after `most` items if two or more follow."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, noun: str) -> str:
    """'1 row', '4,454 rows'."""
    return f"{count:,} {plural(count, noun)}"


def plural(count: int, noun: str) -> str:
    return noun if count == 1 else f"{noun}s"


def number(value: float, digits: int = 3) -> str:
    """A value to `digits` significant digits, with whole units never rounded away."""
    if math.isfinite(value) and 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"


def texts(given: Iterable[str]) -> tuple[str, ...]:
    """Several texts, or a single one, as a tuple."""
    return (given,) if isinstance(given, str) else tuple(given)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def percent(share: float, *others: float) -> str:
    """A share as a person would round it, with digits enough to tell it from any others."""
    if not math.isfinite(share):
        return "undefined"
    # Sums of chances miss their ends by a rounding error.
    share = round(share) if abs(share - round(share)) < 1e-12 else share
    if 0.99995 <= share < 1:
        return "over 99.99%"
    # Near either end, whole points would round a rare thing to never and a likely one to always.
    decimals = 0
    if 0.985 <= share < 1:
        decimals = 2 if share >= 0.9995 else 1
    elif 0 < abs(share) < 0.095:
        decimals = min(1 - math.floor(math.log10(abs(share) * 105)), 3)
    usual, rivals = decimals, [100 * other for other in others if abs(other - share) > 1e-8]
    while decimals < 6 and round(100 * share, decimals) in [round(r, decimals) for r in rivals]:
        decimals += 1
    text = f"{100 * share + 0.0:,.{decimals}f}"
    return f"{text.rstrip('0').rstrip('.') if decimals == usual > 0 else text}%"
