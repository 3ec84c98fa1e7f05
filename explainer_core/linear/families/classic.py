"""The families of R's glm."""

import numpy as np
from scipy import special

from explainer_core.base.errors import ExplainerError
from explainer_core.data.rows import Rows
from explainer_core.linear.families.base import Derivatives, Family, Weight
from explainer_core.models.links import CAPPED_LOG, IDENTITY, LOG, Link

#: Beyond these log-odds a chance rounds to 1.
FAR = 36.0
#: The same for each link of a chance. The log's passes 1, where the deviance is infinite.
CHANCE_LIMITS = {
    "logit": (-FAR, FAR),
    "probit": (-7.5, 7.5),
    "cloglog": (-FAR, 3.4),
    "log": (-FAR, FAR),
}


def canonical(score: np.ndarray, weight: np.ndarray, slope: np.ndarray) -> Derivatives:
    both = Weight(weight, slope)
    return score, both, both


def through_link(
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


def normal_scale_terms(weights: np.ndarray, free: int) -> tuple[float, float]:
    df = float(len(weights) - free)
    return df, df * (1 + np.log(2 * np.pi / df)) - np.log(weights).sum()


def above_zero(y: np.ndarray) -> np.ndarray:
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
        return y if self.is_linear else above_zero(y)

    def derivatives(self, y: np.ndarray, mu: np.ndarray) -> Derivatives:
        if self.is_linear:
            return canonical(y - mu, np.ones_like(mu), np.zeros_like(mu))
        return mu * (y - mu), Weight(mu**2, 2 * mu**2), Weight(mu * (2 * mu - y), mu * (4 * mu - y))

    def restricted_terms(
        self, penalised: float, y: np.ndarray, weights: np.ndarray, free: int
    ) -> tuple[float | None, float]:
        return normal_scale_terms(weights, free)

    def cumulative(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, scale: float
    ) -> tuple[np.ndarray, np.ndarray]:
        at_most = special.ndtr((y - mu) * np.sqrt(weights / scale))
        return at_most, at_most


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
        return np.clip(eta, *CHANCE_LIMITS[self.link.name])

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
            return canonical(y - mu, variance, variance * (1 - 2 * mu))
        hit, miss = y / mu, (1 - y) / (1 - mu)
        slopes = hit - miss, -hit / mu - miss / (1 - mu), 2 * (hit / mu**2 - miss / (1 - mu) ** 2)
        information = Weight(1 / variance, (2 * mu - 1) / variance**2)
        return through_link(self.link, mu, slopes, information)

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
        return np.maximum(eta, -FAR)

    def derivatives(self, y: np.ndarray, mu: np.ndarray) -> Derivatives:
        return canonical(y - mu, mu, mu)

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
        return above_zero(y)

    def log_lik_at(
        self, deviance: float, y: np.ndarray, weights: np.ndarray, scale: float
    ) -> float:
        total = weights.sum()
        return float(self.log_lik(scale * total, y, weights) + (total - deviance / scale) / 2)

    def cumulative(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, scale: float
    ) -> tuple[np.ndarray, np.ndarray]:
        at_most = special.gammainc(weights / scale, weights / scale * y / mu)
        return at_most, at_most

    def derivatives(self, y: np.ndarray, mu: np.ndarray) -> Derivatives:
        if self.link == LOG:
            return y / mu - 1, Weight(np.ones_like(mu), np.zeros_like(mu)), Weight(y / mu, -y / mu)
        return canonical(mu - y, mu**2, -2 * mu**3)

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
        each = shape * (np.log(shape) - 1) - special.gammaln(shape)
        saturated = counts @ each - np.log(y).sum()
        total = df - 2 * saturated - free * np.log(2 * np.pi * penalised / df)
        return df, total - df * np.log(penalised)
