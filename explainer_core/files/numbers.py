"""Numbers as people write them: with either decimal mark, groups of digits and currency signs."""

import re
from functools import cache
from typing import Any

import numpy as np

_PLAIN_MARKS = str.maketrans("−–－．，\xa0\u202f\u2009’", "---.,   '")


@cache
def number_pattern(decimal: str, thousands: str | None) -> re.Pattern[str]:
    marks = thousands or ",. '".replace(decimal, "")
    point = re.escape(decimal)
    # Groups of two come before the last three digits in South Asia.
    middle = r"(?:\d{3}(?P=mark))*|(?:\d\d(?P=mark))+"
    grouped = rf"[1-9]\d?\d?(?P<mark>[{marks}])(?:{middle})\d\d\d"
    digits = rf"(?:(?:{grouped}|\d+)(?:{point}\d*)?|{point}\d+)(?:e[-+]?\d+)?|inf(?:inity)?"
    return re.compile(
        rf"(?P<sign>[-+]?)(?P<before>[$€£¥₹]?) ?(?P<digits>-?(?:{digits})) ?(?P<after>[$€£¥₽%]?)",
        re.IGNORECASE,
    )


def to_number(cell: Any, decimal: str, thousands: str | None = None) -> tuple[float, str]:
    """The value of a cell, or NaN if it is no number, and any currency or percent sign."""
    if not isinstance(cell, str):
        return cell, ""
    found = number_pattern(decimal, thousands).fullmatch(cell.translate(_PLAIN_MARKS))
    if not found or (found["sign"] and found["digits"].startswith("-")):
        return np.nan, ""
    digits = found["digits"].replace(found["mark"] or " ", "").replace(decimal, ".")
    return float(found["sign"] + digits), found["before"] + found["after"]


def is_number(cell: Any, decimal: str, thousands: str | None = None) -> bool:
    return not np.isnan(to_number(cell, decimal, thousands)[0])


def like_number(cell: Any) -> bool:
    """Whether a cell is a number in any spelling, the accountant's (5) and 5- included."""
    bare = str(cell).strip("()").removesuffix("-")
    return is_number(bare, ".") or is_number(bare, ",")
