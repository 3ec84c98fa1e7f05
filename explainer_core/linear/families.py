"""The distributions of a target around its mean, with R's conventions for weights."""

import attrs
import numpy as np
from scipy import special

from explainer_core.data.rows import Rows
from explainer_core.errors import ExplainerError
from explainer_core.models.links import LINKS, Link
from explainer_core.words import listing

#: The links that each family takes, R's default first.
_LINKS = {
    "gaussian": ("identity", "log"),
    "binomial": ("logit",),
    "poisson": ("log",),
    "gamma": ("inverse", "log"),
}


@attrs.frozen
class Family:
    name: str
    link: Link

    @classmethod
    def of(cls, rows: Rows, name: str | None = None, link: str | None = None) -> "Family":
        """The family named, checked against the target.

        The default is binomial for two classes, Poisson with an exposure, and otherwise Gaussian.
        """
        if name is None:
            has_exposure = any(offset.log for offset in rows.schema.offsets)
            for_numbers = "poisson" if has_exposure else "gaussian"
            name = "binomial" if rows.schema.task == "binary" else for_numbers
        if link is not None and link not in _LINKS[name]:
            raise ExplainerError(
                f"The {name} family takes the {listing(_LINKS[name], last='or')} link, not "
                f"{link}. Change the link or the family."
            )
        family = cls(name, LINKS[link or _LINKS[name][0]])
        family._check(rows)
        return family

    @property
    def has_scale(self) -> bool:
        """Whether the dispersion is estimated. Otherwise it is 1."""
        return self.name in ("gaussian", "gamma")

    @property
    def is_linear(self) -> bool:
        """Whether one least-squares step is the whole fit."""
        return self.name == "gaussian" and self.link.name == "identity"

    def variance(self, mu: np.ndarray) -> np.ndarray:
        if self.name == "binomial":
            return mu * (1 - mu)
        return mu ** {"gaussian": 0, "poisson": 1, "gamma": 2}[self.name]

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        """Each row's deviance before weighting."""
        if self.name == "gaussian":
            return (y - mu) ** 2
        if self.name == "binomial":
            return 2 * (special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu))
        if self.name == "poisson":
            return 2 * special.kl_div(y, mu)
        return 2 * ((y - mu) / mu - np.log(y / mu))

    def deviance(self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray) -> float:
        return float(weights @ self.unit_deviance(y, mu))

    def log_lik(
        self, deviance: np.ndarray | float, y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """R's `logLik` of fits with these deviances. Unlike R, it rounds no binomial weight."""
        deviance = np.asarray(deviance)
        if self.name == "gaussian":
            n = len(y)
            return (np.log(weights).sum() - n * (np.log(2 * np.pi * deviance / n) + 1)) / 2
        if self.name == "gamma":
            total = weights.sum()
            shape = total / deviance
            each = shape * (np.log(shape) - 1) - special.gammaln(shape) - 0.5
            return total * each - weights @ np.log(y)
        if self.name == "poisson":
            saturated = weights @ (special.xlogy(y, y) - y - special.gammaln(y + 1))
        else:
            hits, misses = weights * y, weights * (1 - y)
            ways = -np.log1p(weights) - special.betaln(hits + 1, misses + 1)
            saturated = np.sum(ways + special.xlogy(hits, y) + special.xlogy(misses, 1 - y))
        return saturated - deviance / 2

    def start(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Means from which to start iterating."""
        if self.name == "binomial":
            return (weights * y + 0.5) / (weights + 1)
        if self.name == "poisson":
            return y + 0.1
        return y if self.is_linear else np.where(y > 0, y, np.abs(y).mean() / 10)

    def _check(self, rows: Rows) -> None:
        y, target = rows.target, rows.schema.target.name
        if self.name == "binomial":
            wanted, bad = "two classes, or proportions from 0 to 1", (y < 0) | (y > 1)
            if not bad.any() and rows.weights is None and np.any(y != np.round(y)):
                raise ExplainerError(
                    f"{target!r} holds proportions, so the binomial family needs the number of "
                    "trials behind each. Give that column as weights."
                )
        elif self.name == "poisson":
            wanted, bad = "whole counts of at least zero", (y < 0) | (abs(y - np.round(y)) > 1e-7)
        elif self.name == "gamma":
            wanted, bad = "values above zero", y <= 0
        else:
            wanted = "a positive mean for its log link"
            bad = (y <= 0) & (not self.is_linear and y @ rows.case_weights <= 0)
        if bad.any():
            raise ExplainerError(
                f"The {self.name} family needs {wanted}, and {target!r} holds {y[bad][0]:g} in "
                f"row {rows.positions[bad][0] + 1}. Correct it, or set another family."
            )
