"""All the work on rows: the deviance and its derivatives, summed block by block."""

from functools import partial

import attrs
import numpy as np

from explainer_backends.gam.criteria import Quadratic
from explainer_backends.gam.layout import Layout
from explainer_backends.gam.matrix import Matrix
from explainer_core import Rows
from explainer_core.base import current_client, run_tasks
from explainer_core.linear import Family

#: A design up to this size, 320 MB, is kept between passes. A larger one is evaluated afresh.
_KEPT_CELLS = 40_000_000


@attrs.frozen(eq=False)
class Likelihood:
    layout: Layout
    family: Family
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    #: The blocks of the design by their first row, or None if they are not kept.
    kept: dict[int, Matrix] | None

    @classmethod
    def of(cls, layout: Layout, family: Family, rows: Rows) -> Likelihood:
        is_small = len(rows) * layout.n_fixed <= _KEPT_CELLS
        keeps = is_small and not family.is_linear and current_client() is None
        columns = (rows.X, rows.target, rows.case_weights, rows.offset)
        return cls(layout, family, *columns, {} if keeps else None)

    def opening(self) -> Quadratic:
        """A first quadratic, centred on a constant and weighted as if each row were fitted well."""
        start = self.family.start(self.y, self.weights)
        centre, link = np.zeros(len(self.layout)), self.family.link
        centre[0] = link.apply(np.average(start, weights=self.weights)) - self.offset.mean()
        near = self._summed(centre, start)
        if np.isfinite(near.deviance):
            return near
        # Under the log link of a chance, only this keeps every mean below 1.
        lower = centre.copy()
        lower[0] -= self.offset.max() - self.offset.mean()
        other = self._summed(lower, start)
        return other if np.isfinite(other.deviance) else near

    def around(self, centre: np.ndarray) -> Quadratic:
        return self._summed(centre, None)

    def tilt(self, centre: np.ndarray, matrix: np.ndarray, observed: bool) -> np.ndarray:
        """The gradient of tr(XᵀWX M) in the coefficients."""
        job = partial(_tilt, self, centre, matrix, observed)
        return np.sum(list(run_tasks(job, self._blocks)), axis=0)

    def sensitivities(
        self, centre: np.ndarray, spread: np.ndarray, direction: np.ndarray
    ) -> np.ndarray:
        """For each row x: its mean, xᵀ spread x, and x times the direction."""
        job = partial(_sensitivities, self, centre, spread, direction)
        return np.hstack(list(run_tasks(job, self._blocks)))

    def design(self, block: slice) -> Matrix:
        if self.kept is None:
            return self.layout.matrix(self.X[block])
        if block.start not in self.kept:
            self.kept[block.start] = self.layout.matrix(self.X[block])
        return self.kept[block.start]

    @property
    def _blocks(self) -> list[slice]:
        return self.layout.row_blocks(len(self.X))

    def _summed(self, centre: np.ndarray, start: np.ndarray | None) -> Quadratic:
        parts = run_tasks(partial(_expand, self, centre, start), self._blocks)
        totals = next(parts)
        for part in parts:
            for at, more in enumerate(part):
                totals[at] += more
        deviance, pull, *grams = totals
        return Quadratic(
            centre=centre,
            deviance=deviance,
            pull=pull,
            information=grams[0],
            hessian=grams[-1],
            tail=self.layout.tail,
        )


@np.errstate(all="ignore")  # A step too far gives no finite deviance, and is then halved.
def _expand(source: Likelihood, centre: np.ndarray, start: np.ndarray | None, block: slice) -> list:
    family, y, prior = source.family, source.y[block], source.weights[block]
    design = source.design(block)
    eta = design.times(centre) + source.offset[block]
    mu = family.means(eta)
    score, expected, observed = family.derivatives(y, mu if start is None else start[block])
    if start is not None:
        score, observed = score + expected.value * (family.link.apply(start[block]) - eta), expected
    weights = [expected] if observed is expected else [expected, observed]
    grams = [design.gram(prior * weight.value) for weight in weights]
    # A row that is badly wrong must go on costing more, past the bounds that its mean is kept in.
    beyond = 2 * (prior * (mu - y)) @ (eta - family.bounded(eta))
    return [family.deviance(y, mu, prior) + beyond, design.summed(prior * score), *grams]


def _tilt(
    source: Likelihood, centre: np.ndarray, matrix: np.ndarray, observed: bool, block: slice
) -> np.ndarray:
    design = source.design(block)
    mu = source.family.means(design.times(centre) + source.offset[block])
    _, expected, actual = source.family.derivatives(source.y[block], mu)
    slope = (actual if observed else expected).slope
    return design.summed(source.weights[block] * slope * design.quadratic(matrix))


def _sensitivities(
    source: Likelihood, centre: np.ndarray, spread: np.ndarray, direction: np.ndarray, block: slice
) -> np.ndarray:
    design = source.design(block)
    mu = source.family.means(design.times(centre) + source.offset[block])
    return np.array([mu, design.quadratic(spread), design.times(direction)])
