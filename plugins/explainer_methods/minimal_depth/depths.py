"""Each feature's depth in a model's trees, and the depth that it has by chance."""

from functools import partial

import numpy as np
import pandas as pd

from explainer_core import Context, NotApplicable, Rows
from explainer_core.base import run_tasks
from explainer_core.models import Recipe
from explainer_core.plugin import REFIT, TREES
from explainer_core.trees import TreeEnsemble


def heights_of(trees: TreeEnsemble) -> np.ndarray:
    return np.maximum.reduceat(trees.depth, trees.roots[:-1])


def splits_of(trees: TreeEnsemble) -> tuple[np.ndarray, np.ndarray]:
    """The nodes that split, and the tree of each."""
    splits = np.flatnonzero(trees.nodes["column"] >= 0)
    return splits, np.repeat(np.arange(len(trees)), np.diff(trees.roots))[splits]


def first_depths(trees: TreeEnsemble, rows: Rows) -> np.ndarray:
    """Trees that split × features. A feature that a tree never uses lies at that tree's height."""
    heights, (splits, tree) = heights_of(trees), splits_of(trees)
    n_columns = len(rows.schema.columns)
    first = np.repeat(heights, n_columns)
    np.minimum.at(first, tree * n_columns + trees.nodes["feature"][splits], trees.depth[splits])
    return first.reshape(len(trees), -1)[heights > 0, : len(rows.schema.features)]


def against_shuffles(context: Context, depths: np.ndarray, count: int) -> pd.DataFrame:
    """chance_depth, and a p_value that allows for all the features (Westfall and Young's)."""
    model = context.model
    if not model.require(TREES).averaged or model.rows.validation.units is not None:
        raise NotApplicable(
            "shuffles is for a forest on rows that are neither grouped nor in time order. Use "
            "test=True."
        )
    job = partial(_shuffled, model.require(REFIT).settled(model), model.rows)
    seeds = context.rng("shuffles").integers(2**62, size=count)
    by_chance = np.array(list(run_tasks(job, seeds, "Refitting to shuffled targets")))
    # Under the null the real target is one more shuffle, so it is scaled with the others.
    every = np.vstack([depths, by_chance])
    sooner = (every.mean(axis=0) - every) / every.std(axis=0).clip(1e-12)
    beaten = (sooner[1:].max(axis=1)[:, None] >= sooner[0]).sum(axis=0)
    return pd.DataFrame(
        {"chance_depth": by_chance.mean(axis=0), "p_value": (1 + beaten) / (1 + count)}
    )


def _shuffled(recipe: Recipe, rows: Rows, seed: int) -> np.ndarray:
    # The features move, so that weights and offsets stay with their targets.
    count = len(rows.schema.features)
    refit = recipe(rows.shuffled(range(count), np.random.default_rng(seed)))
    first = first_depths(refit.require(TREES), rows)
    return first.mean(axis=0) if len(first) else np.zeros(count)
