"""Link functions: the scale on which a model adds things up."""

from collections.abc import Callable

import attrs
import numpy as np
from scipy import special

Transform = Callable[[np.ndarray], np.ndarray]
Bends = tuple[np.ndarray | float, np.ndarray | float]


@attrs.frozen
class Link:
    """The scale on which a model adds things up."""

    name: str
    #: From the mean to the link scale, and back.
    apply: Transform = attrs.field(eq=False, repr=False)
    inverse: Transform = attrs.field(eq=False, repr=False)
    #: The derivative of `inverse` at values on the link scale.
    slope: Transform = attrs.field(eq=False, repr=False)
    #: What a value on the link scale is, with {} for the mean.
    wording: str = attrs.field(default="{}", eq=False, repr=False)
    #: The second and third derivatives of `inverse`, each over the first, where they are known.
    bends: Callable[[np.ndarray], Bends] | None = attrs.field(default=None, eq=False, repr=False)


def _logistic_slope(eta: np.ndarray) -> np.ndarray:
    return special.expit(eta) * special.expit(-eta)


def _logistic_bends(eta: np.ndarray) -> Bends:
    return -np.tanh(eta / 2), 1 - 6 * _logistic_slope(eta)


def _normal_density(eta: np.ndarray) -> np.ndarray:
    return np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)


def _normal_bends(eta: np.ndarray) -> Bends:
    return -eta, eta**2 - 1


def _hazard(eta: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(eta, 700))


def _cloglog(mu: np.ndarray) -> np.ndarray:
    return np.log(-np.log1p(-mu))


def _cloglog_inverse(eta: np.ndarray) -> np.ndarray:
    return -np.expm1(-_hazard(eta))


def _cloglog_slope(eta: np.ndarray) -> np.ndarray:
    return np.exp(eta - _hazard(eta))


def _cloglog_bends(eta: np.ndarray) -> Bends:
    hazard = _hazard(eta)
    return 1 - hazard, (1 - hazard) ** 2 - hazard


def _exponential_bends(eta: np.ndarray) -> Bends:
    return 1.0, 1.0


def _capped_exp(eta: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(eta, 0))


def _softmax(eta: np.ndarray) -> np.ndarray:
    return special.softmax(eta, axis=-1)


def _softmax_slope(eta: np.ndarray) -> np.ndarray:
    return _softmax(eta) * (1 - _softmax(eta))


def _inverse_slope(eta: np.ndarray) -> np.ndarray:
    return -(eta**-2.0)


#: The link of a model that adds up on the target's own scale.
IDENTITY = Link("identity", np.asarray, np.asarray, np.ones_like)
#: The log link.
LOG = Link("log", np.log, np.exp, np.exp, "log of {}", _exponential_bends)
#: The log link for predicting a chance, which stops at 1.
CAPPED_LOG = attrs.evolve(LOG, inverse=_capped_exp, slope=_capped_exp)
#: The link whose scale is log-odds.
LOGIT = Link(
    "logit", special.logit, special.expit, _logistic_slope, "log-odds of {}", _logistic_bends
)
PROBIT = Link("probit", special.ndtri, special.ndtr, _normal_density, "probit of {}", _normal_bends)
CLOGLOG = Link(
    "cloglog", _cloglog, _cloglog_inverse, _cloglog_slope, "cloglog of {}", _cloglog_bends
)
INVERSE = Link("inverse", np.reciprocal, np.reciprocal, _inverse_slope, "1 / {}")
#: The link from a score for each class to their chances.
SOFTMAX = Link("softmax", np.log, _softmax, _softmax_slope, "score of {}")
#: Every link, by name.
LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT, PROBIT, CLOGLOG, INVERSE, SOFTMAX)}
