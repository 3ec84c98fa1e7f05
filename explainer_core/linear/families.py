"""The distributions of a target around its mean. A new family is one more class here.

Weights follow R's conventions.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import attrs
import numpy as np
from scipy import special

from explainer_core.base.errors import ExplainerError, NotApplicable, unknown
from explainer_core.base.words import listing
from explainer_core.data.rows import Rows
from explainer_core.models.links import IDENTITY, LINKS, LOG, Link

#: Every family, by name.
FAMILIES: dict[str, type["Family"]] = {}
#: Beyond these log-odds a chance rounds to 1.
_FAR = 36.0


class Weight(NamedTuple):
    """A row's weight in Newton's method, and its derivative on the link scale."""

    value: np.ndarray
    slope: np.ndarray


#: Each row's score, and its expected and observed weights: one object, for a canonical link.
Derivatives = tuple[np.ndarray, Weight, Weight]


def link_names() -> list[str]:
    return list(dict.fromkeys(name for family in FAMILIES.values() for name in family.links))


@attrs.frozen
class Family(ABC):
    """A distribution with one of its links. Defining a subclass registers it."""

    name: ClassVar[str]
    #: The links that it takes, R's default first.
    links: ClassVar[tuple[str, ...]]
    #: Whether the dispersion is estimated. Otherwise it is 1.
    has_scale: ClassVar[bool] = False
    #: Whether the deviance is in the target's squared units, and not a pure number.
    has_units: ClassVar[bool] = False
    #: Whether it can fit two classes, and whether a ratio of its means is a relative risk.
    takes_classes: ClassVar[bool] = False
    counts_events: ClassVar[bool] = False
    #: The means at which its variance vanishes, in words.
    bounds: ClassVar[str] = "0"
    deviance_wording: ClassVar[str] = "mean deviance"

    link: Link

    def __init_subclass__(cls) -> None:
        FAMILIES[cls.name] = cls

    @staticmethod
    def of(rows: Rows, name: str | None = None, link: str | None = None) -> "Family":
        """The family named, checked against the target.

        The default is binomial for two classes, Poisson with an exposure, and otherwise Gaussian.
        """
        if name is None:
            has_exposure = any(offset.log for offset in rows.schema.offsets)
            for_numbers = Poisson if has_exposure else Gaussian
            name = (Binomial if rows.schema.task.has_classes else for_numbers).name
        if name not in FAMILIES:
            raise unknown("family", name, FAMILIES)
        kind = FAMILIES[name]
        if link is not None and link not in kind.links:
            raise ExplainerError(
                f"The {name} family takes the {listing(kind.links, last='or')} link, not "
                f"{link}. Change the link or the family."
            )
        family = kind(LINKS[link or kind.links[0]])
        wanted, bad = family.outside(rows)
        if bad.any():
            raise ExplainerError(
                f"The {name} family needs {wanted}, and {rows.schema.target.name!r} holds "
                f"{rows.target[bad][0]:g} in row {rows.positions[bad][0] + 1}. Correct it, or set "
                "another family."
            )
        return family

    @abstractmethod
    def outside(self, rows: Rows) -> tuple[str, np.ndarray]:
        """What the target must hold, and a mask of the rows that do not."""

    @abstractmethod
    def variance(self, mu: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        """Each row's deviance before weighting."""

    @abstractmethod
    def log_lik(
        self, deviance: np.ndarray | float, y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """R's `logLik` of fits with these deviances."""

    @abstractmethod
    def start(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Means from which to start iterating."""

    @property
    def is_linear(self) -> bool:
        """Whether one least-squares step is the whole fit."""
        return False

    def deviance(self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray) -> float:
        return float(weights @ self.unit_deviance(y, mu))

    def bounded(self, eta: np.ndarray) -> np.ndarray:
        """The linear predictor, kept just off where the deviance is infinite."""
        return eta

    def means(self, eta: np.ndarray) -> np.ndarray:
        return self.link.inverse(self.bounded(eta))

    def dispersion(self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, df: float) -> float:
        """Pearson's estimate, on this many residual degrees of freedom."""
        return weights @ ((y - mu) ** 2 / self.variance(mu)) / df

    def derivatives(self, y: np.ndarray, mu: np.ndarray) -> Derivatives:
        """By central differences, which serve any family and link. A closed form is quicker."""
        eta = self.link.apply(mu)
        step = 1e-4 * np.maximum(abs(eta), 1e-2) if self.link.name != "log" else 1e-4
        near = eta + np.multiply.outer([-1, 0, 1], np.broadcast_to(step, eta.shape))
        means, slopes = self.link.inverse(near), self.link.slope(near)
        scores = (y - means) * slopes / self.variance(means)
        weights = slopes**2 / self.variance(means)
        bend = (scores[0] - 2 * scores[1] + scores[2]) / step**2
        expected = Weight(weights[1], (weights[2] - weights[0]) / (2 * step))
        return scores[1], expected, Weight((scores[0] - scores[2]) / (2 * step), -bend)

    def restricted_terms(
        self, penalised: float, y: np.ndarray, weights: np.ndarray, free: int
    ) -> tuple[float | None, float]:
        """Twice REML's terms in the scale, as the d and c of `d log(penalised deviance) + c`.

        `free` counts the unpenalised coefficients. With a known scale there is no d.
        """
        if self.has_scale:
            raise NotApplicable(f'The {self.name} family has no REML here. Use criterion="gcv".')
        return None, float(-2 * self.log_lik(0.0, y, weights) - free * np.log(2 * np.pi))


def _canonical(score: np.ndarray, weight: np.ndarray, slope: np.ndarray) -> Derivatives:
    both = Weight(weight, slope)
    return score, both, both


def _above_zero(y: np.ndarray) -> np.ndarray:
    return np.where(y > 0, y, np.abs(y).mean() / 10)


class Gaussian(Family):
    name, links = "gaussian", ("identity", "log")
    has_scale = has_units = True
    deviance_wording = "mean squared error"

    @property
    def is_linear(self) -> bool:
        return self.link == IDENTITY

    def outside(self, rows: Rows) -> tuple[str, np.ndarray]:
        has_no_log = not self.is_linear and rows.target @ rows.case_weights <= 0
        return "a positive mean for its log link", (rows.target <= 0) & has_no_log

    def variance(self, mu: np.ndarray) -> np.ndarray:
        return np.ones_like(mu)

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return (y - mu) ** 2

    def log_lik(
        self, deviance: np.ndarray | float, y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        return (np.log(weights).sum() - len(y) * (np.log(2 * np.pi * deviance / len(y)) + 1)) / 2

    def start(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return y if self.is_linear else _above_zero(y)

    def derivatives(self, y: np.ndarray, mu: np.ndarray) -> Derivatives:
        if self.is_linear:
            return _canonical(y - mu, np.ones_like(mu), np.zeros_like(mu))
        return mu * (y - mu), Weight(mu**2, 2 * mu**2), Weight(mu * (2 * mu - y), mu * (4 * mu - y))

    def restricted_terms(
        self, penalised: float, y: np.ndarray, weights: np.ndarray, free: int
    ) -> tuple[float | None, float]:
        df = float(len(y) - free)
        return df, df * (1 + np.log(2 * np.pi / df)) - np.log(weights).sum()


class Binomial(Family):
    name, links, bounds = "binomial", ("logit",), "0 or 1"
    takes_classes = counts_events = True

    def outside(self, rows: Rows) -> tuple[str, np.ndarray]:
        y = rows.target
        bad = (y < 0) | (y > 1)
        if not bad.any() and rows.weights is None and np.any(y != np.round(y)):
            raise ExplainerError(
                f"{rows.schema.target.name!r} holds proportions, so the binomial family needs the "
                "number of trials behind each. Give that column as weights."
            )
        return "two classes, or proportions from 0 to 1", bad

    def variance(self, mu: np.ndarray) -> np.ndarray:
        return mu * (1 - mu)

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return 2 * (special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu))

    def log_lik(
        self, deviance: np.ndarray | float, y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        # Unlike R's, it rounds no weight.
        hits, misses = weights * y, weights * (1 - y)
        ways = -np.log1p(weights) - special.betaln(hits + 1, misses + 1)
        return np.sum(ways + special.xlogy(hits, y) + special.xlogy(misses, 1 - y)) - deviance / 2

    def start(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return (weights * y + 0.5) / (weights + 1)

    def bounded(self, eta: np.ndarray) -> np.ndarray:
        return np.clip(eta, -_FAR, _FAR)

    def derivatives(self, y: np.ndarray, mu: np.ndarray) -> Derivatives:
        return _canonical(y - mu, mu * (1 - mu), mu * (1 - mu) * (1 - 2 * mu))


class Poisson(Family):
    name, links = "poisson", ("log",)
    counts_events = True

    def outside(self, rows: Rows) -> tuple[str, np.ndarray]:
        y = rows.target
        return "whole counts of at least zero", (y < 0) | (abs(y - np.round(y)) > 1e-7)

    def variance(self, mu: np.ndarray) -> np.ndarray:
        return mu

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return 2 * special.kl_div(y, mu)

    def log_lik(
        self, deviance: np.ndarray | float, y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        return weights @ (special.xlogy(y, y) - y - special.gammaln(y + 1)) - deviance / 2

    def start(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return y + 0.1

    def bounded(self, eta: np.ndarray) -> np.ndarray:
        return np.maximum(eta, -_FAR)

    def derivatives(self, y: np.ndarray, mu: np.ndarray) -> Derivatives:
        return _canonical(y - mu, mu, mu)


class Gamma(Family):
    name, links = "gamma", ("inverse", "log")
    has_scale = True

    def outside(self, rows: Rows) -> tuple[str, np.ndarray]:
        return "values above zero", rows.target <= 0

    def variance(self, mu: np.ndarray) -> np.ndarray:
        return mu**2

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return 2 * ((y - mu) / mu - np.log(y / mu))

    def log_lik(
        self, deviance: np.ndarray | float, y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        shape = weights.sum() / deviance
        each = shape * (np.log(shape) - 1) - special.gammaln(shape) - 0.5
        return weights.sum() * each - weights @ np.log(y)

    def start(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return _above_zero(y)

    def dispersion(self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, df: float) -> float:
        # Fletcher's (2012) correction, which is mgcv's default.
        return super().dispersion(y, mu, weights, df) / (1 + max(-0.9, np.mean(2 * (y - mu) / mu)))

    def derivatives(self, y: np.ndarray, mu: np.ndarray) -> Derivatives:
        if self.link == LOG:
            return y / mu - 1, Weight(np.ones_like(mu), np.zeros_like(mu)), Weight(y / mu, -y / mu)
        return _canonical(mu - y, mu**2, -2 * mu**3)

    def restricted_terms(
        self, penalised: float, y: np.ndarray, weights: np.ndarray, free: int
    ) -> tuple[float | None, float]:
        penalised, df = max(penalised, 1e-12 * weights.sum()), float(len(y) - free)
        distinct, counts = np.unique(weights, return_counts=True)
        for _ in range(100):
            shape, before = distinct * df / penalised, df
            df = 2 * counts @ (shape * (np.log(shape) - special.digamma(shape))) - free
            if abs(df - before) < 1e-11 * df:
                break
        saturated = (
            counts @ (shape * (np.log(shape) - 1) - special.gammaln(shape)) - np.log(y).sum()
        )
        total = df - 2 * saturated - free * np.log(2 * np.pi * penalised / df)
        return df, total - df * np.log(penalised)
