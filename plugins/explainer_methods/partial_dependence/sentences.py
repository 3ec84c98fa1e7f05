"""Curves put into words."""

import numpy as np
import pandas as pd

from explainer_core import Claim
from explainer_core.base import listing, numbers_apart
from explainer_core.data import point_name
from explainer_core.models import class_axis

_DESCRIBED = 3
_RARE = 0.01
#: An end of a curve with this share of the rows is no mere extreme.
_CROWD = 0.1


def describe_curves(table: pd.DataFrame, axis: str) -> list[str]:
    """A sentence for each of the features that move the prediction most where the data lie."""
    curves = table.groupby([c for c in ("feature", "class") if c in table], sort=False)
    strongest = sorted(
        (curve for _, curve in curves if len(curve) > 1), key=lambda curve: -_movement(curve)
    )
    by_feature: dict[str, pd.DataFrame] = {}
    for curve in strongest:
        by_feature.setdefault(curve["feature"].iloc[0], curve)
    return [
        Claim(_describe(curve, axis), "note" if _is_flat(curve) else "effect", [feature])
        for feature, curve in list(by_feature.items())[:_DESCRIBED]
    ]


def describe_surface(table: pd.DataFrame, axis: str) -> str:
    low, high = (table.iloc[at] for at in (table["estimate"].argmin(), table["estimate"].argmax()))
    least, most = numbers_apart(low["estimate"], high["estimate"])
    if _is_flat(table):
        return f"The {axis} is {most} for every {low['feature']} and {low['feature_2']}."
    return (
        f"The {axis} runs from {least} at {_place(low, table)} and {_place(low, table, '_2')} "
        f"to {most} at {_place(high, table)} and {_place(high, table, '_2')}."
    )


def _is_flat(curve: pd.DataFrame) -> bool:
    return bool(np.ptp(curve["estimate"]) <= 1e-12 * curve["estimate"].abs().max())


def _movement(curve: pd.DataFrame) -> float:
    weights = np.asarray(curve.get("share", np.ones(len(curve)))) + 1e-9
    centre = np.average(curve["estimate"], weights=weights)
    return float(np.average((curve["estimate"] - centre) ** 2, weights=weights))


def _place(row: pd.Series, curve: pd.DataFrame, end: str = "") -> str:
    return f"{row[f'feature{end}']} = {point_name(row, curve, end)}"


def _describe(curve: pd.DataFrame, axis: str) -> str:
    feature = curve["feature"].iloc[0]
    if "class" in curve:
        axis = class_axis(axis, curve["class"].iloc[0])
    if _is_flat(curve):
        return f"The {axis} does not change with {feature}."
    if curve["value"].count() > 1:
        return _trend(curve[curve["value"].notna()], axis) or f"The {axis} is {_ends(curve)}."
    common = curve[curve["share"] >= _RARE] if "share" in curve else curve
    if len(common) < 2 or _is_flat(common) or _ends(common) == _ends(curve):
        return f"The {axis} is {_ends(curve)}."
    rare = curve["estimate"].drop(common.index)
    reach = listing(dict.fromkeys(numbers_apart(rare.min(), rare.max())), last="to")
    return (
        f"Among common levels, the {axis} is {_ends(common)}; rare ones, with under {_RARE:.0%} of "
        f"the rows each, have {reach}."
    )


def _trend(curve: pd.DataFrame, axis: str) -> str | None:
    """A rise or a fall, if that is most of what the curve does."""
    curve = curve.sort_values("value")
    # The ends of a long grid are the column's extremes, which are quoted only if they matter.
    share = np.asarray(curve.get("share", np.zeros(len(curve))))
    inner = curve.iloc[int(share[0] < _CROWD) : len(curve) - int(share[-1] < _CROWD)]
    for stretch in [inner, curve] if len(curve) >= 12 else [curve]:
        first, last = stretch.iloc[0], stretch.iloc[-1]
        change = last["estimate"] - first["estimate"]
        if not _is_flat(stretch) and abs(change) >= 0.75 * np.ptp(curve["estimate"]):
            before, after = numbers_apart(first["estimate"], last["estimate"])
            return (
                (
                    f"As {first['feature']} goes from {point_name(first, curve)} to "
                    f"{point_name(last, curve)}, the {axis} "
                    f"{'rises' if change > 0 else 'falls'} from "
                    f"{before} to {after} on average."
                )
                if not _turns_back(stretch, change)
                else None
            )
    return None


def _ends(curve: pd.DataFrame) -> str:
    low, high = (curve.iloc[at] for at in (curve["estimate"].argmin(), curve["estimate"].argmax()))
    least, most = numbers_apart(low["estimate"], high["estimate"])
    return (
        f"highest at {_place(high, curve)} ({most}) and lowest at "
        f"{point_name(low, curve)} ({least})"
    )


def _turns_back(curve: pd.DataFrame, change: float) -> bool:
    """Whether a quarter of the rows lie past a turn, after which it goes clearly the other way."""
    values = curve["estimate"].to_numpy() * np.sign(change)
    share = np.asarray(curve.get("share", np.ones(len(curve))))
    top, bottom = values.argmax(), values.argmin()
    turns = [
        (share[top + 1 :].sum(), values[top] - values[-1]),
        (share[:bottom].sum(), values[0] - values[bottom]),
    ]
    return any(rows >= share.sum() / 4 and depth > 0.15 * abs(change) for rows, depth in turns)
