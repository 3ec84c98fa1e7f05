"""Predictions in the units that people use: a chance reads as 60%, and moves by points."""

import attrs

from explainer_core.base.words import number, numbers_apart, percent


@attrs.frozen
class Units:
    """Words a prediction, and a change in it. It needs only the axis, so charts can use it."""

    #: What the prediction is, from `prediction_name`.
    axis: str

    @property
    def is_chance(self) -> bool:
        return self.axis.startswith("chance of ")

    @property
    def factor(self) -> int:
        """What a chart multiplies values by, to go with `title`."""
        return 100 if self.is_chance else 1

    @property
    def title(self) -> str:
        return f"{self.axis} (%)" if self.is_chance else self.axis

    def amount(self, value: float) -> str:
        return self.amounts(value)[0]

    def amounts(self, *values: float) -> list[str]:
        """With digits enough to tell them apart, and no chance rounded to 0% or 100%."""
        if self.is_chance:
            return [percent(one, *values) for one in values]
        return numbers_apart(*values)

    def size(self, change: float) -> str:
        """How large a change is, whatever its sign: "12 points"."""
        if not self.is_chance:
            return number(abs(change))
        if 0 < abs(change) < 1e-4:
            return "under 0.01 points"
        figure = number(100 * abs(change), 3 if abs(change) >= 0.1 else 2)
        return "1 point" if figure == "1" else f"{figure} points"
