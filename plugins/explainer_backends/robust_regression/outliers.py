"""Finds the rows that lie absurdly far from a median regression.

Left in, a few of them drive ν below 1, and the line then follows the tightest clump of the rest.
"""

import numpy as np

#: How many MADs from the median regression a row may lie.
MOST_MADS = 10
#: As in R's `mad`, this makes the MAD of normal errors their sd.
_AS_SD = 1.4826
_MAX_STEPS = 100


def gross_outliers(matrix: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A mask of those rows. It is empty where the rows give no scale to judge by."""
    n_rows, n_columns = matrix.shape
    none = np.zeros(n_rows, dtype=bool)
    if n_rows < 2 * n_columns + 4:
        return none
    root = np.sqrt(weights)
    matrix, y = matrix * root[:, None], (y - np.median(y)) * root
    distances = _median_distances(matrix, y)
    order = np.argsort(distances, kind="stable")
    nearest = order[: (n_rows + n_columns) // 2 + 1]
    left = y[nearest] - matrix[nearest] @ np.linalg.lstsq(matrix[nearest], y[nearest])[0]
    if np.abs(left).max() <= 1e-9 * np.abs(y[nearest]).max():
        return none  # Most rows fit exactly, so every other row would count as an outlier.
    # A median regression passes through as many rows as it has coefficients.
    return distances > MOST_MADS * _AS_SD * np.median(distances[order[n_columns:]])


def _median_distances(matrix: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The absolute residuals of least absolute deviations, by reweighted least squares."""
    residuals = y
    for _ in range(_MAX_STEPS):
        sizes = np.abs(residuals)
        typical = np.median(sizes) or sizes.mean() or 1.0
        weighted = matrix * (typical / np.maximum(sizes, 1e-4 * typical))[:, None]
        move = matrix @ np.linalg.lstsq(weighted.T @ matrix, residuals @ weighted)[0]
        residuals = residuals - move
        if np.abs(move).max() < 1e-4 * typical:
            break
    return np.abs(residuals)
