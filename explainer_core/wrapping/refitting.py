"""Fits copies of a user's estimator to other rows, once one has been shown to reproduce it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import attrs
import numpy as np

from explainer_core.base.errors import ExplainerError, NotApplicable, in_brief
from explainer_core.base.openmp import safe_after_fork
from explainer_core.base.words import number
from explainer_core.data.associations import even_steps
from explainer_core.data.rows import Rows
from explainer_core.models.gaps import predicts
from explainer_core.models.model import FittedModel
from explainer_core.wrapping.outputs import class_codes
from explainer_core.wrapping.trials import trial_rows

#: Two fits count as the same within this share of the predictions' standard deviation.
_SAME = 0.01
#: A random fit must lie about as near a replica as the replicas lie to each other.
_MOST_REPLICAS, _SLACK, _HOPELESS = 6, 1.25, 8
#: Chance may show only in a rare choice, such as a penalty, on which several replicas agree.
_MOST_THAT_AGREE = 20
#: How far its mean prediction may lie from theirs, in their standard deviations. A seeded fit
#: has less excuse, as only another order of the rows can explain any difference.
_SHIFT, _SEEDED_SHIFT = 4, 2.5


@attrs.frozen(eq=False)
class CopyJob:
    """What a fresh copy is fitted to, in the library's own terms."""

    data: Any
    labels: np.ndarray
    weights: np.ndarray | None
    #: For whatever the user left unseeded.
    seed: int
    #: Whether the seed also replaces the user's own.
    reseeds: bool


@attrs.frozen(eq=False)
class Copier:
    """One way to fit an estimator again."""

    fitted: Callable[[CopyJob], Any]
    uses_weights: bool = False
    #: Whether the user's own fit may have drawn on a seed that nobody knows.
    is_unseeded: bool = False


@attrs.frozen(eq=False)
class Refitter:
    """Puts our rows to a copier."""

    copier: Copier
    feed: Callable[[np.ndarray], Any]
    #: The estimator's own classes, if it has any.
    classes: Sequence[Any] | None
    seed: int

    def fitted(self, rows: Rows, reseed: int | None = None) -> Any:
        reseeds = reseed is not None
        seed = self.seed if reseed is None else reseed
        try:
            job = CopyJob(self.feed(rows.X), self._labels(rows), rows.weights, seed, reseeds)
            return safe_after_fork(partial(self.copier.fitted, job))
        except Exception as error:
            raise NotApplicable(
                f"A copy of the estimator could not be fitted to {len(rows):,} of the rows "
                f"({in_brief(error)})."
            ) from error

    def _labels(self, rows: Rows) -> np.ndarray:
        if self.classes is None:
            return rows.target
        levels = list(rows.schema.target.levels)
        for code, level in zip(class_codes(rows.schema, self.classes), self.classes, strict=True):
            levels[code] = level
        return np.array(levels)[rows.target.astype(np.intp)]


class _Predictions(NamedTuple):
    link: np.ndarray
    response: np.ndarray

    @classmethod
    def of(cls, model: FittedModel, X: np.ndarray) -> _Predictions:
        link = model.evaluate(X, "link")
        return cls(link, model.link.inverse(link))


def faithful_refitter(
    model: FittedModel, ways: Iterable[Refitter], model_of_copy: Callable[[Any], FittedModel]
) -> Refitter:
    """The way to refit that gives this model again on its own rows, within its own randomness."""
    rows = model.rows
    X = trial_rows(rows)
    X = X if predicts(model, X) else rows.X[even_steps(len(rows), 1_000)]
    own = _Predictions.of(model, X)
    same = _tolerance(own.response)

    def replica(way: Refitter, number: int = 0) -> _Predictions:
        # The order of the rows is a kind of seed too.
        order = np.random.default_rng(number).permutation(len(rows)) if number else slice(None)
        fresh = way.fitted(rows.take(order), way.seed % 2**30 + number if number else None)
        try:
            return _Predictions.of(model_of_copy(fresh), X)
        except ExplainerError as error:
            raise NotApplicable(str(error)) from None

    tried, failures = [], []
    for way in ways:
        try:
            tried.append((way, replica(way)))
        except NotApplicable as failure:
            failures.append(failure)
            continue
        if _distance(own, tried[-1][1]) <= same:
            return way
    if not tried:
        raise failures[0]
    # Where the noise hides the difference, the weights that the user gave are taken as used.
    way, nearest = min(
        tried, key=lambda one: _distance(own, one[1]) * (1 if one[0].copier.uses_weights else 1.2)
    )
    _check_within_noise(own, nearest, partial(replica, way), way.copier.is_unseeded)
    return way


def _check_within_noise(
    own: _Predictions,
    first: _Predictions,
    replica: Callable[[int], _Predictions],
    is_unseeded: bool,
) -> None:
    """Make replicas until the model lies among them, or it is clear that it will not."""
    replicas, same = [first], _tolerance(own.response)
    shift = _SHIFT if is_unseeded else _SEEDED_SHIFT
    while True:
        replicas.append(replica(len(replicas)))
        noise = max(_distance(*pair) for pair in combinations(replicas, 2))
        miss = min(_distance(own, other) for other in replicas)
        if miss <= same or (miss <= _SLACK * noise + same and _is_level(own, replicas, shift)):
            return
        if noise < same:
            most = _MOST_THAT_AGREE if is_unseeded else 2
        else:
            most = 3 if miss > _HOPELESS * noise else _MOST_REPLICAS
        if len(replicas) >= most:
            raise NotApplicable(
                f"A copy fitted to the same rows predicts otherwise, by about {number(miss, 2)}. "
                "The estimator had other rows, or weights or settings that it does not remember. "
                "Give ex.wrap the rows and weights of its fit."
            )


def _tolerance(values: np.ndarray) -> float:
    return _SAME * np.sqrt(values.var(axis=0).mean()) + 1e-9 * abs(values).max()


def _distance(one: _Predictions, other: _Predictions) -> float:
    return float(np.sqrt(np.mean((one.response - other.response) ** 2)))


def _is_level(own: _Predictions, replicas: list[_Predictions], shift: float) -> bool:
    """Noise in single rows can hide a shift of all of them, as forgotten weights make."""
    # Few replicas tell little of their spread, so they are allowed less of it.
    shift = min(shift, len(replicas) - 1)
    for values, *others in zip(own, *replicas, strict=True):
        means = np.mean(others, axis=1)
        allowed = shift * means.std(axis=0, ddof=1) + _tolerance(values)
        if np.any(abs(values.mean(axis=0) - means.mean(axis=0)) > allowed):
            return False
    return True
