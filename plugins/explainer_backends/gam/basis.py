"""A smooth's functions, in a form in which every penalty is diagonal."""

from typing import Any, Protocol, Self

import attrs
import numpy as np


class Functions(Protocol):
    """Several functions of the same arguments."""

    @property
    def count(self) -> int: ...

    def __call__(self, *arguments: Any) -> np.ndarray:
        """Rows × functions."""

    def mixed(self, weights: np.ndarray) -> Self:
        """The functions that are these combinations of the present ones."""


@attrs.frozen(eq=False)
class Basis:
    functions: Any
    #: Functions × penalties. A penalty is the sum of its column times the squared coefficients.
    roughness: np.ndarray
    #: mgcv's columns as combinations of these. Its starting point and its tests depend on them.
    to_mgcv: np.ndarray

    def __len__(self) -> int:
        return len(self.roughness)

    @property
    def is_free(self) -> np.ndarray:
        """A mask of the functions that no penalty touches, such as the straight line."""
        return ~self.roughness.any(axis=1)

    def without(self, unwanted: np.ndarray) -> Basis:
        """For a model whose other terms hold some of the free functions already."""
        to_mgcv, kept = self.to_mgcv, np.flatnonzero(~unwanted)
        for at in np.flatnonzero(unwanted)[::-1]:
            most_alike = np.abs(np.linalg.inv(to_mgcv)[:, at]).argmax()
            to_mgcv = np.delete(np.delete(to_mgcv, at, axis=0), most_alike, axis=1)
        functions = self.functions.mixed(np.eye(len(self))[:, kept])
        return Basis(functions, self.roughness[kept], to_mgcv)

    def unpenalised(self) -> Basis:
        return attrs.evolve(self, roughness=self.roughness[:, :0])

    def selectable(self) -> Basis:
        """With one more penalty, on the free functions (Marra and Wood 2011)."""
        if not (self.is_free.any() and self.roughness.size):
            return self
        # The penalty is the squared length of their part of mgcv's coefficients.
        to_mgcv = self.to_mgcv.copy()
        to_mgcv[self.is_free] = np.linalg.qr(np.linalg.inv(self.to_mgcv)[:, self.is_free]).Q.T
        functions = self.functions.mixed(self.to_mgcv @ np.linalg.inv(to_mgcv))
        return Basis(functions, np.column_stack([self.roughness, self.is_free]), to_mgcv)

    def centred(self, means: np.ndarray) -> Basis:
        """Less its first function, which is constant, and with the others' means taken off.

        No penalty sees a constant, so they stay diagonal.
        """
        change = np.eye(len(self))[:, 1:]
        change[0] = -means[1:] / means[0]
        to_mgcv = self.to_mgcv @ complement((means @ self.to_mgcv)[:, None])
        return Basis(self.functions.mixed(change), self.roughness[1:], to_mgcv[1:])


@attrs.frozen(eq=False)
class Margin:
    """Functions with one penalty, in mgcv's own form."""

    functions: Any
    #: The penalty is the squared length of this matrix times the coefficients.
    root: np.ndarray
    #: The coefficients of the functions that it leaves alone, any constant first.
    null: np.ndarray

    def changed(self, weights: np.ndarray) -> Margin:
        null = np.linalg.solve(weights, self.null)
        return Margin(self.functions.mixed(weights), self.root @ weights, null)

    def centred(self, means: np.ndarray) -> Margin:
        weights, levels = complement(means[:, None]), means @ self.null
        null = self.null[:, 1:] - np.outer(self.null[:, 0], levels[1:] / levels[0])
        return Margin(self.functions.mixed(weights), self.root @ weights, weights.T @ null)

    def diagonalised(self) -> Basis:
        """By a rotation, which a tensor product's penalties do not notice. Free functions lead."""
        turn, n_free = np.linalg.qr(self.null, mode="complete").Q, self.null.shape[1]
        _, singular, axes = np.linalg.svd(self.root @ turn[:, n_free:], full_matrices=False)
        turn[:, n_free:] = turn[:, n_free:] @ axes.T
        roughness = np.append(np.zeros(n_free), singular**2)[:, None]
        return Basis(self.functions.mixed(turn), roughness, turn.T)


def complement(columns: np.ndarray) -> np.ndarray:
    return np.linalg.qr(columns, mode="complete").Q[:, columns.shape[1] :]
