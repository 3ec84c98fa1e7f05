"""Brings values of extreme size within reach of libraries that work in float32."""

import numpy as np


def conditioning(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `shift` and `scale` of each column, such that `(values - shift) / scale` is safe.

    Tree libraries round to float32 and take tiny differences for ties, so a column near 1e-12, or
    one that varies by units around 1e12, would look constant. Ordinary columns get 0 and 1.
    """
    columns = values.reshape(len(values), -1)
    shift, scale = np.zeros(columns.shape[1]), np.ones(columns.shape[1])
    for at, column in enumerate(columns.T):
        seen = column[:: max(1, len(column) // 10_000)]
        seen = np.unique(seen[~np.isnan(seen)])
        if len(seen) < 2:
            seen = np.unique(column[~np.isnan(column)])
        if len(seen) < 2:
            continue
        low, centre, high = np.quantile(seen, [0.1, 0.5, 0.9])
        spread = high - low
        if abs(centre) > 1e3 * spread:
            shift[at] = centre
        if not 1e-2 <= spread <= 1e8:
            scale[at] = 2.0 ** np.round(np.log2(spread))
    return shift.reshape(values.shape[1:]), scale.reshape(values.shape[1:])
