"""Link functions: the scale on which a model adds things up."""

from collections.abc import Callable

import attrs
import numpy as np
from scipy import special

Transform = Callable[[np.ndarray], np.ndarray]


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


def _logistic_slope(eta: np.ndarray) -> np.ndarray:
    return special.expit(eta) * special.expit(-eta)


def _softmax(eta: np.ndarray) -> np.ndarray:
    return special.softmax(eta, axis=-1)


#: The link of a model that adds up on the target's own scale.
IDENTITY = Link("identity", np.asarray, np.asarray, np.ones_like)
#: The log link.
LOG = Link("log", np.log, np.exp, np.exp, "log of {}")
#: The link whose scale is log-odds.
LOGIT = Link("logit", special.logit, special.expit, _logistic_slope, "log-odds of {}")
INVERSE = Link("inverse", np.reciprocal, np.reciprocal, lambda eta: -(eta**-2.0), "1 / {}")
#: The link from a score for each class to their chances.
SOFTMAX = Link(
    "softmax", np.log, _softmax, lambda eta: _softmax(eta) * (1 - _softmax(eta)), "score of {}"
)
#: Every link, by name.
LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT, INVERSE, SOFTMAX)}
