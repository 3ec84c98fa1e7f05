"""Weights for a set of models, from the criterion or from how they predict."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from explainer_backends.averaged_glm import AveragedGlm, kernels
from explainer_backends.averaged_glm.fitter import Fits, Fitter, work
from explainer_backends.averaged_glm.search import Criterion, Search
from explainer_backends.averaged_glm.space import MAX_WORK
from explainer_core import ExplainerError
from explainer_core.base import run_tasks

MAX_MODELS = 200
MAX_CELLS = 100_000_000
NAMES = {
    "bootstrap": "the bootstrap",
    "stacking": "stacking",
    "jackknife": "the jackknife",
    "bates_granger": "Bates-Granger",
    "arm": "adaptive regression by mixing",
    "cos_squared": "cos-squared",
}
_COS_SQUARED_STEPS = 3000


def model_weights(search: Search, count: int, options: AveragedGlm, seed: int) -> np.ndarray:
    """The weights of the best `count` models, which add up to 1."""
    if options.weighting == "criterion" or count == 1:
        return search.weights[:count] / search.weights[:count].sum()
    fitter, name = search.fitter, options.weighting
    n_fits = {"jackknife": len(fitter), "bates_granger": 1, "cos_squared": 1}
    rounds = n_fits.get(name, options.resamples)
    _check_size(search, count, rounds, name)
    columns = search.candidates.columns(search.order[:count])
    if name == "cos_squared":
        eta = fitter.predict(fitter.fit(columns), fitter.Z, fitter.offset)
        return cos_squared(fitter.link.inverse(eta))
    if name == "bates_granger":
        train, test = fitter.validation.halves(np.random.default_rng(seed))
        return bates_granger(fitter, columns, train, test)
    if name == "jackknife":
        errors = run_tasks(partial(_left_out_errors, fitter, columns), range(rounds), "Jackknife")
        return least_error_mix(np.vstack(list(errors)))
    job = partial(_one_round, partial(_ROUNDS[name], fitter, columns, search.criterion), seed)
    total = sum(run_tasks(job, range(rounds), "Resampling"), np.zeros(count))
    if not total.any():
        raise _unweighable()
    return total / total.sum()


def least_error_mix(errors: np.ndarray) -> np.ndarray:
    """The w ≥ 0 with Σw = 1 that minimise the squares of `errors @ w`."""
    from scipy.optimize import nnls

    usable = np.isfinite(errors).all(axis=0)
    if not usable.any():
        raise _unweighable()
    errors, weights = errors[:, usable], np.zeros(len(usable))
    # The problem is homogeneous, so a soft constraint on the sum changes only the length of w.
    unit = np.linalg.norm(errors, axis=0).min() or 1
    system = np.vstack([errors / unit, np.ones(usable.sum())])
    weights[usable] = nnls(system, np.r_[np.zeros(len(errors)), 1], maxiter=100 * len(usable))[0]
    return weights / weights.sum()


def bates_granger(
    fitter: Fitter, columns: np.ndarray, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    errors = _errors(fitter, columns, train, test)
    if len(test) < 2 or not np.isfinite(errors).all():
        raise _unweighable()
    # Linear models outnumbering their columns have dependent errors, hence the pseudo-inverse.
    weights = np.linalg.pinv(np.cov(errors.T), rcond=1e-12, hermitian=True).sum(axis=1)
    if not weights.sum() > 0:
        raise _unweighable()
    return weights / weights.sum()


def cos_squared(fitted: np.ndarray) -> np.ndarray:
    """Weights that discount models whose fitted values resemble the others'."""
    varies = np.ptp(fitted, axis=0) > 1e-14 * abs(fitted).max(axis=0)
    correlation = np.eye(len(varies))
    if varies.any():
        correlation[np.ix_(varies, varies)] = np.corrcoef(fitted[:, varies].T)
    sizes, axes = np.linalg.eigh(correlation)
    root = (axes[:, sizes > 1e-13] * np.sqrt(sizes[sizes > 1e-13])).T
    d = np.full(len(varies), 2.0)
    for _ in range(_COS_SQUARED_STEPS):
        # diag((DRD)^½) / d, written so that it stays exact as a d goes to zero.
        left, _, right = np.linalg.svd(root * d, full_matrices=False)
        d, previous = np.einsum("ki,ki->i", left @ right, root), d
        if abs(d - previous).max() <= 1e-8:
            break
    return d**2 / np.sum(d**2)


def _check_size(search: Search, count: int, rounds: int, name: str) -> None:
    fitter = search.fitter
    if count > MAX_MODELS or count * len(fitter) > MAX_CELLS:
        raise ExplainerError(
            f"Weighting by {NAMES[name]} takes at most {MAX_MODELS} models and {MAX_CELLS:,} "
            f"models × rows, and the set has {count:,} models. Choose fewer with top or delta."
        )
    widths = search.candidates.width[search.order[:count]]
    each = work(fitter.family, len(fitter), widths).sum() + 10 * fitter.Z.size * fitter.Z.shape[1]
    if rounds * each > MAX_WORK:
        way = 'weighting="stacking"' if name == "jackknife" else "fewer resamples"
        raise ExplainerError(
            f"Weighting by {NAMES[name]} would refit {count:,} models {rounds:,} times on "
            f"{len(fitter):,} rows, which is past the limit. Use {way}, or a smaller top."
        )


def _unweighable() -> ExplainerError:
    return ExplainerError(
        "The models cannot be refitted and compared on parts of these rows. Add rows, or use "
        'weighting="criterion".'
    )


def _predicted(fitter: Fitter, columns: np.ndarray, train: Any, test: Any) -> tuple[Fits, Any]:
    """The fits to some rows, and on the link scale what they predict for others."""
    trained = fitter.take(train)
    fits = trained.fit(columns)
    return fits, trained.predict(fits, fitter.Z[test], fitter.offset[test])


@np.errstate(all="ignore")
def _errors(fitter: Fitter, columns: np.ndarray, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    means = fitter.link.inverse(_predicted(fitter, columns, train, test)[1])
    return (means - fitter.truth[test, None]) * np.sqrt(fitter.weights[test, None])


def _left_out_errors(fitter: Fitter, columns: np.ndarray, row: int) -> np.ndarray:
    others = np.arange(len(fitter)) != row
    return _errors(fitter, columns, others, ~others)


def _one_round(
    weigh: Callable[[np.random.Generator], np.ndarray], seed: int, number: int
) -> np.ndarray:
    with np.errstate(all="ignore"):
        return weigh(np.random.default_rng([seed, number]))


def _bootstrap(
    fitter: Fitter, columns: np.ndarray, criterion: Criterion, rng: np.random.Generator
) -> np.ndarray:
    """1 for the model that wins on one resample."""
    drawn = fitter.take(fitter.validation.bootstrap(rng))
    fits = drawn.fit(columns, deviance_only=True)
    values = criterion.of(drawn, fits.deviance, fits.rank)
    sound = (fits.status != kernels.FAILED) & np.isfinite(values)
    wins = sound & (values == values[sound].min(initial=np.inf))
    return wins / max(wins.sum(), 1)


def _stacking(
    fitter: Fitter, columns: np.ndarray, _criterion: Criterion, rng: np.random.Generator
) -> np.ndarray:
    train, test = fitter.validation.halves(rng)
    return least_error_mix(_errors(fitter, columns, train, test))


def _mixing(
    fitter: Fitter, columns: np.ndarray, criterion: Criterion, rng: np.random.Generator
) -> np.ndarray:
    """Weights in proportion to the likelihood of one half, as fitted on the other."""
    test, train = fitter.validation.halves(rng)
    fits, eta = _predicted(fitter, columns, train, test)
    family = fitter.family
    scale: Any = criterion.dispersion
    if family.has_scale:
        scale = (fits.pearson if family.shape_name else fits.deviance) / (len(train) - fits.rank)
    costs = fitter.deviances(eta, test) / scale + len(test) * np.log(scale)
    sound = np.isfinite(costs)
    if not sound.any():
        return np.zeros(len(costs))
    weights = np.where(sound, np.exp((costs[sound].min() - costs) / 2), 0)
    return weights / weights.sum()


_ROUNDS: dict[str, Callable[..., np.ndarray]] = {
    "bootstrap": _bootstrap,
    "stacking": _stacking,
    "arm": _mixing,
}
