"""All the work on rows: the deviance and its derivatives, summed block by block."""

from typing import NamedTuple

import attrs
import numpy as np

from explainer_backends.gam.criteria import Quadratic
from explainer_backends.gam.terms import Layout
from explainer_core.data.rows import Rows
from explainer_core.linear.families import Family
from explainer_core.parallel.runner import chunks, current_client, run_tasks

#: A design up to this size, 320 MB, is kept between passes. A larger one is evaluated afresh.
_KEPT_CELLS = 40_000_000
#: Beyond these log-odds a chance rounds to 1.
_FAR = 36.0


class Weight(NamedTuple):
    value: np.ndarray
    #: Its derivative on the link scale.
    slope: np.ndarray


def means(family: Family, eta: np.ndarray) -> np.ndarray:
    """The means, kept just off the bounds at which a deviance is infinite."""
    return family.link.inverse(_bounded(family, eta))


def _bounded(family: Family, eta: np.ndarray) -> np.ndarray:
    if family.has_scale:
        return eta
    return np.clip(eta, -_FAR, _FAR if family.name == "binomial" else None)


def derivatives(family: Family, y: np.ndarray, mu: np.ndarray) -> tuple[np.ndarray, Weight, Weight]:
    """Each row's score and its expected and observed weights: the same, for a canonical link."""
    match family.name, family.link.name:
        case "gamma", "log":
            return y / mu - 1, Weight(np.ones_like(mu), np.zeros_like(mu)), Weight(y / mu, -y / mu)
        case "gaussian", "log":
            observed = Weight(mu * (2 * mu - y), mu * (4 * mu - y))
            return mu * (y - mu), Weight(mu**2, 2 * mu**2), observed
        case "gamma", _:
            score, weight = mu - y, Weight(mu**2, -2 * mu**3)
        case "binomial", _:
            score, weight = y - mu, Weight(mu * (1 - mu), mu * (1 - mu) * (1 - 2 * mu))
        case "poisson", _:
            score, weight = y - mu, Weight(mu, mu)
        case _:
            score, weight = y - mu, Weight(np.ones_like(mu), np.zeros_like(mu))
    return score, weight, weight


def gram(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    if weights.min() < 0:
        return design.T @ (design * weights[:, None])
    # A matrix times its own transpose takes half the time.
    rooted = design if (weights == 1).all() else design * np.sqrt(weights)[:, None]
    return rooted.T @ rooted


def row_blocks(n_rows: int, n_columns: int) -> list[slice]:
    return chunks(n_rows, 8192 if n_columns <= 500 else 2048)


@attrs.frozen(eq=False)
class Likelihood:
    layout: Layout
    family: Family
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    #: The blocks of the design by their first row, or None if they are not kept.
    kept: dict[int, np.ndarray] | None

    @classmethod
    def of(cls, layout: Layout, family: Family, rows: Rows) -> "Likelihood":
        is_small = len(rows) * len(layout) <= _KEPT_CELLS
        keeps = is_small and not family.is_linear and current_client() is None
        columns = (rows.X, rows.target, rows.case_weights, rows.offset)
        return cls(layout, family, *columns, {} if keeps else None)

    def opening(self) -> Quadratic:
        """A first quadratic, centred on a constant and weighted as if each row were fitted well."""
        start = self.family.start(self.y, self.weights)
        centre, link = np.zeros(len(self.layout)), self.family.link
        centre[0] = link.apply(np.average(start, weights=self.weights)) - self.offset.mean()
        return self._summed(centre, start)

    def around(self, centre: np.ndarray) -> Quadratic:
        return self._summed(centre, None)

    def tilt(self, centre: np.ndarray, matrix: np.ndarray, observed: bool) -> np.ndarray:
        """The gradient of tr(XᵀWX M) in the coefficients."""
        shared = (self, centre, matrix, observed)
        return np.sum(list(run_tasks(_tilt, shared, self._blocks)), axis=0)

    def design(self, block: slice) -> np.ndarray:
        if self.kept is None:
            return self.layout(self.X[block])
        if block.start not in self.kept:
            self.kept[block.start] = self.layout(self.X[block])
        return self.kept[block.start]

    @property
    def _blocks(self) -> list[slice]:
        return row_blocks(len(self.X), len(self.layout))

    def _summed(self, centre: np.ndarray, start: np.ndarray | None) -> Quadratic:
        parts = run_tasks(_expand, (self, centre, start), self._blocks)
        totals = next(parts)
        for part in parts:
            totals = [total + more for total, more in zip(totals, part, strict=True)]
        deviance, pull, *grams = totals
        return Quadratic(
            centre=centre, deviance=deviance, pull=pull, information=grams[0], hessian=grams[-1]
        )


@np.errstate(all="ignore")  # A step too far gives no finite deviance, and is then halved.
def _expand(shared: tuple[Likelihood, np.ndarray, np.ndarray | None], block: slice) -> list:
    source, centre, start = shared
    family, y, prior = source.family, source.y[block], source.weights[block]
    design = source.design(block)
    eta = design @ centre + source.offset[block]
    mu = means(family, eta)
    score, expected, observed = derivatives(family, y, mu if start is None else start[block])
    if start is not None:
        score, observed = score + expected.value * (family.link.apply(start[block]) - eta), expected
    weights = [expected] if observed is expected else [expected, observed]
    grams = [gram(design, prior * weight.value) for weight in weights]
    # A row that is badly wrong must go on costing more, past the bounds that its mean is kept in.
    beyond = 2 * (prior * (mu - y)) @ (eta - _bounded(family, eta))
    return [family.deviance(y, mu, prior) + beyond, (prior * score) @ design, *grams]


def _tilt(shared: tuple[Likelihood, np.ndarray, np.ndarray, bool], block: slice) -> np.ndarray:
    source, centre, matrix, observed = shared
    design = source.design(block)
    mu = means(source.family, design @ centre + source.offset[block])
    _, expected, actual = derivatives(source.family, source.y[block], mu)
    slope = (actual if observed else expected).slope
    return (source.weights[block] * slope * np.einsum("ij,ij->i", design @ matrix, design)) @ design
