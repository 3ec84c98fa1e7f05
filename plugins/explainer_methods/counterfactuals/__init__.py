"""Counterfactuals: small changes that bring a row to the class or range asked for."""

from collections.abc import Mapping, Sequence
from typing import Literal

import attrs

from explainer_core.base import ROWS_HELP, Names, RowChoice
from explainer_core.plugin import EVERY_TASK, Method, Section, hookimpl, option

Direction = Literal["up", "down", "increase", "decrease"]


@attrs.frozen(kw_only=True)
class Counterfactuals:
    rows: RowChoice = option(None, f"{ROWS_HELP} By default the first.", at_least=1)
    to: bool | int | float | str | Sequence[float | None] | None = option(
        None,
        "A class, or the lowest and highest prediction wanted with none for an open end, or one "
        "number to reach. By default the next likeliest class, or a number half a standard "
        "deviation towards the middle.",
    )
    fixed: Names = option((), "The features that may not change.")
    directions: Mapping[str, Direction] | None = option(
        None, 'The features that may move only one way, each with "up" or "down".'
    )
    count: int = option(3, "The most options to give for a row.", at_least=1, at_most=20)
    max_changes: int | None = option(None, "The most features that an option changes.", at_least=1)
    plausible: bool = option(True, "Keep to combinations of values like those in the data.")


@hookimpl
def explainer_methods() -> list[Method]:
    return [
        Method(
            name="counterfactuals",
            title="The smallest changes",
            summary="A few different, small changes that bring a row to another class or range.",
            reading="Each option is enough by itself. Its line runs from the row's prediction now "
            "to the prediction with those changes made.",
            options=Counterfactuals,
            compute="explainer_methods.counterfactuals.compute:compute",
            tasks=EVERY_TASK,
            chart="explainer_methods.counterfactuals.chart:chart",
            row_section=Section(order=30, headline=1),
        )
    ]
