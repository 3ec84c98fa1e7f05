"""Says where compared models agree and where they differ."""

import pandas as pd

from explainer_core.plugin import Method
from explainer_core.words import listing, number

_LEADING = 5


def agreement(table: pd.DataFrame, method: Method) -> list[str]:
    """Sentences for a ranking of features or for curves. Other tables get none."""
    if table["model"].nunique() < 2 or not {"feature", "estimate"} <= set(table):
        return []
    if method.ranks_features:
        return [_on_ranks(table)]
    keys = [key for key in method.keys if key in table]
    if {"value", "level"} <= set(keys) and not table.duplicated([*keys, "model"]).any():
        return _on_curves(table, keys)
    return []


def _on_ranks(table: pd.DataFrame) -> str:
    ranked = table.drop_duplicates(["model", "feature"])
    ranked = ranked.assign(rank=ranked.groupby("model").cumcount() + 1)
    ranks = ranked.pivot(index="feature", columns="model", values="rank").dropna()
    if ranks.empty:
        return "The models have no feature in common."
    ranks = ranks.loc[ranks.mean(axis=1).sort_values(kind="stable").index]
    top = max(1, min(_LEADING, len(ranks) // 2))
    shared = ranks.index[ranks.max(axis=1) <= top]
    place = "first" if top == 1 else f"in the top {top}"
    text = (
        f"Every model puts {listing(shared)} {place}."
        if len(shared)
        else f"No feature is {place} for every model."
    )
    leading = ranks[ranks.min(axis=1) <= top]
    gaps = leading.max(axis=1) - leading.min(axis=1)
    if gaps.empty or gaps.max() < 2:
        return text
    disputed = leading.loc[gaps.idxmax()]
    return (
        f"{text} They differ most on {gaps.idxmax()}, ranked {disputed.min():.0f} by "
        f"{disputed.idxmin()} and {disputed.max():.0f} by {disputed.idxmax()}."
    )


def _on_curves(table: pd.DataFrame, keys: list[str]) -> list[str]:
    gaps = {}
    for feature, part in table.groupby("feature", sort=False):
        part = part.assign(point=part.groupby(keys, dropna=False).ngroup())
        curves = part.pivot(index="point", columns="model", values="estimate").dropna()
        if curves.shape[0] < 2 or curves.shape[1] < 2:
            continue
        # Shapes are compared where the data lie, whatever the curves' heights.
        weights = part.assign(share=part.get("share", 1.0)).groupby("point")["share"].mean()
        weights = weights[curves.index] + 1e-12
        weights /= weights.sum()
        shapes = curves - curves.mul(weights, axis=0).sum()
        gap = ((shapes.max(axis=1) - shapes.min(axis=1)) * weights).sum()
        size = shapes.abs().mul(weights, axis=0).sum().mean()
        gaps[feature] = (gap / size if size > 0 else 0.0, gap)
    if len(gaps) < 2:
        return []
    closest, *_, furthest = sorted(gaps, key=lambda feature: gaps[feature])
    return [
        f"For the size of the effect, the models agree best on {closest}, where their centred "
        f"curves lie {number(gaps[closest][1], 2)} apart on average, and least on {furthest} "
        f"({number(gaps[furthest][1], 2)} apart)."
    ]
