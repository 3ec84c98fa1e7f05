"""Fits copies of a user's estimator to other rows, once one has been shown to reproduce it."""

from collections.abc import Callable, Iterator, Mapping
from itertools import combinations
from typing import Any

import attrs
import numpy as np

from explainer_core.data.rows import Rows
from explainer_core.errors import ExplainerError, NotApplicable
from explainer_core.models.gaps import predicts
from explainer_core.models.model import FittedModel
from explainer_core.parallel.openmp import safe_after_fork
from explainer_core.words import number
from explainer_core.wrapping.estimators import Signature
from explainer_core.wrapping.outputs import class_codes
from explainer_core.wrapping.trial_rows import spread, trial_rows

#: Two fits count as the same within this share of the predictions' standard deviation.
_SAME = 0.01
#: A random fit must lie about as near a replica as the replicas lie to each other.
_MOST_REPLICAS, _SLACK, _HOPELESS = 6, 1.25, 8


@attrs.frozen(eq=False)
class Copier:
    """One way to fit the estimator again."""

    template: Callable[[], Any]
    feed: Callable[[np.ndarray], Any]
    signature: Signature
    seed: int
    fit_settings: Mapping[str, Any]
    #: The keywords of `fit` that take the case weights.
    weights_as: tuple[str, ...] = ()
    #: Whether keywords travel by scikit-learn's metadata routing, or else by their prefixes.
    routing: bool = False

    def fitted(self, rows: Rows, reseed: int | None = None) -> Any:
        """A fresh estimator with the same settings. `reseed` replaces even its own seeds."""
        from sklearn import config_context

        keywords = {**self.fit_settings, **dict.fromkeys(self.weights_as, rows.weights)}
        try:
            fresh = self.template()
            seeds = {
                name: self.seed if reseed is None else reseed
                for name, value in fresh.get_params().items()
                if name.rpartition("__")[2] in ("random_state", "seed")
                and (value is None or reseed is not None)
            }
            fresh.set_params(**seeds)
            with config_context(enable_metadata_routing=self.routing):
                safe_after_fork(
                    lambda: fresh.fit(self.feed(rows.X), self._labels(rows), **keywords)
                )
            return fresh
        except Exception as error:
            reason = str(error).strip().split("\n")[0][:300]
            raise NotApplicable(
                f"A copy of the estimator could not be fitted to {len(rows):,} of the rows "
                f"({type(error).__name__}: {reason})."
            ) from error

    def _labels(self, rows: Rows) -> np.ndarray:
        if (classes := self.signature.classes) is None:
            return rows.target
        levels = list(rows.schema.target.levels)
        for code, level in zip(class_codes(rows.schema, classes), classes, strict=True):
            levels[code] = level
        return np.array(levels)[rows.target.astype(np.intp)]


def faithful_copier(
    model: FittedModel, first: Copier, model_of_copy: Callable[[Any], FittedModel]
) -> Copier:
    """The way to refit that gives this model again on its own rows, within its own randomness."""
    rows = model.rows
    X = trial_rows(rows)
    X = X if predicts(model, X) else rows.X[spread(len(rows), 1_000)]
    own = model.evaluate(X)
    same = _SAME * np.sqrt(own.var(axis=0).mean()) + 1e-9 * abs(own).max()

    def replica(copier: Copier, number: int = 0) -> np.ndarray:
        # The order of the rows is a kind of seed too.
        order = np.random.default_rng(number).permutation(len(rows)) if number else slice(None)
        fresh = copier.fitted(rows.take(order), first.seed % 2**30 + number if number else None)
        try:
            return model_of_copy(fresh).evaluate(X)
        except ExplainerError as error:
            raise NotApplicable(str(error)) from None

    tried, failures = [], []
    for copier in _ways(first, rows.weights is not None):
        try:
            tried.append((copier, replica(copier)))
        except NotApplicable as failure:
            failures.append(failure)
            continue
        if _distance(own, tried[-1][1]) <= same:
            return copier
    if not tried:
        raise failures[0]
    # Where the noise hides the difference, the weights that the user gave are taken as used.
    copier, nearest = min(
        tried, key=lambda way: _distance(own, way[1]) * (1 if way[0].weights_as else 1.2)
    )
    replicas = [nearest]
    while len(replicas) < _MOST_REPLICAS:
        replicas.append(replica(copier, len(replicas)))
        noise = max(_distance(*pair) for pair in combinations(replicas, 2))
        miss = min(_distance(own, other) for other in replicas)
        if miss <= _SLACK * noise + same:
            return copier
        if noise < same / 100 or (miss > _HOPELESS * noise and len(replicas) > 2):
            break
    raise NotApplicable(
        f"A copy fitted to the same rows predicts otherwise, by about {number(miss, 2)}. The "
        "estimator had other rows, or weights or settings that it does not remember. Give ex.wrap "
        "the rows and weights of its fit."
    )


def _distance(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.sqrt(np.mean((one - other) ** 2)))


def _ways(first: Copier, has_weights: bool) -> Iterator[Copier]:
    """Every place to which the user's own fit may have sent the weights, and then none."""
    fresh = first.template()
    parts = {"": fresh} | {f"{name}__": part for name, part in fresh.get_params().items()}
    first = attrs.evolve(
        first, routing=any(hasattr(p, "_metadata_request") for p in parts.values())
    )
    routes: list[tuple[str, ...]] = [("sample_weight",)]
    if not first.routing and (steps := _steps_with_weights(fresh)):
        routes = [*dict.fromkeys([steps[-1:], steps]), *routes * (not hasattr(fresh, "steps"))]
    for route in routes if has_weights else ():
        yield attrs.evolve(first, weights_as=route)
    yield first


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
