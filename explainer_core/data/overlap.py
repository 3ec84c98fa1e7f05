"""Tells new rows from those that a model was fitted on."""

import numpy as np
import pandas as pd

from explainer_core.data.keys import row_hashes
from explainer_core.data.rows import Rows


def are_new(rows: Rows, fitted: Rows) -> bool:
    """Whether these rows share none with those of a fit, but for twins that chance explains."""
    with_target = rows.y is not None and fitted.y is not None
    new, old = _hashes(rows, with_target), _hashes(fitted, with_target)
    matched = new.isin(old).sum()
    if not matched:
        return True
    expected = old.duplicated(keep=False).mean() * len(new)
    # Measurements with many digits never meet by chance, where whole numbers now and then do.
    is_fine = any(len(pd.unique(column)) > 0.9 * len(column) for column in fitted.X[:1_000].T)
    if matched > expected + 3 * np.sqrt(expected if is_fine else expected + 1):
        return False
    if not new.index.isin(old.index).any():
        return True
    # The labels of two files overlap too, but then they seldom stand for the same values.
    same = len({*zip(new.index, new, strict=True)} & {*zip(old.index, old, strict=True)})
    by_chance = len(new) * ((old.value_counts() / len(old)) ** 2).sum() - len(new) / len(old)
    is_part = new.value_counts().sub(old.value_counts(), fill_value=0).max() <= 0
    return not is_part and same <= by_chance + 4 * np.sqrt(max(by_chance, 0))


def _hashes(rows: Rows, with_target: bool) -> pd.Series:
    """A number for each row's values, under the row's label in its table."""
    hashes = row_hashes(rows.X)
    if with_target:
        hashes = hashes ^ pd.util.hash_array(rows.target + 0.0)
    return pd.Series(hashes, rows.source.index[rows.positions])
