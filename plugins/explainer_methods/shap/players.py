"""Who shares out a prediction: the features, or groups of them."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from explainer_core.data import Schema


@attrs.frozen(eq=False)
class Players:
    """The named players come first. Each column that only an offset uses is one more."""

    names: list[str]
    #: The player of each column of the encoded matrix.
    of_column: np.ndarray

    @classmethod
    def of(cls, schema: Schema, feature_groups: Mapping[str, Sequence[str]] | None) -> Players:
        groups = schema.groups(feature_groups)
        of_column = np.arange(len(schema.columns)) - len(schema.features) + len(groups)
        for player, members in enumerate(groups.values()):
            of_column[members] = player
        return cls(list(groups), of_column)

    def __len__(self) -> int:
        return int(self.of_column.max()) + 1

    @property
    def is_group(self) -> np.ndarray:
        """For each player, whether it has several columns."""
        return np.bincount(self.of_column) > 1

    @property
    def first_columns(self) -> np.ndarray:
        return np.unique(self.of_column, return_index=True)[1][: len(self.names)]
