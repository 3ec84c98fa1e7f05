"""Curves put into words."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from explainer_core import Claim
from explainer_core.base import listing, numbers_apart
from explainer_core.data import point_name, point_names, variance, well_founded
from explainer_core.models import class_axis

_DESCRIBED = 3
_RARE = 0.01
#: Numbers that hold under this share of a curve's movement matter little beside its gap.
_BESIDE_A_GAP = 0.2
#: As many levels as a chart shows.
_LEVELS = 15
#: The shares of the rows left off each end of a curve, as long as the rest has some of its effect.
_TAILS, _OF_THE_EFFECT = (0.05, 0.005, 0.0), 0.35
#: A curve turns if it comes back by this share of its height.
_TURN = 0.25
#: By the share of the rows that lie beyond a turn, how deep it must be. A few may bend by chance.
_TURNS = ((0.25, 0.2), (0.08, _TURN), (0.0, 0.5))
#: A curve that travels over this many times its height has no course, as over codes for places.
_JAGGED = 3
#: From numbers to their texts, with digits enough to tell them apart.
Write = Callable[..., list[str]]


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
    values = curve["estimate"].to_numpy()
    return bool(np.ptp(values) <= 1e-12 * abs(values).max())


def movement(curve: pd.DataFrame) -> float:
    return float(variance(curve["estimate"].to_numpy(), _shares(curve) + 1e-9))


def _shares(curve: pd.DataFrame) -> np.ndarray:
    return np.asarray(curve.get("share", np.ones(len(curve))))


def _place(row: pd.Series, curve: pd.DataFrame, end: str = "") -> str:
    return f"{row[f'feature{end}']} = {point_name(row, curve, end)}"


def describe_curves(table: pd.DataFrame, axis: str, write: Write = numbers_apart) -> list[str]:
    """A sentence for each of the features that move the prediction most where the data lie."""
    curves = sorted(strongest_curves(table).values(), key=lambda curve: -movement(curve))
    return [
        Claim(
            describe(curve, axis, write),
            "note" if _is_flat(curve) else "effect",
            curve["feature"][:1],
        )
        for curve in curves[:_DESCRIBED]
    ]


def strongest_curves(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each feature's curve, or with many classes that of the class which it moves most."""
    found: dict[str, pd.DataFrame] = {}
    for (name, *_), curve in table.groupby(
        [c for c in ("feature", "class") if c in table], sort=False
    ):
        if len(curve) > 1:
            found[name] = max(found[name], curve, key=movement) if name in found else curve
    return found


def describe(curve: pd.DataFrame, axis: str, write: Write) -> str:
    feature, curve = curve["feature"].iloc[0], well_founded(curve)
    if "class" in curve:
        axis = class_axis(axis, curve["class"].iloc[0])
    if _is_flat(curve):
        return f"The {axis} does not change with {feature}."
    numbers = curve[curve["value"].notna()]
    if 1 < len(numbers) < len(curve) and movement(numbers) < _BESIDE_A_GAP * movement(curve):
        usual = np.average(numbers["estimate"], weights=_shares(numbers) + 1e-9)
        without, known = write(curve["estimate"][curve["value"].isna()].iloc[0], usual)
        return f"The {axis} is {without} where {feature} is missing, and about {known} elsewhere."
    if len(numbers) > 1 and not _is_flat(numbers):
        bulk = _bulk(numbers.sort_values("value"))
        return f"{_course(bulk, axis, write)}{_at_gap(curve, bulk, write)}."
    common = (
        curve[curve["share"] >= _RARE].nlargest(_LEVELS, "share") if "share" in curve else curve
    )
    if len(common) < 2 or _is_flat(common) or _ends(common, write) == _ends(curve, write):
        return f"The {axis} is {_ends(curve, write)}."
    rare = curve["estimate"].drop(common.index)
    reach = listing(dict.fromkeys(write(rare.min(), rare.max())), last="to")
    return f"Among common levels, the {axis} is {_ends(common, write)}; rarer ones have {reach}."


def _bulk(curve: pd.DataFrame) -> pd.DataFrame:
    """The stretch of a sorted curve where the data lie."""
    if "share" not in curve or not curve["share"].sum():
        return curve
    share, values = curve["share"].to_numpy() / curve["share"].sum(), curve["estimate"].to_numpy()

    def effect(part: np.ndarray) -> float:
        return share[part] @ abs(values[part] - np.average(values[part], weights=share[part]))

    for tail in _TAILS:
        inner = (share.cumsum() > tail) & (share[::-1].cumsum()[::-1] > tail)
        if inner.sum() > 1 and effect(inner) > _OF_THE_EFFECT * effect(share > 0):
            return curve[inner]
    return curve


def _course(curve: pd.DataFrame, axis: str, write: Write) -> str:
    """A rise or a fall, or one and then the other."""
    values, (first, last) = curve["estimate"].to_numpy(), (curve.iloc[at] for at in (0, -1))
    if abs(np.diff(values)).sum() > _JAGGED * np.ptp(values):
        return f"The {axis} is {_ends(curve, write)}"
    start, stop = point_names(first, last)
    lead = f"As {first['feature']} goes from {start} to {stop}, the {axis}"
    ends = values[[0, -1]]
    peak, dip = values.max() - ends.max(), ends.min() - values.min()
    at = values.argmax() if peak > dip else values.argmin()
    share = _shares(curve)
    beyond = (
        share[at + 1 :] if abs(ends[1] - values[at]) < abs(ends[0] - values[at]) else share[:at]
    )
    least = next(turn for part, turn in _TURNS if beyond.sum() >= part * share.sum())
    if max(peak, dip) <= least * np.ptp(values):
        before, after = write(*ends)
        return f"{lead} {'rises' if ends[1] > ends[0] else 'falls'} from {before} to {after}"
    if min(peak, dip) > _TURN * np.ptp(values):
        return f"The {axis} is {_ends(curve, write)}"
    turn = curve.iloc[at]
    before, middle, after = write(ends[0], turn["estimate"], ends[1])
    ways = ("rises", "falls") if peak > dip else ("falls", "rises")
    place = point_names(turn, first, last)[0]
    return f"{lead} {ways[0]} from {before} to {middle} at {place}, and then {ways[1]} to {after}"


def _at_gap(curve: pd.DataFrame, bulk: pd.DataFrame, write: Write) -> str:
    """What a gap gives, if gaps are common and lie beyond the numbers."""
    gap = curve[curve["value"].isna() & (curve.get("share", 0) >= 2 * _RARE)]["estimate"]
    low, high = bulk["estimate"].min(), bulk["estimate"].max()
    room = _BESIDE_A_GAP * (high - low)
    if gap.empty or low - room <= gap.iloc[0] <= high + room:
        return ""
    return f"; where it is missing, it is {write(gap.iloc[0], bulk['estimate'].median())[0]}"


def _ends(curve: pd.DataFrame, write: Write) -> str:
    low, high = (curve.iloc[at] for at in (curve["estimate"].argmin(), curve["estimate"].argmax()))
    least, most = write(low["estimate"], high["estimate"])
    return (
        f"highest at {_place(high, curve)} ({most}) and lowest at "
        f"{point_name(low, curve)} ({least})"
    )
