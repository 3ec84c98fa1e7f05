"""Natural cubic splines, held piece by piece so that a value costs one search and one cubic."""

import attrs
import numpy as np

from explainer_core.base import kernel


@attrs.frozen(eq=False)
class Splines:
    """Several splines on the same knots. They are functions of `(x - shift) / scale`."""

    shift: float
    scale: float
    knots: np.ndarray
    #: Pieces × 4 × splines: the coefficients of the powers of the distance from a piece's knot.
    #: Piece 0 is the line left of the first knot, and piece i + 1 starts at knot i.
    pieces: np.ndarray = attrs.field(converter=np.ascontiguousarray)

    @property
    def count(self) -> int:
        return self.pieces.shape[2]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        values = np.empty((len(x), self.count))
        self.write(x, values, 0)
        return values

    def write(self, x: np.ndarray, matrix: np.ndarray, first: int) -> None:
        """Put the values into the columns of a C-ordered matrix, starting at `first`."""
        _evaluate((x - self.shift) / self.scale, self.knots, self.pieces, matrix, first)

    def mixed(self, weights: np.ndarray) -> "Splines":
        """The splines that are these combinations of the present ones."""
        pieces = self.pieces.reshape(-1, self.count) @ weights
        return attrs.evolve(self, pieces=pieces.reshape(len(self.pieces), 4, -1))


@kernel
def _evaluate(
    x: np.ndarray, knots: np.ndarray, pieces: np.ndarray, matrix: np.ndarray, first: int
) -> None:
    for row in range(len(x)):
        # A search with no branch to mispredict, since rows come in no order.
        at, span = 0, len(knots)
        while span > 1:
            half = span >> 1
            at += half * (knots[at + half] <= x[row])
            span -= half
        gap = x[row] - knots[at]
        cubic, values = pieces[at + (gap >= 0)], matrix[row, first:]
        for j in range(pieces.shape[2]):
            values[j] = cubic[0, j] + gap * (cubic[1, j] + gap * (cubic[2, j] + gap * cubic[3, j]))
