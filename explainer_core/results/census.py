"""What in a table is held by too few rows to be published."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import ExplainerError
from explainer_core.data.feature import MISSING, Feature, label_of
from explainer_core.data.rows import Rows
from explainer_core.data.survival.follow_up import FollowUp

#: Nothing on a public page rests on fewer rows than this.
FEWEST_ROWS = 5
_WORD_EDGES = re.compile(r"(?<!\w)|(?!\w)")
_LONGEST_LABEL = 120
#: What stands before a number that is given as a column's value.
_AS_A_VALUE = re.compile(
    r"([=≤≥<>\[]|\b(from|to|at|is|above|below|over|under|between|and|in \()|\d,) ?$"
)
#: A number with no more distinct values is crossed with another column as a category is.
_FEW_VALUES = 10
#: A number in a sentence, unless it is a percentage or counts something.
_NUMBER = re.compile(
    r"(?<![\w.])-?\d(?:,\d{3}|\d)*(?:\.(\d+))?"
    r"(?![\d.,]*%|\w|[.,]\d| (?:of|rows?|features?|levels?|more)\b)"
)


@attrs.frozen(eq=False, slots=False)
class Column:
    """One column, in each set of rows that a result may rest on."""

    name: str
    feature: Feature
    views: Sequence[pd.Series]
    #: Its values in the cells of few rows that the model's crossed terms single out.
    in_thin_cells: set[str] = attrs.Factory(set)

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
            days = {self.feature.describe(time)[:10] for time in self.extremes}
            usual = {self.feature.describe(end)[:10] for end in self.range if np.isfinite(end)}
            return levels | ({*days, *map(self.feature.describe, self.extremes)} - usual)
        return levels | (self.in_thin_cells if self.feature.is_category else set())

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
        return _holding(self.values, points)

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
        for other in self._sorted[1:]:
            held = np.where(held > 0, held, _holding(other, points))
        return np.where((held > 0) & (held < FEWEST_ROWS), rounded, points)

    @cached_property
    def contrasts_with_few(self) -> bool:
        """Whether its baseline level, or all but one of its values, is held by only a few rows."""
        if self.in_thin_cells:
            return True
        if self.feature.is_category:
            return any(label in self.rare for label in self.feature.labels[:1])
        return (
            not len(self.values)
            or len(self.values) - self.holding(np.median(self.values)) < FEWEST_ROWS
        )

    def is_extreme(self, value: float) -> bool:
        """Whether it lies beyond the fifth value from an end, of all the rows or of those given."""
        return not self.range[0] <= value <= self.range[1] or any(
            value in own and min(np.sum(own <= value), np.sum(own >= value)) < FEWEST_ROWS
            for own in self._sorted[1:]
        )

    @cached_property
    def singles_out_few(self) -> bool:
        """Whether all but a few rows are alike, so that its mean or any contrast is about those."""
        counts = self.views[0].value_counts(dropna=False)
        return (
            len(self.views[0]) >= 2 * FEWEST_ROWS and 0 < counts.sum() - counts.max() < FEWEST_ROWS
        )


class Census:
    """Counts are made when they are first needed, which is only for a public result."""

    def __init__(
        self, each: Iterable[Rows | None] = (), terms: Callable[[], Iterable[str]] = tuple
    ) -> None:
        """`terms` names the model's coefficients."""
        self._terms = terms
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
        for names in {self._owners(term) for term in self._terms() if ":" in term}:
            crossed = [columns[name] for name in names if name in columns]
            for cell in _thin_cells(crossed):
                for column, label in zip(_discrete(crossed), cell, strict=True):
                    column.in_thin_cells.add(label)
        return columns

    def thin_cells(self, *names: object) -> set[tuple[str, ...]]:
        """The combinations of these columns' values that only a few rows have."""
        columns = [self.columns[name] for name in map(str, names) if name in self.columns]
        return _thin_cells(columns) if len(_discrete(columns)) == len(names) else set()

    @property
    def is_of_few(self) -> bool:
        """Whether all that a model can learn rests on a few rows, as with a very rare outcome."""
        targets = (self.columns.get(rows.schema.target.name) for rows in self._each[:1])
        return any(target and target.singles_out_few for target in targets) or any(
            rows.schema.task.is_timed and FollowUp.of(rows.target).events.sum() < FEWEST_ROWS
            for rows in self._each[:1]
        )

    def singles_out_few(self, name: object) -> bool:
        column = self.columns.get(str(name))
        return column is not None and column.singles_out_few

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
    def _telling_labels(self) -> set[str]:
        """What gives a few rows away wherever it stands in a sentence."""
        targets = {rows.schema.target.name for rows in self._each}

        def rare_in(names: set[str]) -> set[str]:
            return set().union(*(self.columns[name].rare for name in names & {*self.columns}))

        # Free text that the model does not use holds ordinary words, which tell nothing.
        used, classes = self.inferred | rare_in(self._features), rare_in(targets)
        return {name for name in self._features if self.singles_out_few(name)} | {
            label
            for label in self._rare_everywhere
            if not label.isdecimal()
            and (label in classes or len(label) > 3)
            and (label in used or label in classes or not (label.isalpha() and label.islower()))
        }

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
        if not pieces.isdisjoint(self._telling_labels):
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
            return any(
                self.columns[n].feature.is_category or self.columns[n].in_thin_cells for n in thin
            )
        return any(owner in thin for owner in self._owners(term))

    def _owners(self, term: str) -> tuple[str, ...]:
        """The feature behind each part of a coefficient's name."""
        parts = (re.sub(r"""^(factor\(|C\()?(Q\(["'])?""", "", part) for part in term.split(":"))
        return tuple(
            max((n for n in self._features if part.startswith(n)), key=len, default="")
            for part in parts
        )

    @cached_property
    def _features(self) -> set[str]:
        return {name for rows in self._each for name in rows.schema.names}


def _quotes(column: Column, text: str, pieces: set[str]) -> bool:
    if not column.rare.isdisjoint(pieces):
        return True
    for found in _NUMBER.finditer(text):
        value, half = float(found[0].replace(",", "")), 0.5 * 10.0 ** -len(found[1] or "")
        # A short figure, such as a correlation, may equal a rounded extreme by chance.
        digits = re.sub(r"\D", "", found[0]).strip("0")
        if found[0] in ("0", "1") or (
            len(digits) < 4 and not _AS_A_VALUE.search(text, 0, found.start())
        ):
            continue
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


def _holding(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.searchsorted(values, points, "right") - np.searchsorted(values, points)


def _discrete(columns: Sequence[Column]) -> list[Column]:
    return [c for c in columns if c.feature.is_category or c.views[0].nunique() <= _FEW_VALUES]


def _thin_cells(columns: Sequence[Column]) -> set[tuple[str, ...]]:
    if len(columns := _discrete(columns)) < 2:
        return set()
    labels = (
        c.views[0].astype(object).map(label_of, na_action="ignore").fillna(MISSING) for c in columns
    )
    return {
        cell for cell, count in Counter(zip(*labels, strict=True)).items() if count < FEWEST_ROWS
    }
