"""Fits XGBoost with defaults that suit the data, and keeps rows back to judge it on."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import attrs
import numpy as np

from explainer_backends.xgboost import XGBoost
from explainer_backends.xgboost.convert import base_margin, flat_trees, saved_form
from explainer_backends.xgboost.objectives import COX, LINK_OF, objective_for
from explainer_backends.xgboost.training import Problem, train
from explainer_core import ExplainerError, FittedModel, Lazy, Rows
from explainer_core.base import counted, own_thread, thread_count
from explainer_core.data import FollowUp, Schema
from explainer_core.models import Baseline, ProportionalHazards
from explainer_core.plugin import TREES
from explainer_core.trees import TreeEnsemble

_PATIENCE, _HASTY_ROUNDS = 20, 20
_LARGE = 100_000
#: With fewer rows than this, the rows to stop on would say nothing.
_FEWEST_ROWS_TO_STOP = 20


def fit(rows: Rows, options: XGBoost, seed: int) -> FittedModel:
    rng = np.random.default_rng(seed)
    objective = objective_for(rows, options.objective)
    held = rows.validation.holdout(options.holdout, rng)
    if (~held).sum() < 2:
        raise ExplainerError(
            f"holdout={options.holdout} leaves fewer than two of the {len(rows):,} rows to fit on. "
            "Give a smaller share, or 0."
        )
    fitted = np.flatnonzero(~held)
    chosen = _chosen(options, objective, len(rows), len(fitted))
    if objective == COX and options.min_child_weight is None:
        # A leaf that expects few events takes a wild step when it meets one.
        chosen["min_child_weight"] = round(np.sqrt(FollowUp.of(rows.target).events.sum() / 2), 1)

    problem = Problem.of(rows, fitted, objective)
    settings = {
        "objective": objective,
        "tree_method": "hist",
        "eta": chosen["learning_rate"],
        "subsample": chosen["subsample"],
        "colsample_bytree": options.colsample,
        "max_depth": chosen["max_depth"],
        "min_child_weight": chosen["min_child_weight"],
        "nthread": thread_count(),
        "seed": seed,
    }
    patience = chosen["early_stopping"]
    with own_thread() as call:
        booster, stopped_on = train(call, problem, settings, chosen["n_trees"], patience, rng)
        trees = _trees(call, booster, problem, rows.X[:: max(1, len(rows) // 500)])

    rounds = len(trees) // trees.trees_per_round
    notes = []
    if held.any():
        notes.append(
            f"Fitted on {len(fitted):,} of the {len(rows):,} rows; the other {held.sum():,} are "
            "held out to score it."
        )
    if patience:
        notes.append(f"Early stopping chose {counted(rounds, 'round')}, {stopped_on}.")
    predictor = partial(_predict, trees, rows.schema)
    fields: dict[str, Any] = {
        "holdout": rows.take(held) if held.any() else None,
        "estimator": booster,
        "notes": notes,
        "provenance": {"options": chosen | {"n_trees": rounds}},
    }
    if objective == COX:
        own = rows.take(fitted)
        baseline = Baseline.matched(FollowUp.of(own.target, own.weights), predictor(own.X)[:, 0])
        return ProportionalHazards(predictor, baseline, Lazy(lambda: trees)).model(rows, **fields)
    link = LINK_OF[objective]
    return FittedModel(
        rows=rows, predictor=predictor, link=link, capabilities={TREES: trees}, **fields
    )


def _chosen(options: XGBoost, objective: str, n_rows: int, n_fitted: int) -> dict[str, Any]:
    patience = _patience(options) if n_fitted >= _FEWEST_ROWS_TO_STOP else 0
    most_trees = 300 if n_rows > _LARGE else 2_000
    lightest = options.min_child_weight
    return {
        "n_trees": options.n_trees or (most_trees if patience else 100),
        "learning_rate": options.learning_rate or (0.2 if n_rows > _LARGE else 0.1),
        "subsample": options.subsample or (0.8 if n_rows >= 50 else 1.0),
        "max_depth": options.max_depth or _usual_depth(n_rows),
        "min_child_weight": min(1.0, n_rows / 100) if lightest is None else lightest,
        "objective": objective,
        "early_stopping": patience,
    }


def _patience(options: XGBoost) -> int:
    stopping = options.n_trees is None if options.early_stopping is None else options.early_stopping
    return _PATIENCE if stopping is True else int(stopping)


def _usual_depth(n_rows: int) -> int:
    if n_rows < 1_000:
        return 3
    return 4 if n_rows < 10_000 else 6


def _trees(call: Any, booster: Any, problem: Problem, X: np.ndarray) -> TreeEnsemble:
    saved = saved_form(booster)
    trees = flat_trees(saved, base_margin(saved), problem.inputs)
    trees = trees.checked(X, partial(call, problem.margins, booster))
    shift, scale = problem.target_shift, problem.target_scale
    return attrs.evolve(
        trees,
        value=trees.value * scale,
        base=trees.base * scale + shift,
        gain=trees.gain * scale**2,
    )


def _predict(trees: TreeEnsemble, schema: Schema, X: np.ndarray) -> np.ndarray:
    return trees.predict(X) + schema.offset(X)[:, None]


def hasty(chosen: Mapping[str, Any], rows: Rows) -> dict[str, Any]:
    """As far as the first fit went, in fewer and longer steps."""
    length, rate = chosen["n_trees"] * chosen["learning_rate"], chosen["learning_rate"]
    rate = max(rate, min(length / _HASTY_ROUNDS, 0.3))
    return {
        "n_trees": int(np.clip(round(length / rate), 1, 3 * _HASTY_ROUNDS)),
        "learning_rate": rate,
        "max_depth": chosen["max_depth"],
        "subsample": 1.0,
        "early_stopping": 0,
        "holdout": 0.0,
    }
