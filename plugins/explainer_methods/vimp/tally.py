"""What is measured, and sums of it that add up over tasks and partitions."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from explainer_core import Rows
from explainer_core.data import Loss, Schema

_BATCHES_OF_GROUPS = 256


@attrs.frozen(kw_only=True, eq=False)
class Request:
    #: The positions of the features to disturb.
    features: np.ndarray
    #: For each column, the feature with which it is disturbed: itself, or the first of its group.
    leaders: np.ndarray

    with_pairs: bool
    noise: str
    loss: Loss
    repeats: int
    seed: int

    @property
    def n_pairs(self) -> int:
        return len(self.features) * (len(self.features) - 1) // 2 * self.with_pairs

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The earlier and the later member of each pair, as places in `features`."""
        later, earlier = np.tril_indices(len(self.features) * self.with_pairs, -1)
        return earlier, later

    def add_up(self, sums: np.ndarray) -> None:
        """Turn the kernels' rows × entries × outputs of changes into totals, in place."""
        earlier, later = self.pairs()
        sums[:, 1 + len(self.features) :] += sums[:, 1 + earlier] + sums[:, 1 + later]
        sums[:, 1:] += sums[:, :1]

    @classmethod
    def of(cls, groups: Sequence[Sequence[int]], schema: Schema, **settings: Any) -> Request:
        leaders = np.arange(len(schema.columns))
        for members in groups:
            leaders[list(members)] = members[0]
        return cls(features=np.array([own[0] for own in groups]), leaders=leaders, **settings)

    @property
    def members(self) -> np.ndarray:
        """Features to disturb × columns: which go with each."""
        return self.features[:, None] == self.leaders


@attrs.frozen(eq=False)
class Tally:
    #: Moments over rows. The groups are all rows and then each class; the columns are each
    #: feature's rise in error and then the undisturbed error. Where rows belong together, it has
    #: instead their sums and their weight, in batches of whole groups.
    rises: np.ndarray
    #: Independent batches × pairs: the weighted sums of paired less additive rises.
    differences: np.ndarray
    #: The weight behind each batch.
    weights: np.ndarray

    def singles(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Groups × columns of means, standard errors and numbers of independent units."""
        sums = self.rises
        if len(sums) == _BATCHES_OF_GROUPS:
            ones = np.ones((len(sums), 1))
            each = [moments(own[:, :-1], own[:, -1], ones) for own in sums.swapaxes(0, 1)]
            sums = np.concatenate(each, axis=1)
        return mean_and_error(sums)

    @property
    def n_rows(self) -> int:
        """How many rows, or groups of them, were scored with a weight above zero."""
        return int(self.singles()[2][0, 0])

    def __add__(self, other: Tally) -> Tally:
        return Tally(
            self.rises + other.rises,
            self.differences + other.differences,
            self.weights + other.weights,
        )


def moments(totals: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Six sums × groups × columns, from units × columns of weighted values and their weights."""
    weight = weights[:, None]
    terms = (weight > 0, weight, totals, weight**2, weight * totals, totals**2)
    return np.stack(np.broadcast_arrays(*(groups.T @ term for term in terms)))


def row_moments(rows: Rows, overall: np.ndarray, in_class: np.ndarray) -> np.ndarray:
    """`Tally.rises` from rows × columns of weighted values, whose last column is the weight."""
    if rows.groups is not None:
        sums = np.zeros((_BATCHES_OF_GROUPS, 1 + len(rows.schema.classes), overall.shape[1]))
        batches = rows.groups % _BATCHES_OF_GROUPS
        np.add.at(sums, (batches, 0), overall)
        if rows.schema.classes:
            np.add.at(sums, (batches, 1 + rows.target.astype(np.intp)), in_class)
        return sums
    everyone = moments(overall[:, :-1], overall[:, -1], np.ones((len(rows), 1)))
    by_class = moments(in_class[:, :-1], in_class[:, -1], class_members(rows))
    return np.concatenate([everyone, by_class], axis=1)


def class_members(rows: Rows) -> np.ndarray:
    """Rows × classes of ones and zeros. A regression has no columns."""
    count = len(rows.schema.classes)
    return (rows.target[:, None] == np.arange(count)).astype(float)


def mean_and_error(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weighted mean, its standard error as a ratio of sums, and the number of units."""
    count, weight, total, weight_squares, products, squares = sums
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = total / weight
        spread = np.maximum(squares - 2 * mean * products + mean**2 * weight_squares, 0)
        error = np.sqrt(spread * count / (count - 1)) / weight
    return mean, np.where(count > 1, error, 0.0), count
