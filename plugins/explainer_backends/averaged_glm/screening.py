"""Forward selection on cross-products, to narrow a search that is too large."""

import numpy as np

from explainer_backends.averaged_glm.apart import Rivals
from explainer_core import Rows
from explainer_core.base import chunks
from explainer_core.linear import Design, Family, Term

_CELLS_PER_BLOCK = 2_000_000
#: What is left of a sum of squares below this share is taken for rounding error.
_TOLERANCE = 1e-9


class Screen:
    """Least squares on the working target of the intercept-only model, one term at a time.

    That is exact for a Gaussian, and like a score test for the other families.
    """

    def __init__(
        self, design: Design, rows: Rows, family: Family, penalty: float, rivals: Rivals
    ) -> None:
        self._rivals = rivals
        self._barred: set[Term] = set()
        target, weights = family.working_target(rows)
        cross = np.zeros((len(design) + 1, len(design) + 1))
        for part in chunks(len(rows), _CELLS_PER_BLOCK // len(design)):
            block = np.column_stack([design(rows.X[part]), target[part]])
            block *= np.sqrt(weights[part, None])
            cross += block.T @ block
        size = np.sqrt(np.maximum(np.diag(cross), np.finfo(float).tiny))
        self._cross = cross / size / size[:, None]
        self._spans, self._n_rows, self._penalty = design.spans, len(rows), penalty
        self._waiting = dict.fromkeys(design.spans)
        self._swept = np.zeros(len(cross), dtype=bool)
        self._sweep(0)

    def strongest(self) -> tuple[Term, float] | None:
        """The term that would improve the criterion most, and by how much."""
        left = self._cross[-1, -1]
        # Half of the rows are kept for the error, or noise alone would soon fit exactly.
        room = self._n_rows / 2 - self._swept.sum()
        gains = {}
        for term in self._waiting:
            if term in self._barred:
                continue
            if len(term.variables) > 1 and any(t.is_margin_of(term) for t in self._waiting):
                continue
            explained, rank = self._explained(self._spans[term])
            if 0 < rank <= room:
                gains[term] = self._change(left - explained, left, rank)
        return max(gains.items(), key=lambda item: item[1], default=None)

    def enter(self, term: Term) -> None:
        del self._waiting[term]
        self._barred.update(self._rivals.get(term, ()))
        for column in range(self._spans[term].start, self._spans[term].stop):
            if self._cross[column, column] > _TOLERANCE:
                self._sweep(column)

    def loss(self, term: Term) -> float:
        """How much worse the criterion would be without a term that has entered."""
        span = self._spans[term]
        own = span.start + np.flatnonzero(self._swept[span])
        slopes, left = self._cross[own, -1], self._cross[-1, -1]
        explained = slopes @ np.linalg.solve(-self._cross[np.ix_(own, own)], slopes)
        return self._change(left, left + explained, len(own))

    def _change(self, with_term: float, without: float, rank: int) -> float:
        ratio = max(without, 1e-14) / max(with_term, 1e-14)
        return self._n_rows * np.log(ratio) - self._penalty * rank

    def _explained(self, span: slice) -> tuple[float, int]:
        if span.stop - span.start == 1:
            size = self._cross[span.start, span.start]
            return (self._cross[span.start, -1] ** 2 / size, 1) if size > _TOLERANCE else (0, 0)
        sizes, axes = np.linalg.eigh(self._cross[span, span])
        real = sizes > _TOLERANCE
        return np.sum((self._cross[-1, span] @ axes[:, real]) ** 2 / sizes[real]), int(sum(real))

    def _sweep(self, column: int) -> None:
        pivot = self._cross[column, column]
        scaled = self._cross[column] / pivot
        self._cross -= np.outer(scaled, self._cross[column])
        self._cross[column] = self._cross[:, column] = scaled
        self._cross[column, column] = -1 / pivot
        self._swept[column] = True
