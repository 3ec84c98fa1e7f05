"""Dates in a few explicit forms. Anything else stays text, as a guessing parser would move it."""

import re
from datetime import UTC, datetime

import numpy as np
import pandas as pd

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4 if number == 9 else 3, 9)
}
_MONTH = "|".join(_MONTHS)
_DATE = re.compile(
    r"(?:(?P<a>\d{4}|\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark)(?P<c>\d{4}|\d\d?)"
    rf"|(?P<day>\d\d?)[- ]?(?P<month>{_MONTH})\.?[- ]?(?P<year>\d{{4}}|\d\d)"
    rf"|(?P<month_2>{_MONTH})\.? (?P<day_2>\d\d?),? (?P<year_2>\d{{4}}))"
    # 13:00-14:00 is a stretch of time, not a time and its offset.
    r"(?:(?:T|,? +(?!\d\d?:\d\d-\d\d?:))(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r"\s?(?P<half>[ap]m)? ?(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[-+])(?P<hours>0?\d|1[0-4])(?::?(?P<minutes>00|30|45))?)?)?",
    re.IGNORECASE,
)
#: A two-digit year lies in the hundred years that start here.
FIRST_YEAR = 1969


def like_date(cell: object) -> bool:
    found = _DATE.fullmatch(str(cell))
    if not found or not found["mark"] or len(found["a"]) == 4 or len(found["c"]) == 4:
        return bool(found)
    # With a short year, 1.2.10 is more likely a version and 1-2-10 a code.
    padded = len(found["a"] + found["b"]) == 4
    return len(found["c"]) == 2 and (padded or found["mark"] == "/")


class WrittenDates:
    """Cells taken apart, to be read in any order of day, month and year."""

    def __init__(self, cells: list[str]) -> None:
        self._parts = [_DATE.fullmatch(cell) for cell in cells]
        self._dates = [found for found in self._parts if found]
        self.has_offset = any(found["sign"] for found in self._dates)
        self.has_short_year = any(
            all(len(part or "") < 4 for part in found.group("a", "c", "year", "year_2"))
            for found in self._dates
        )

    def orders(self) -> list[str]:
        """The orders that the spelling leaves open."""
        open_ = [found for found in self._dates if 0 < len(found["a"] or "") < 4]
        if not open_:
            return ["dmy"]
        firsts, lasts = ({found[part] for found in open_} for part in "ac")
        # In 31/01/24 the year is last if that part varies less. Dashes may always lead with it.
        may_lead = open_[0]["mark"] == "-" or len(firsts) <= len(lasts)
        return ["dmy", "mdy", "ymd"] if may_lead and self.has_short_year else ["dmy", "mdy"]

    def read(self, order: str) -> pd.Series:
        """The moments in UTC, with a gap for each cell that is no date in this order."""
        # Not through pandas, which before version 3 knows no year after 2262.
        moments = [_in_utc(found and _iso(found, order)) for found in self._parts]
        return pd.Series(np.array(moments, dtype="datetime64[us]"))


def _in_utc(spelt: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(spelt or "").astimezone(UTC).replace(tzinfo=None)
    except ValueError, OverflowError:
        return None


def _iso(found: re.Match[str], order: str) -> str | None:
    if found["mark"]:
        order = "ymd" if len(found["a"]) == 4 else order
        year, month, day = (found["abc"[order.index(letter)]] for letter in "ymd")
    else:
        year, month, day = (found[part] or found[f"{part}_2"] for part in ("year", "month", "day"))
        year, day = (day, year) if order == "ymd" and len(year) == 2 else (year, day)
    century = (int(year) - FIRST_YEAR) % 100 + FIRST_YEAR
    hour = int(found["hour"] or 0)
    if len(year) == 1 or (found["half"] and hour > 12):
        return None
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "pm" else 0)
    return (
        f"{year if len(year) == 4 else century}-{_MONTHS.get(month.lower()) or month:0>2}-{day:0>2}"
        f"T{hour:02}{(found['rest'] or ':00').replace(',', '.')[:13]}"
        f"{found['sign'] or '+'}{found['hours'] or '':0>2}:{found['minutes'] or '00'}"
    )
