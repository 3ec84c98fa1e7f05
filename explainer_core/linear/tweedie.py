"""Tweedie's distribution: the sum of a Poisson number of gamma amounts.

Its density is a series over that number (Dunn and Smyth 2005). The terms form one hump, and where
that is wide, every few terms stand for those between them to within rounding error.
"""

import numpy as np
from scipy import special

from explainer_core.base.runner import chunks

_TERMS, _ROWS = 37, 4096
#: Up to this count the gamma functions are looked up in a table.
_TABLED = 20_000
#: Below this power the density has a hump at each multiple of the scale, so whole numbers give the
#: likelihood a narrow peak near a scale of 1.
_LUMPY = 1.15
_SETTLED = 1e-4


def saturated(
    y: np.ndarray, weights: np.ndarray, power: float, scale: float
) -> tuple[float, float, float]:
    """The log-likelihood of means equal to y, and its two derivatives in the log of the scale."""
    y, weights = y[y > 0], weights[y > 0]
    size = (2 - power) / (power - 1)
    totals = np.zeros(3)
    for part in chunks(len(y), _ROWS):
        expected = y[part] ** (2 - power) / (scale * (2 - power))
        counts, stride = _window(expected, expected * (power - 1))
        rate = np.log(expected) + size * np.log(expected * size)
        terms = counts * rate[:, None] - _log_factorials(counts, size)
        peak = terms.max(axis=1)
        terms = np.exp(terms - peak[:, None])
        total = terms.sum(axis=1)
        apart = counts - expected[:, None]
        shift = np.einsum("ij,ij->i", terms, apart) / total
        variance = np.einsum("ij,ij,ij->i", terms, apart, apart) / total - shift**2
        value = peak + np.log(total * stride / y[part]) - expected * (1 + size)
        bend = (1 + size) * ((1 + size) * variance - expected)
        totals += np.array([value, -(1 + size) * shift, bend]) @ weights[part]
    return totals[0], totals[1], totals[2]


def likeliest(
    y: np.ndarray, weights: np.ndarray, power: float, deviance: float, free: int = 0
) -> tuple[float, float]:
    """The best scale for a fit with this deviance, and the log-likelihood there.

    With `free` coefficients integrated out, that is REML's.
    """
    # An exact fit would want no scale at all.
    deviance = max(deviance, 1e-8 * weights @ y ** (2 - power), 1e-300)

    def at(log_scale: float) -> tuple[float, float, float]:
        """The log-likelihood, the place, and Newton's step from there."""
        value, slope, bend = saturated(y, weights, power, np.exp(log_scale))
        misfit = deviance / np.exp(log_scale) / 2
        value += free * (np.log(2 * np.pi) + log_scale) / 2 - misfit
        slope, bend = slope + misfit + free / 2, max(misfit - bend, misfit / 4)
        step = float(np.clip(slope / bend, -1, 1))
        if abs(step) < _SETTLED:
            value += slope * step / 2  # What the last step, which is not tried, would gain.
        return value, log_scale, step

    starts = [np.log(deviance / max(weights @ (y > 0), weights.mean()))]
    if power < _LUMPY and np.all(y == np.round(y)):
        starts.append(0.0)
    value, log_scale, step = max(map(at, starts))
    for _ in range(100):
        if abs(step) < _SETTLED:
            break
        if (there := at(log_scale + step))[0] >= value:
            value, log_scale, step = there
        else:
            step /= 2
    return float(np.exp(log_scale + step)), float(value)


def cumulative(y: np.ndarray, mu: np.ndarray, power: float, scale: np.ndarray) -> np.ndarray:
    """The chance of at most y."""
    size, chances = (2 - power) / (power - 1), np.empty(len(y))
    for part in chunks(len(y), _ROWS):
        expected = mu[part] ** (2 - power) / (scale[part] * (2 - power))
        counts, stride = _window(expected, expected)
        logs = counts * np.log(expected)[:, None] - expected[:, None] - special.gammaln(counts + 1)
        reached = special.gammainc(counts * size, (y[part] / mu[part] * expected * size)[:, None])
        chances[part] = np.exp(-expected) + stride * (np.exp(logs) * reached).sum(axis=1)
    return np.minimum(chances, 1)


def _window(centre: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows × counts that cover each row's hump, and the step between them."""
    stride = np.maximum(np.floor(np.sqrt(variance) / 1.2), 1)
    first = np.maximum(np.round(centre) - _TERMS // 2 * stride, 1)
    return first[:, None] + stride[:, None] * np.arange(_TERMS), stride


def _log_factorials(counts: np.ndarray, size: float) -> np.ndarray:
    if (most := counts[:, -1].max()) > _TABLED:
        return special.gammaln(counts + 1) + special.gammaln(counts * size)
    every = np.arange(most + 1)
    return (special.gammaln(every + 1) + special.gammaln(every * size))[counts.astype(np.intp)]
