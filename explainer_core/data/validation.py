"""Every seeded division of rows, and every standard error: by row, by group or in time order."""

from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd
from scipy import special

from explainer_core.data.intervals import margin
from explainer_core.data.weighted import Weights, relative

_LEFT_OUT_OF_A_SUBSAMPLE = 1 / 3
#: Rows near in time are alike, so they are drawn in this many stretches, if there are dates enough.
_STRETCHES, _FEWEST_STRETCHES = 24, 8
#: The share of the rows, the earliest, that time order only ever fits on.
_NEVER_SCORED = 0.5


class Split(NamedTuple):
    """Masks of the rows to fit on, and of the rows to score."""

    fitted: np.ndarray
    scored: np.ndarray


class Mean(NamedTuple):
    """Means with their standard errors, and the degrees of freedom of those."""

    estimate: np.ndarray
    se: np.ndarray
    df: float

    def margin(self, level: float = 0.95) -> np.ndarray:
        return margin(self.se, level, max(self.df, 1))

    def p_above(self, floor: Any = 0.0) -> np.ndarray:
        """The one-sided p-value for a true mean of no more than `floor`."""
        with np.errstate(invalid="ignore", divide="ignore"):
            t = np.nan_to_num((self.estimate - floor) / self.se, nan=-np.inf)
        return special.stdtr(self.df, -t) if self.df >= 1 else np.ones_like(t)


@attrs.frozen(eq=False, slots=False)
class Validation:
    """How some rows are divided. Get it from `rows.validation`."""

    n_rows: int
    #: Each row's class, if folds and holdouts are to keep the classes' shares.
    strata: np.ndarray | None = None
    #: Rows with the same number stay together.
    groups: np.ndarray | None = None
    #: Rows are scored by a fit to rows with a smaller one.
    times: np.ndarray | None = None

    def take(self, which: np.ndarray) -> Validation:
        """That of the rows picked by positions or a mask."""
        count = int(which.sum()) if which.dtype == bool else len(which)
        parts = (self.strata, self.groups, self.times)
        return Validation(count, *(None if part is None else part[which] for part in parts))

    @cached_property
    def units(self) -> np.ndarray | None:
        """Each row's group or stretch of time, counted from 0. None if every row stands alone."""
        if self.groups is not None:
            return pd.factorize(self.groups)[0]
        if self.times is None:
            return None
        stretches = pd.factorize((self._share_before * _STRETCHES).astype(np.intp))[0]
        return stretches if stretches.max() + 1 >= _FEWEST_STRETCHES else None

    @property
    def n_units(self) -> int:
        return self._of_units.n_rows

    def folds(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Each row's fold, from 0 to `count` - 1. Only `splits` keeps to time order."""
        if self.units is not None:
            return self._of_units.folds(count, rng)[self.units]
        fold = np.empty(self.n_rows, dtype=np.intp)
        fold[self._spread_order(rng)] = np.arange(self.n_rows) % count
        return fold

    def splits(self, count: int, rng: np.random.Generator) -> list[Split]:
        """Up to `count` turns of cross-validation, in which no row is scored twice."""
        if self.times is None or self.groups is not None:
            fold = self.folds(count, rng)
            splits = [Split(fold != at, fold == at) for at in range(count)]
        else:
            splits = [Split(*np.ones((2, self.n_rows), dtype=bool))] * count
        if self.times is not None:
            later = (self._share_before - _NEVER_SCORED) / (1 - _NEVER_SCORED)
            period = np.floor(later * count)
            period[self.times == self.times.max()] = count - 1
            splits = [
                Split(split.fitted & (period < at), split.scored & (period == at))
                for at, split in enumerate(splits)
            ]
        return [split for split in splits if split.fitted.any() and split.scored.any()]

    @property
    def most_folds(self) -> int:
        """How many folds can each hold every class."""
        if self.strata is None:
            return self.n_units
        units = np.arange(self.n_rows) if self.units is None else self.units
        classes = range(max(self.strata.max() + 1, 2))
        return min(len(np.unique(units[self.strata == at])) for at in classes)

    def holdout(self, share: float, rng: np.random.Generator) -> np.ndarray:
        """A mask of about `share` of the rows: the latest, or else some that leave every class."""
        if self.times is None or not share:
            return self._drawn(share, rng)
        is_latest = (self.times == self.times.max()) & (self._share_before > 0)
        return (self._share_before >= 1 - share) | is_latest

    def sample(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """The positions of about `most` rows at most, from all classes, groups and times."""
        if self.n_rows <= most:
            return np.arange(self.n_rows)
        return np.flatnonzero(Validation(self.n_rows, self.strata)._drawn(most / self.n_rows, rng))

    def subsample(self, rng: np.random.Generator) -> np.ndarray:
        """A mask of two thirds of the rows. None has a copy, as it would in a bootstrap."""
        return ~self._drawn(_LEFT_OUT_OF_A_SUBSAMPLE, rng)

    def subsample_se(self, sd: np.ndarray) -> np.ndarray:
        """The delete-d jackknife: subsamples overlap, so they vary less than new samples would."""
        return sd * np.sqrt((1 - _LEFT_OUT_OF_A_SUBSAMPLE) / _LEFT_OUT_OF_A_SUBSAMPLE)

    def halves(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The positions of two halves, drawn with no regard to class. The second is the later."""
        if self.times is None and self.units is None:
            order = rng.permutation(self.n_rows)
            return order[: self.n_rows // 2], order[self.n_rows // 2 :]
        second = attrs.evolve(self, strata=None).holdout(0.5, rng)
        return np.flatnonzero(~second), np.flatnonzero(second)

    def bootstrap(self, rng: np.random.Generator) -> np.ndarray:
        """The positions of about as many rows, drawn with replacement."""
        drawn = rng.integers(self.n_units, size=self.n_units)
        if self.units is None:
            return drawn
        return np.arange(self.n_rows).repeat(np.bincount(drawn, minlength=self.n_units)[self.units])

    def bag(self, size: int, rng: np.random.RandomState) -> np.ndarray:
        """How often each row is among `size` drawn evenly, just as scikit-learn draws a tree's."""
        if self.units is not None:
            count = max(round(size * self.n_units / self.n_rows), 1)
            return self._of_units.bag(count, rng)[self.units]
        return np.bincount(rng.randint(0, self.n_rows, size), minlength=self.n_rows)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Rows × columns added up within each unit, so that the lines are independent."""
        if self.units is None:
            return values
        return np.column_stack([np.bincount(self.units, column) for column in values.T])

    def mean(self, values: np.ndarray, weights: Weights = None) -> Mean:
        """Of each column of rows × columns, with errors that allow for groups and time."""
        weights = relative(weights, self.n_rows)[:, None]
        estimate = (weights * values).mean(axis=0)
        count = int(np.count_nonzero(self.totals(weights)))
        squares = (self.totals(weights * (values - estimate)) ** 2).sum(axis=0)
        se = np.sqrt(squares * count / (count - 1)) if count > 1 else squares + np.nan
        return Mean(estimate, se / self.n_rows, count - 1)

    @cached_property
    def _share_before(self) -> np.ndarray:
        """For each row, the share of the rows that are strictly earlier."""
        assert self.times is not None
        return np.searchsorted(np.sort(self.times), self.times) / self.n_rows

    @cached_property
    def _of_units(self) -> Validation:
        """With a row for each unit, whose class is the rarest that it holds."""
        if self.units is None:
            return Validation(self.n_rows, self.strata)
        count = int(self.units.max(initial=-1)) + 1
        if self.strata is None:
            return Validation(count)
        order = np.argsort(-np.bincount(self.strata)[self.strata], kind="stable")
        strata = np.empty(count, dtype=np.intp)
        strata[self.units[order]] = self.strata[order]
        return Validation(count, strata)

    def _drawn(self, share: float, rng: np.random.Generator) -> np.ndarray:
        if self.units is not None:
            share = max(share, 1 / self.n_units) if share else 0
            return self._of_units._drawn(share, rng)[self.units]
        order = self._spread_order(rng)
        chosen = np.diff(np.floor(np.arange(self.n_rows + 1) * share + 0.5)) > 0
        if self.strata is not None:
            classes = self.strata[order]
            chosen &= np.bincount(classes, weights=~chosen)[classes] > 0
        mask = np.zeros(self.n_rows, dtype=bool)
        mask[order] = chosen
        return mask

    def _spread_order(self, rng: np.random.Generator) -> np.ndarray:
        """Row positions in a random order, class by class."""
        order = rng.permutation(self.n_rows)
        if self.strata is None:
            return order
        return order[np.argsort(self.strata[order], kind="stable")]
