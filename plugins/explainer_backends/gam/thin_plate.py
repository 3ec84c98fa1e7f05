"""The thin-plate regression spline of one variable (Wood 2003), as mgcv sets it up."""

import numpy as np

from explainer_backends.gam.basis import Basis, Margin, complement
from explainer_backends.gam.knots import choose_knots, few_knots
from explainer_backends.gam.splines import Splines, cardinal

#: Up to this many knots, finding all the eigenvectors is quicker than searching for a few.
_FEW_KNOTS = 120


def thin_plate(x: np.ndarray, k: int) -> Basis:
    """k - 1 splines that sum to zero over the rows. The last is the straight line."""
    raw, means, sizes = _splines(x, k)
    return _diagonalised(raw.mixed(complement((means / sizes)[:, None]) / sizes[:, None]))


def thin_plate_margin(x: np.ndarray, k: int) -> Margin:
    raw, _, sizes = _splines(x, k)
    splines = raw.mixed(np.diag(1 / sizes))
    return Margin(splines, splines.roughness_root(), np.eye(len(sizes))[:, -2:])


def _splines(x: np.ndarray, k: int) -> tuple[Splines, np.ndarray, np.ndarray]:
    """Curves, a constant and a line, with their means and root mean squares over the rows.

    The values have at least k distinct ones among them.
    """
    shift = float(x.mean())
    ordered = np.sort(x) - shift
    scale = float(np.sqrt(np.mean(ordered**2)))
    ordered /= scale
    distinct = ordered[np.diff(ordered, prepend=-np.inf) > 0]
    knots = choose_knots(distinct)
    k = min(k, len(knots))
    vectors, is_resolved = _leading_eigenvectors(knots, k)
    if is_resolved:
        # The order of the reflections is mgcv's, which fixes the basis of the null space.
        ends = np.column_stack([np.ones_like(knots), knots])
        curves = _integrated(knots, vectors @ complement((vectors.T @ ends)[::-1])[::-1, ::-1])
    else:
        knots = few_knots(distinct, k)
        curves = cardinal(knots)[:, :, 1:-1]
    line = np.zeros((len(knots) + 1, 4, 2))
    line[:, 0, 0], line[:, 0, 1], line[:, 1, 1] = 1, np.append(knots[0], knots), 1
    raw = Splines(shift, scale, knots, np.concatenate([curves, line], axis=2))

    means, squares = _moments(raw, ordered)
    return raw, means, np.sqrt(np.abs(squares))


def _leading_eigenvectors(knots: np.ndarray, k: int) -> tuple[np.ndarray, bool]:
    """The k eigenvectors of |uᵢ - uⱼ|³ with the largest absolute values, in falling order.

    Also whether they stand clear of rounding error, which one value far from the rest can prevent.
    """
    if len(knots) <= max(_FEW_KNOTS, 4 * k):
        values, vectors = np.linalg.eigh(np.abs(knots[:, None] - knots) ** 3)
        space = np.eye(len(knots))
    else:
        space, images = _lanczos(knots, 2 * k + 10)
        values, vectors = np.linalg.eigh(space @ images.T)
    leading = np.argsort(-np.abs(values))[:k]
    is_resolved = abs(values[leading[-1]]) > 1e-14 * abs(values[leading[0]])
    return space.T @ vectors[:, np.sort(leading)[::-1]], is_resolved


def _lanczos(knots: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal rows that span the leading eigenvectors, and the matrix times each.

    The eigenvalues fall with the fourth power of their rank, so few steps are enough. Expanding the
    cube turns each product into four running sums.
    """
    powers = np.vander(knots - np.median(knots), 4, increasing=True).T.copy()
    factors = powers[::-1] * np.array([[1.0], [-3.0], [3.0], [-1.0]])
    space, images = np.empty((2, steps, len(knots)))
    vector = np.random.default_rng(0).normal(size=len(knots))
    for step in range(steps):
        for _ in range(2):
            vector = vector - (space[:step] @ vector) @ space[:step]
        space[step] = vector / np.linalg.norm(vector)
        below = np.cumsum(powers * space[step], axis=1)
        images[step] = vector = np.einsum("pk,pk->k", factors, 2 * below - below[:, -1:])
    return space, images


def _integrated(knots: np.ndarray, loads: np.ndarray) -> np.ndarray:
    """The pieces of Σ loadⱼ |x - uⱼ|³ / 12, whose third derivative steps by the load at a knot."""
    gaps, reach = np.diff(knots)[:, None], knots - knots[0]
    pieces = np.zeros((len(knots) + 1, 4, loads.shape[1]))
    value, slope, square, cube = pieces[1:].transpose(1, 0, 2)
    cube[:-1] = np.cumsum(loads[:-1], axis=0) / 6
    square[1:-1] = np.cumsum(3 * cube[:-1] * gaps, axis=0)[:-1]
    slope[1:] = np.cumsum(gaps * (2 * square[:-1] + 3 * gaps * cube[:-1]), axis=0)
    slope -= reach**2 @ loads / 4
    value[1:] = np.cumsum(gaps * (slope[:-1] + gaps * (square[:-1] + gaps * cube[:-1])), axis=0)
    value += reach**3 @ loads / 12
    pieces[0, :2] = pieces[1, :2]
    return pieces


def _moments(splines: Splines, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each spline's mean and mean square over sorted values, from power sums by piece."""
    knots = splines.knots
    starts = np.append(0, np.searchsorted(ordered, knots))
    counts = np.diff(starts, append=len(ordered))
    gaps = ordered - np.repeat(np.append(knots[0], knots), counts)
    sums, power = np.empty((len(starts), 7)), np.ones_like(gaps)
    for degree in range(7):
        sums[:, degree] = np.add.reduceat(power, starts) * (counts > 0) / len(ordered)
        power *= gaps
    products = sums[:, np.add.outer(range(4), range(4))] @ splines.pieces
    return products[:, 0].sum(axis=0), np.einsum("ipj,ipj->j", products, splines.pieces)


def _diagonalised(splines: Splines) -> Basis:
    """The same space in columns that are orthonormal at the knots and have a diagonal penalty."""
    at_knots = splines.pieces[1:, 0] / np.sqrt(len(splines.knots))
    # With the line taken first, the curves are made orthogonal to it and it stays a line.
    triangle = np.linalg.qr(at_knots[:, ::-1], mode="r")[::-1, ::-1]
    change = np.linalg.inv(triangle)
    root = splines.roughness_root() @ change[:, :-1]
    _, singular, turn = np.linalg.svd(np.linalg.qr(root, mode="r"))
    change[:, :-1] = change[:, :-1] @ turn.T
    return Basis(splines.mixed(change), np.append(singular**2, 0)[:, None], np.linalg.inv(change))
