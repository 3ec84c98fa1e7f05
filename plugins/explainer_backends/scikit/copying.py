"""Fits fresh copies of an estimator that has scikit-learn's `fit`."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import attrs
import numpy as np

from explainer_core.wrapping import Copier, CopyJob


@attrs.frozen(eq=False)
class Template:
    """For `Native.copiers`."""

    #: Makes an unfitted copy.
    make: Callable[[], Any]
    #: What the copy's `fit` must be told besides the rows.
    fit_settings: Mapping[str, Any] = attrs.field(factory=dict)
    #: Turns our labels into those that it takes.
    labelled: Callable[[np.ndarray], Any] = np.asarray

    @classmethod
    def of(cls, estimator: Any) -> Template | None:
        from sklearn.base import clone

        if not hasattr(estimator, "get_params"):
            return None
        # A frozen part would come through a refit unchanged, with all that it has learnt.
        parts = [estimator, *estimator.get_params().values()]
        frozen = any(type(part).__name__ == "FrozenEstimator" for part in parts)
        return None if frozen else cls(partial(clone, estimator))

    def __call__(self, has_weights: bool) -> Iterator[Copier]:
        """Every place to which the user's own fit may have sent the weights, and then none."""
        fresh = self.make()
        routing = any(
            hasattr(p, "_metadata_request") for p in [fresh, *fresh.get_params().values()]
        )
        is_unseeded = any(seed is None for seed in _seeds(fresh).values()) or any(
            splitter.random_state is None for splitter in _splitters(fresh)
        )
        routes: list[tuple[str, ...]] = [("sample_weight",)]
        if not routing and (steps := _steps_with_weights(fresh)):
            own = [] if hasattr(fresh, "steps") else routes
            routes = [*dict.fromkeys([steps[-1:], steps]), *own]
        for route in [*routes, ()] if has_weights else [()]:
            yield Copier(partial(self._fitted, route, routing), bool(route), is_unseeded)

    def _fitted(self, weights_as: tuple[str, ...], routing: bool, job: CopyJob) -> Any:
        """Keywords travel by scikit-learn's metadata routing, or else by their prefixes."""
        from sklearn import config_context

        fresh = self.make()
        fresh.set_params(
            **{name: job.seed for name, own in _seeds(fresh).items() if own is None or job.reseeds}
        )
        for splitter in _splitters(fresh):
            if splitter.random_state is None or job.reseeds:
                splitter.random_state = job.seed
        with config_context(enable_metadata_routing=routing):
            weights = dict.fromkeys(weights_as, job.weights)
            fresh.fit(job.data, self.labelled(job.labels), **self.fit_settings, **weights)
        return fresh


def _seeds(estimator: Any) -> dict[str, Any]:
    settings = estimator.get_params().items()
    return {
        name: value
        for name, value in settings
        if name.rpartition("__")[2] in ("random_state", "seed")
    }


def _splitters(estimator: Any) -> list[Any]:
    """Those that shuffle. Their seeds are not among the estimator's settings."""
    return [
        part
        for part in estimator.get_params().values()
        if hasattr(part, "get_n_splits")
        and hasattr(part, "random_state")
        and getattr(part, "shuffle", True)
    ]


def _steps_with_weights(estimator: Any) -> tuple[str, ...]:
    """The keywords for a pipeline's steps. An estimator around one hands them on as they are."""
    from sklearn.utils.validation import has_fit_parameter

    if not hasattr(estimator, "steps"):
        inner = getattr(estimator, "regressor", getattr(estimator, "estimator", None))
        return () if inner is None else _steps_with_weights(inner)
    found: list[str] = []
    for name, step in estimator.steps:
        takes = step is estimator.steps[-1][1] or has_fit_parameter(step, "sample_weight")
        own = _steps_with_weights(step) or (["sample_weight"] if takes else [])
        found += [f"{name}__{keyword}" for keyword in own]
    return tuple(found)
