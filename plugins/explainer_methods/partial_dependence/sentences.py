"""Curves put into words."""

import numpy as np
import pandas as pd

from explainer_core.words import number

_DESCRIBED = 3


def describe_curves(table: pd.DataFrame, axis: str) -> list[str]:
    """A sentence for each of the features that move the prediction most where the data lie."""
    curves = table.groupby([c for c in ("feature", "class") if c in table], sort=False)
    strongest = sorted((curve for _, curve in curves), key=lambda curve: -_movement(curve))
    by_feature: dict[str, pd.DataFrame] = {}
    for curve in strongest:
        by_feature.setdefault(curve["feature"].iloc[0], curve)
    return [_describe(curve, axis) for curve in list(by_feature.values())[:_DESCRIBED]]


def describe_surface(table: pd.DataFrame, axis: str) -> str:
    low, high = (table.iloc[at] for at in (table["estimate"].argmin(), table["estimate"].argmax()))
    return (
        f"The {axis} runs from {number(low['estimate'])} at {_place(low)} and {_place(low, '_2')} "
        f"to {number(high['estimate'])} at {_place(high)} and {_place(high, '_2')}."
    )


def _movement(curve: pd.DataFrame) -> float:
    weights = np.asarray(curve.get("share", np.ones(len(curve)))) + 1e-9
    centre = np.average(curve["estimate"], weights=weights)
    return float(np.average((curve["estimate"] - centre) ** 2, weights=weights))


def _point(row: pd.Series, end: str = "") -> str:
    if pd.notna(row[f"level{end}"]):
        return str(row[f"level{end}"])
    if pd.notna(date := row.get(f"date{end}")):
        return str(date.date())
    value = row[f"value{end}"]
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e4 else number(value, 4)


def _place(row: pd.Series, end: str = "") -> str:
    return f"{row[f'feature{end}']} = {_point(row, end)}"


def _describe(curve: pd.DataFrame, axis: str) -> str:
    feature = curve["feature"].iloc[0]
    if "class" in curve:
        axis = axis.replace("each ", "").removesuffix(" class") + f" = {curve['class'].iloc[0]}"
    if is_numeric := curve["value"].count() > 1:
        curve = curve[curve["value"].notna()].sort_values("value")
        # The ends of a long grid are the column's extremes, where few rows are.
        curve = curve.iloc[1:-1] if len(curve) >= 12 else curve
    elif "share" in curve and (curve["share"] >= 0.01).sum() > 1:
        curve = curve[curve["share"] >= 0.01]
    estimate = curve["estimate"].to_numpy()
    if np.ptp(estimate) <= 1e-12 * abs(estimate).max():
        return f"The {axis} does not change with {feature}."
    if is_numeric and abs(change := estimate[-1] - estimate[0]) >= 0.75 * np.ptp(estimate):
        return (
            f"As {feature} goes from {_point(curve.iloc[0])} to {_point(curve.iloc[-1])}, "
            f"the {axis} {'rises' if change > 0 else 'falls'} from {number(estimate[0])} to "
            f"{number(estimate[-1])} on average."
        )
    low, high = curve.iloc[estimate.argmin()], curve.iloc[estimate.argmax()]
    return (
        f"The {axis} is highest at {_place(high)} ({number(high['estimate'])}) and lowest at "
        f"{_point(low)} ({number(low['estimate'])})."
    )
