"""From a table and options to a forest, choosing whatever the options leave open."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from explainer_backends.forest import Forest
from explainer_backends.forest.binning import MOST_LEVELS
from explainer_backends.forest.curves import LeafCurves
from explainer_backends.forest.growing import Grower, tree_seeds
from explainer_backends.forest.kernels import Limits
from explainer_backends.forest.tuning import trees_needed, tuned
from explainer_core import ExplainerError, FittedModel, Lazy, Rows
from explainer_core.base import listing, progress_of
from explainer_core.data import FollowUp
from explainer_core.plugin import OUT_OF_BAG, TREES
from explainer_core.trees import TreeEnsemble

_LARGE = 10_000
#: The most rows drawn × features tried for one tree, unless that leaves under `_LARGE` rows.
_SPLIT_WORK = 300_000
_FEWEST_TREES, _MOST_TREES = 100, 500
#: The rows times trees of a forest that serves a test.
_HASTY_ROWS = 150_000


def fit(rows: Rows, options: Forest, seed: int) -> FittedModel:
    schema, is_regression = rows.schema, not rows.schema.task.predicts_chances
    tried = _features_per_split(options, len(schema.features), is_regression)
    most = options.max_samples
    most = int(np.clip(_SPLIT_WORK // tried, _LARGE, 50_000)) if most == "auto" else most
    drawn = min(len(rows), most or len(rows))
    affordable = min(_LARGE / len(rows), _SPLIT_WORK / 2 / (drawn * tried))
    most_trees = int(np.clip(_MOST_TREES * affordable, _FEWEST_TREES, _MOST_TREES))
    n_trees = options.n_trees or most_trees
    grower, free = Grower.of(rows, drawn), _left_open(options)
    judged, least_leaf = grower.rule.judged(rows), min(grower.rule.least_leaf, 1 + drawn // 25)
    limits = Limits(
        max_features=tried,
        min_samples_split=options.min_samples_split or (6 if is_regression else 2),
        min_samples_leaf=options.min_samples_leaf
        or max(5 if len(rows) > _LARGE else 1, least_leaf),
        max_depth=options.max_depth or len(rows),
    )
    with progress_of("Tuning the forest"):
        # Not for the user's own count, so that a smaller forest is the start of a larger one.
        limits = tuned(grower, judged, limits, free, most_trees, seed)

    seeds = tree_seeds(seed, n_trees)
    groves = grower.grow(limits, seeds[: options.n_trees or _FEWEST_TREES], "Growing trees")
    trees = grower.joined(groves)
    if len(trees) < n_trees:
        needed = min(trees_needed(trees, grower.out_of_bag(groves), judged), n_trees)
        if len(more := seeds[len(trees) : 25 * math.ceil(needed / 25)]):
            groves += grower.grow(limits, more, "Growing trees")
            trees = grower.joined(groves)
    chosen = {
        **limits._asdict(),
        "n_trees": len(trees),
        "max_samples": drawn,
        "max_depth": options.max_depth,
    }
    fields: dict[str, Any] = {
        "capabilities": {TREES: trees, OUT_OF_BAG: grower.out_of_bag(groves)},
        "notes": _notes(grower, rows),
        "provenance": {"options": chosen, "tuned": free},
    }
    if schema.task.is_timed:
        seen = FollowUp.of(rows.target, grower.weights)
        curves = LeafCurves(trees, rows.X, seen, grower.validation, drawn, seeds)
        return curves.model(rows, estimator=curves, **fields)
    estimator = Lazy(partial(_estimator, trees, rows, chosen, seed))
    return FittedModel(rows=rows, predictor=trees.predict, estimator=estimator, **fields)


def _left_open(options: Forest) -> list[str]:
    """Any limit on the trees' size settles their leaves."""
    sizes = options.min_samples_leaf or options.min_samples_split or options.max_depth
    given = {
        "max_features": options.max_features,
        "min_samples_leaf": sizes,
        "n_trees": options.n_trees,
    }
    return [name for name, value in given.items() if value is None]


def _notes(grower: Grower, rows: Rows) -> list[str]:
    notes = []
    if grower.drawn < len(rows):
        notes.append(f"Each tree was grown on {grower.drawn:,} rows drawn from the {len(rows):,}.")
    if pooled := [rows.schema.names[at] for at in grower.pooling.tables]:
        notes.append(
            f"The trees tell apart the {MOST_LEVELS - 1} commonest levels of {listing(pooled)}, "
            "and take the others as one."
        )
    return notes


def _estimator(trees: TreeEnsemble, rows: Rows, chosen: dict[str, Any], seed: int) -> object:
    from explainer_backends.forest.estimator import as_sklearn

    return as_sklearn(trees, rows, chosen, seed)


def _features_per_split(options: Forest, count: int, is_regression: bool) -> int:
    wanted = options.max_features
    if wanted is None:
        return math.ceil(count / 3 if is_regression else math.sqrt(count))
    if isinstance(wanted, str):
        return max(1, int(math.sqrt(count) if wanted == "sqrt" else math.log2(count)))
    if isinstance(wanted, float) and wanted <= 1:
        return max(1, int(wanted * count))
    if wanted > count or wanted != int(wanted):
        raise ExplainerError(
            f"max_features is {wanted}, but there are {count} features. Give a whole number up to "
            "that, or a share up to 1.0."
        )
    return int(wanted)


def hasty(chosen: Mapping[str, Any], rows: Rows) -> dict[str, Any]:
    """Few trees, made steady by larger leaves and by small bags, which leave more rows out.

    Trying more features keeps a proxy from helping merely by standing in where its cause was not
    drawn.
    """
    count = len(rows.schema.features)
    return {
        "n_trees": int(np.clip(_HASTY_ROWS // len(rows), 30, 150)),
        "max_features": max(chosen["max_features"], min(math.ceil(count * 0.6), 30)),
        "min_samples_leaf": int(
            np.clip(chosen["min_samples_leaf"] // 2, min(len(rows) // 150 + 1, 5), 10)
        ),
        "max_samples": max(len(rows) // 2, min(len(rows), 500)),
    }
