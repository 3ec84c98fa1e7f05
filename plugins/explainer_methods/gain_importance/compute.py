"""From trees to each feature's shares of gain, cover and splits."""

import numpy as np
import pandas as pd

from explainer_core import Context, Findings, NotApplicable
from explainer_core.base import listing, number
from explainer_core.models import with_verdicts
from explainer_core.plugin import TREES
from explainer_core.trees import TreeEnsemble
from explainer_methods.gain_importance import GainImportance


def compute(context: Context, options: GainImportance) -> Findings:
    trees, names = context.model.require(TREES), context.schema.names
    splits = np.flatnonzero(trees.nodes["column"] >= 0)
    if not len(splits):
        raise NotApplicable(
            f"No tree of the {context.model.label} model has a split, so there is no gain to "
            "share out. Fit it on more rows, or allow smaller leaves."
        )
    gain = trees.gain[splits]
    if np.isnan(gain).any():
        context.note("The trees record no gain, so it is the fall in the leaves' sum of squares.")
        gain = _gain_from_leaves(trees, splits)
    context.uses_no_rows("The shares come from the trees alone")

    def shares(weights: np.ndarray | None) -> np.ndarray:
        totals = np.bincount(trees.nodes["feature"][splits], weights, len(names))[: len(names)]
        return totals / (totals.sum() or 1)

    table = pd.DataFrame(
        {
            "feature": names,
            "gain": shares(gain),
            "cover": shares(trees.cover[splits]),
            "frequency": shares(None),
        }
    ).sort_values("gain", ascending=False, kind="stable", ignore_index=True)
    # Refits and comparisons look for a result's figure under this name.
    table["estimate"] = table["gain"]
    table, verdict = with_verdicts(table, context.verdicts() if options.test else None)
    return Findings(table, [*_describe(table), *verdict], axis="share of the total")


def _gain_from_leaves(trees: TreeEnsemble, splits: np.ndarray) -> np.ndarray:
    """The sum of squares between each split's sides: the gain under squared error or Gini."""
    mean, gain = trees.value.copy(), np.empty(len(splits))
    depths = trees.depth[splits]
    for depth in range(depths.max(), -1, -1):
        at = splits[depths == depth]
        left, right = trees.nodes["left"][at], trees.nodes["right"][at]
        both = trees.cover[left] + trees.cover[right]
        share = np.divide(trees.cover[left], both, out=np.zeros(len(at)), where=both > 0)
        gap = mean[left] - mean[right]
        mean[at] = mean[right] + share[:, None] * gap
        gain[depths == depth] = both * share * (1 - share) * (gap**2).sum(axis=1)
    return gain


def _describe(table: pd.DataFrame) -> list[str]:
    leading = table[table["gain"] > 0].head(3)
    parts = [f"{row.feature} ({number(100 * row.gain, 2)}%)" for row in leading.itertuples()]
    sentences = [
        f"The splits that lowered the training loss most are on {listing(parts)}."
        if parts
        else "No split lowered the training loss."
    ]
    if len(unused := table["feature"][table["frequency"] == 0]):
        sentences.append(f"No tree splits on {listing(unused, last='or')}.")
    return sentences
