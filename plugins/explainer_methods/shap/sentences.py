"""SHAP values put into words."""

import pandas as pd

from explainer_core import Claim
from explainer_core.base import Units, listing, number
from explainer_core.models import class_axis
from explainer_methods.shap.mixtures import close_call
from explainer_methods.shap.naming import held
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


def describe_row(table: pd.DataFrame, units: Units) -> list[str]:
    if "class" in table:
        likeliest = table["class"].iloc[table["prediction"].argmax()]
        table, units = table[table["class"] == likeliest], Units(class_axis(units.axis, likeliest))
    first = table.iloc[0]
    offset = f" and an offset of {number(first['offset'])}" if "offset" in table else ""
    prediction, baseline = units.amounts(first["prediction"], first["baseline"])
    sentences = [
        f"For this row the {units.axis} is {prediction}, against a baseline of {baseline}{offset}."
    ]
    sizes = table["estimate"].abs()
    largest = table.loc[sizes[sizes > 1e-9 * sizes.max()].nlargest(_NAMED).index]
    moves = [
        f"{held(cell)} {'adds' if cell['estimate'] > 0 else 'takes off'} "
        f"{units.size(cell['estimate'])}"
        for _, cell in largest.iterrows()
    ]
    if moves:
        sentences.append(Claim(f"{listing(moves)}.", features=largest["feature"]))
    if "se" in table and (error := largest["se"].max()) > 1e-6 * sizes.max():
        margin = number(2 * error * units.factor, 1) + (" points" if units.is_chance else "")
        sentences.append(f"Sampling leaves each of these within about {margin}.")
        if close := close_call(table["estimate"].to_numpy(), table["se"].to_numpy()):
            sentences.append(
                f"{listing(table['feature'].iloc[list(close)])} are too close to rank."
            )
    return sentences
