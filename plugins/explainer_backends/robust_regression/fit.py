"""From rows to a converged posterior."""

import math
from functools import partial

import attrs
import numpy as np

from explainer_backends.robust_regression import RobustRegression
from explainer_backends.robust_regression.chains import Chains, sweep_work
from explainer_backends.robust_regression.outliers import MOST_MADS, gross_outliers
from explainer_backends.robust_regression.posterior import Posterior
from explainer_backends.robust_regression.redundancy import redundancy
from explainer_backends.robust_regression.related import spread_out
from explainer_core import ExplainerError, FittedModel, Note, Rows, Uncertainty
from explainer_core.base import LEFT_OUT, counted, left_out, listing, number
from explainer_core.linear import Design, Jackknife, additive_features, affordable, terms_of
from explainer_core.plugin import ADDITIVE, COEFFICIENTS, POSTERIOR, UNCERTAINTY

MAX_COLUMNS = 500
MAX_ROWS = 2_000_000
#: The limit on rows × coefficients², which is what a sweep costs.
MAX_SIZE = 1_000_000_000
#: The limit on chains × draws × parameters.
MAX_VALUES = 50_000_000
#: Past both this many coefficients and this size, a fit takes minutes and has to be asked for.
_QUICK_COLUMNS, _QUICK_SIZE = 100, 30_000_000
MAX_DOUBLINGS = 5
#: The work for a chain's first run, and the most that doubling may bring it to.
_FIRST_WORK, _MOST_WORK = 5e9, 2e12
_DRAWS_FOR_BANDS = 8_000
_HEAVY_TAILS = 1.5


def fit(rows: Rows, options: RobustRegression, seed: int) -> FittedModel:
    terms = terms_of(options.formula, rows)
    notes: list[str] = []
    if options.formula is None:
        terms, notes = affordable(terms, rows, _quick_columns(len(rows)), MAX_SIZE)
    design = Design.of(terms, rows, drop_aliased=False, max_columns=MAX_COLUMNS)
    lengths = _run_lengths(len(rows), len(design), options)
    given, set_aside = rows, rows.positions[:0]
    if options.set_aside:
        is_far = gross_outliers(design(rows.X), rows.target - rows.offset, rows.case_weights)
        if is_far.any():
            rows, set_aside = rows.take(~is_far), rows.positions[is_far]
            design = Design.of(terms, rows, drop_aliased=False, max_columns=MAX_COLUMNS)
            notes.append(_set_aside_note(set_aside))
    matrix, y = design(rows.X), rows.target - rows.offset
    centre = y.mean()
    scale = y.std(ddof=1) if len(y) > 1 and np.ptp(y) > 0 else 1.0
    y = (y - centre) / scale
    sigma_min = options.sigma_min or _default_sigma_min(y)
    if sigma_min >= options.sigma_max:
        raise ExplainerError("sigma_min must be below sigma_max.")
    correlations = y @ matrix / max(len(y) - 1, 1)
    cautions = tuple(redundancy(matrix, design.names))
    unit_weight = float(rows.case_weights.mean())
    if rows.weights is not None:
        root = np.sqrt(rows.weights / unit_weight)
        matrix *= root[:, None]
        y *= root

    chains = Chains(matrix, y, attrs.evolve(options, sigma_min=sigma_min), seed)
    names = (*design.names, *(_unused(name, design.names) for name in ("sigma", "nu", "r2")))
    for length in lengths:
        standard, sigma, nu = chains.sample(length)
        beta = standard * scale
        beta[..., 0] += centre
        r2 = standard[..., 1:] @ correlations[1:]
        values = np.array([*np.moveaxis(beta @ design.to_raw.T, -1, 0), sigma * scale, nu, r2])
        posterior = Posterior(design, names, values, cautions, unit_weight, set_aside)
        if posterior.converged:
            break
    if not posterior.converged and options.draws is None:
        raise ExplainerError(
            f"{posterior.convergence()} The posterior may have several modes, as when two groups "
            "of rows follow different lines or there are too few rows for the terms. Change the "
            "terms, or set draws to run for that long and inspect the result."
        )

    beta = beta.reshape(-1, len(design))
    predictor, bands = partial(design.predict, beta.mean(axis=0)), _uncertainty(design, beta)
    if jackknife := Jackknife.of(rows.validation):
        shape = float(np.median(sigma)), float(np.median(nu)), options.prior_sd
        beta = scale * spread_out(jackknife, standard.reshape(beta.shape), matrix, y, *shape, seed)
        beta[:, 0] += centre
        values[:-3] = (design.to_raw @ beta.T).reshape(values[:-3].shape)
        # The diagnostics stay those of the chains as they ran.
        posterior = attrs.evolve(posterior, values=values, jackknife=jackknife)
        bands = jackknife.banded(_uncertainty(design, beta))
        notes.append(jackknife.note)
    return FittedModel(
        rows=given,
        predictor=predictor,
        capabilities={
            COEFFICIENTS: posterior.coefficients,
            UNCERTAINTY: bands,
            ADDITIVE: additive_features(terms, rows.schema),
            POSTERIOR: posterior,
        },
        estimator=posterior,
        notes=[*notes, *_notes(posterior, np.median(sigma) < 1.5 * sigma_min, np.median(nu))],
        provenance={"options": {"draws": length, "sigma_min": sigma_min}},
    )


def _uncertainty(design: Design, draws: np.ndarray) -> Uncertainty:
    stride = math.ceil(len(draws) / _DRAWS_FOR_BANDS)
    return Uncertainty(
        design=design,
        covariance=np.atleast_2d(np.cov(draws, rowvar=False)),
        wording="credible band (posterior quantiles)",
        draws=draws[::stride].copy(),
    )


def _set_aside_note(positions: np.ndarray) -> Note:
    return Note(
        f"Set aside {counted(len(positions), 'row')} more than {MOST_MADS} MADs from a median "
        f"regression: {listing(positions + 1, 20)}, counting from 1. Scores still cover every "
        "row, and set_aside=False fits them all.",
        LEFT_OUT,
    )


def _default_sigma_min(y: np.ndarray) -> float:
    """One value of 999999999 can make 1e-5 sds far more than the other rows' whole spread."""
    spread = float(np.median(np.abs(y - np.median(y))))
    return float(np.clip(1e-3 * spread, 1e-14, 1e-5)) if spread > 0 else 1e-5


def _unused(name: str, taken: list[str]) -> str:
    return _unused(name + "_", taken) if name in taken else name


def _run_lengths(n_rows: int, n_columns: int, options: RobustRegression) -> list[int]:
    """The numbers of draws to try in turn. Large tables start short, since they mix quickly."""
    if n_rows > MAX_ROWS or n_rows * n_columns**2 > MAX_SIZE:
        raise ExplainerError(
            f"robust_regression takes at most {min(MAX_ROWS, MAX_SIZE // n_columns**2):,} rows "
            f"with {n_columns:,} coefficients, and there are {n_rows:,}. Use fewer terms, or fit "
            "on a sample of the rows."
        )
    most = MAX_VALUES // (options.chains * (n_columns + 3))
    if options.draws is not None:
        if options.draws > most:
            raise ExplainerError(f"draws can be at most {most:,} for this model and these chains.")
        return [options.draws]
    if n_columns > _quick_columns(n_rows):
        raise ExplainerError(
            f"Sampling {n_columns:,} coefficients on {n_rows:,} rows takes many minutes, "
            f"and the limit is {_quick_columns(n_rows):,}. Merge rare levels, name fewer "
            "terms, or set draws to run it anyway."
        )
    work = sweep_work(n_rows, n_columns)
    first = min(most, 500 * int(np.clip(_FIRST_WORK / work / 500, 1, 10)))
    longer = [first * 2**times for times in range(1, MAX_DOUBLINGS + 1)]
    return [first, *(length for length in longer if length <= min(most, _MOST_WORK / work))]


def _notes(posterior: Posterior, at_sigma_min: bool, nu: float) -> list[str]:
    notes: list[str] = []
    if dropped := posterior.design.dropped:
        notes.append(left_out(f"{listing(dropped, 20)}, being constant on these rows"))
    if not posterior.converged:
        notes.append(f"{posterior.convergence()} Leave draws unset to run until they have.")
    if at_sigma_min:
        notes.append(
            "σ rests on the lower end of its prior, so the intervals reflect that limit. Many "
            "rows fit exactly: look for a term that restates the target, or a target that is "
            "mostly one value."
        )
    elif nu < _HEAVY_TAILS:
        notes.append(
            f"ν is about {number(nu, 2)}, so the tails are very heavy and the line follows the "
            "tightest group of rows. Look for wrong values in the target, or for groups of "
            "rows that follow different lines."
        )
    return notes


def _quick_columns(n_rows: int) -> int:
    return min(MAX_COLUMNS, max(_QUICK_COLUMNS, math.isqrt(_QUICK_SIZE // n_rows)))
