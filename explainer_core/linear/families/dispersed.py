"""Families for targets that vary more than the classic ones allow."""

import numpy as np
from scipy import special

from explainer_core.data.rows import Rows
from explainer_core.linear import tweedie
from explainer_core.linear.families.base import Derivatives, Family, Weight
from explainer_core.linear.families.classic import (
    CHANCE_LIMITS,
    FAR,
    Binomial,
    Poisson,
    above_zero,
    normal_scale_terms,
    through_link,
)


def quasi_terms(weights: np.ndarray, free: int) -> tuple[float, float]:
    """The extended quasi-likelihood is a normal's without its constant."""
    df, rest = normal_scale_terms(weights, free)
    return df, rest - len(weights) * np.log(2 * np.pi)


class QuasiPoisson(Poisson):
    name, has_scale, has_likelihood, wider = "quasipoisson", True, False, ""

    @property
    def parent(self) -> Family:
        return Poisson(self.link)

    def outside(self, rows: Rows) -> tuple[str, np.ndarray]:
        return "values of at least zero", rows.target < 0

    def restricted_terms(
        self, penalised: float, y: np.ndarray, weights: np.ndarray, free: int
    ) -> tuple[float | None, float]:
        return quasi_terms(weights, free)

    cumulative = Family.cumulative


class QuasiBinomial(Binomial):
    name, has_scale, has_likelihood, wider = "quasibinomial", True, False, ""

    @property
    def parent(self) -> Family:
        return Binomial(self.link)

    def restricted_terms(
        self, penalised: float, y: np.ndarray, weights: np.ndarray, free: int
    ) -> tuple[float | None, float]:
        return quasi_terms(weights, free)

    cumulative = Family.cumulative


class NegativeBinomial(Poisson):
    """Counts with the variance μ + μ² / θ."""

    name, shape_name, wider, quasi = "nb", "theta", "", ""

    def variance(self, mu: np.ndarray) -> np.ndarray:
        return mu + mu**2 / self.shape

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        theta = self.shape
        return 2 * (special.rel_entr(y, mu) - (y + theta) * np.log1p((y - mu) / (mu + theta)))

    def log_lik(
        self, deviance: np.ndarray | float, y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        theta = self.shape
        # Counts repeat, so the gamma functions are taken once for each. A zero adds nothing.
        counts, which = np.unique(y, return_inverse=True)
        totals, counts = np.bincount(which, weights)[counts > 0], counts[counts > 0]
        ways = -np.log(counts) - special.betaln(counts, theta)
        each = ways - theta * np.log1p(counts / theta) - counts * np.log1p(theta / counts)
        return totals @ each - deviance / 2

    def derivatives(self, y: np.ndarray, mu: np.ndarray) -> Derivatives:
        kept = self.shape / (self.shape + mu)
        expected = mu * kept
        observed = expected * kept * (1 + y / self.shape)
        return (
            (y - mu) * kept,
            Weight(expected, expected * kept),
            Weight(observed, observed * (2 * kept - 1)),
        )

    def cumulative(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, scale: float
    ) -> tuple[np.ndarray, np.ndarray]:
        share = mu / (self.shape + mu)
        below, at_most = (special.betaincc(count, self.shape, share) for count in (y, y + 1))
        return np.where(y > 0, below, 0), at_most


class Tweedie(Family):
    """Amounts that may be exactly zero, with the variance φ μᵖ and p from 1.01 to 1.99."""

    name, links, has_scale = "tweedie", ("log",), True
    shape_name, shape_limits = "power", (-12.0, 12.0)

    @property
    def shape(self) -> float:
        return 1.01 + 0.98 * float(special.expit(self.working_shape))

    def outside(self, rows: Rows) -> tuple[str, np.ndarray]:
        return "values of at least zero", rows.target < 0

    def variance(self, mu: np.ndarray) -> np.ndarray:
        return mu**self.shape

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        low, high = 1 - self.shape, 2 - self.shape
        return 2 * np.maximum(y**high / (low * high) - mu**low * (y / low - mu / high), 0)

    def log_lik(
        self, deviance: np.ndarray | float, y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        each = [tweedie.likeliest(y, weights, self.shape, one)[1] for one in np.ravel(deviance)]
        return np.reshape(each, np.shape(deviance))

    def log_lik_at(
        self, deviance: float, y: np.ndarray, weights: np.ndarray, scale: float
    ) -> float:
        return tweedie.saturated(y, weights, self.shape, scale)[0] - deviance / scale / 2

    def start(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return above_zero(y) if y.any() else y + 0.1

    def bounded(self, eta: np.ndarray) -> np.ndarray:
        return np.maximum(eta, -4 * FAR)

    def derivatives(self, y: np.ndarray, mu: np.ndarray) -> Derivatives:
        low, high = 1 - self.shape, 2 - self.shape
        factor = mu**low
        own, seen = factor * mu, factor * y
        observed = Weight(high * own - low * seen, high**2 * own - low**2 * seen)
        return seen - own, Weight(own, high * own), observed

    def gam_scale(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, df: float, restricted: float
    ) -> float:
        return restricted

    def glm_scale(self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, df: float) -> float:
        return tweedie.likeliest(y, weights, self.shape, self.deviance(y, mu, weights))[0]

    def restricted_terms(
        self, penalised: float, y: np.ndarray, weights: np.ndarray, free: int
    ) -> tuple[float | None, float]:
        scale, value = tweedie.likeliest(y, weights, self.shape, penalised, free)
        return penalised / scale, -2 * value - penalised / scale * np.log(penalised)

    def cumulative(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, scale: float
    ) -> tuple[np.ndarray, np.ndarray]:
        at_most = tweedie.cumulative(y, mu, self.shape, scale / weights)
        return np.where(y > 0, at_most, 0), at_most


class Beta(Family):
    """Shares strictly between 0 and 1, with the variance μ (1 - μ) / (1 + φ)."""

    name, links, bounds = "beta", ("logit", "probit", "cloglog"), "0 or 1"
    shape_name, shape_limits = "phi", (-6.0, 18.0)

    def outside(self, rows: Rows) -> tuple[str, np.ndarray]:
        wanted = 'values strictly between 0 and 1 (family="quasibinomial" takes both ends)'
        return wanted, (rows.target <= 0) | (rows.target >= 1)

    def variance(self, mu: np.ndarray) -> np.ndarray:
        return mu * (1 - mu) / (1 + self.shape)

    @property
    def _peak(self) -> float:
        """The highest that the log density of logit y can be, whatever the mean."""
        return -special.betaln(self.shape / 2, self.shape / 2) - self.shape * np.log(2)

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        # The true deviance needs a search in each row, so this counts from a bound instead.
        a, b = self.shape * mu, self.shape * (1 - mu)
        return 2 * (self._peak + special.betaln(a, b) - a * np.log(y) - b * np.log1p(-y))

    def least_deviance(self, y: np.ndarray) -> np.ndarray:
        low, high = np.minimum(special.logit(y), 0), np.maximum(special.logit(y), 0)
        for _ in range(26):
            middle = (low + high) / 2
            a, b = self.shape * special.expit(middle), self.shape * special.expit(-middle)
            is_above = special.digamma(a) - special.digamma(b) > special.logit(y)
            low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
        return self.unit_deviance(y, special.expit(middle))

    def log_lik(
        self, deviance: np.ndarray | float, y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        return weights @ (self._peak - np.log(y) - np.log1p(-y)) - deviance / 2

    def start(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.clip(y, 1e-3, 1 - 1e-3)

    def bounded(self, eta: np.ndarray) -> np.ndarray:
        return np.clip(eta, *CHANCE_LIMITS[self.link.name])

    def derivatives(self, y: np.ndarray, mu: np.ndarray) -> Derivatives:
        phi = self.shape
        a, b = phi * mu, phi * (1 - mu)
        first = phi * (special.logit(y) - special.digamma(a) + special.digamma(b))
        (a2, a3), (b2, b3) = _digamma_slopes(a), _digamma_slopes(b)
        information = Weight(phi**2 * (a2 + b2), phi**3 * (a3 - b3))
        slopes = first, -information.value, -information.slope
        return through_link(self.link, mu, slopes, information)

    def cumulative(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, scale: float
    ) -> tuple[np.ndarray, np.ndarray]:
        at_most = special.betainc(self.shape * mu, self.shape * (1 - mu), y)
        return at_most, at_most


def _digamma_slopes(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """ψ′ and ψ″ by their series at x + 6, many times faster than scipy's `polygamma`."""
    first, second = np.zeros_like(x), np.zeros_like(x)
    for shift in range(6):
        inverse = 1 / (x + shift)
        first += inverse * inverse
        second -= 2 * inverse * inverse * inverse
    u = 1 / (x + 6)
    square = u * u
    first += u + square / 2 + u * square * np.polyval([-1 / 30, 1 / 42, -1 / 30, 1 / 6], square)
    second -= square * (1 + u + square * np.polyval([-3 / 10, 1 / 6, -1 / 6, 1 / 2], square))
    return first, second
