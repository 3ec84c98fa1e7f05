"""Seeded chains that can be extended, in tasks short enough to interrupt."""

from functools import partial

import numpy as np

from explainer_backends.robust_regression import RobustRegression
from explainer_backends.robust_regression.gibbs import sweep
from explainer_core.base import chunks, progress_of, run_tasks

_WARM_UP = 200
_WORK_PER_TASK = 500_000_000


def sweep_work(n_rows: int, n_columns: int) -> int:
    """About how many multiplications one sweep is worth. A row's gamma draw counts as 200."""
    return (n_rows + n_columns // 3) * (n_columns**2 // 2 + 4 * n_columns + 200) + 10_000


class Chains:
    """Draws depend on the seed and on the size of the problem, never on the number of threads."""

    def __init__(self, design: np.ndarray, y: np.ndarray, options: RobustRegression, seed: int):
        # The prior is the same in every direction, so the design may be turned to its principal
        # axes. Redundant predictors then leave columns of zeros, not a nearly singular matrix.
        strength, self._axes = np.linalg.eigh(design.T @ design)
        self._columns = np.empty((design.shape[1] + 1, len(y)))
        np.matmul(self._axes.T, design.T, out=self._columns[:-1])
        self._columns[-1] = y
        of_sigma, of_nu = (options.sigma_min, options.sigma_max), (options.nu_mean, options.nu_min)
        self._prior = np.array([options.prior_sd, *of_sigma, *of_nu], dtype=float)
        self._seed = seed
        starts = [self._start(strength, chain) for chain in range(options.chains)]
        self._states = np.array(starts)[:, None]

    def sample(self, draws: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The coefficients, σ and ν as chains × draws, running on as far as that needs."""
        wanted = 1 + max(_WARM_UP, draws // 10) + draws
        done, job = self._states.shape[1], partial(_run_on, self._columns, self._prior, self._seed)
        per_task = _WORK_PER_TASK // sweep_work(*self._columns.shape[::-1])
        parts, rounds = [self._states], chunks(wanted - done, per_task)
        with progress_of("Sampling", len(rounds)) as advance:
            for part in rounds:
                tasks = [
                    (chain, done + part.start, part.stop - part.start, state)
                    for chain, state in enumerate(parts[-1][:, -1])
                ]
                parts.append(np.stack(list(run_tasks(job, tasks))))
                advance()
        self._states = np.concatenate(parts, axis=1)
        kept = self._states[:, -draws:]
        return kept[..., :-2] @ self._axes.T, np.exp(kept[..., -2]), np.exp(kept[..., -1])

    def _start(self, strength: np.ndarray, chain: int) -> np.ndarray:
        """A state scattered around least squares, so that agreeing chains mean something."""
        rng = np.random.default_rng([self._seed, chain, 0])
        design, y = self._columns[:-1], self._columns[-1]
        precision = np.maximum(strength, 0) + self._prior[0] ** -2
        beta = (design @ y + rng.normal(size=len(design)) * np.sqrt(precision)) / precision
        sigma = np.median(np.abs(y - beta @ design)) * rng.uniform(1, 2)
        low, high = self._prior[1:3]
        margin = min(low, (high - low) / 4)
        sigma, nu = np.clip(sigma, low + margin, high - margin), np.exp(rng.uniform(0, 3.5))
        return np.append(beta, np.log([sigma, self._prior[4] + nu]))


def _run_on(
    columns: np.ndarray, prior: np.ndarray, seed: int, task: tuple[int, int, int, np.ndarray]
) -> np.ndarray:
    chain, position, count, state = task
    draws = np.empty((count, len(state)))
    rng = np.random.default_rng([seed, chain, position])
    # A cluster hands over read-only arrays, for which the kernel would be compiled again.
    sweep(np.require(columns, requirements=["C", "W"]), prior.copy(), state.copy(), draws, rng)
    return draws
