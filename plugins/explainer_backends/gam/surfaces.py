"""Smooths of several variables: tensor products, and the thin-plate spline (Wood 2003)."""

from collections.abc import Sequence
from functools import reduce
from itertools import product

import attrs
import numpy as np

from explainer_backends.gam.basis import Basis, Functions, Margin, complement
from explainer_backends.gam.knots import MAX_KNOTS, choose_knots
from explainer_core.base import chunks

#: Up to this many knots, finding all the eigenvectors is quicker than searching for a few.
_FEW_KNOTS = 400
_CELLS = 65_536


@attrs.frozen(eq=False)
class Tensor:
    """Combinations of the products of one function from each margin."""

    margins: tuple[Functions, ...]
    weights: np.ndarray

    @property
    def count(self) -> int:
        return self.weights.shape[1]

    def __call__(self, *arguments: np.ndarray) -> np.ndarray:
        first, *others = (margin(x) for margin, x in zip(self.margins, arguments, strict=True))
        for values in others:
            first = (first[:, :, None] * values[:, None, :]).reshape(len(first), -1)
        return first @ self.weights

    def mixed(self, weights: np.ndarray) -> Tensor:
        return Tensor(self.margins, self.weights @ weights)


def tensor_product(margins: Sequence[Margin]) -> Basis:
    """A penalty for each margin, on its roughness at every coefficient of the others."""
    parts = [margin.diagonalised() for margin in margins]
    penalties = [
        reduce(np.kron, [p.roughness[:, 0] if p is own else np.ones(len(p)) for p in parts])
        for own in parts
    ]
    to_mgcv = reduce(np.kron, [part.to_mgcv for part in parts])
    functions = Tensor(tuple(part.functions for part in parts), np.eye(len(to_mgcv)))
    return Basis(functions, np.column_stack(penalties), to_mgcv)


@attrs.frozen(eq=False)
class Plate:
    """Combinations of a radial function at each knot, and then of low powers."""

    shift: np.ndarray
    knots: np.ndarray
    weights: np.ndarray

    @property
    def count(self) -> int:
        return self.weights.shape[1]

    def __call__(self, *arguments: np.ndarray) -> np.ndarray:
        points, n_knots = np.column_stack(arguments) - self.shift, len(self.knots)
        values = _powers(points) @ self.weights[n_knots:]
        for part in chunks(len(points), _CELLS // n_knots):
            values[part] += _radial(points[part], self.knots) @ self.weights[:n_knots]
        return values

    def mixed(self, weights: np.ndarray) -> Plate:
        return attrs.evolve(self, weights=self.weights @ weights)


def n_powers(n_arguments: int) -> int:
    """How many functions a plate's penalty leaves alone."""
    return _powers(np.zeros((1, n_arguments))).shape[1]


def plate(arguments: Sequence[np.ndarray], k: int) -> Margin:
    """It treats a unit of each argument alike, so it suits coordinates on a map."""
    shift = np.array([x.mean() for x in arguments])
    knots = np.unique(np.column_stack(arguments) - shift, axis=0)
    if len(knots) > MAX_KNOTS:
        # mgcv samples from the points as sorted by their text.
        texts = ["*".join(f"{value:.15g}" for value in point) for point in knots.tolist()]
        knots = choose_knots(knots[np.argsort(texts)])
    values, vectors = _leading_eigenvectors(_radial(knots, knots), k)
    powers = _powers(knots)
    # The order of the reflections is mgcv's, which fixes the basis of the null space.
    curved = complement((vectors.T @ powers)[::-1])[::-1, ::-1]
    n_curved = curved.shape[1]
    weights = np.zeros((len(knots) + k - n_curved, k))
    weights[: len(knots), :n_curved] = vectors @ curved
    weights[len(knots) :, n_curved:] = np.eye(k - n_curved)
    sizes, axes = np.linalg.eigh((curved.T * values) @ curved)
    root = np.pad(np.sqrt(np.abs(sizes))[:, None] * axes.T, ((0, 0), (0, k - n_curved)))
    margin = Margin(Plate(shift, knots, weights), root, np.eye(k)[:, n_curved:])
    return margin.changed(np.diag(moments(margin.functions, arguments)[1] ** -0.5))


def moments(functions: Functions, arguments: Sequence[np.ndarray]) -> np.ndarray:
    """Each function's mean and its mean square over the rows."""
    n_rows, sums = len(arguments[0]), np.zeros((2, functions.count))
    for part in chunks(n_rows, 8192):
        values = functions(*(x[part] for x in arguments))
        sums += values.sum(axis=0), np.einsum("ij,ij->j", values, values)
    return sums / n_rows


def _leading_eigenvectors(matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The k eigenvalues of greatest size in falling order, and their vectors."""
    if len(matrix) <= max(_FEW_KNOTS, 4 * k):
        values, vectors = np.linalg.eigh(matrix)
    else:
        from scipy.sparse.linalg import eigsh

        start = np.random.default_rng(0).normal(size=len(matrix))
        values, vectors = eigsh(matrix, k, v0=start, tol=1e-10)
    leading = np.argsort(-np.abs(values))[:k]
    leading = leading[np.argsort(-values[leading])]
    return values[leading], vectors[:, leading]


def _radial(points: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """r² log r in two dimensions and r³ in three, but for a factor."""
    squares = np.full((len(points), len(knots)), 1e-300)
    for x, at in zip(points.T, knots.T.copy(), strict=True):
        apart = x[:, None] - at
        apart *= apart
        squares += apart
    squares *= np.log(squares) if points.shape[1] == 2 else np.sqrt(squares)
    return squares


def _powers(points: np.ndarray) -> np.ndarray:
    """The monomials of a degree below the number of arguments, with the first changing fastest."""
    count = points.shape[1]
    degrees = [each[::-1] for each in product(range(count), repeat=count) if sum(each) < count]
    return np.column_stack([np.prod(points**each, axis=1) for each in degrees])
