"""Fits many Cox models that each take some columns of one design. See `kernels` for the arrays.

Rows are in falling order of time, with events last among ties, so every risk set is a leading run.
The first slot is the intercept's, and its coefficient stays zero.
"""

import numpy as np

from explainer_backends.averaged_glm.cholesky import (
    BLOCK,
    SUMS,
    accumulate,
    back_substitute,
    factorise,
    invert,
)
from explainer_backends.averaged_glm.kernels import (
    CONVERGED,
    DEVIANCE,
    DRIFTING,
    FAILED,
    MAX_ITERATIONS,
    RANK,
    STATUS,
    compare,
    near_exp,
    predict,
    warm_start,
)
from explainer_core.base import kernel

#: A fit ends with a step that promises less of -2 log L than this: if only the deviance is wanted,
#: if coefficients are, or one still strides, and if covariances are, which precede that last step.
_NEAR, _FLAT, _SETTLED = 1e-5, 1e-8, 1e-15
#: The change in a score that counts as a stride towards infinity.
_STRIDE = 0.1


@kernel
def partial_likelihoods(
    design: np.ndarray,
    data: np.ndarray,
    ends: np.ndarray,
    terms: np.ndarray,
    warm: bool,
    columns: np.ndarray,
    summary: np.ndarray,
    coefficients: np.ndarray,
    covariances: np.ndarray,
) -> None:
    """Newton's method. `design` has a row a column, and `data` is events, weights and offset.

    For each of Efron's terms, `ends` has where its tied events start and stop, and `terms` the
    share of them that has left and its weight.
    """
    slots, n, n_terms = columns.shape[1], design.shape[1], ends.shape[1]
    eta, risk, expected, residual = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n)
    running, totals = np.zeros((n + 1, 4)), np.zeros(n_terms)
    means, places = np.zeros((slots + 4, n_terms)), np.arange(slots + 1).astype(np.int32)
    beta, step, gradient = np.zeros(slots), np.zeros(slots), np.zeros(slots)
    factor, between = np.zeros((slots, slots + 3)), np.zeros((slots, slots + 3))
    block, inverse = np.zeros((slots + 4, BLOCK)), np.zeros((slots, slots))
    held, aliased = np.zeros(slots + 4, np.int32), np.zeros(slots, np.bool_)
    saved, is_saved = np.zeros((slots + 1, slots)), np.zeros(slots + 1, np.bool_)
    slopes, term_weights, unit = held[1:], terms[1], data[1].mean()
    ranges = np.array([column.max() - column.min() for column in design])
    enough = _SETTLED if len(covariances) else _FLAT
    if warm:
        enough = _NEAR
    held[0] = -1
    for model in range(len(columns)):
        size, shared = compare(columns, model, held)
        warm_start(size, shared, saved, is_saved, beta, aliased)
        predict(design, data, held, size, beta, eta)
        deviance = _deviance(data, ends, terms, eta, risk, totals, running)
        status, p = FAILED, size - 1

        for iteration in range(MAX_ITERATIONS):
            _expect(data, ends, terms, risk, totals, running, expected, residual)
            _risk_set_means(design, slopes, p, ends, terms, risk, totals, running, means)
            accumulate(means, places, p, term_weights, term_weights, block, between, gradient)
            accumulate(design, slopes, p, expected, residual, block, factor, gradient)
            for a in range(p):
                for b in range(a + 1):
                    factor[a, b] -= between[a, b]
            factorise(factor, p, gradient, aliased)
            back_substitute(factor, p, gradient, step)
            gain, strides = 0.0, False
            for a in range(p):
                aliased[a] |= iteration == 0 and factor[a, a] == 0
                gain += gradient[a] ** 2
                strides |= abs(step[a]) * ranges[slopes[a]] > _STRIDE
                strides |= factor[a, a] == 0 and not aliased[a]
            if gain < unit * (_FLAT if strides else enough):
                deviance, status = deviance - gain, DRIFTING if strides else CONVERGED
                for a in range(p):
                    beta[a + 1] += step[a]
                break
            ceiling, tried = deviance + 1e-12 * abs(deviance), np.inf
            for a in range(p):
                beta[a + 1] += step[a]
            for _ in range(20):
                predict(design, data, held, size, beta, eta)
                tried = _deviance(data, ends, terms, eta, risk, totals, running)
                if tried <= ceiling:
                    break
                for a in range(p):
                    step[a] /= 2
                    beta[a + 1] -= step[a]
            if not tried <= ceiling:
                # Scores have reached their bounds, as when a column puts the events in order.
                status = DRIFTING if strides else FAILED
                break
            deviance = tried

        is_saved[size], rank = status == CONVERGED, size
        for a in range(size):
            saved[size, a] = beta[a]
            if a and aliased[a - 1]:
                columns[model, a], rank = -1, rank - 1
            if len(coefficients):
                coefficients[model, a] = beta[a]
        summary[model, DEVIANCE], summary[model, RANK] = deviance, rank
        summary[model, STATUS] = status
        if len(covariances):
            invert(factor, p, inverse)
            for a in range(p):
                for b in range(p):
                    covariances[model, a + 1, b + 1] = inverse[a, b]


@kernel(fastmath=SUMS)
def _deviance(
    data: np.ndarray,
    ends: np.ndarray,
    terms: np.ndarray,
    eta: np.ndarray,
    risk: np.ndarray,
    totals: np.ndarray,
    running: np.ndarray,
) -> float:
    """-2 log L. It sets each row's weighted risk, and each term's total of those."""
    log_lik, far = 0.0, 0
    for i in range(len(eta)):
        risk[i] = data[1, i] * near_exp(eta[i])
        log_lik += data[0, i] * data[1, i] * min(max(eta[i], -300.0), 300.0)
        far += abs(eta[i]) > 30
    if far:
        for i in range(len(eta)):
            risk[i] = data[1, i] * np.exp(min(max(eta[i], -300.0), 300.0))
    total = running[0, 0] = 0.0
    for i in range(len(eta)):
        total += risk[i]
        running[i + 1, 0] = total
    for k in range(len(totals)):
        gone = terms[0, k]
        totals[k] = gone * running[ends[0, k], 0] + (1 - gone) * running[ends[1, k], 0]
        log_lik -= terms[1, k] * np.log(totals[k])
    return -2 * log_lik


@kernel(fastmath=SUMS)
def _expect(
    data: np.ndarray,
    ends: np.ndarray,
    terms: np.ndarray,
    risk: np.ndarray,
    totals: np.ndarray,
    running: np.ndarray,
    expected: np.ndarray,
    residual: np.ndarray,
) -> None:
    """Set each row's weighted cumulative hazard and martingale residual."""
    for i in range(len(running)):
        running[i, 0] = 0
    for k in range(len(totals)):
        rise = terms[1, k] / totals[k]
        running[ends[0, k], 0] += rise * terms[0, k]
        running[ends[1, k], 0] += rise * (1 - terms[0, k])
    hazard = 0.0
    for back in range(len(risk)):
        hazard += running[np.uint64(len(risk) - back), 0]
        expected[np.uint64(len(risk) - 1 - back)] = hazard
    for i in range(len(risk)):
        expected[i] *= risk[i]
        residual[i] = data[0, i] * data[1, i] - expected[i]


@kernel(fastmath=SUMS)
def _risk_set_means(
    design: np.ndarray,
    held: np.ndarray,
    size: int,
    ends: np.ndarray,
    terms: np.ndarray,
    risk: np.ndarray,
    totals: np.ndarray,
    running: np.ndarray,
    means: np.ndarray,
) -> None:
    """Four columns at a time, since one running sum would wait for each addition."""
    for a in range(0, size, 4):
        c0, c1 = held[a], held[min(a + 1, size - 1)]
        c2, c3 = held[min(a + 2, size - 1)], held[min(a + 3, size - 1)]
        s0 = s1 = s2 = s3 = running[0, 0] = 0.0
        for i in range(len(risk)):
            s0 += risk[i] * design[c0, i]
            s1 += risk[i] * design[c1, i]
            s2 += risk[i] * design[c2, i]
            s3 += risk[i] * design[c3, i]
            running[i + 1, 0], running[i + 1, 1] = s0, s1
            running[i + 1, 2], running[i + 1, 3] = s2, s3
        for k in range(len(totals)):
            start, stop, inverse = ends[0, k], ends[1, k], 1 / totals[k]
            early, late = terms[0, k] * inverse, (1 - terms[0, k]) * inverse
            for b in range(4):
                means[a + b, k] = early * running[start, b] + late * running[stop, b]
