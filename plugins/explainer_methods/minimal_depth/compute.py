"""From trees to each feature's minimal depth."""

import numpy as np
import pandas as pd

from explainer_core import Context, ExplainerError, Findings, NotApplicable
from explainer_core.base import counted, listing, number
from explainer_core.models import with_verdicts
from explainer_core.plugin import TREES
from explainer_core.trees import TreeEnsemble
from explainer_methods.minimal_depth import MinimalDepth
from explainer_methods.minimal_depth.depths import (
    against_shuffles,
    first_depths,
    heights_of,
    splits_of,
)
from explainer_methods.minimal_depth.threshold import depth_threshold

#: The level of the test against shuffles, and the fewest with which it can be reached.
_ALPHA, _FEWEST_SHUFFLES = 0.05, 19


def compute(context: Context, options: MinimalDepth) -> Findings:
    if 0 < options.shuffles < _FEWEST_SHUFFLES:
        raise ExplainerError(
            f"With shuffles={options.shuffles} no feature could pass. Give {_FEWEST_SHUFFLES} or "
            "more, or 0 for none."
        )
    trees, names = context.model.require(TREES), context.schema.names
    heights = tree_heights(context, trees)
    splits, tree = splits_of(trees)
    depth, first = trees.depth[splits], first_depths(trees, context.model.rows)
    used = (first < heights[heights > 0, None]).mean(axis=0)
    estimate = first.mean(axis=0)

    width = heights.max() + 1
    counts = np.bincount(tree * width + depth, minlength=len(trees) * width).reshape(-1, width)
    n_candidates = len(np.unique(trees.source))
    threshold = depth_threshold(counts, heights, n_candidates, len(context.model.rows), options)
    if options.rule == "legacy":
        context.note("The legacy threshold is too high. It serves only to reproduce earlier work.")
    if not trees.averaged:
        context.note(
            "The threshold was derived for forests. Later rounds of boosting fit what the strong "
            "features leave over, so it is only a rough guide here."
        )

    order = np.argsort(estimate, kind="stable")
    table = pd.DataFrame(
        {
            "feature": np.array(names, dtype=object)[order],
            "estimate": estimate[order],
            "threshold": threshold,
            "selected": ((estimate <= threshold) & (used > 0))[order],
            "share_of_trees": used[order],
        }
    )

    sentences = _describe(table, threshold)
    within = table["selected"]
    if options.shuffles:
        found = against_shuffles(context, estimate, options.shuffles).iloc[order]
        table = table.join(found.reset_index(drop=True))
        table = table.assign(within_threshold=within, selected=table["p_value"] <= _ALPHA)
        sentences.append(_describe_shuffles(table, options.shuffles))
    table, verdict = with_verdicts(table, context.verdicts() if options.test else None)
    if verdict:
        table = table.assign(within_threshold=within, selected=table["clear"])
    return Findings(
        table,
        [*sentences, *verdict],
        axis="mean depth of the first split",
        details={"threshold": threshold},
    )


def tree_heights(context: Context, trees: TreeEnsemble) -> np.ndarray:
    """The depth of each tree's deepest leaf, with a note on the trees that have no split."""
    heights = heights_of(trees)
    if not heights.any():
        raise NotApplicable(
            f"No tree of the {context.model.label} model has a split, so there is no depth to "
            "measure. Fit it on more rows, or allow smaller leaves."
        )
    if unsplit := int(np.count_nonzero(heights == 0)):
        context.note(f"The mean depths leave out {counted(unsplit, 'tree')} with no split.")
    context.uses_no_rows("Depths come from the trees alone")
    return heights


def _describe(table: pd.DataFrame, threshold: float) -> list[str]:
    count = f"{table['selected'].sum():,} of the {counted(len(table), 'feature')}"
    return [
        f"The trees split soonest on {table['feature'][0]}, at a mean depth of "
        f"{number(table['estimate'][0])}.",
        f"The theorem's threshold of {number(threshold)} is met by {count}, and noise with many "
        "values can meet it too.",
    ]


def _describe_shuffles(table: pd.DataFrame, count: int) -> str:
    lead = f"Against {count:,} refits to shuffled targets"
    if (passed := table["feature"][table["selected"]]).empty:
        return f"{lead}, no feature is split on clearly sooner than by chance."
    return f"{lead}, the trees split clearly sooner than by chance only on {listing(passed, 8)}."
