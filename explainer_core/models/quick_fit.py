"""A small regression on any link, for the tests that need one."""

from typing import Any, NamedTuple

import attrs
import numpy as np
from scipy import special

from explainer_core.data.validation import Validation
from explainer_core.models.links import IDENTITY, Link

_RIDGE, _MOST_STEPS, _FAR = 1e-7, 25, 25.0
#: The least share of a row's error that its residual is taken to show.
_LEAST_LEFT = 0.02


@attrs.frozen(eq=False)
class QuickFit:
    """By Newton's method, with the link taken as canonical and a trace of ridge."""

    coefficients: np.ndarray
    means: np.ndarray
    #: Each row's weight in the last step, and the weighted products of the columns.
    weights: np.ndarray
    information: np.ndarray

    @classmethod
    def of(
        cls,
        design: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        link: Link,
        offset: Any = 0.0,
        ridge: float = _RIDGE,
        start: np.ndarray | None = None,
    ) -> QuickFit:
        """`start` is a good guess on the link scale, which saves steps."""
        is_linear, centre = link == IDENTITY, np.average(y, weights=weights)
        with np.errstate(divide="ignore"):
            eta = y if is_linear else link.apply((y + centre) / 2).clip(-_FAR, _FAR)
        eta = eta if start is None else start
        penalty = ridge * (weights @ design**2 / len(y) + 1e-300)
        for _ in range(1 if is_linear else _MOST_STEPS):
            slope = link.slope(eta)
            working = eta - offset + (y - link.inverse(eta)) / slope
            held = weights * abs(slope)
            # A matrix times its own transpose takes half the work.
            scaled = design.T * np.sqrt(held)
            information = scaled @ scaled.T + np.diag(penalty)
            coefficients = np.linalg.solve(information, (held * working) @ design)
            before, eta = eta, design @ coefficients + offset
            eta = eta if is_linear else eta.clip(-_FAR, _FAR)
            if held @ (eta - before) ** 2 < 1e-4 * weights.mean():
                break
        return cls(coefficients, link.inverse(eta), held, information)

    def residuals_of(self, design: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The part of further columns that the design cannot make up."""
        along = np.linalg.solve(self.information, design.T @ (self.weights[:, None] * columns))
        return columns - design @ along


class ScoreTest(NamedTuple):
    """Whether some columns explain what a fit has left."""

    p_value: float
    df: int
    #: The fall in the sum of squares that they give, and the part of it that chance would.
    gain: float
    by_chance: float
    #: What they add to the fit.
    added: np.ndarray

    @classmethod
    def of(
        cls,
        columns: np.ndarray,
        residuals: np.ndarray,
        validation: Validation,
        spare: float,
        pulls: np.ndarray | None = None,
    ) -> ScoreTest:
        """Both are freed of the fit's own columns, which leave this share of the rows spare.

        Where the rows have weights, give their `pulls` on that fit.
        """
        sizes, axes = np.linalg.eigh(columns.T @ columns)
        kept = sizes > 1e-9 * len(columns)
        columns = columns @ (axes[:, kept] / np.sqrt(sizes[kept]))
        if not kept.any() or not residuals.any() or spare * len(columns) < 2 * kept.sum():
            return cls(1.0, 0, 0.0, 0.0, np.zeros(len(residuals)))
        summed = residuals @ columns
        added = columns @ summed
        left, df = residuals - added, len(summed)
        # Rows pull the fit towards themselves, by as much as they hold of the columns.
        leverage = validation.totals((columns**2).sum(axis=1, keepdims=True)).clip(max=0.75)
        scores = validation.totals(columns * left[:, None]) / np.sqrt(spare * (1 - leverage))
        if pulls is not None:
            # A heavy row draws the fit to itself, and so hides most of its own error.
            own = (columns**2).sum(axis=1)
            scores = validation.totals(columns * unpulled(left, pulls + own)[:, None])
            scores /= np.sqrt(1 - leverage * (validation.units is not None))
        # The sandwich allows for uneven noise and for rows that belong together. Where a level has
        # few events it can be far too small, so the pooled variance is its floor.
        spreads, axes = np.linalg.eigh(scores.T @ scores)
        n_spare = spare * len(left) - df
        least = max(left @ left / n_spare, 1e-12 * np.mean(residuals**2))
        statistic = ((summed @ axes) ** 2 / spreads.clip(min=least)).sum()
        # Hotelling's distribution, since the variances come from only so many units.
        n_free = min(n_spare, len(scores) - df)
        p = 1.0
        if n_free > 0:
            p = special.fdtrc(df, n_free, statistic / df * n_free / (n_free + df - 1))
        return cls(float(p), df, float(summed @ summed), float(spreads.sum()), added)


def pulls_of(design: np.ndarray) -> np.ndarray:
    """Each row's leverage on a least-squares fit to these weighted columns."""
    products = design.T @ design
    products += np.diag(1e-9 * products.diagonal() + 1e-300)
    return np.einsum("rc,cr->r", design, np.linalg.solve(products, design.T))


def unpulled(residuals: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    """What a fit without each row would leave of it."""
    return (residuals.T / (1 - pulls).clip(_LEAST_LEFT)).T


def unit_sized(columns: np.ndarray) -> np.ndarray:
    """Each with a root mean square of 1, as `ScoreTest` expects them before they are freed."""
    return columns / np.sqrt((columns**2).mean(axis=0)).clip(1e-150)
