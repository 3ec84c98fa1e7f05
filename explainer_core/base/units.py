"""Predictions in the units that people use: a chance reads as 60%, and moves by points."""

import attrs

from explainer_core.base.words import number, numbers_apart, plural

_MOST_DECIMALS = 6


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
        if not self.is_chance:
            return numbers_apart(*values)
        percents = [round(100 * float(value), _MOST_DECIMALS) + 0.0 for value in values]
        marks = {0.0, 100.0, *percents}

        def worded(percent: float) -> str:
            for decimals in range(1 if 0 < percent < 10 else 0, _MOST_DECIMALS + 1):
                if sum(round(mark, decimals) == round(percent, decimals) for mark in marks) == 1:
                    break
            return f"{round(percent, decimals):.{decimals}f}%"

        return [worded(percent) for percent in percents]

    def size(self, change: float) -> str:
        """How large a change is, whatever its sign: "12 points"."""
        if not self.is_chance:
            return number(abs(change))
        figure = number(100 * abs(change), 3 if abs(change) >= 0.1 else 2)
        return f"{figure} {plural(1 if figure == '1' else 2, 'point')}"
