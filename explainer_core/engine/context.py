"""What a method is given to work with."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import attrs
import numpy as np

from explainer_core.base.errors import ExplainerError, NotApplicable
from explainer_core.base.roles import GridSpec
from explainer_core.data.grids import MAX_LEVELS, default_grid, typical_row
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Schema
from explainer_core.data.weighted import Weights
from explainer_core.engine.honest_rows import honest_scoring
from explainer_core.engine.picking import Picked, pick
from explainer_core.models.capabilities import OUT_OF_BAG
from explainer_core.models.model import FittedModel
from explainer_core.models.scoring import Scoring, check_scorable
from explainer_core.models.skill import has_skill
from explainer_core.plugin.specs import JUDGED_ROWS
from explainer_core.results.explanation import Result

if TYPE_CHECKING:
    from explainer_core.engine.study import Study

MAX_GRID = 10_000


def check_grid(spec: GridSpec | None) -> None:
    if isinstance(spec, Mapping):
        for name, values in spec.items():
            if not 0 < len(values) <= MAX_GRID:
                raise ExplainerError(f"Give {name!r} 1 to {MAX_GRID:,} grid values.")
    elif spec is not None and not 2 <= spec <= MAX_GRID:
        raise ExplainerError(f"grid must be from 2 to {MAX_GRID:,} points, not {spec:,}.")


@attrs.define(eq=False, repr=False, slots=False)
class Context:
    """One request's view of a study: the model, its rows, randomness and other results."""

    _study: Study
    seed: int
    notes: list[str] = attrs.field(factory=list)
    #: How many rows the result rests on, where that is not all of them.
    rows_used: int | None = None
    #: False gives plain means: no row that the context hands out then has a weight.
    weighted: bool = True

    @property
    def model(self) -> FittedModel:
        return self._study.model

    @property
    def schema(self) -> Schema:
        return self.model.schema

    @cached_property
    def rows(self) -> Rows:
        """The rows to explain on. For a Dask table, a seeded pool drawn across its partitions."""
        return self._as_asked(self._study.rows)

    @property
    def own_rows(self) -> Rows:
        """The rows that the model was made with."""
        return self._as_asked(self.model.rows)

    @property
    def has_own_rows(self) -> bool:
        return self._study.rows is self.model.rows

    def _as_asked(self, rows: Rows) -> Rows:
        return rows if self.weighted else attrs.evolve(rows, weights=None)

    @property
    def is_report(self) -> bool:
        """Whether this is for a report, where the leading features are the tested drivers."""
        return self._study.is_tested

    @property
    def is_partitioned(self) -> bool:
        return self._study.partitions is not None

    @property
    def out_of_bag(self) -> np.ndarray | None:
        """The trees × rows mask, if the model has one that can score these, its own rows."""
        is_fit = self.has_own_rows and not self._study.bag_fault and self.rows.times is None
        return self.model.get(OUT_OF_BAG) if is_fit else None

    def require_out_of_bag(self) -> np.ndarray:
        if not self.has_own_rows:
            raise NotApplicable("Only the model's own rows can be out of bag. Leave out data=.")
        if self._study.bag_fault:
            raise NotApplicable(f"{self._study.bag_fault} Leave out out_of_bag.")
        return self.model.require(OUT_OF_BAG)

    def note(self, text: str) -> None:
        """Tell the reader something about how the result was made."""
        if text not in self.notes:
            self.notes.append(text)

    def rng(self, *purpose: object) -> np.random.Generator:
        """A generator that depends only on the request's seed and the purpose named."""
        return np.random.default_rng([self.seed, zlib.crc32(repr(purpose).encode())])

    def sample(self, count: int, max_rows: int | None) -> np.ndarray:
        """The sorted positions of at most `max_rows` of `count` rows. A real sample is noted."""
        if max_rows is None or count <= max_rows:
            return np.arange(count)
        self.note(f"Computed on a random sample of {max_rows:,} of the {count:,} rows.")
        self.rows_used = max_rows
        return np.sort(self.rng("rows").choice(count, max_rows, replace=False))

    def sampled_rows(self, max_rows: int | None) -> Rows:
        chosen = self.sample(len(self.rows), max_rows)
        return self.rows if len(chosen) == len(self.rows) else self.rows.take(chosen)

    def picked(self, rows: Any) -> Picked:
        """The `rows` that a `RowChoice` means, their `labels`, and a `model` that can take them."""
        picked = pick(self, rows)
        self.rows_used = len(picked.rows)
        return picked

    def scoring(
        self, max_rows: int | None = None, out_of_bag: bool = True, cross_validate: bool = True
    ) -> Scoring:
        """Rows with a known target: out-of-bag, else held out, else cross-validated."""
        check_scorable(self.model)
        kept, key = self._study.scorings, (self.weighted, out_of_bag, cross_validate)
        if key not in kept:
            fresh = attrs.evolve(self, notes=[])
            kept[key] = honest_scoring(fresh, self._study, out_of_bag, cross_validate), fresh.notes
        scoring, notes = kept[key]
        for note in notes:
            self.note(note)
        self.rows_used = len(scoring.rows)
        chosen = self.sample(len(scoring.rows), max_rows)
        if len(chosen) == len(scoring.rows):
            return scoring
        sampled = (*key, max_rows, self.seed)
        if sampled not in kept:
            kept[sampled] = scoring.take(chosen)
        return kept[sampled]

    def has_skill(self) -> bool | None:
        """Whether it beats chance on rows that it did not see. None if there are no such rows."""
        try:
            scoring = attrs.evolve(self, notes=[]).scoring(JUDGED_ROWS)
        except NotApplicable:
            return None
        kept, key = self._study.scorings, ("skill", self.weighted, self.seed)
        if key not in kept:
            kept[key] = has_skill(scoring, scoring.predictions()) if scoring.is_honest else None
        return kept[key]

    def verdicts(self, on: Literal["features", "pairs"] = "features") -> Result | None:
        """The tested verdicts, as a result whose table has `clear`. It may take refits."""
        return self._study.verdicts(on)

    def of_model(self, model: FittedModel) -> Context:
        """The same request for another model, such as a refit, on that model's own rows."""
        study = type(self._study)(model, self._study.registry, is_tested=True)
        return Context(study, self.seed, weighted=self.weighted)

    def grid(self, position: int, spec: GridSpec | None = None) -> np.ndarray:
        """A feature's encoded grid: the user's own values exactly, or a count of quantiles.

        Default grids come from the model's own rows. Compared models, and refits, share them.
        """
        feature = self.schema.features[position]
        check_grid(spec)
        if isinstance(spec, Mapping):
            self.schema.select(spec or None)
            if feature.name in spec:
                points = feature.encode(spec[feature.name])
                if np.isnan(points).any() and not self.model.accepts_gaps:
                    raise ExplainerError(
                        f"The {self.model.label} model cannot predict a missing {feature.name!r}. "
                        "Take the gap out of the grid."
                    )
                return np.array(points)
            spec = None
        own = self.own_rows
        column, weights = np.ascontiguousarray(own.X[:, position]), own.weights
        if not self.has_own_rows:
            # The rows given may add a level or a gap.
            column, weights = np.append(column, self.rows.X[:, position]), None
        if len(feature.levels) > MAX_LEVELS:
            self.note(
                f"{feature.name} has {len(feature.levels):,} levels; the commonest {MAX_LEVELS} "
                "are evaluated. Name others in grid."
            )
        if feature.is_category:
            return default_grid(feature, column, spec, weights)
        values, weights = self.shared_column(position)
        points = default_grid(feature, values, spec, weights)
        points = points[~np.isnan(points)]
        return np.append(points, np.nan) if np.isnan(column).any() else points

    def shared_column(self, position: int) -> tuple[np.ndarray, Weights]:
        """The values and weights from which a numeric feature's grid or groups are drawn."""
        feature = self.schema.features[position]
        for rows in self._study.grid_rows:
            at = rows.schema.positions.get(feature.name)
            if at is not None and not (feature.is_category or rows.schema.columns[at].is_category):
                return rows.X[:, at], self._as_asked(rows).weights
        return np.ascontiguousarray(self.own_rows.X[:, position]), self.own_rows.weights

    def each_partition[T](self, job: Callable[[Rows, int], T], rows: Rows) -> Iterator[T]:
        """Yield `job(part, number)` for each part of the data, to be added up.

        In memory the one part is `rows`. A Dask table gives all its partitions instead.
        """
        if self._study.partitions is None:
            yield job(rows, 0)
        else:
            self.rows_used = self._study.partitions.n_rows
            yield from self._study.partitions.each(job, self.weighted)

    def explain(self, method: str, **options: Any) -> Result:
        """Another method's result on the same model and rows."""
        return self._study.explain(
            method, {"seed": self.seed, "weighted": self.weighted, **options}
        )

    def section(self, method: str) -> Result | None:
        """Another method's result as the standard report has it, or None if it is not there."""
        return self._study.section(method)

    def can_run(self, method: str) -> bool:
        return self._study.can_run(method)

    def leading_features(self, count: int) -> list[str]:
        """The names of the most important features, the first first."""
        return self._study.ranked_features()[:count]

    def typical_row(self) -> np.ndarray:
        """Medians and commonest levels, encoded. Compared models, and refits, share them."""
        row = typical_row(self.rows)
        for rows in self._study.grid_rows[:1]:
            for shared, value in zip(rows.schema.columns, typical_row(rows), strict=True):
                if (at := self.schema.positions.get(shared.name)) is None or np.isnan(value):
                    continue
                own = self.schema.columns[at]
                if shared.is_category and shared.describe(value) in own.labels:
                    row[at] = own.labels.index(shared.describe(value))
                elif not (shared.is_category or own.is_category):
                    row[at] = value
        return row

    def uses_no_rows(self, reason: str) -> None:
        """For a result that describes the fit alone. It tells a reader who gave other rows."""
        self.rows_used = len(self.model.rows)
        if not self.has_own_rows:
            self.note(f"{reason}, so the rows given as data play no part.")
