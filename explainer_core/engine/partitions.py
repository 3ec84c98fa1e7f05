"""A Dask DataFrame as parts that methods add up, with one seeded pool drawn across them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import BadCell, ExplainerError
from explainer_core.base.runner import run_tasks
from explainer_core.data.feature import UnseenLevel, WrongKind
from explainer_core.data.rows import Rows
from explainer_core.models.gaps import gap_notes, readable
from explainer_core.models.model import FittedModel

POOL_ROWS = 50_000
_READING = "Reading partitions"


@attrs.frozen(eq=False)
class Partitions:
    model: FittedModel
    #: Dask's delayed partitions, without the empty ones.
    parts: list[Any]
    n_rows: int
    #: Rows drawn evenly from the whole table. Grids and permuted values come from here, since a
    #: partition of sorted data shows only a slice of a feature.
    pool: Rows
    notes: tuple[str, ...]

    @classmethod
    def of(cls, model: FittedModel, table: Any) -> Partitions:
        schema = model.schema
        wanted = {*schema.positions, *schema.target_columns, schema.weights, schema.group_by}
        parts = table[[name for name in table.columns if str(name) in wanted]].to_delayed()
        surveys = list(_surveyed(model, parts))
        model = model.covering(pd.concat([survey.fresh for survey in surveys]))
        sizes = np.array([survey.n_usable for survey in surveys])
        n_rows = int(sizes.sum())
        if not n_rows:
            raise ExplainerError("The data hold no row that the model can predict. Give others.")
        parts = [part for part, size in zip(parts, sizes, strict=True) if size]
        pool = _pool(model, parts, sizes[sizes > 0])
        notes = gap_notes(sum(survey.n_given for survey in surveys) - n_rows)
        if any(survey.is_blanked for survey in surveys):
            notes = ("Levels that the model has not seen count as gaps.", *notes)
        return cls(model, parts, n_rows, pool, notes)

    def each[T](self, job: Callable[[Rows, int], T], weighted: bool) -> Iterator[T]:
        job = job if weighted else partial(_unweighted, job)
        return _over(job, self.model, self.parts, range(len(self.parts)))


class _Survey(NamedTuple):
    """What one partition holds."""

    n_usable: int
    n_given: int
    #: Whether a level became a gap.
    is_blanked: bool
    #: A row with each level that is new to the model.
    fresh: pd.DataFrame


def _pool(model: FittedModel, parts: list[Any], sizes: np.ndarray) -> Rows:
    n_rows, starts = int(sizes.sum()), np.cumsum([0, *sizes[:-1]])
    rng = np.random.default_rng(model.seed)
    drawn = np.sort(rng.choice(n_rows, min(n_rows, POOL_ROWS), replace=False))
    pieces = np.split(drawn, np.searchsorted(drawn, starts[1:]))
    picks = [piece - start for piece, start in zip(pieces, starts, strict=True)]
    return Rows.encode(model.schema, pd.concat(_over(_pick, model, parts, picks)))


def _over[Extra, T](
    job: Callable[[Rows, Extra], T], model: FittedModel, parts: list[Any], extras: Iterable[Extra]
) -> Iterator[T]:
    return run_tasks(partial(_on_part, job, model), zip(parts, extras, strict=True), _READING)


def _on_part[Extra, T](
    job: Callable[[Rows, Extra], T], model: FittedModel, task: tuple[Any, Extra]
) -> T:
    part, extra = task
    return job(readable(model, _read(part))[1], extra)


def _read(part: Any) -> pd.DataFrame:
    # On a cluster Dask has already put the partition itself here.
    return part if isinstance(part, pd.DataFrame) else part.compute()


def _survey(model: FittedModel, task: tuple[Any]) -> _Survey | BadCell:
    frame = _read(task[0])
    try:
        wider, given, _ = readable(model, frame)
        if wider.schema.has_target(given.source):
            with suppress(UnseenLevel, WrongKind):
                _ = given.target
    except BadCell as error:
        return error
    firsts: set[int] = set()
    for at, (old, new) in enumerate(zip(model.schema.features, wider.schema.features, strict=True)):
        if len(new.levels) > len(old.levels):
            firsts.update(np.unique(given.X[:, at], return_index=True)[1])
    is_blanked = wider.schema.including(frame) != wider.schema
    return _Survey(len(given), len(frame), is_blanked, given.frame.iloc[sorted(firsts)])


def _pick(rows: Rows, chosen: np.ndarray) -> pd.DataFrame:
    return rows.take(chosen).frame


def _unweighted[T](job: Callable[[Rows, int], T], rows: Rows, number: int) -> T:
    return job(attrs.evolve(rows, weights=None), number)


def _surveyed(model: FittedModel, parts: list[Any]) -> Iterator[_Survey]:
    before = 0
    for outcome in run_tasks(partial(_survey, model), zip(parts), _READING):
        if isinstance(outcome, BadCell):
            raise outcome.after(before)
        before += outcome.n_given
        yield outcome
