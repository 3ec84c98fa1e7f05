"""Every seeded division of rows: folds, holdouts, subsamples and resamples."""

import attrs
import numpy as np

_LEFT_OUT_OF_A_SUBSAMPLE = 1 / 3


@attrs.frozen(eq=False)
class Validation:
    """How some rows are divided. Get it from `rows.validation`."""

    n_rows: int
    #: Each row's class, if folds and holdouts are to keep the classes' shares.
    strata: np.ndarray | None = None

    def take(self, which: np.ndarray) -> "Validation":
        """That of the rows picked by positions or a mask."""
        count = int(which.sum()) if which.dtype == bool else len(which)
        return Validation(count, None if self.strata is None else self.strata[which])

    def folds(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Each row's fold, from 0 to `count` - 1."""
        fold = np.empty(self.n_rows, dtype=np.intp)
        fold[self._spread_order(rng)] = np.arange(self.n_rows) % count
        return fold

    @property
    def most_folds(self) -> int:
        """How many folds can each hold every class."""
        return (
            self.n_rows if self.strata is None else int(np.bincount(self.strata, minlength=2).min())
        )

    def holdout(self, share: float, rng: np.random.Generator) -> np.ndarray:
        """A mask of about `share` of the rows. At least one row of every class stays outside it."""
        order = self._spread_order(rng)
        chosen = np.diff(np.floor(np.arange(self.n_rows + 1) * share + 0.5)) > 0
        if self.strata is not None:
            classes = self.strata[order]
            chosen &= np.bincount(classes, weights=~chosen)[classes] > 0
        mask = np.zeros(self.n_rows, dtype=bool)
        mask[order] = chosen
        return mask

    def subsample(self, rng: np.random.Generator) -> np.ndarray:
        """A mask of two thirds of the rows. None has a copy, as it would in a bootstrap."""
        return ~self.holdout(_LEFT_OUT_OF_A_SUBSAMPLE, rng)

    def subsample_se(self, sd: np.ndarray) -> np.ndarray:
        """The delete-d jackknife: subsamples overlap, so they vary less than new samples would."""
        return sd * np.sqrt((1 - _LEFT_OUT_OF_A_SUBSAMPLE) / _LEFT_OUT_OF_A_SUBSAMPLE)

    def halves(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The positions of two halves, drawn with no regard to class."""
        order = rng.permutation(self.n_rows)
        return order[: self.n_rows // 2], order[self.n_rows // 2 :]

    def bootstrap(self, rng: np.random.Generator) -> np.ndarray:
        """The positions of as many rows, drawn with replacement."""
        return rng.integers(self.n_rows, size=self.n_rows)

    def _spread_order(self, rng: np.random.Generator) -> np.ndarray:
        """Row positions in a random order, class by class."""
        order = rng.permutation(self.n_rows)
        return (
            order if self.strata is None else order[np.argsort(self.strata[order], kind="stable")]
        )

    def bag(self, size: int, rng: np.random.RandomState) -> np.ndarray:
        """How often each row is among `size` drawn evenly, just as scikit-learn draws a tree's."""
        return np.bincount(rng.randint(0, self.n_rows, size), minlength=self.n_rows)
