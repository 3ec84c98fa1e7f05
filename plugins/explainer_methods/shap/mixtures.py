"""SHAP values of any model, from its predictions for mixtures of a row and the background."""

from math import comb

import numpy as np

from explainer_core import ExplainerError
from explainer_core.base import chunks, run_tasks
from explainer_core.data import Weights, mean, relative
from explainer_core.models import CELLS_PER_BATCH
from explainer_methods.shap.payout import Payout
from explainer_methods.shap.players import Players

MAX_ROWS = 20_000
#: How many of the largest parts must have settled, in size and in order.
LEADING = 3
#: How many walks it takes to trust an estimate of the error.
_FIRST_WALKS = 400
#: A settled part's standard error is at most this share of the largest part.
_PRECISION = 0.01
_ERRORS_APART = 3


class MixtureShares:
    """What the two ways of choosing mixtures have in common."""

    def __init__(
        self, payout: Payout, players: Players, background: np.ndarray, weights: Weights, tries: int
    ) -> None:
        self.payout, self.players, self.background = payout, players, background
        self.weights = relative(weights, len(background)) / len(background)
        self.unmixed = payout(background)
        self.baseline = mean(self.unmixed, weights)
        # Narrow tables cost more than their cells suggest, as each prediction has its overhead.
        cells = tries * len(background) * max(background.shape[1], 20)
        self.affordable_rows = min(max(40_000_000 // cells, 10), 200)

    def _check(self, X: np.ndarray) -> None:
        if len(X) > MAX_ROWS:
            raise ExplainerError(
                f"This model has no short cut to its SHAP values, so at most {MAX_ROWS:,} rows "
                f"are explained, not {len(X):,}. Ask for fewer in rows or max_rows."
            )


class SubsetShares(MixtureShares):
    """The definition itself: every subset of the players, against every background row."""

    algorithm = "subsets"

    def __init__(
        self, payout: Payout, players: Players, background: np.ndarray, weights: Weights
    ) -> None:
        count = len(players)
        super().__init__(payout, players, background, weights, 2**count)
        self.known = (np.arange(2**count)[:, None] >> np.arange(count)) % 2 == 1
        by_size = np.array([1 / (count * comb(count - 1, size)) for size in range(count)] + [0])
        sizes = self.known.sum(axis=1, keepdims=True)
        self.credit = np.where(self.known, by_size[sizes - 1], -by_size[sizes])

    def __call__(self, X: np.ndarray) -> np.ndarray:
        self._check(X)
        return np.stack(list(run_tasks(self._row, X, "Explaining rows")))

    def _row(self, row: np.ndarray) -> np.ndarray:
        worth = []
        for part in chunks(len(self.known), CELLS_PER_BATCH // self.background.size):
            mixed = np.where(
                self.known[part, None][..., self.players.of_column], row, self.background
            )
            values = self.payout(mixed.reshape(-1, len(row))).reshape(*mixed.shape[:2], -1)
            worth.append(np.einsum("b,sbk->sk", self.weights, values - self.unmixed))
        return np.einsum("sp,sk->pk", self.credit, np.concatenate(worth))


class PermutationShares(MixtureShares):
    """Each background row turns into the row one player at a time, in an order and its reverse.

    One such pass is exact where at most two players interact. Passes go on until the leading parts
    have settled. The orders are the same for every row and every seed.
    """

    algorithm = "permutations"

    def __init__(
        self, payout: Payout, players: Players, background: np.ndarray, weights: Weights, most: int
    ) -> None:
        super().__init__(payout, players, background, weights, most // 8)
        self.most_passes = max(most // (2 * len(players)), 2)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self.with_errors(X)[0]

    def with_errors(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shares, and their standard errors."""
        self._check(X)
        shares, errors = zip(*run_tasks(self._row, X, "Explaining rows"), strict=True)
        return np.stack(shares), np.stack(errors)

    def _row(self, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rng, end = np.random.default_rng(0), self.payout(row[None])[0]
        first = self._pass(row, end, rng)
        # Summed as departures from the first pass, so that no variance is lost to rounding.
        total, squares = np.zeros_like(first), np.zeros_like(first)
        for done in range(2, self.most_passes + 1):
            departure = self._pass(row, end, rng) - first
            total += departure
            squares += departure**2
            variance = np.maximum(squares - total**2 / done, 0) / (done - 1) / done
            shares = np.einsum("b,bpk->pk", self.weights, first + total / done)
            errors = np.sqrt(np.einsum("b,bpk->pk", self.weights**2, variance))
            if done * len(first) >= _FIRST_WALKS and all(
                map(has_settled, shares.T, errors.T, strict=True)
            ):
                break
        return shares, errors

    def _pass(self, row: np.ndarray, end: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Background rows × players × outputs: what each player adds, in both directions."""
        count, gains = len(self.players), []
        turns = rng.permuted(np.tile(np.arange(count), (len(self.background), 1)), axis=1)
        for part in chunks(len(turns), CELLS_PER_BATCH // (2 * count * len(row))):
            both = np.stack([turns[part], count - 1 - turns[part]])
            known = both[:, :, None, self.players.of_column] < np.arange(1, count)[:, None]
            mixed = np.where(known, row, self.background[part, None])
            walk = np.empty((*both.shape[:2], count + 1, len(end)))
            walk[:, :, 0], walk[:, :, -1] = self.unmixed[part], end
            walk[:, :, 1:-1] = self.payout(mixed.reshape(-1, len(row))).reshape(
                *known.shape[:3], -1
            )
            steps = np.take_along_axis(np.diff(walk, axis=2), both[..., None], axis=2)
            gains.append(steps.mean(axis=0))
        return np.concatenate(gains)


def has_settled(shares: np.ndarray, errors: np.ndarray) -> bool:
    is_precise = errors.max() <= _PRECISION * abs(shares).max()
    return bool(is_precise) and close_call(shares, errors) is None


def close_call(shares: np.ndarray, errors: np.ndarray) -> tuple[int, int] | None:
    """The first two of the leading players whose order more sampling might change."""
    order = np.argsort(-abs(shares), kind="stable")[: LEADING + 1]
    gaps = -np.diff(abs(shares[order]))
    # Errors are added as they are, since one part's gain is often the other's loss.
    doubt = _ERRORS_APART * (errors[order[:-1]] + errors[order[1:]])
    close = np.flatnonzero((gaps < doubt) & (doubt > 1e-6 * abs(shares).max()))
    return (int(order[close[0]]), int(order[close[0] + 1])) if len(close) else None
