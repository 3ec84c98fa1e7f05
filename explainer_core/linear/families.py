"""The distributions of a target around its mean. A new family is one more class here.

Weights follow R's conventions.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

import attrs
import numpy as np
from scipy import special

from explainer_core.base.errors import ExplainerError, NotApplicable, unknown
from explainer_core.base.words import listing
from explainer_core.data.rows import Rows
from explainer_core.linear import tweedie
from explainer_core.models.links import CAPPED_LOG, IDENTITY, LINKS, LOG, Link

#: Every family, by name.
FAMILIES: dict[str, type["Family"]] = {}
#: Beyond these log-odds a chance rounds to 1.
_FAR = 36.0
#: The same for each link of a chance. The log's passes 1, where the deviance is infinite.
_CHANCE_LIMITS = {
    "logit": (-_FAR, _FAR),
    "probit": (-7.5, 7.5),
    "cloglog": (-_FAR, 3.4),
    "log": (-_FAR, _FAR),
}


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
    #: Whether the target can lie there, so that a coefficient may have no finite best value.
    can_separate: ClassVar[bool] = True
    deviance_wording: ClassVar[str] = "mean deviance"

    #: Whether it has a likelihood. A quasi-family has only that of its `parent`.
    has_likelihood: ClassVar[bool] = True
    #: The name of a further parameter that is estimated, and its limits on its working scale.
    shape_name: ClassVar[str] = ""
    shape_limits: ClassVar[tuple[float, float]] = (-12.0, 20.0)
    #: What to use if the target varies more than it allows. Empty if that cannot happen.
    wider: ClassVar[str] = ""
    #: The family with the same fit and a dispersion of its own, if there is one.
    quasi: ClassVar[str] = ""

    link: Link
    #: The further parameter on its working scale, which is by default its log.
    working_shape: float = 0.0

    def __init_subclass__(cls) -> None:
        FAMILIES[cls.name] = cls

    @staticmethod
    def of(rows: Rows, name: str | None = None, link: str | None = None) -> "Family":
        """The family named, checked against the target.

        The default is binomial for two classes, Poisson with an exposure, and otherwise Gaussian.
        `first_family` also looks at the target's values.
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

    @property
    def shape(self) -> float:
        """The further parameter as R prints it."""
        return float(np.exp(self.working_shape))

    def with_shape(self, working_shape: float) -> Self:
        return attrs.evolve(self, working_shape=float(np.clip(working_shape, *self.shape_limits)))

    @property
    def parent(self) -> "Family":
        """The family whose fit and likelihood it shares: itself, unless it is a quasi-family."""
        return self

    @property
    def predicting_link(self) -> Link:
        """The link for new rows, whose means the fit did nothing to keep valid."""
        return self.link

    @property
    def ratio_name(self) -> str:
        """What the exponential of a coefficient is, if anything."""
        if self.link != LOG:
            return "odds ratio" if self.link.name == "logit" else ""
        return "rate ratio" if self.counts_events else "ratio of means"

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

    def skew(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        """(y - μ) V′ / V: the part of a squared Pearson residual that skewness alone explains."""
        step = 1e-6 * np.sqrt(np.minimum(self.variance(mu), mu**2)) + 1e-300
        slope = (self.variance(mu + step) - self.variance(mu - step)) / (2 * step)
        return (y - mu) * slope / self.variance(mu)

    def gam_scale(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, df: float, restricted: float
    ) -> float:
        """mgcv's dispersion, given REML's. It is Pearson's with Fletcher's (2012) correction."""
        return self.dispersion(y, mu, weights, df) / (1 + max(-0.9, np.mean(self.skew(y, mu))))

    def glm_scale(self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, df: float) -> float:
        """The dispersion behind the standard errors of an unpenalised fit."""
        return self.dispersion(y, mu, weights, df) if self.has_scale else 1.0

    def log_lik_at(
        self, deviance: float, y: np.ndarray, weights: np.ndarray, scale: float
    ) -> float:
        """The log-likelihood behind mgcv's AIC, which for some families takes the scale given."""
        return float(self.log_lik(deviance, y, weights))

    def least_deviance(self, y: np.ndarray) -> np.ndarray:
        """Each row's `unit_deviance` at its best mean. Reported deviances count from here."""
        return np.zeros_like(y)

    def trials(self, weights: np.ndarray) -> np.ndarray:
        """The part of each weight that makes its row's target vary less."""
        return weights if self.has_scale else np.ones_like(weights)

    def cumulative(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, scale: float
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """The chances of less than y and of at most y. None if it is no whole distribution."""
        return None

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


def _through_link(
    link: Link, mu: np.ndarray, slopes: tuple[np.ndarray, ...], information: Weight
) -> Derivatives:
    """By the chain rule, from the log-likelihood's three derivatives and the information in μ."""
    assert link.bends is not None
    eta, (first, second, third) = link.apply(mu), slopes
    rate, (bend, twist) = link.slope(eta), link.bends(eta)
    square = rate * rate
    expected = Weight(
        information.value * square,
        (information.slope * rate + 2 * information.value * bend) * square,
    )
    observed = Weight(
        -second * square - first * rate * bend,
        -(third * rate + 3 * second * bend) * square - first * rate * twist,
    )
    return first * rate, expected, observed


def _normal_scale_terms(weights: np.ndarray, free: int) -> tuple[float, float]:
    df = float(len(weights) - free)
    return df, df * (1 + np.log(2 * np.pi / df)) - np.log(weights).sum()


def _quasi_terms(weights: np.ndarray, free: int) -> tuple[float, float]:
    """The extended quasi-likelihood is a normal's without its constant."""
    df, rest = _normal_scale_terms(weights, free)
    return df, rest - len(weights) * np.log(2 * np.pi)


def _above_zero(y: np.ndarray) -> np.ndarray:
    return np.where(y > 0, y, np.abs(y).mean() / 10)


class Gaussian(Family):
    name, links = "gaussian", ("identity", "log")
    has_scale = has_units = True
    can_separate = False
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

    def skew(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return np.zeros_like(mu)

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
        return _normal_scale_terms(weights, free)

    def cumulative(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, scale: float
    ) -> tuple[np.ndarray, np.ndarray]:
        return (special.ndtr((y - mu) * np.sqrt(weights / scale)),) * 2


class Binomial(Family):
    name, links, bounds = "binomial", ("logit", "probit", "cloglog", "log"), "0 or 1"
    wider = quasi = "quasibinomial"
    takes_classes = counts_events = True

    def outside(self, rows: Rows) -> tuple[str, np.ndarray]:
        y = rows.target
        bad = (y < 0) | (y > 1)
        lacks_trials = self.has_likelihood and rows.weights is None and np.any(y != np.round(y))
        if lacks_trials and not bad.any():
            raise ExplainerError(
                f"{rows.schema.target.name!r} holds proportions, so the binomial family needs the "
                "number of trials behind each. Give that column as weights, write cbind(yes, no) "
                'in the formula, or use family="beta" or "quasibinomial".'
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
        return np.clip(eta, *_CHANCE_LIMITS[self.link.name])

    @property
    def predicting_link(self) -> Link:
        return CAPPED_LOG if self.link == LOG else self.link

    @property
    def ratio_name(self) -> str:
        names = {"logit": "odds ratio", "log": "risk ratio", "cloglog": "hazard ratio"}
        return names.get(self.link.name, "")

    def derivatives(self, y: np.ndarray, mu: np.ndarray) -> Derivatives:
        variance = mu * (1 - mu)
        if self.link.name == "logit":
            return _canonical(y - mu, variance, variance * (1 - 2 * mu))
        hit, miss = y / mu, (1 - y) / (1 - mu)
        slopes = hit - miss, -hit / mu - miss / (1 - mu), 2 * (hit / mu**2 - miss / (1 - mu) ** 2)
        information = Weight(1 / variance, (2 * mu - 1) / variance**2)
        return _through_link(self.link, mu, slopes, information)

    def skew(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return (y - mu) * (1 - 2 * mu) / self.variance(mu)

    def trials(self, weights: np.ndarray) -> np.ndarray:
        return weights

    def cumulative(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, scale: float
    ) -> tuple[np.ndarray, np.ndarray] | None:
        # With nothing but zeros and ones, weights count rows.
        trials = np.ones_like(y) if np.all(y == np.round(y)) else np.maximum(np.round(weights), 1)
        hits = np.round(y * trials)

        def at_most(count: np.ndarray) -> np.ndarray:
            chance = special.betainc(trials - count, count + 1, 1 - mu)
            return np.where(count < 0, 0, np.where(count >= trials, 1, chance))

        return at_most(hits - 1), at_most(hits)


class Poisson(Family):
    name, links = "poisson", ("log",)
    counts_events, wider, quasi = True, "nb", "quasipoisson"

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

    def cumulative(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, scale: float
    ) -> tuple[np.ndarray, np.ndarray] | None:
        return np.where(y > 0, special.gammaincc(y, mu), 0), special.gammaincc(y + 1, mu)


class Gamma(Family):
    name, links = "gamma", ("inverse", "log")
    has_scale, can_separate = True, False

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

    def log_lik_at(
        self, deviance: float, y: np.ndarray, weights: np.ndarray, scale: float
    ) -> float:
        total = weights.sum()
        return float(self.log_lik(scale * total, y, weights) + (total - deviance / scale) / 2)

    def cumulative(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, scale: float
    ) -> tuple[np.ndarray, np.ndarray]:
        return (special.gammainc(weights / scale, weights / scale * y / mu),) * 2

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
        return _quasi_terms(weights, free)

    cumulative = Family.cumulative


class QuasiBinomial(Binomial):
    name, has_scale, has_likelihood, wider = "quasibinomial", True, False, ""

    @property
    def parent(self) -> Family:
        return Binomial(self.link)

    def restricted_terms(
        self, penalised: float, y: np.ndarray, weights: np.ndarray, free: int
    ) -> tuple[float | None, float]:
        return _quasi_terms(weights, free)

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
        below, at_most = (
            special.betaincc(k, self.shape, mu / (self.shape + mu)) for k in (y, y + 1)
        )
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
        return _above_zero(y) if y.any() else y + 0.1

    def bounded(self, eta: np.ndarray) -> np.ndarray:
        return np.maximum(eta, -4 * _FAR)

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
        return np.clip(eta, *_CHANCE_LIMITS[self.link.name])

    def derivatives(self, y: np.ndarray, mu: np.ndarray) -> Derivatives:
        phi = self.shape
        a, b = phi * mu, phi * (1 - mu)
        first = phi * (special.logit(y) - special.digamma(a) + special.digamma(b))
        (a2, a3), (b2, b3) = _digamma_slopes(a), _digamma_slopes(b)
        information = Weight(phi**2 * (a2 + b2), phi**3 * (a3 - b3))
        slopes = first, -information.value, -information.slope
        return _through_link(self.link, mu, slopes, information)

    def cumulative(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, scale: float
    ) -> tuple[np.ndarray, np.ndarray]:
        return (special.betainc(self.shape * mu, self.shape * (1 - mu), y),) * 2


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
