"""Categories of which XGBoost kept only the codes, as it did before version 3.1."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from explainer_backends.xgboost.convert import flat_trees, tree_model
from explainer_core import ExplainerError, FittedModel, Note, Rows
from explainer_core.base import CAUTION, listing
from explainer_core.data import Feature, even_steps, label_of
from explainer_core.models import Sweep
from explainer_core.wrapping import Recoding

#: In the first rounds, a node's cover is still nearly in proportion to its rows.
_ROUNDS, _ROWS = 10, 5_000
#: How far weights and other rows may move the share that a split sends each way, beyond chance.
_SLACK = 0.15
_MOST_LEVELS_TRIED, _ROWS_TRIED = 30, 1_000


def with_unnamed(
    saved: dict[str, Any], rows: Rows, named: dict[int, Any]
) -> tuple[dict[int, Any], list[str]]:
    """The levels of every category, the others' taken from the rows and held to the trees."""
    features, kinds = rows.schema.features, saved["learner"]["feature_types"]
    unnamed = [at for at, kind in enumerate(kinds) if kind == "c" and at not in named]
    if not unnamed:
        return named, []
    # Not the schema's levels, to which those of later rows are added.
    given = {at: Feature.of(rows.source[features[at].name], as_category=True) for at in unnamed}
    listed = {at: getattr(own.dtype, "categories", own.levels) for at, own in given.items()}
    # Plain numbers may be the codes themselves, and are unless the trees say otherwise.
    levels = named | {at: listed[at] for at in unnamed if not _may_be_codes(given[at])}
    if doubted := _doubted(saved, rows, levels) & {*unnamed}:
        other = levels | {at: listed[at] for at in doubted}
        still = _doubted(saved, rows, other)
        levels |= {at: listed[at] for at in doubted - still}
        doubted &= still
    taken = [at for at in unnamed if at in levels]
    for at in taken:
        if (needed := _highest_code(saved, at) + 1) > len(levels[at]):
            raise ExplainerError(
                f"The model was fitted on at least {needed} levels of {features[at].name!r} and "
                f"kept none of their names, and these rows have {len(levels[at])}. Give the rows "
                "of the fit, or the column with the categories that it had there."
            )
    orders = (f"{features[at].name} ({listing(map(label_of, levels[at]), 4)})" for at in taken)
    notes = []
    if taken:
        notes.append(
            f"The model kept no names of levels, so they are read in order: {listing(orders)}."
        )
    if doubted:
        names = listing(features[at].name for at in sorted(doubted))
        notes.append(_mixed_up(f"The trees divide {names} otherwise than these rows do"))
    return levels, notes


def misread_levels(model: FittedModel, columns: Iterable[int]) -> list[str]:
    """A caution for each column whose levels clearly fit the target better in another order."""
    from scipy.optimize import linear_sum_assignment

    rows = model.rows.take(even_steps(len(model.rows), _ROWS_TRIED))
    if rows.y is None:
        return []
    notes: list[str] = []
    for at in columns:
        own = rows.take(~np.isnan(rows.X[:, at]))
        present, level = np.unique(own.X[:, at], return_inverse=True)
        if not 1 < len(present) <= _MOST_LEVELS_TRIED:
            continue
        predicted = model.evaluate(Sweep.along(at, present).applied(own.X))
        misses = predicted.reshape(len(own), len(present), -1) - own.truth[:, None]
        losses, each = (misses**2).sum(axis=2), np.arange(len(own))
        best = linear_sum_assignment(np.eye(len(present))[level].T @ losses)[1]
        gains = losses[each, level] - losses[each, best[level]]
        if gains.sum() > 4 * np.linalg.norm(gains):
            name = model.schema.names[at]
            notes.append(_mixed_up(f"{name} would fit the rows better in another order"))
    return notes


def _mixed_up(sign: str) -> Note:
    way = "Give the column with the categories of the fit, in their order."
    return Note(f"{sign}, so the levels may be mixed up. {way}", CAUTION)


def _may_be_codes(feature: Feature) -> bool:
    is_typed = isinstance(feature.dtype, pd.CategoricalDtype)
    return not is_typed and not any(isinstance(level, str) for level in feature.levels)


def _highest_code(saved: dict[str, Any], column: int) -> int:
    highest = -1
    for tree in tree_model(saved)["trees"]:
        if len(nodes := tree["categories_nodes"]):
            owners = np.repeat(tree["split_indices"][nodes], tree["categories_sizes"])
            highest = max(highest, tree["categories"][owners == column].astype(int).max(initial=-1))
    return int(highest)


def _doubted(saved: dict[str, Any], rows: Rows, levels: dict[int, Any]) -> set[int]:
    """The columns whose splits send another share of these rows each way than they recorded."""
    trees = flat_trees(saved, np.zeros(1), Recoding.of(rows.schema, levels), _ROUNDS)
    Z, nodes = trees.inputs(rows.X[even_steps(len(rows), _ROWS)]), trees.nodes
    reached = np.concatenate([trees.leaves(Z, tree) for tree in range(len(trees))])
    counts = np.bincount(reached, minlength=len(nodes))
    for depth in range(trees.depth.max(), -1, -1):
        splits = (trees.depth == depth) & (nodes["column"] >= 0)
        counts[splits] = counts[nodes["left"][splits]] + counts[nodes["right"][splits]]
    # Below a split of mixed-up levels every share is off, so only the first on a path is asked.
    is_below = np.zeros(len(nodes), dtype=bool)
    found = set()
    for at in np.flatnonzero((nodes["column"] >= 0) & (counts > 0)):
        left, is_off = nodes["left"][at], False
        if nodes["levels_at"][at] >= 0 and not is_below[at]:
            miss = abs(counts[left] / counts[at] - trees.cover[left] / trees.cover[at])
            is_off = miss > _SLACK + 2 / np.sqrt(counts[at])
            if is_off:
                found.add(int(nodes["column"][at]))
        is_below[[left, nodes["right"][at]]] = is_below[at] or is_off
    return found
