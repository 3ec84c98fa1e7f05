"""A survival model at any time. At one horizon it is an ordinary model of a chance."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, cast

import attrs
import numpy as np

from explainer_core.base.errors import ExplainerError
from explainer_core.data.rows import Rows
from explainer_core.data.survival.task import HORIZON, Survival, as_time
from explainer_core.models.capabilities import SURVIVAL, Capability, overlaid
from explainer_core.models.links import IDENTITY, Link
from explainer_core.models.model import FittedModel
from explainer_core.models.sweeps import check_count


class AtHorizon(NamedTuple):
    """The parts of a model that change with its horizon."""

    predictor: Callable[[np.ndarray], np.ndarray]
    capabilities: Mapping[Capability[Any], Any]


class SurvivalCurves(ABC):
    """What a model holds under `SURVIVAL`. A backend subclasses it, and returns its `model`."""

    link: Link = IDENTITY

    @abstractmethod
    def survival(
        self, X: np.ndarray, times: np.ndarray, out_of_bag: np.ndarray | None = None
    ) -> np.ndarray:
        """Rows × rising times. A forest with a mask averages each row's out-of-bag trees."""

    def at(self, horizon: float) -> AtHorizon:
        """Override it to give trees, or anything else that depends on the horizon."""
        return AtHorizon(partial(self._chance, horizon), {})

    def model(self, rows: Rows, **fields: Any) -> FittedModel:
        """At these rows' horizon, with any other fields of `FittedModel`."""
        task = cast(Survival, rows.schema.task)
        predictor, own = self.at(task.horizon)
        capabilities = {**fields.pop("capabilities", {}), **own, SURVIVAL: self}
        return FittedModel(
            rows=rows, predictor=predictor, link=self.link, capabilities=capabilities, **fields
        )

    def moved(self, model: FittedModel, horizon: float) -> FittedModel:
        """What `model.at` gives."""
        task = cast(Survival, model.task).at(horizon, model.rows.target, model.schema.target)
        predictor, own = self.at(task.horizon)
        return attrs.evolve(
            model,
            rows=model.rows.with_task(task),
            holdout=None if model.holdout is None else model.holdout.with_task(task),
            predictor=predictor,
            capabilities=overlaid(own, model.capabilities),
            notes=[note for note in model.notes if note.code != HORIZON],
        )

    def of_model(self, model: FittedModel, X: np.ndarray, times: Any) -> np.ndarray:
        """What `model.survival` gives: for times in any order, and NaN for a gap it cannot take."""
        times, last = _as_times(times), abs(model.rows.target).max()
        if not ((times >= 0) & (times <= last)).all():
            raise ExplainerError(
                f"The follow-up runs from 0 to {as_time(last)}, and the data say nothing of other "
                "times. Give times in that range."
            )
        check_count(len(X) * len(times))
        values = np.full((len(X), len(times)), np.nan)
        usable = model.accepts_gaps | ~np.isnan(X).any(axis=1)
        if values[usable].size:
            rising, which = np.unique(times, return_inverse=True)
            values[usable] = self.survival(X[usable], rising)[:, which]
        return values

    def _chance(self, horizon: float, X: np.ndarray) -> np.ndarray:
        return 1 - self.survival(X, np.array([horizon]))


def _as_times(times: Any) -> np.ndarray:
    try:
        return np.asarray(times, dtype=float).ravel()
    except TypeError, ValueError:
        raise ExplainerError(f"times must be numbers, not {times!r:.60}.") from None
