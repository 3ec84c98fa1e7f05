"""A user's XGBoost model of a time to an event, as survival curves."""

from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np

from explainer_core import FittedModel, Lazy
from explainer_core.models import LINKS, AtHorizon, Link, SurvivalCurves
from explainer_core.plugin import TREES
from explainer_core.trees import TreeEnsemble
from explainer_core.wrapping import Native, from_hazard_ratios, trees_of

TIMED = ("survival:cox", "survival:aft")
WITHOUT_EVENT = (
    "This is a survival model. Give the times as the target, with event, for chances by a horizon, "
    "survival curves and scores."
)
#: The inverse of each link is the distribution function of the error in the log of the time.
_LINK_OF_ERROR = {"normal": "probit", "logistic": "logit", "extreme": "cloglog"}


def timed_native(native: Native, objective: dict[str, Any]) -> Native:
    """`objective` is that part of the saved settings."""
    if objective["name"] == "survival:cox":
        return attrs.evolve(native, curves=from_hazard_ratios)
    error = objective["aft_loss_param"]
    link = LINKS[_LINK_OF_ERROR[error["aft_loss_distribution"]]]
    curves = partial(_accelerated, link, float(error["aft_loss_distribution_scale"]))
    # Its estimators cannot be fitted to censored times.
    return attrs.evolve(native, curves=curves, copiers=None, takes_offset=False)


def _accelerated(link: Link, scale: float, scored: FittedModel, _survive: Any) -> SurvivalCurves:
    return AcceleratedTimes(scored.predictor, link, scale, trees_of(scored))


@attrs.frozen(eq=False)
class AcceleratedTimes(SurvivalCurves):
    """The log of the time is the score, plus `scale` times an error."""

    score: Callable[[np.ndarray], np.ndarray]
    link: Link
    scale: float
    trees: Lazy[TreeEnsemble] | None

    def survival(
        self, X: np.ndarray, times: np.ndarray, out_of_bag: np.ndarray | None = None
    ) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return 1 - self.link.inverse(self._errors(times, X))

    def at(self, horizon: float) -> AtHorizon:
        return AtHorizon(partial(self._errors, horizon), {TREES: Lazy(partial(self._at, horizon))})

    def _errors(self, times: Any, X: np.ndarray) -> np.ndarray:
        return (np.log(times) - self.score(X)) / self.scale

    def _at(self, horizon: float) -> TreeEnsemble:
        assert self.trees is not None
        trees = self.trees()
        base = (np.log(horizon) - trees.base) / self.scale
        return attrs.evolve(trees, value=-trees.value / self.scale, base=base)
