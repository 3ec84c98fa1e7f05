"""A small regression on any link, for the tests that need one."""

from typing import Any

import attrs
import numpy as np

from explainer_core.models.links import IDENTITY, Link

_RIDGE, _MOST_STEPS, _FAR = 1e-7, 25, 25.0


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
    ) -> "QuickFit":
        is_linear, centre = link == IDENTITY, np.average(y, weights=weights)
        with np.errstate(divide="ignore"):
            eta = y if is_linear else link.apply((y + centre) / 2).clip(-_FAR, _FAR)
        penalty = ridge * (weights @ design**2 / len(y) + 1e-300)
        for _ in range(1 if is_linear else _MOST_STEPS):
            slope = abs(link.slope(eta))
            working = eta - offset + (y - link.inverse(eta)) / link.slope(eta)
            weighted = design.T * (weights * slope)
            information = weighted @ design + np.diag(penalty)
            coefficients = np.linalg.solve(information, weighted @ working)
            before, eta = eta, design @ coefficients + offset
            eta = eta if is_linear else eta.clip(-_FAR, _FAR)
            if (weights * slope) @ (eta - before) ** 2 < 1e-4 * weights.mean():
                break
        return cls(coefficients, link.inverse(eta), weights * slope, information)

    def residuals_of(self, design: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The part of further columns that the design cannot make up."""
        along = np.linalg.solve(self.information, design.T @ (self.weights[:, None] * columns))
        return columns - design @ along
