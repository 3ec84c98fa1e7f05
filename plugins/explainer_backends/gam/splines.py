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
    #: Whether they repeat beyond their knots, which then run from 0 to 1.
    is_cyclic: bool = False

    @property
    def count(self) -> int:
        return self.pieces.shape[2]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        values = np.empty((len(x), self.count))
        self.write(x, values, 0)
        return values

    def write(self, x: np.ndarray, matrix: np.ndarray, first: int) -> None:
        """Put the values into the columns of a C-ordered matrix, starting at `first`."""
        at = (x - self.shift) / self.scale
        _evaluate(at % 1 if self.is_cyclic else at, self.knots, self.pieces, matrix, first)

    def mixed(self, weights: np.ndarray) -> Splines:
        """The splines that are these combinations of the present ones."""
        pieces = self.pieces.reshape(-1, self.count) @ weights
        return attrs.evolve(self, pieces=pieces.reshape(len(self.pieces), 4, -1))

    def roughness_root(self) -> np.ndarray:
        """R such that ∫f″² between the knots is the squared length of R times f's coefficients."""
        # f″ is linear within a piece, so its mean and its rise there give the integral exactly.
        gaps, inner = np.diff(self.knots)[:, None], self.pieces[1:-1]
        middle, rise = 2 * inner[:, 2] + 3 * gaps * inner[:, 3], 6 * gaps * inner[:, 3]
        return np.vstack([np.sqrt(gaps) * middle, np.sqrt(gaps / 12) * rise])


def cardinal(knots: np.ndarray, is_cyclic: bool = False) -> np.ndarray:
    """The pieces of the splines that are 1 at one knot and 0 at all the others."""
    count, gaps = len(knots), np.diff(knots)
    values = np.eye(count)
    if is_cyclic:
        values = values[:, :-1]
        values[-1, 0] = 1
    slopes = np.diff(values, axis=0) / gaps[:, None]
    # The second derivatives at which the slopes on both sides of each knot agree.
    sides = np.diag(np.append(gaps, 0) + np.append(0, gaps)) / 3
    sides += (np.diag(gaps, 1) + np.diag(gaps, -1)) / 6
    kinks = np.diff(np.pad(slopes, ((1, 1), (0, 0))), axis=0)
    free = values if is_cyclic else values[:, 1:-1]
    bends = free @ np.linalg.solve(free.T @ sides @ free, free.T @ kinks)
    pieces = np.zeros((count + 1, 4, values.shape[1]))
    pieces[1:, 0] = values
    pieces[1:-1, 1] = slopes - gaps[:, None] * (2 * bends[:-1] + bends[1:]) / 6
    pieces[-1, 1] = slopes[-1] + gaps[-1] * (bends[-2] + 2 * bends[-1]) / 6
    pieces[1:-1, 2], pieces[1:-1, 3] = bends[:-1] / 2, np.diff(bends, axis=0) / gaps[:, None] / 6
    pieces[0, :2] = pieces[1, :2]
    return pieces


@kernel
def _evaluate(
    x: np.ndarray, knots: np.ndarray, pieces: np.ndarray, matrix: np.ndarray, first: int
) -> None:
    # All rows halve their ranges together, so that no step waits for another or mispredicts.
    places, span = np.zeros(len(x), np.uint32), len(knots)
    while span > 1:
        half = np.uint32(span >> 1)
        for row in range(len(x)):
            places[row] += half * np.uint32(knots[places[row] + half] <= x[row])
        span -= span >> 1
    for row in range(len(x)):
        at = np.intp(places[row])
        gap = x[row] - knots[at]
        cubic, values = pieces[at + (gap >= 0)], matrix[row, first:]
        for j in range(pieces.shape[2]):
            values[j] = cubic[0, j] + gap * (cubic[1, j] + gap * (cubic[2, j] + gap * cubic[3, j]))
