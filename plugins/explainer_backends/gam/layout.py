"""The columns of a GAM: the parametric ones, then each smooth's, then the random effects'."""

from functools import cached_property
from itertools import pairwise

import attrs
import numpy as np

from explainer_backends.gam.basis import Basis
from explainer_backends.gam.matrix import Entries, Matrix
from explainer_backends.gam.splines import Splines
from explainer_core.base import chunks
from explainer_core.data import Schema
from explainer_core.linear import Design, Smooth, values_of


def row_blocks(n_rows: int, n_columns: int) -> list[slice]:
    return chunks(n_rows, 8192 if n_columns <= 500 else 2048)


@attrs.frozen(eq=False)
class Block:
    """A smooth of the formula, or its part for one level of a `by` category."""

    smooth: Smooth
    schema: Schema
    basis: Basis
    level: int | None = None

    @property
    def label(self) -> str:
        if self.level is None or self.by is None:
            return self.smooth.label
        return self.smooth.label + self.schema.features[self.by].labels[self.level]

    @property
    def positions(self) -> tuple[int, ...]:
        """The features of its arguments."""
        names = (name for argument in self.smooth.arguments for name in argument.columns)
        return tuple(self.schema.positions[name] for name in dict.fromkeys(names))

    @property
    def by(self) -> int | None:
        by = self.smooth.by
        return None if by is None else self.schema.positions[by.columns[0]]

    @property
    def is_curve(self) -> bool:
        """Whether it is a function of one number and of nothing else."""
        return len(self.positions) == 1 and self.by is None and not self.smooth.is_random

    def arguments(self, X: np.ndarray) -> list[np.ndarray]:
        return [values_of(argument, self.schema, X) for argument in self.smooth.arguments]

    def factor(self, X: np.ndarray) -> np.ndarray:
        """What its `by` multiplies each row by."""
        if self.smooth.by is None:
            return np.ones(len(X))
        values = values_of(self.smooth.by, self.schema, X)
        return values if self.level is None else 1.0 * (values == self.level)

    def bare_columns(self, X: np.ndarray) -> np.ndarray:
        return self.basis.functions(*self.arguments(X))

    def columns(self, X: np.ndarray) -> np.ndarray:
        if self.smooth.by is None:
            return self.bare_columns(X)
        factor, values = self.factor(X), np.zeros((len(X), self.basis.functions.count))
        if (used := factor != 0).any():
            values[used] = self.bare_columns(X[used]) * factor[used, None]
        return values

    def folded(self, coefficients: np.ndarray) -> Block:
        """A block whose one column is the fitted smooth."""
        functions = self.basis.functions.mixed(coefficients[:, None])
        return attrs.evolve(self, basis=Basis(functions, np.zeros((1, 0)), np.ones((1, 1))))


@attrs.frozen(eq=False, slots=False)
class Layout:
    """Called on an encoded matrix, gives all the columns."""

    parametric: Design
    #: Random effects come last, and the widest of them at the very end.
    blocks: tuple[Block, ...]

    @cached_property
    def spans(self) -> list[slice]:
        """The columns of each block."""
        ends = np.cumsum([len(self.parametric), *(len(block.basis) for block in self.blocks)])
        return [slice(int(start), int(stop)) for start, stop in pairwise(ends)]

    @property
    def placed(self) -> list[tuple[Block, slice]]:
        return list(zip(self.blocks, self.spans, strict=True))

    @cached_property
    def n_fixed(self) -> int:
        """How many columns come before the random effects."""
        return next((span.start for b, span in self.placed if b.smooth.is_random), len(self))

    @property
    def tail(self) -> int:
        """How many of the last columns have no row in common."""
        return len(self.blocks[-1].basis) if self.n_fixed < len(self) else 0

    def __len__(self) -> int:
        return self.spans[-1].stop if self.blocks else len(self.parametric)

    def __call__(self, X: np.ndarray, random: bool = True) -> np.ndarray:
        matrix = self.matrix(X)
        if not matrix.sparse:
            return matrix.dense
        whole = np.pad(matrix.dense, ((0, 0), (0, len(self) - self.n_fixed)))
        if random:
            for span, places, values in matrix.sparse:
                whole[np.arange(len(X)), span.start + places] = values
        return whole

    def row_blocks(self, n_rows: int) -> list[slice]:
        """With many groups, each block's XᵀWX costs more than its rows do, so blocks are long."""
        rows_worth = self.tail**2 // self.n_fixed
        return chunks(n_rows, rows_worth) if rows_worth > 8192 else row_blocks(n_rows, self.n_fixed)

    def matrix(self, X: np.ndarray) -> Matrix:
        dense, sparse = np.empty((len(X), self.n_fixed)), []
        dense[:, : len(self.parametric)] = self.parametric(X)
        for block, span in self.placed:
            functions = block.basis.functions
            if block.smooth.is_random:
                places, values = functions.entries(*block.arguments(X))
                sparse.append(Entries(span, places, values * block.factor(X)))
            elif isinstance(functions, Splines) and block.by is None:
                functions.write(block.arguments(X)[0], dense, span.start)
            else:
                dense[:, span] = block.columns(X)
        return Matrix(dense, sparse)
