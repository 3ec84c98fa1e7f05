"""Joins two other methods' results by feature."""

import numpy as np
import pandas as pd

from explainer_core import Context, Findings
from explainer_core.base import number
from explainer_methods.depth_vs_vimp import DepthVsVimp

_LEADING = 10
_WIDE_GAP = 3


def compute(context: Context, options: DepthVsVimp) -> Findings:
    depth = context.explain("minimal_depth", **(options.minimal_depth or {}))
    vimp = context.explain("vimp", **(options.vimp or {}))
    for note in (*vimp.notes, *depth.notes):
        if note not in context.model.notes:
            context.note(note)
    context.rows_used = vimp.provenance["rows_used"]

    depths = depth.table[["feature", "estimate", "selected"]].rename(columns={"estimate": "depth"})
    rises = vimp.table[["feature", "estimate"]].rename(columns={"estimate": "vimp"})
    table = depths.merge(rises, on="feature")
    table["depth_rank"] = table["depth"].rank(method="min").astype(int)
    table["vimp_rank"] = table["vimp"].rank(method="min", ascending=False).astype(int)
    table = table[["feature", "depth_rank", "vimp_rank", "depth", "vimp", "selected"]]
    return Findings(table, _describe(table))


def _describe(table: pd.DataFrame) -> list[str]:
    by_depth = table["feature"][table["depth_rank"].idxmin()]
    by_vimp = table["feature"][table["vimp_rank"].idxmin()]
    sentences = [
        f"Minimal depth and variable importance both put {by_depth} first."
        if by_depth == by_vimp
        else f"Minimal depth puts {by_depth} first, and variable importance {by_vimp}."
    ]
    if len(table) > 2 and table["depth"].nunique() > 1 and table["vimp"].nunique() > 1:
        agreement = np.corrcoef(table["depth"].rank(), table["vimp"].rank(ascending=False))[0, 1]
        sentences.append(f"The two have a rank correlation of {number(agreement, 2)}.")
    leading = table[table[["depth_rank", "vimp_rank"]].min(axis=1) <= _LEADING]
    gaps = (leading["depth_rank"] - leading["vimp_rank"]).abs()
    if gaps.max() >= _WIDE_GAP:
        widest = leading.loc[gaps.idxmax()]
        sentences.append(
            f"Of the leading features they differ most on {widest['feature']}: number "
            f"{widest['depth_rank']} by depth and {widest['vimp_rank']} by importance."
        )
    return sentences
