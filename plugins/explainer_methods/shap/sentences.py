"""SHAP values put into words."""

import pandas as pd

from explainer_core.base import listing, number, numbers_apart
from explainer_core.models import class_axis
from explainer_methods.shap.tables import Parts

_NAMED = 3


def describe_importance(importance: pd.DataFrame, parts: Parts, axis: str) -> list[str]:
    sizes = importance.groupby("feature", sort=False)["estimate"].mean()
    sizes = sizes[sizes > 0].head(_NAMED)
    if sizes.empty:
        return [f"No feature moves the {axis} in these rows."]
    runners_up = listing(f"{name} ({number(size)})" for name, size in sizes.iloc[1:].items())
    sentences = [
        f"{sizes.index[0]} moves the {axis} most, by {number(sizes.iloc[0])} for the average row"
        + (f", followed by {runners_up}." if runners_up else ".")
    ]
    if len(parts.baseline) == 1:
        sentences.append(f"The baseline is {number(parts.baseline[0])}.")
    return sentences


def describe_row(table: pd.DataFrame, axis: str) -> list[str]:
    if "class" in table:
        likeliest = table["class"].iloc[table["prediction"].argmax()]
        table, axis = table[table["class"] == likeliest], class_axis(axis, likeliest)
    first = table.iloc[0]
    offset = f" and an offset of {number(first['offset'])}" if "offset" in table else ""
    prediction, baseline = numbers_apart(first["prediction"], first["baseline"])
    sentences = [
        f"For this row the {axis} is {prediction}, against a baseline of {baseline}{offset}."
    ]
    largest = table.loc[table["estimate"].abs().nlargest(_NAMED).index]
    moves = [
        f"{name} {'adds' if share > 0 else 'takes off'} {number(abs(share))}"
        for name, share in zip(largest["feature"], largest["estimate"], strict=True)
        if share
    ]
    return [*sentences, f"{listing(moves)}."] if moves else sentences
