"""Whether a forest's out-of-bag rows can score it."""

import numpy as np
from scipy import special

from explainer_core.data.rows import Rows

_UNEVEN = (
    "The trees drew some rows far more often than others, as they do under weights, so the "
    "out-of-bag rows are only a remnant."
)
#: The share of a class or of the weight that may be seldom out of bag.
_NEGLIGIBLE = 0.02
_BY_CHANCE = 1e-4


def are_even(mask: np.ndarray, rows: Rows) -> bool:
    """False if part of a class or of the weight is out of bag less often than chance explains."""
    counts = np.count_nonzero(mask, axis=0)
    most = np.floor(counts.mean() / 3)
    is_seldom, weights = counts <= most, rows.case_weights
    if not is_seldom.any():
        return True
    chance = special.bdtr(most, len(mask), counts.mean() / len(mask))
    groups = [np.ones(len(rows), dtype=bool), weights >= np.quantile(weights, 0.9)]
    if rows.y is not None:
        groups += [rows.y == code for code in range(len(rows.schema.classes))]
    return not any(
        weights[group & is_seldom].sum() > _NEGLIGIBLE * weights[group].sum()
        and special.bdtrc(np.sum(group & is_seldom) - 1, group.sum(), chance) < _BY_CHANCE
        for group in groups
    )


def bag_fault(mask: np.ndarray, rows: Rows) -> str:
    """Why the out-of-bag rows would misjudge the forest. Empty if they would not."""
    if rows.groups is not None:
        _, first, group = np.unique(rows.groups, return_index=True, return_inverse=True)
        if not np.array_equal(mask[:10], mask[:10, first[group]]):
            return (
                "The trees drew single rows, so they have seen the kin of those that they left out."
            )
        mask, rows = mask[:, first], rows.take(first)
    return "" if rows.times is not None or are_even(mask, rows) else _UNEVEN
