"""Fits many small models that each take some columns of one design.

Both kernels read `columns`, models × slots padded with -1, and set an aliased column's slot to -1.
They fill a row of `summary` for each model, and `coefficients` and the unscaled `covariances` where
those arrays are not empty. A model reuses the work on the columns that it shares with the last.
"""

import math

import numpy as np

from explainer_backends.averaged_glm.cholesky import (
    BLOCK,
    SUMS,
    accumulate,
    back_substitute,
    factorise,
    invert,
)
from explainer_core.base import kernel

#: The fields of `summary`.
DEVIANCE, PEARSON, RANK, STATUS = range(4)
CONVERGED, DRIFTING, FAILED = range(3)
LOGISTIC, POISSON, GAMMA_INVERSE, GAMMA_LOG, GAUSSIAN_LOG, NEGATIVE_BINOMIAL, COX = range(7)

MAX_ITERATIONS = 50
#: R's rules: for a change of deviance that ends the iterations, and for an aliased column in `lm`.
_CONVERGENCE, _QR_TOLERANCE = 1e-8, 1e-14
#: Beyond this, differences of log-gammas lose their digits.
_MOST_LOG_THETA = 16.0


@kernel(fastmath=SUMS)
def least_squares(
    reduced: np.ndarray,
    columns: np.ndarray,
    summary: np.ndarray,
    coefficients: np.ndarray,
    covariances: np.ndarray,
) -> None:
    """Gram-Schmidt on the design's triangular factor, with a row a column and the target last."""
    slots, length = columns.shape[1], reduced.shape[1]
    basis, factor = np.zeros((slots, length)), np.zeros((slots, slots))
    residuals, projections = np.zeros((slots + 1, length)), np.zeros(slots)
    held, solution = np.zeros(slots + 1, np.int32), np.zeros(slots)
    held[0] = -1
    for i in range(length):
        residuals[0, i] = reduced[len(reduced) - 1, i]
    for model in range(len(columns)):
        size, shared = compare(columns, model, held)
        for a in range(shared, size):
            total = 0.0
            for i in range(length):
                basis[a, i] = reduced[held[a], i]
                total += basis[a, i] ** 2
            for b in range(a):
                along = 0.0
                for i in range(length):
                    along += basis[a, i] * basis[b, i]
                for i in range(length):
                    basis[a, i] -= along * basis[b, i]
                factor[a, b] = along
            left, along = 0.0, 0.0
            for i in range(length):
                left += basis[a, i] ** 2
                along += basis[a, i] * residuals[a, i]
            shrink = 1 / np.sqrt(left) if left > _QR_TOLERANCE * total else 0.0
            factor[a, a], projections[a] = left * shrink, along * shrink
            for i in range(length):
                basis[a, i] *= shrink
                residuals[a + 1, i] = residuals[a, i] - along * shrink * basis[a, i]
        squares, rank = 0.0, 0
        for i in range(length):
            squares += residuals[size, i] ** 2
        for a in range(size):
            if factor[a, a] > 0:
                rank += 1
            else:
                columns[model, a] = -1
        summary[model, DEVIANCE] = summary[model, PEARSON] = squares
        summary[model, RANK] = rank
        if len(coefficients):
            back_substitute(factor, size, projections, solution)
            for a in range(size):
                coefficients[model, a] = solution[a]
        if len(covariances):
            invert(factor, size, covariances[model])


@kernel
def reweighted(
    design: np.ndarray,
    data: np.ndarray,
    tallies: np.ndarray,
    kind: int,
    constants: tuple[float, float, float, float],
    warm: bool,
    columns: np.ndarray,
    summary: np.ndarray,
    coefficients: np.ndarray,
    covariances: np.ndarray,
) -> None:
    """Fisher scoring. `design` has a row a column, and `data` is y, weights, offset and start.

    Unless `warm` starts a model from its parent, it takes the very steps of R's `glm`, whose
    standard errors come from the weights before the last step. A negative binomial's θ takes a
    step after each of the coefficients', and `tallies` has its distinct counts and their weights.
    """
    intercept, saturated, floor, first_log_theta = constants
    slots, n = columns.shape[1], design.shape[1]
    eta, weight, score = np.zeros(n), np.zeros(n), np.zeros(n)
    last_eta, last_weight = np.zeros(n), np.zeros(n)
    beta, step, gradient = np.zeros(slots), np.zeros(slots), np.zeros(slots)
    factor, block = np.zeros((slots, slots + 3)), np.zeros((slots + 4, BLOCK))
    held, aliased = np.zeros(slots + 1, np.int32), np.zeros(slots, np.bool_)
    # The converged fit, if any, of each leading run of the held columns.
    saved, is_saved = np.zeros((slots + 1, slots)), np.zeros(slots + 1, np.bool_)
    held[0] = -1
    for model in range(len(columns)):
        size, shared = compare(columns, model, held)
        source = warm_start(size, shared, saved, is_saved, beta, aliased)
        if source:
            predict(design, data, held, size, beta, eta)
        else:
            beta[0] = intercept
            for i in range(n):
                eta[i] = data[3, i]
        theta = np.exp(min(first_log_theta, _MOST_LOG_THETA))
        shift = _ways(tallies, theta) - saturated
        deviance = _evaluate(kind, data, theta, eta, weight, score) + shift
        if not source:
            for i in range(n):
                score[i] += weight[i] * (eta[i] - data[2, i] - intercept)

        status = FAILED
        for iteration in range(MAX_ITERATIONS):
            accumulate(design, held, size, weight, score, block, factor, gradient)
            factorise(factor, size, gradient, aliased)
            back_substitute(factor, size, gradient, step)
            for a in range(size):
                beta[a] += step[a]
                aliased[a] |= iteration == 0 and factor[a, a] == 0
            eta, last_eta, weight, last_weight = last_eta, eta, last_weight, weight
            previous, tolerance = deviance, _CONVERGENCE * (abs(deviance) + floor)
            # The cold start lies outside the model, so its deviance need not be beaten.
            ceiling = previous + tolerance if iteration or source else np.inf
            for _ in range(40):
                predict(design, data, held, size, beta, eta)
                deviance = _evaluate(kind, data, theta, eta, weight, score) + shift
                if deviance < ceiling:
                    break
                for a in range(size):
                    step[a] /= 2
                    beta[a] -= step[a]
            if not deviance < ceiling:
                break
            if kind == NEGATIVE_BINOMIAL:
                stride = _theta_step(data, tallies, theta, weight)
                for halvings in range(7):
                    # The last try stays put, and so restores the weights.
                    tried = theta * np.exp(stride * 0.25**halvings) if halvings < 6 else theta
                    shift = _ways(tallies, tried) - saturated
                    there = _evaluate(kind, data, tried, eta, weight, score) + shift
                    if there < deviance + tolerance:
                        break
                theta, deviance = tried, there
            if abs(deviance - previous) < _CONVERGENCE * (abs(deviance) + floor):
                status = CONVERGED
                break

        pearson, moved, rank = 0.0, 0, 0
        for i in range(n):
            pearson += last_weight[i] * (score[i] / weight[i]) ** 2 if weight[i] > 0 else 0.0
            moved += abs(eta[i] - last_eta[i]) > 0.5
        # The deviance has settled while some rows still take whole strides towards infinity.
        if status == CONVERGED and moved and kind != GAMMA_INVERSE:
            status = DRIFTING
        is_saved[size] = warm and status == CONVERGED
        for a in range(size):
            saved[size, a] = beta[a]
            if aliased[a]:
                columns[model, a] = -1
            else:
                rank += 1
            if len(coefficients):
                coefficients[model, a] = beta[a]
        summary[model, DEVIANCE], summary[model, PEARSON] = deviance, pearson
        summary[model, RANK], summary[model, STATUS] = rank, status
        if len(covariances):
            invert(factor, size, covariances[model])


@kernel(inline="always")
def compare(columns: np.ndarray, model: int, held: np.ndarray) -> tuple[int, int]:
    """Hold a model's columns. Gives their number, and how many leading ones were held already."""
    size = shared = 0
    while size < columns.shape[1] and columns[model, size] >= 0:
        if shared == size and held[size] == columns[model, size]:
            shared += 1
        held[size] = columns[model, size]
        size += 1
    held[size] = -1
    return size, shared


@kernel(inline="always")
def warm_start(
    size: int,
    shared: int,
    saved: np.ndarray,
    is_saved: np.ndarray,
    beta: np.ndarray,
    aliased: np.ndarray,
) -> int:
    """Start from the longest saved fit of the shared columns. Gives how many it has."""
    for a in range(shared + 1, len(is_saved)):
        is_saved[a] = False
    source = shared
    while source and not is_saved[source]:
        source -= 1
    for a in range(size):
        beta[a], aliased[a] = saved[source, a] if a < source else 0.0, False
    return source


@kernel(fastmath=SUMS, inline="always")
def near_exp(value: float) -> float:
    """Within 36 of zero, as the 128th power of a series: a call to exp would not vectorise."""
    x = value / 128
    e = 1 / 720 + x * (1 / 5040 + x * (1 / 40320 + x * (1 / 362880 + x / 3628800)))
    e = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * e)))))
    return (((e**2) ** 4) ** 4) ** 4


@kernel(fastmath=SUMS)
def predict(
    design: np.ndarray,
    data: np.ndarray,
    held: np.ndarray,
    size: int,
    beta: np.ndarray,
    eta: np.ndarray,
) -> None:
    for i in range(len(eta)):
        eta[i] = data[2, i] + beta[0]
    for a in range(1, size):
        column, slope = held[a], beta[a]
        for i in range(len(eta)):
            eta[i] += slope * design[column, i]


@kernel(fastmath=SUMS)
def _evaluate(
    kind: int,
    data: np.ndarray,
    theta: float,
    eta: np.ndarray,
    weight: np.ndarray,
    score: np.ndarray,
) -> float:
    """Set each row's working weight and score, and give the deviance."""
    total, n = 0.0, len(eta)
    if kind == LOGISTIC:
        for i in range(n):
            weight[i] = near_exp(max(-abs(eta[i]), -36.0))
        unequal = 0
        for i in range(n):
            unequal += data[1, i] != 1
            total += data[1, i] * (max(eta[i], 0.0) - data[0, i] * eta[i])
        if unequal:
            for i in range(n):
                total += data[1, i] * np.log1p(weight[i])
        else:
            for start in range(0, n, BLOCK):
                product = 1.0
                for i in range(min(BLOCK, n - start)):
                    product *= 1 + weight[np.uint64(start + i)]
                total += np.log(product)
        for i in range(n):
            likelier = 1 / (1 + weight[i])
            rarer = weight[i] * likelier
            score[i] = data[1, i] * (data[0, i] - (likelier if eta[i] > 0 else rarer))
            weight[i] = data[1, i] * likelier * rarer
        return 2 * total
    for i in range(n):
        y, prior = data[0, i], data[1, i]
        mu = 1 / eta[i] if kind == GAMMA_INVERSE else np.exp(eta[i])
        if kind == POISSON:
            weight[i], score[i] = prior * mu, prior * (y - mu)
            total += 2 * prior * ((y * np.log(y / mu) if y > 0 else 0.0) - (y - mu))
        elif kind == NEGATIVE_BINOMIAL:
            kept = theta / (theta + mu)
            weight[i], score[i] = prior * mu * kept, prior * (y - mu) * kept
            total += 2 * prior * ((y + theta) * np.log1p(mu / theta) - y * eta[i])
        elif kind == GAUSSIAN_LOG:
            weight[i], score[i] = prior * mu * mu, prior * mu * (y - mu)
            total += prior * (y - mu) ** 2
        else:
            slope = -mu if kind == GAMMA_INVERSE else 1.0
            weight[i], score[i] = prior * slope * slope, prior * slope * (y - mu) / mu
            total += 2 * prior * ((y - mu) / mu - np.log(y / mu))
    return total


@kernel
def _ways(tallies: np.ndarray, theta: float) -> float:
    """The part of a negative binomial's -2 log L that depends on θ but not on the means."""
    total = 0.0
    for at in range(tallies.shape[1]):
        y = tallies[0, at]
        total += tallies[1, at] * (math.lgamma(y + theta) - math.lgamma(theta) - y * np.log(theta))
    return -2 * total


@kernel
def _theta_step(data: np.ndarray, tallies: np.ndarray, theta: float, weight: np.ndarray) -> float:
    """Newton's step in log θ, at most 1 long, with the means read off the working weights."""
    before, here = _ways(tallies, theta * np.exp(-0.01)), _ways(tallies, theta)
    after = _ways(tallies, theta * np.exp(0.01))
    slope, bend = (after - before) / 0.02, (after - 2 * here + before) / 1e-4
    for i in range(len(weight)):
        y, prior = data[0, i], data[1, i]
        share = min(weight[i] / (prior * theta), 1 - 1e-15)  # μ / (μ + θ)
        first = -theta * np.log1p(-share) - (y + theta) * share
        slope += 2 * prior * first
        bend += 2 * prior * (first + share * (2 * y - (y + theta) * share))
    step = min(max(-slope / max(abs(bend), 1e-300), -1.0), 1.0)
    return min(step, _MOST_LOG_THETA - np.log(theta))
