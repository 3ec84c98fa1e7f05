"""Whether a smooth's basis is large enough: is any pattern left in the residuals along it?"""

import numpy as np
from scipy import special

from explainer_core.linear import SmoothCheck

#: The residuals are averaged in this many bins for each function of the basis.
_FINER = 3
_NEIGHBOURS, _MOST_SEARCHED = 3, 20_000


def k_index(points: np.ndarray, residuals: np.ndarray) -> float:
    """mgcv's: the residual variance that neighbours imply, as a share of all of it."""
    one, other = _neighbours(points)
    return float(np.mean((residuals[one] - residuals[other]) ** 2) / 2 / _power(residuals))


def pattern_left(
    smooth: SmoothCheck, residuals: np.ndarray, rng: np.random.Generator
) -> tuple[float, float]:
    """The p-value of a pattern, and the share of the residuals' variance that it holds.

    Bins find a pattern a little finer than the basis, and neighbours find a much finer one.
    """
    residuals = residuals - residuals.mean()
    # Rows with the same value are in the table's order, which must not count as a pattern.
    order = rng.permutation(len(residuals))
    one, other = (order[ends] for ends in _neighbours(smooth.points[order]))
    products = residuals[one] * residuals[other]
    alike = float(products.mean() / _power(residuals))
    spread = np.sqrt(products @ products) or 1.0
    p_value, share = min(
        (special.ndtr(-products.sum() / spread), alike), _binned(smooth, residuals)
    )
    return min(2 * float(p_value), 1.0), share


def _binned(smooth: SmoothCheck, residuals: np.ndarray) -> tuple[float, float]:
    n_rows, n_arguments = smooth.points.shape
    each = max(2, round(min(_FINER * (smooth.size + 1), n_rows / 4) ** (1 / n_arguments)))
    keys = np.zeros(n_rows, dtype=np.int64)
    for x in smooth.points.T:
        keys = keys * each + np.searchsorted(np.quantile(x, np.arange(1, each) / each), x)
    _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
    total = n_rows * _power(residuals)
    between = np.sum(np.bincount(which, residuals) ** 2 / counts)
    # The fit has already taken out some of what the bins could show.
    df, rest = max(len(counts) - 1 - smooth.edf / 2, 1), n_rows - len(counts)
    if rest < 1 or between >= total:
        return 1.0, 0.0
    noise = (total - between) / rest
    return float(special.fdtrc(df, rest, between / df / noise)), (between - df * noise) / total


def _neighbours(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows that lie next to each other, each pair once."""
    if points.shape[1] == 1:
        order = np.argsort(points[:, 0], kind="stable")
        return order[:-1], order[1:]
    from scipy.spatial import KDTree

    chosen = np.arange(0, len(points), -(-len(points) // _MOST_SEARCHED))
    sides = np.ptp(points, axis=0)
    # The tree is slow on many equal points, so they are moved apart by a hair.
    hair = np.random.default_rng(0).uniform(0, 1e-9, (len(chosen), points.shape[1]))
    scaled = (points[chosen] - points.min(axis=0)) / np.where(sides > 0, sides, 1) + hair
    nearest = KDTree(scaled).query(scaled, min(_NEIGHBOURS + 1, len(chosen)))[1]
    own, others = np.broadcast_arrays(nearest[:, :1], nearest[:, 1:])
    pairs = np.unique(np.minimum(own, others) * len(chosen) + np.maximum(own, others))
    return chosen[pairs // len(chosen)], chosen[pairs % len(chosen)]


def _power(residuals: np.ndarray) -> float:
    return float(np.mean(residuals**2)) or 1.0
