"""Whether a forest's out-of-bag rows stand for all its rows."""

import numpy as np
from scipy import special

from explainer_core.data.rows import Rows

UNEVEN = (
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
