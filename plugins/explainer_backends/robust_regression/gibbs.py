"""The Gibbs sampler's kernels, all on standardised data.

Student-t errors are normal errors whose precision is gamma distributed, row by row. One sweep draws
σ and ν with those precisions integrated out, then the precisions, then all coefficients at once.
"""

import math

import numpy as np

from explainer_core.base import kernel

_VECTORISED = {"reassoc", "contract"}
_ROWS_PER_BLOCK = 256
_MAX_STEPS_OUT = 100


@kernel(fastmath=_VECTORISED)
def _sum_of_logs(squares: np.ndarray, factor: float) -> float:
    """Σ log(1 + factor · square), with one log for each block of rows."""
    total = 0.0
    for start in range(0, len(squares), _ROWS_PER_BLOCK):
        block = squares[start : start + _ROWS_PER_BLOCK]
        product = 1.0
        for row in range(len(block)):
            product *= 1.0 + factor * block[row]
        if product < 1e300:
            total += math.log(product)
        else:
            for row in range(len(block)):
                total += math.log1p(factor * block[row])
    return total


@kernel
def _log_density(shape: np.ndarray, squares: np.ndarray, prior: np.ndarray) -> float:
    """The posterior of log σ and log ν, given the squared residuals."""
    log_sigma, log_nu = shape[0], shape[1]
    sigma, nu = math.exp(log_sigma), math.exp(log_nu)
    if not prior[1] <= sigma <= prior[2] or nu < prior[4]:
        return -math.inf
    constant = math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - log_nu / 2 - log_sigma
    tails = (nu + 1) / 2 * _sum_of_logs(squares, 1.0 / (nu * sigma * sigma))
    return len(squares) * constant - tails + log_sigma + log_nu - nu / prior[3]


@kernel
def _shift(shape: np.ndarray, log_sigma: float, log_nu: float, move: int, step: float) -> None:
    """Move σ alone (0), ν with σ (1 + 1/ν) held still (1), or ν alone (2).

    σ (1 + 1/ν) and ν are nearly independent, where σ and ν are not.
    """
    shape[0] = log_sigma + step if move == 0 else log_sigma
    shape[1] = log_nu if move == 0 else log_nu + step
    if move == 1:
        shape[0] += math.log((1.0 + math.exp(-log_nu)) / (1.0 + math.exp(-shape[1])))


@kernel
def _draw_shape(
    shape: np.ndarray, squares: np.ndarray, prior: np.ndarray, rng: np.random.Generator
) -> None:
    """Update log σ and log ν by slice sampling with stepping out (Neal 2003)."""
    height = _log_density(shape, squares, prior)
    for move in range(3):
        log_sigma, log_nu = shape[0], shape[1]
        # The last move is needed only where the lower limit on σ blocks the one before.
        if move == 2 and math.exp(log_sigma) > 2 * prior[1]:
            break
        width = 3.0 / len(squares) ** 0.5 if move == 0 else 6.0 / len(squares) ** 0.25
        floor = height + math.log1p(-rng.random())
        left = -width * rng.random()
        right = left + width
        steps_left = int(_MAX_STEPS_OUT * rng.random())
        for _ in range(steps_left):
            _shift(shape, log_sigma, log_nu, move, left)
            if not _log_density(shape, squares, prior) > floor:
                break
            left -= width
        for _ in range(_MAX_STEPS_OUT - 1 - steps_left):
            _shift(shape, log_sigma, log_nu, move, right)
            if not _log_density(shape, squares, prior) > floor:
                break
            right += width
        while True:
            step = left + (right - left) * rng.random()
            _shift(shape, log_sigma, log_nu, move, step)
            height = _log_density(shape, squares, prior)
            if height >= floor or step == 0:
                break
            if step < 0:
                left = step
            else:
                right = step


@kernel(fastmath=_VECTORISED)
def _squared_residuals(columns: np.ndarray, beta: np.ndarray, squares: np.ndarray) -> None:
    size = len(columns) - 1
    for row in range(len(squares)):
        squares[row] = columns[size, row]
    for j in range(size):
        slope = beta[j]
        for row in range(len(squares)):
            squares[row] -= slope * columns[j, row]
    for row in range(len(squares)):
        squares[row] *= squares[row]


@kernel(fastmath=_VECTORISED)
def _cross_products(columns: np.ndarray, weights: np.ndarray, cross: np.ndarray) -> None:
    """The lower triangle of the weighted cross-products, in blocks of rows that stay in cache."""
    for i in range(len(columns)):
        for j in range(i + 1):
            cross[i, j] = 0.0
    for start in range(0, len(weights), _ROWS_PER_BLOCK):
        stop = start + _ROWS_PER_BLOCK
        block = weights[start:stop]
        for i in range(len(columns)):
            first = columns[i, start:stop]
            for j in range(i + 1):
                second, total = columns[j, start:stop], 0.0
                for row in range(len(block)):
                    total += block[row] * first[row] * second[row]
                cross[i, j] += total


@kernel(fastmath=_VECTORISED)
def _draw_coefficients(cross: np.ndarray, precision: float, beta: np.ndarray) -> None:
    """Turn standard normal values in `beta` into a draw of the coefficients."""
    size = len(cross) - 1
    # The target's row takes part in the Cholesky factorisation, which solves forwards on the way.
    for j in range(size):
        for i in range(j, size + 1):
            rest = cross[i, j]
            for k in range(j):
                rest -= cross[i, k] * cross[j, k]
            cross[i, j] = math.sqrt(max(rest, 0.0) + precision) if i == j else rest / cross[j, j]
    for j in range(size - 1, -1, -1):
        rest = cross[size, j] + beta[j]
        for k in range(j + 1, size):
            rest -= cross[k, j] * beta[k]
        beta[j] = rest / cross[j, j]


@kernel
def sweep(
    columns: np.ndarray,
    prior: np.ndarray,
    state: np.ndarray,
    draws: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Fill `draws` with the states that follow `state`.

    `columns` is the design and then the target, one a row. `prior` is the coefficients' sd, the two
    ends for σ, and ν's mean and lower end. A state is the coefficients and then log σ and log ν.
    """
    size, n_rows = len(columns) - 1, columns.shape[1]
    beta, shape = state[:size], state[size:]
    by_row, cross = np.empty(n_rows), np.empty((size + 1, size + 1))
    for draw in range(len(draws)):
        _squared_residuals(columns, beta, by_row)
        _draw_shape(shape, by_row, prior, rng)
        sigma, nu = math.exp(shape[0]), math.exp(shape[1])
        for row in range(n_rows):
            by_row[row] = 2 * rng.standard_gamma((nu + 1) / 2) / (nu * sigma * sigma + by_row[row])
        _cross_products(columns, by_row, cross)
        for j in range(size):
            beta[j] = rng.standard_normal()
        _draw_coefficients(cross, 1.0 / (prior[0] * prior[0]), beta)
        for j in range(size + 2):
            draws[draw, j] = state[j]
