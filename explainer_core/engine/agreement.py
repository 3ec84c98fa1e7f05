"""Says where compared models agree and where they differ."""

from collections.abc import Sequence

import pandas as pd

from explainer_core.base.statements import Claim
from explainer_core.base.words import listing
from explainer_core.plugin.specs import Method

_LEADING = 5
#: A feature with less than this share of the largest effect is not worth a disagreement.
_SLIGHT = 0.05


def _that_matter(table: pd.DataFrame) -> pd.Series:
    """The features that at least one model clearly uses."""
    for verdict in ("clear", "selected"):
        if verdict in table:
            return table["feature"][table[verdict].fillna(False).astype(bool)]
    largest = table.groupby("model")["estimate"].transform("max")
    is_clear = table["lower"] > 0 if "lower" in table else table["estimate"] > 0
    return table["feature"][is_clear & (table["estimate"] >= _SLIGHT * largest)]


def agreement(table: pd.DataFrame, method: Method) -> Sequence[str]:
    """Sentences for a ranking of features or for curves. Other tables get none."""
    if table["model"].nunique() < 2 or not {"feature", "estimate"} <= set(table):
        return []
    if method.judges == "pairs":
        return []
    if method.judges:
        return [_on_verdicts(table)]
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
    if (ranks := ranks[ranks.index.isin(_that_matter(table))]).empty:
        return "No model clearly uses a feature that they all have."
    top = min(top, len(ranks))
    shared = ranks.index[ranks.max(axis=1) <= top]
    place = "first" if top == 1 else f"in the top {top}"
    text = (
        f"Every model puts {listing(shared)} {place}."
        if len(shared)
        else f"No feature that matters is {place} for every model."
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
    gaps, sizes = {}, {}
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
        gaps[feature], sizes[feature] = gap / size if size > 0 else 0.0, size
    ranked = sorted(
        (name for name in gaps if sizes[name] > _SLIGHT * max(sizes.values())), key=gaps.__getitem__
    )
    if len(ranked) < 2:
        return []
    closest, furthest = (f"{gaps[name]:.0%}" for name in (ranked[0], ranked[-1]))
    if closest == furthest:
        return [f"On {listing(ranked)}, the centred curves lie {closest} of their size apart."]
    return [
        f"The models agree best on {ranked[0]}, where their centred curves lie {closest} of their "
        f"size apart, and least on {ranked[-1]} ({furthest})."
    ]


def _on_verdicts(table: pd.DataFrame) -> str:
    """The groups that most of the models find, each by the feature that leads it most often."""
    n_models, clear = table["model"].nunique(), table[table["clear"]]
    clear = clear.assign(place=clear.groupby("model").cumcount())
    found = clear.groupby("feature").agg(count=("model", "nunique"), place=("place", "mean"))
    found = found[found["count"] > n_models / 2].sort_values("place", kind="stable")
    groups = clear.drop_duplicates("feature").set_index("feature")["group"][found.index]
    if not len(found := found[~groups.duplicated()].head(_LEADING + 1)):
        return "No feature is a clear driver for most of the models."
    who = "Every model finds" if found["count"].min() == n_models else "Most of the models find"
    what = "to be drivers, in about that order" if len(found) > 1 else "to be a driver"
    named = []
    for name in found.index:
        others = groups.index[(groups == groups[name]) & (groups.index != name)]
        named.append(f"{name} (with {listing(others, 1)})" if len(others) else name)
    return Claim(f"{who} {listing(named)} {what}.", "driver", found.index, "each model's test")
