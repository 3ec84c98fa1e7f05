"""The columns that the trees are grown on."""

import attrs
import numpy as np

from explainer_core import Rows
from explainer_core.data import conditioning

#: Up to this many levels, each gets a dummy. More would crowd out the other features.
MAX_DUMMIES = 12


@attrs.frozen(eq=False)
class Inputs:
    """Numbers as they are, dummies for few levels, and for many their rank by frequency.

    Levels are never ordered by the target, which would leak it into the out-of-bag error.
    """

    source: np.ndarray
    shift: np.ndarray
    scale: np.ndarray
    #: For an input made from a category, its value at each code and then at a gap.
    recoded: dict[int, np.ndarray]

    @classmethod
    def of(cls, rows: Rows) -> "Inputs":
        source: list[int] = []
        recoded = {}
        for at, feature in enumerate(rows.schema.features):
            count = len(feature.levels)
            if feature.is_ordered or count <= 2:
                source.append(at)
                continue
            if count <= MAX_DUMMIES:
                tables = list(np.eye(count))
            else:
                codes = rows.X[~np.isnan(rows.X[:, at]), at].astype(np.intp)
                sizes = np.bincount(codes, minlength=count)
                tables = [np.argsort(np.argsort(-sizes, kind="stable")).astype(float)]
            for table in tables:
                recoded[len(source)] = np.append(table, np.nan)
                source.append(at)
        shift, scale = conditioning(rows.X)
        return cls(np.array(source), shift[source], scale[source], recoded)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        # By column, since growing a tree reads one column at a time.
        Z = np.empty((len(X), len(self.source)), dtype=np.float32, order="F")
        for start in range(0, len(X), 65_536):
            block = X[start : start + 65_536].take(self.source, axis=1)
            inputs = (block - self.shift) / self.scale
            for at, table in self.recoded.items():
                inputs[:, at] = table[np.nan_to_num(block[:, at], nan=-1).astype(np.intp)]
            limit = np.finfo(np.float32).max
            Z[start : start + 65_536] = np.clip(inputs, -limit, limit)
        return Z
