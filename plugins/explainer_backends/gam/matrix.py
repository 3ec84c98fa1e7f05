"""Rows of a design whose random effects, with one entry a row each, are never spelt out."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np

from explainer_core.linear import gram


class Entries(NamedTuple):
    """One random effect: its columns, and each row's place among them and value there."""

    span: slice
    places: np.ndarray
    values: np.ndarray

    def summed(self, each: np.ndarray) -> np.ndarray:
        return np.bincount(self.places, self.values * each, self.span.stop - self.span.start)


@attrs.frozen(eq=False, slots=False)
class Matrix:
    #: The leading columns.
    dense: np.ndarray
    sparse: Sequence[Entries]

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        total = self.dense @ coefficients[: self.dense.shape[1]]
        for span, places, values in self.sparse:
            total += coefficients[span][places] * values
        return total

    def summed(self, each: np.ndarray) -> np.ndarray:
        """Xᵀ times a value for each row."""
        return np.concatenate([each @ self.dense, *(own.summed(each) for own in self.sparse)])

    def gram(self, weights: np.ndarray) -> np.ndarray:
        if not self.sparse:
            return gram(self.dense, weights)
        lead, size = self.dense.shape[1], self.sparse[-1].span.stop
        total, weighted = np.zeros((size, size)), self.dense * weights[:, None]
        total[:lead, :lead] = self.dense.T @ weighted
        for at, (own, gather) in enumerate(zip(self.sparse, self._gatherers, strict=True)):
            total[own.span, :lead] = gather @ weighted
            total[:lead, own.span] = total[own.span, :lead].T
            np.fill_diagonal(total[own.span, own.span], own.summed(own.values * weights))
            for other in self.sparse[:at]:
                cross = total[own.span, other.span]
                np.add.at(cross, (own.places, other.places), own.values * other.values * weights)
                total[other.span, own.span] = cross.T
        return total

    def quadratic(self, matrix: np.ndarray) -> np.ndarray:
        """xᵀ M x for each row x, with M symmetric."""
        lead = self.dense.shape[1]
        total = np.einsum("ij,ij->i", self.dense @ matrix[:lead, :lead], self.dense)
        for span, places, values in self.sparse:
            total += 2 * values * np.einsum("ij,ij->i", matrix[span, :lead][places], self.dense)
            for other in self.sparse:
                total += values * other.values * matrix[span, other.span][places, other.places]
        return total

    @cached_property
    def _gatherers(self) -> list[Any]:
        from scipy.sparse import csc_array

        starts = np.arange(len(self.dense) + 1)
        return [
            csc_array((values, places, starts), shape=(span.stop - span.start, len(self.dense)))
            for span, places, values in self.sparse
        ]
