"""Chooses leaf size, features per split and the number of trees by out-of-bag loss."""

import math
from collections.abc import Collection
from functools import cache

import attrs
import numpy as np

from explainer_backends.forest.growing import Grower, tree_seeds
from explainer_backends.forest.kernels import Limits
from explainer_core import Rows
from explainer_core.trees import TreeEnsemble

_LEAVES: tuple[int, ...] = (1, 3, 6, 12, 25, 50, 100, 200)
_SHARES_OF_FEATURES = (0.03, 0.08, 0.18, 0.33, 0.5, 0.72, 1.0)
#: Rows drawn × features tried over all the trees of a pilot, and the fewest and most trees in one.
_PILOT_WORK, _PILOT_TREES = 1_500_000, (10, 250)
#: Pilots are noisy, so a step that costs under this share of the loss does not end the search.
_LEVEL = 0.01
#: A longer table's pilots are grown on this many of its rows, and any forest is judged on as many.
_PILOT_ROWS = 12_000
#: Past about this many leaves a tree gains little, and every method takes longer on it.
_MOST_LEAVES = 8_000
#: Larger leaves or fewer features are taken unless they cost this share of the loss, as they give
#: steadier curves and quicker trees.
_PREFERENCE = 0.002
#: A forest has settled when more trees would take under this share off its loss, and each
#: feature's share of the gain has a standard error under the second figure.
_SETTLED_LOSS, _SETTLED_SHARE = 0.008, 0.01


@attrs.frozen
class OutOfBagLoss:
    """Squared error, or for classes the Brier score."""

    #: What endless trees would leave.
    floor: float
    #: What the trees' own randomness adds to it, times their number.
    spread: float

    @classmethod
    def of(cls, trees: TreeEnsemble, mask: np.ndarray, scored: Rows) -> OutOfBagLoss:
        """From products of two trees' errors, whose mean does not depend on how many there are."""
        centre = scored.truth.mean(axis=0)
        value = trees.value - centre
        value = np.column_stack([value, (value**2).sum(axis=1)])
        means = attrs.evolve(trees, value=value, base=np.zeros(value.shape[1])).predict(
            scored.X, mask
        )
        votes = mask.sum(axis=0)
        if not (weights := scored.case_weights[(known := votes > 1)]).any():
            return cls(0.0, 0.0)
        mean, squares, votes = means[known, :-1], means[known, -1], votes[known]
        spread = (squares - (mean**2).sum(axis=1)) * votes / (votes - 1)
        losses = ((mean - (scored.truth[known] - centre)) ** 2).sum(axis=1) - spread / votes
        return cls(*(max(np.average(part, weights=weights), 0.0) for part in (losses, spread)))

    def with_trees(self, count: int) -> float:
        return self.floor + self.spread / count


def tuned(
    grower: Grower, rows: Rows, usual: Limits, free: Collection[str], n_trees: int, seed: int
) -> Limits:
    """The limits with those named in `free` moved, a step at a time, while the loss falls."""
    if not set(free) - {"n_trees"}:
        return usual
    n_features, leaves = len(rows.schema.features), _LEAVES
    least = grower.drawn // _MOST_LEAVES if "min_samples_leaf" in free else 1
    if len(rows) > _PILOT_ROWS:
        chosen = _some_rows(rows)
        if grower.drawn > _PILOT_ROWS:
            leaves = _LEAVES[1:]  # More rows favour larger leaves than the pilots' do.
        grower, rows = grower.part(chosen, min(grower.drawn, _PILOT_ROWS)), rows.take(chosen)
    leaves = tuple(
        size for size in leaves if size >= min(grower.rule.least_leaf, grower.drawn // 25)
    )
    count = int(np.clip(_PILOT_WORK // (grower.drawn * usual.max_features), *_PILOT_TREES))
    # The pilots share their bags with each other, and not with the forest that is then scored.
    seeds = tree_seeds(seed ^ 0x5EED, count)
    grower = grower.sharing(seeds)
    counts = {math.ceil(share * n_features) for share in _SHARES_OF_FEATURES}
    ladders = {
        # Each runs from the costly end to the preferred one.
        "min_samples_leaf": [size for size in leaves if size <= max(1, grower.drawn / 25)],
        "max_features": sorted(
            {
                usual.max_features,
                *(n for n in counts if not 0.8 < n / usual.max_features < 1.25),
                n_features,
            },
            reverse=True,
        ),
    }
    ladders = {name: steps for name, steps in ladders.items() if name in free and len(steps) > 1}

    @cache
    def cost(limits: Limits) -> float:
        groves = grower.grow(limits, seeds)
        loss = OutOfBagLoss.of(grower.joined(groves), grower.out_of_bag(groves), rows).with_trees(
            n_trees
        )
        place = sum(steps.index(getattr(limits, name)) for name, steps in ladders.items())
        return loss * (1 - _PREFERENCE) ** place

    def moved(limits: Limits, name: str, by: int) -> Limits:
        steps = ladders[name]
        at = np.clip(steps.index(getattr(limits, name)) + by, 0, len(steps) - 1)
        return limits._replace(**{name: steps[at]})

    best, before = usual, None
    if "min_samples_leaf" in ladders:
        best = moved(
            best._replace(min_samples_leaf=leaves[0]),
            "min_samples_leaf",
            1 + (2_000 < grower.drawn < _PILOT_ROWS),
        )
    while ladders and best != before:
        before = best
        for name in ladders:
            for by in (1, -1):
                start = at = best
                while (step := moved(at, name, by)) != at:
                    at, best = step, min(best, step, key=cost)
                    # Larger leaves are cheap to try.
                    slack = _LEVEL if (name, by) == ("min_samples_leaf", 1) else 0
                    if cost(at) > cost(best) * (1 + slack):
                        break
                if best != start:
                    break
    return best._replace(min_samples_leaf=max(best.min_samples_leaf, least))


def trees_needed(trees: TreeEnsemble, mask: np.ndarray, rows: Rows) -> float:
    """How many trees it takes for the loss and the features' shares of the gain to settle."""
    chosen, width = _some_rows(rows), len(rows.schema.features) + 1
    loss = OutOfBagLoss.of(trees, mask.take(chosen, axis=1), rows.take(chosen))
    for_loss = loss.spread / (_SETTLED_LOSS * loss.floor) if loss.floor else np.inf
    cells = (
        np.repeat(np.arange(len(trees)) * width, np.diff(trees.roots)) + trees.nodes["feature"] + 1
    )
    gains = np.bincount(cells, trees.gain, len(trees) * width).reshape(-1, width)
    shares = gains / (gains.sum(axis=1).mean() or 1.0)
    return max(for_loss, shares.var(axis=0).max() / _SETTLED_SHARE**2)


def _some_rows(rows: Rows) -> np.ndarray:
    return rows.validation.sample(_PILOT_ROWS, np.random.default_rng(0))
