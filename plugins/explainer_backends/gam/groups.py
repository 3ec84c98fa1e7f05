"""Random effects: a coefficient for each group, all shrunk towards zero alike."""

from collections.abc import Sequence

import attrs
import numpy as np

from explainer_core import Rows
from explainer_core.data import Feature
from explainer_core.linear import Smooth, category_of, values_of


@attrs.frozen(eq=False)
class Groups:
    """The indicator of each combination of levels that the fit saw, times any numbers."""

    #: For each argument its feature, or None for a number.
    categories: tuple[Feature | None, ...]
    #: The arguments that only repeat what another says, as a school does beside a unique class.
    outer: frozenset[int]
    keys: np.ndarray
    #: Groups × functions, once the indicators have been mixed.
    weights: np.ndarray | None = None

    @classmethod
    def of(cls, smooth: Smooth, rows: Rows) -> Groups:
        categories = tuple(category_of(part, rows.schema) for part in smooth.arguments)
        names = {at: feature.name for at, feature in enumerate(categories) if feature}
        outer: frozenset[int] = frozenset()
        if len(names) > 1:
            # Judged on the table as given, so that a refit on shuffled rows gains no groups.
            cells = rows.source[list(dict.fromkeys(names.values()))].dropna().drop_duplicates()
            if inner := [at for at, name in names.items() if cells[name].is_unique]:
                outer = frozenset(names) - {inner[-1]}
        arguments = [values_of(part, rows.schema, rows.X) for part in smooth.arguments]
        empty = cls(categories, outer, np.zeros(0))
        return attrs.evolve(empty, keys=np.unique(empty._keyed(arguments)[0]))

    @property
    def count(self) -> int:
        return len(self.keys) if self.weights is None else self.weights.shape[1]

    def entries(self, *arguments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's group and its value there. A row of a new group has the value zero."""
        keys, values = self._keyed(arguments)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return places, values * (self.keys[places] == keys)

    def __call__(self, *arguments: np.ndarray) -> np.ndarray:
        places, values = self.entries(*arguments)
        if self.weights is not None:
            return self.weights[places] * values[:, None]
        matrix = np.zeros((len(places), self.count))
        matrix[np.arange(len(places)), places] = values
        return matrix

    def mixed(self, weights: np.ndarray) -> Groups:
        if self.weights is not None:
            weights = self.weights @ weights
        return attrs.evolve(self, weights=weights)

    @property
    def names(self) -> tuple[str, ...]:
        features = [f for at, f in enumerate(self.categories) if f and at not in self.outer]
        codes = np.unravel_index(self.keys, [len(feature.levels) for feature in features])
        labels = [np.array(f.labels)[own] for f, own in zip(features, codes, strict=True)]
        return tuple(map(":".join, zip(*labels, strict=True)))

    def _keyed(self, arguments: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        keys, values = np.zeros(len(arguments[0]), np.int64), np.ones(len(arguments[0]))
        for at, (feature, x) in enumerate(zip(self.categories, arguments, strict=True)):
            if feature is None:
                values = values * x
            elif at not in self.outer:
                keys = keys * len(feature.levels) + x.astype(np.int64)
                values = values * (x < len(feature.levels))
        return keys, values
