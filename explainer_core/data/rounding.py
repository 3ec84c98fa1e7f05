"""Round numbers at which to read a curve. They are easy to say, and are no one row's value."""

from collections.abc import Sequence

import numpy as np

from explainer_core.data.weighted import Weights, quantile

#: Of `round_times`, every so many is a tick of the axis.
TICK_EVERY = 5
_MOST_TICKS = 6
#: A round quantile may miss its share of the rows by this much.
_LEEWAY = 0.05


def round_times(last: float) -> np.ndarray:
    """From zero, up to thirty even steps that do not pass `last`."""
    if not last > 0:
        return np.zeros(1)
    power = int(np.floor(np.log10(last / _MOST_TICKS))) - 1
    step = next(n for n in (2, 4, 5, 10, 20) if n * 10.0**power * TICK_EVERY * _MOST_TICKS > last)
    times = np.array([float(f"{step * n}e{power}") for n in range(TICK_EVERY * _MOST_TICKS + 1)])
    return times[times <= last]


def round_quantiles(values: np.ndarray, shares: Sequence[float], weights: Weights) -> np.ndarray:
    """The roundest number near each quantile of values that have no gap, rising and distinct."""
    near = np.add.outer(shares, [-_LEEWAY, 0, _LEEWAY]).clip(0, 1)
    return np.unique([_roundest(*own) for own in quantile(values, near, weights, "nearest")])


def _roundest(low: float, middle: float, high: float) -> float:
    if low == high:
        return middle
    power = int(np.floor(np.log10(max(abs(low), abs(high)))))
    for exponent in range(power, power - 17, -1):
        below = np.floor(middle / 10.0**exponent)
        sides = (float(f"{below + up:.0f}e{exponent}") for up in (0, 1))
        if inside := [side for side in sides if low <= side <= high]:
            return min(inside, key=lambda side: abs(side - middle))
    return middle
