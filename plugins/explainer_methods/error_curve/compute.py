"""From trees to the error after each one, or after each boosting round."""

from functools import partial

import numpy as np
import pandas as pd

from explainer_core import Context, Findings, NotApplicable
from explainer_core.base import chunks, counted, number, run_tasks
from explainer_core.models import Scoring, decision_of
from explainer_core.plugin import TREES
from explainer_core.trees import TreeEnsemble, find_leaves
from explainer_methods.error_curve import ErrorCurve

_ROW_TREES_PER_TASK = 2_000_000
#: Errors within this share of each other count as level.
_LEVEL = 0.03


def compute(context: Context, options: ErrorCurve) -> Findings:
    model, schema = context.model, context.schema
    trees, scoring = model.require(TREES), context.scoring(options.max_rows, cross_validate=False)
    if not scoring.rows.case_weights.any():
        raise NotApplicable("No row has a weight above zero. Give others as data=.")
    each = []
    for part in scoring.parts():
        size = min(_ROW_TREES_PER_TASK // len(trees), max(-(-len(part.rows) // 2), 4_096))
        blocks = chunks(len(part.rows), max(512, size))
        job = partial(_running_sums, part.model.require(TREES), part)
        each.append(np.sum(list(run_tasks(job, blocks, "Adding trees")), axis=0))
    # Refits may stop at different numbers of trees.
    n_rounds = min(sums.shape[1] for sums in each)
    errors, weights, sizes = np.sum([sums[:, :n_rounds] for sums in each], axis=0)
    with np.errstate(invalid="ignore"):
        overall, by_class = errors.sum(axis=1) / weights.sum(axis=1), errors / weights

    steps = np.arange(1, len(overall) + 1)
    table = pd.DataFrame(
        {
            "n_trees": steps,
            "estimate": overall,
            "n_rows": sizes.sum(axis=1).astype(int),
            "source": scoring.source,
        }
    )
    tables = {}
    if model.task.has_classes:
        tables["classes"] = pd.DataFrame(
            {
                "n_trees": steps.repeat(len(schema.classes)),
                "class": np.tile(schema.classes, len(steps)),
                "estimate": by_class.ravel(),
                "n_rows": sizes.ravel().astype(int),
            }
        )
    if trees.trees_per_round > 1:
        context.note(f"n_trees counts rounds, each of which adds {trees.trees_per_round} trees.")
    name = model.task.loss().wording
    sentence = _describe(overall, f"{name} ({scoring.source})", trees.averaged)
    return Findings(table, sentence, tables=tables, axis=name, details={"source": scoring.source})


def _running_sums(trees: TreeEnsemble, scoring: Scoring, block: slice) -> np.ndarray:
    """(Weighted error, weight, rows) × rounds × classes, over the rows predicted so far."""
    model = scoring.model
    loss, choose = model.task.loss().on(scoring.rows), decision_of(model).of_chances
    rows = scoring.rows.take(block)
    Z, y, weights = trees.inputs(rows.X), rows.target, rows.case_weights
    start = trees.base + rows.offset[:, None]
    classes = y.astype(np.intp) if model.task.has_classes else np.zeros(len(y), np.intp)
    n_classes = max(1, len(model.schema.classes))

    total, used, errors = np.zeros_like(start), np.zeros((len(y), 1)), np.zeros(len(y))
    reached, at = np.empty(len(y), np.int64), np.arange(len(y))
    rounds = chunks(len(trees), trees.trees_per_round)
    sums = np.empty((3, len(rounds), n_classes))
    for step, added in enumerate(rounds):
        for tree in range(added.start, added.stop):
            if scoring.out_of_bag is not None:
                at = np.flatnonzero(scoring.out_of_bag[tree, block])
            find_leaves(trees.nodes, trees.levels, trees.roots[tree], Z, at, reached)
            outputs = slice(trees.outputs[tree], trees.outputs[tree] + trees.value.shape[1])
            total[at, outputs] += trees.value[reached[: len(at)]]
            used[at] += 1
        summed = total[at] / used[at] if trees.averaged else total[at]
        errors[at] = loss.by_row(y[at], model.link.inverse(start[at] + summed), choose)
        counts = used[:, 0] > 0
        for kind, values in enumerate((errors * weights, counts * weights, counts)):
            sums[kind, step] = np.bincount(classes, values, n_classes)
    return sums


def _describe(errors: np.ndarray, subject: str, averaged: bool) -> str:
    unit = "tree" if averaged else "round"
    last, best = errors[-1], int(np.nanargmin(errors))
    ending = f"The {subject} is {number(last)} after {counted(len(errors), unit)}"
    if not averaged and last > errors[best] * (1 + _LEVEL):
        return f"{ending}, up from its lowest of {number(errors[best])} at round {best + 1:,}."
    settled = np.flatnonzero(~(abs(errors - last) <= _LEVEL * last)).max(initial=-1) + 2
    if settled <= 0.8 * len(errors):
        return f"{ending}, and stays within {_LEVEL:.0%} of that from {unit} {settled:,} on."
    if halfway := len(errors) // 2:
        return f"{ending}, against {number(errors[halfway - 1])} after {halfway:,}."
    return f"{ending}."
