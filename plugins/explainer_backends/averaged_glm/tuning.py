"""Cross-validates the size of the set and the kind of average, searching afresh in each fold."""

from typing import Any, get_args

import attrs
import numpy as np
import pandas as pd

from explainer_backends.averaged_glm import AveragedGlm, AverageKind
from explainer_backends.averaged_glm.averaging import conditional
from explainer_backends.averaged_glm.search import Search, search
from explainer_core import ExplainerError, NotApplicable, Rows
from explainer_core.base import progress_of
from explainer_core.linear import Family

KINDS = get_args(AverageKind)


@attrs.frozen(kw_only=True, eq=False)
class Tuning:
    #: n_models, average, estimate, se and training: the held-out and the in-sample score.
    curve: pd.DataFrame
    n_folds: int
    n_models: int
    average: AverageKind
    #: The score of choosing a setting without the rows that it is scored on.
    honest: float
    #: The score of the intercept-only model, and the standard error of the difference from it.
    chance: float
    gain_se: float


def tune(
    rows: Rows,
    family: Family,
    options: AveragedGlm,
    *,
    seed: int,
    max_models: int = 20,
    n_folds: int = 10,
    repeats: int = 3,
    metric: str = "deviance",
) -> Tuning:
    n_folds = min(n_folds, len(rows))
    if rows.schema.task.has_positive_class:
        # A fold that lacks a class would reward any bias towards the other.
        n_folds = min(n_folds, rows.validation.most_folds)
        if n_folds < 2:
            raise NotApplicable("Cross-validation needs two rows of each class. Add rows.")
    scores, sizes, largest = [], [], 1
    with progress_of("Cross-validating", repeats * n_folds) as advance:
        for repeat in range(repeats):
            fold = rows.validation.folds(n_folds, np.random.default_rng([seed, repeat]))
            for number in range(n_folds):
                train, test = rows.take(fold != number), rows.take(fold == number)
                try:
                    found = search(train, family, options, best=max_models)
                except ExplainerError as error:
                    raise NotApplicable(f"A fold cannot be fitted. {error}") from None
                largest = max(largest, min(len(found.order), max_models))
                settings = _settings(found, max_models)
                scores.append(found.fitter.scores(found.design, settings, (test, train), metric))
                sizes.append(test.case_weights.sum())
                advance()

    held_out, training = np.array(scores).transpose(1, 0, 2)
    shares, chance = np.array(sizes) / np.sum(sizes), held_out[:, -1]
    tried = np.arange(len(KINDS) * largest)
    held_out, sign = held_out[:, tried], -1 if metric == "accuracy" else 1
    # A mean that is not valid, as a negative one from the inverse link, must never be chosen.
    costs = np.where(np.isfinite(held_out), sign * held_out, np.inf) * shares[:, None]
    if np.isinf(costs.sum(axis=0)).all():
        way = 'link="log"' if family.link.name == "inverse" else "a transform of extreme columns"
        raise NotApplicable(
            f"Every average predicts an impossible mean for a held-out row. Try {way}."
        )
    best, nested = costs.sum(axis=0).argmin(), np.empty(len(costs))
    for at in range(len(costs)):
        others = [o for o in range(len(costs)) if o // n_folds == at // n_folds and o != at]
        nested[at] = held_out[at, costs[others].sum(axis=0).argmin()]

    def se(values: np.ndarray) -> Any:
        # Repeats reuse the rows, so only the folds of one repeat count as evidence.
        with np.errstate(invalid="ignore"):
            return values.std(axis=0, ddof=1) / np.sqrt(n_folds)

    curve = {
        "n_models": tried // len(KINDS) + 1,
        "average": KINDS * largest,
        "estimate": shares @ held_out,
        "se": se(held_out),
        "training": training[:, tried].mean(axis=0),
    }
    return Tuning(
        curve=pd.DataFrame(curve),
        n_folds=n_folds,
        n_models=int(best // len(KINDS) + 1),
        average=KINDS[best % len(KINDS)],
        honest=float(shares @ nested),
        chance=float(shares @ chance),
        gain_se=float(se(nested - chance)),
    )


def _settings(found: Search, max_models: int) -> np.ndarray:
    """Rows of coefficients: both averages for each size in turn, then the intercept alone."""
    size, fitter = len(found.design), found.fitter
    fits = fitter.fit(found.candidates.columns(found.order[:max_models]))
    weights = found.weights[:max_models, None]
    totals = np.cumsum(weights, axis=0)
    full = np.cumsum(weights * fits.spread(fits.coefficients, size), axis=0) / totals
    share = np.cumsum(weights * fits.held(size), axis=0) / totals
    both = np.stack([full, conditional(full, share, found)], axis=1)
    both = both[np.minimum(np.arange(max_models), len(both) - 1)]
    null = fitter.fit_first(1)
    return np.vstack([both.reshape(-1, size), null.spread(null.coefficients, size)])
