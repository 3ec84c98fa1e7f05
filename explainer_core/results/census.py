"""What in a table is held by too few rows to be published."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.data.feature import MISSING, Feature, label_of
from explainer_core.data.rows import Rows

#: Nothing on a public page rests on fewer rows than this.
FEWEST_ROWS = 5
_WORD_EDGES = re.compile(r"(?<!\w)|(?!\w)")
_LONGEST_LABEL = 120
#: A number in a sentence, unless it is a percentage or counts something.
_NUMBER = re.compile(
    r"(?<![\w.])-?\d(?:,\d{3}|\d)*(?:\.(\d+))?"
    r"(?![\d.,]*%|\w|[.,]\d| (?:of|rows?|features?|levels?)\b)"
)


@attrs.frozen(eq=False, slots=False)
class Column:
    """One column, in each set of rows that a result may rest on."""

    name: str
    feature: Feature
    views: Sequence[pd.Series]

    @cached_property
    def sizes(self) -> list[dict[str, int]]:
        """The rows at each level, and at a gap."""
        found = []
        for view in self.views:
            levels = view.value_counts().items() if self.feature.is_category else ()
            found.append({label_of(level): n for level, n in levels} | {MISSING: view.isna().sum()})
        return found

    @cached_property
    def rare(self) -> set[str]:
        levels = {
            label for sizes in self.sizes for label, n in sizes.items() if 0 < n < FEWEST_ROWS
        }
        if self.feature.kind == "date":
            return levels | {self.feature.describe(day)[:10] for day in self.extremes}
        return levels

    @cached_property
    def _sorted(self) -> list[np.ndarray]:
        if self.feature.is_category:
            return [np.empty(0)]
        numbers = (
            self.feature.encode(view.replace([np.inf, -np.inf], np.nan)) for view in self.views
        )
        return [np.sort(values[~np.isnan(values)]) for values in numbers]

    @property
    def values(self) -> np.ndarray:
        return self._sorted[0]

    @cached_property
    def range(self) -> tuple[float, float]:
        """From the fifth lowest value to the fifth highest."""
        if len(self.values) < FEWEST_ROWS:
            return np.inf, -np.inf
        return self.values[FEWEST_ROWS - 1], self.values[-FEWEST_ROWS]

    @cached_property
    def extremes(self) -> np.ndarray:
        ends = [
            values[end]
            for values in self._sorted
            for end in np.s_[: FEWEST_ROWS - 1, 1 - FEWEST_ROWS :]
        ]
        values = np.unique(np.concatenate(ends))
        return values[(values < self.range[0]) | (values > self.range[1])]

    def holding(self, points: np.ndarray) -> np.ndarray:
        """How many rows have exactly each value."""
        return np.searchsorted(self.values, points, "right") - np.searchsorted(self.values, points)

    def blurred(self, points: np.ndarray) -> np.ndarray:
        """With each value of only a few rows rounded to the spacing of the rows around it."""
        if not len(self.values):
            return points
        at = np.searchsorted(self.values, points)
        low, high = (
            self.values.take(at + step, mode="clip") for step in (-FEWEST_ROWS, FEWEST_ROWS)
        )
        digits = -np.floor(np.log10(np.where(high > low, high - low, 1) / 5))
        ends = np.ceil(self.range[0] * 10**digits), np.floor(self.range[1] * 10**digits)
        steps = np.round(points * 10**digits)
        steps = np.where(ends[0] <= ends[1], np.clip(steps, *ends), steps)
        rounded = [float(f"{step:.0f}e{-n:.0f}") for step, n in zip(steps, digits, strict=True)]
        held = self.holding(points)
        return np.where((held > 0) & (held < FEWEST_ROWS), rounded, points)

    @cached_property
    def contrasts_with_few(self) -> bool:
        """Whether its baseline level, or all but one of its values, is held by only a few rows."""
        if self.feature.is_category:
            return any(label in self.rare for label in self.feature.labels[:1])
        return (
            not len(self.values)
            or len(self.values) - self.holding(np.median(self.values)) < FEWEST_ROWS
        )


class Census:
    """Counts are made when they are first needed, which is only for a public result."""

    def __init__(self, each: Iterable[Rows | None] = ()) -> None:
        self._each = list({id(rows): rows for rows in each if rows is not None}.values())
        #: Rare levels that are known only from a result's own tables.
        self.inferred: set[str] = set()

    @cached_property
    def columns(self) -> dict[str, Column]:
        frames = [rows.frame for rows in self._each[:1]]
        frames += [
            rows.source
            for rows in self._each
            if rows is not self._each[0] or len(rows) < len(rows.source)
        ]
        known = {
            f.name: f for rows in self._each for f in (*rows.schema.columns, rows.schema.target)
        }
        columns = {}
        for name in dict.fromkeys(name for frame in frames for name in frame):
            views = [frame[name] for frame in frames if name in frame]
            with suppress(ExplainerError):
                feature = known.get(name) or Feature.of(views[0])
                columns[name] = Column(name, feature, views)
        return columns

    @cached_property
    def _rare_everywhere(self) -> set[str]:
        """The rare labels that can mean nothing else: no common level, and no column."""
        columns = self.columns.values()
        common = {
            label
            for c in columns
            for label, n in c.sizes[0].items()
            if n >= FEWEST_ROWS and label not in c.rare
        }
        return (
            set().union(self.inferred, *(c.rare for c in columns))
            - common
            - {*self.columns, MISSING}
        )

    @cached_property
    def telling_numbers(self) -> np.ndarray:
        """The extremes with so many digits that no other figure equals one by chance."""
        values = np.concatenate([[], *(column.extremes for column in self.columns.values())])
        return values[[float(f"{value:.3g}") != value for value in values]]

    def is_rare(self, label: str, name: object = None) -> bool:
        """Whether a label stands for few rows, as a level of the column named or of any."""
        if (column := self.columns.get(str(name))) is not None:
            return label in column.rare
        return label in self._rare_everywhere

    def discloses(self, text: str) -> bool:
        """Whether a text names a rare level, or a column together with one of its extremes."""
        pieces = set(_pieces(text))
        if any(
            len(piece) > 3 and not piece.isdecimal() for piece in pieces & self._rare_everywhere
        ):
            return True
        for column in self.columns.values():
            if column.name not in text:
                continue
            # A coefficient is named by its column and its level, with nothing between.
            tails = {
                p for rest in text.split(column.name)[1:] for p in _pieces(rest.lstrip(")"), 1)
            }
            if not column.rare.isdisjoint(tails) or (
                column.name in pieces and _quotes(column, text, pieces)
            ):
                return True
        return False

    def is_thin_term(self, term: str) -> bool:
        thin = [
            name
            for name, c in self.columns.items()
            if name in self._features and c.contrasts_with_few
        ]
        if term == "(Intercept)":
            return any(self.columns[name].feature.is_category for name in thin)
        parts = [part.removeprefix("factor(") for part in term.split(":")]
        owners = (
            max((n for n in self._features if part.startswith(n)), key=len, default="")
            for part in parts
        )
        return any(owner in thin for owner in owners)

    @cached_property
    def _features(self) -> set[str]:
        return {name for rows in self._each for name in rows.schema.names}


def _quotes(column: Column, text: str, pieces: set[str]) -> bool:
    if not column.rare.isdisjoint(pieces):
        return True
    for found in _NUMBER.finditer(text):
        value, half = float(found[0].replace(",", "")), 0.5 * 10.0 ** -len(found[1] or "")
        is_outside = not column.range[0] - half <= value <= column.range[1] + half
        if is_outside and np.any(abs(column.extremes - value) <= half):
            return True
    return False


def _pieces(text: str, starts: int | None = None) -> Iterator[str]:
    """Every run of whole words, or those that begin at the first few places."""
    edges = [edge.start() for edge in _WORD_EDGES.finditer(text)]
    yield text
    for at, start in enumerate(edges[:starts]):
        for stop in edges[at + 1 :]:
            if stop - start > _LONGEST_LABEL:
                break
            yield text[start:stop]
