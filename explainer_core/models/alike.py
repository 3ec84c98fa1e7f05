"""Out-of-bag predictions for rows that are the same in every feature.

Only its own outcome's absence from the bags sets such a row apart from the others, which ranks
them backwards. Where many rows are alike, that would hide much of a forest's skill.
"""

import numpy as np

from explainer_core.data.keys import twins
from explainer_core.data.rows import Rows
from explainer_core.data.weighted import mean

#: A set matters from this many rows, and this share of all.
_FEWEST_ROWS, _LEAST_SHARE = 50, 0.02
_FOLDS = 5


def evened_out(rows: Rows, values: np.ndarray) -> np.ndarray:
    """Each large set's mean prediction, moved for each fold of it by what leaving that out does.

    The plain mean has seen every row, which flatters. It serves only a set that holds most rows.
    """
    found, sets = twins(np.asarray(rows.X), range(rows.X.shape[1]))
    sizes, values = np.bincount(sets), values.copy()
    is_most = 2 * sizes > len(rows)
    is_large = is_most | (sizes >= max(_FEWEST_ROWS, _LEAST_SHARE * len(rows)))
    if not is_large.any():
        return values
    truth = rows.truth
    for number in np.flatnonzero(is_large):
        alike = found[sets == number]
        moves = 0 if is_most[number] else _fold_left_out(rows.take(alike), truth[alike])
        values[alike] = values[alike].mean(axis=0) + moves
    return values.clip(0, 1) if rows.schema.task.predicts_chances else values


def _fold_left_out(rows: Rows, truth: np.ndarray) -> np.ndarray:
    """For each row, how the mean changes without its fold."""
    units = rows.validation.units
    units = np.arange(len(rows)) if units is None else units
    folds = (np.random.default_rng(0).permutation(units.max() + 1) % _FOLDS)[units]
    moves, weights = np.zeros(truth.shape), rows.case_weights
    for fold in np.unique(folds):
        if weights[others := folds != fold].any():
            moves[~others] = mean(truth[others], weights[others]) - mean(truth, weights)
    return moves
