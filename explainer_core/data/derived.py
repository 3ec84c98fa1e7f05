"""Columns that are worked out from others, such as the log(y) on the left of a formula."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np
import pandas as pd


@attrs.frozen
class Derived:
    name: str
    sources: tuple[str, ...]
    #: From a table that has the sources to the column's values.
    compute: Callable[[pd.DataFrame], np.ndarray] = attrs.field(eq=False)


def with_derived(frame: pd.DataFrame, derived: Sequence[Derived]) -> pd.DataFrame:
    """The table with each of these columns whose sources it has."""
    made = {
        column.name: column.compute(frame)
        for column in derived
        if all(source in frame.columns for source in column.sources)
    }
    return frame.assign(**made) if made else frame
