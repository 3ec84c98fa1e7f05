"""What a family must give. A new family is one more subclass.

Weights follow R's conventions.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

import attrs
import numpy as np

from explainer_core.base.errors import ExplainerError, NotApplicable, unknown
from explainer_core.base.words import listing
from explainer_core.data.rows import Rows
from explainer_core.data.schema import has_exposure
from explainer_core.models.links import LINKS, LOG, Link

#: Every family, by name.
FAMILIES: dict[str, type[Family]] = {}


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
    #: Whether it is for a time to an event.
    is_timed: ClassVar[bool] = False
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
    def of(rows: Rows, name: str | None = None, link: str | None = None) -> Family:
        """The family named, checked against the target.

        The default is Cox's for a time to an event, binomial for two classes, Poisson with an
        exposure, and otherwise Gaussian. `first_family` also looks at the target's values.
        """
        if rows.schema.task.is_timed:
            name = name or "cox"
        if name is None:
            for_numbers = "poisson" if has_exposure(rows.schema.offsets) else "gaussian"
            name = "binomial" if rows.schema.task.has_classes else for_numbers
        if name not in FAMILIES:
            raise unknown("family", name, FAMILIES)
        kind = FAMILIES[name]
        if rows.schema.task.is_timed and not (kind.is_timed and link in (None, *kind.links)):
            raise ExplainerError(
                "A time to an event is fitted by Cox's model, which takes no other family or "
                "link. Leave both unset."
            )
        if kind.is_timed and not rows.schema.task.is_timed:
            raise ExplainerError(
                f"The {name} family is for a time to an event. Name the event's column in event, "
                "or write Surv(time, status) on the left of the formula."
            )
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

    @property
    def named_shape(self) -> dict[str, float]:
        """Any further parameter by its name, for a fit's figures."""
        return {self.shape_name: self.shape} if self.shape_name else {}

    @property
    def n_parameters(self) -> int:
        """How many it estimates beside the coefficients: any scale, and any further one."""
        return sum([self.has_scale, bool(self.shape_name)])

    def with_shape(self, working_shape: float) -> Self:
        return attrs.evolve(self, working_shape=float(np.clip(working_shape, *self.shape_limits)))

    @property
    def parent(self) -> Family:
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

    def working_target(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """A target and weights whose least squares are like score tests against no term at all."""
        y, weights, offset = rows.target, rows.case_weights, rows.offset
        if self.is_linear:
            return y - offset - np.average(y - offset, weights=weights), weights
        # Only a log link's offset changes the means by enough to matter here.
        shape = np.exp(offset - offset.max()) if self.link.name == "log" else np.ones(len(y))
        mu = shape * (weights @ self.start(y, weights)) / (weights @ shape)
        slope = self.link.slope(self.link.apply(mu))
        return (y - mu) / slope, weights * slope**2 / self.variance(mu)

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
