"""Which family a model gets when the user names none."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from explainer_core.base.statements import Note
from explainer_core.base.words import number
from explainer_core.data.ratings import is_rating
from explainer_core.data.rows import Rows
from explainer_core.linear.families.base import Family
from explainer_core.linear.families.classic import Binomial, Poisson
from explainer_core.linear.families.dispersed import NegativeBinomial, QuasiBinomial, QuasiPoisson
from explainer_core.linear.fitted import FittedMeans
from explainer_core.linear.formula import parse

#: The code of a note on a family that was chosen from the data.
CHOSEN_FAMILY = "family"
#: Whole numbers are taken for counts if they are this skewed, and their least is this small.
_SKEWED, _NEAR_ZERO = 0.3, 20
#: Allowing for a dispersion that is not there costs little, so slight evidence is enough.
_DISPERSED, _LIKELY = 1.1, 0.05
#: The gains in log-likelihood by which a negative binomial beats a Poisson, and by which a
#: variance in step with the mean beats the negative binomial's.
_BEATS_POISSON, _BEATS_SQUARE = 3.3, 2.0
_ROWS_COMPARED = 20_000


def first_family(rows: Rows, formula: str | None, name: str | None, link: str | None) -> Family:
    """The family named, or else the plainest that suits the target. See `sound_family`."""
    if name is None and formula is not None and parse(formula, rows.source).trials is not None:
        name = Binomial.name
    elif name is None and link in (None, "log") and _are_skewed_counts(rows):
        name = Poisson.name
    return Family.of(rows, name, link)


def sound_family(
    first: Family, rows: Rows, fit: Callable[[], FittedMeans]
) -> tuple[Family, list[str]]:
    """For a family that nobody named: one that allows for any overdispersion, and a note on it.

    `fit` gives the fit under the first family, and is called only if that matters.
    """
    if not first.wider or rows.schema.task.has_classes:
        return first, []
    fitted, target = fit(), rows.schema.target.name
    is_dispersed = fitted.dispersion > _DISPERSED and fitted.dispersion_p_value < _LIKELY
    if first.takes_classes:
        family = QuasiBinomial(first.link) if is_dispersed else first
    else:
        family = _for_counts(fitted, is_dispersed)
    reason = f"{target} comes from counts that show no clear overdispersion"
    if family != first:
        reason = (
            f"{target} is overdispersed, with a Pearson dispersion of "
            f"{number(fitted.dispersion)} under the {first.name} family"
        )
    name = "nb (negative binomial)" if family.name == "nb" else family.name
    text = f"The family is {name}, since {reason}. Set family to choose another."
    return family, [Note(text, CHOSEN_FAMILY)]


def widening(fitted: FittedMeans) -> tuple[float, list[str]]:
    """For a family that `sound_family` chose: what to multiply the variances by, and a note on it.

    Where the tail is heavier than a negative binomial's, its θ alone understates the variance.
    """
    can_tell = fitted.family.shape_name and fitted.residual_df >= 1
    if not (can_tell and fitted.dispersion > _DISPERSED):
        return 1.0, []
    text = (
        f"The counts vary {number(fitted.dispersion)} times as much as even that family expects, "
        'so the variances are multiplied by as much. Naming family="nb" gives R\'s.'
    )
    return fitted.dispersion, [Note(text, CHOSEN_FAMILY)]


def _are_skewed_counts(rows: Rows) -> bool:
    """Whether the target piles up against zero, below which a Gaussian model would predict."""
    y = rows.target
    if rows.schema.task.predicts_chances or rows.schema.target.kind != "integer" or y.min() < 0:
        return False
    if any(not offset.log for offset in rows.schema.offsets) and y.min() > 0:
        return False  # An offset may be in the target's own units, which only a Gaussian takes.
    apart, sd = y - y.mean(), y.std()
    is_skewed = np.mean(apart * apart * apart) > _SKEWED * sd**3
    return is_skewed and y.min() < min(sd, _NEAR_ZERO) and not (y.min() > 0 and is_rating(y))


def _for_counts(fitted: FittedMeans, is_dispersed: bool) -> Family:
    """Compares the two usual ways in which the variance can grow, at the Poisson fit's means."""
    poisson = fitted.family
    every = slice(None, None, math.ceil(len(fitted.mu) / _ROWS_COMPARED))
    y, mu = fitted.rows.target[every], fitted.mu[every]
    plain = float(poisson.log_lik(poisson.unit_deviance(y, mu).sum(), y, np.ones(len(y))))
    square, log_theta = _best(lambda at: _log_lik(y, mu, np.exp(at)))
    if not (is_dispersed or square > plain + _BEATS_POISSON):
        return poisson
    if _best(lambda at: _log_lik(y, mu, mu * np.exp(at)))[0] > square + _BEATS_SQUARE:
        return QuasiPoisson(poisson.link)
    return NegativeBinomial(poisson.link, log_theta)


def _log_lik(y: np.ndarray, mu: np.ndarray, theta: np.ndarray) -> float:
    ways = special.gammaln(y + theta) - special.gammaln(theta) - special.gammaln(y + 1)
    return float(np.sum(ways - theta * np.log1p(mu / theta) - y * np.log1p(theta / mu)))


def _best(function: Callable[[float], float]) -> tuple[float, float]:
    """The greatest value and where it is, by golden sections, which need no scipy.optimize."""
    low, high, share = -14.0, 12.0, (np.sqrt(5) - 1) / 2
    at = low + share * (high - low)
    value = function(at)
    for _ in range(16):
        other = low + high - at
        if (there := function(other)) > value:
            at, other, value = other, at, there
        low, high = (other, high) if other < at else (low, other)
    return value, at
