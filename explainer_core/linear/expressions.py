"""Arithmetic on columns, as a formula writes it. Only the operations listed here can occur."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from explainer_core.base.errors import ExplainerError
from explainer_core.base.words import listing

#: The functions of one value, each with the values that it takes.
FUNCTIONS: dict[str, tuple[Callable[..., Any], str]] = {
    "I": (np.asarray, ""),
    "log": (np.log, "above zero"),
    "log2": (np.log2, "above zero"),
    "log10": (np.log10, "above zero"),
    "log1p": (np.log1p, "above -1"),
    "sqrt": (np.sqrt, "of at least zero"),
    "abs": (np.abs, ""),
    "sin": (np.sin, ""),
    "cos": (np.cos, ""),
}
COMPARISONS: dict[str, Callable[..., Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_OPERATORS: dict[str, Callable[..., Any]] = {
    **COMPARISONS,
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}
Lookup = Callable[[str], np.ndarray]


@attrs.frozen
class Expression:
    """A column, a number, or an operation on other expressions."""

    #: "column", "number", "(" for brackets, a function or an operator.
    operation: str
    #: A column's name, or a number as it was written.
    text: str = ""
    operands: tuple[Expression, ...] = ()

    @classmethod
    def of(cls, column: str) -> Expression:
        return cls("column", column)

    @property
    def is_column(self) -> bool:
        return self.operation == "column"

    @property
    def columns(self) -> tuple[str, ...]:
        inner = (name for operand in self.operands for name in operand.columns)
        return (self.text,) if self.is_column else tuple(dict.fromkeys(inner))

    @property
    def label(self) -> str:
        """As R prints it."""
        labels = [operand.label for operand in self.operands]
        if self.operation in FUNCTIONS or self.operation == "(":
            return f"{self.operation.strip('(')}({labels[0]})"
        if len(labels) == 2:
            between = self.operation if self.operation in "/^" else f" {self.operation} "
            return between.join(labels)
        return self.operation + labels[0] if labels else self.text

    @property
    def constant(self) -> float:
        """Its value, if it holds no column."""
        with np.errstate(all="ignore"):
            return float(self._value(lambda name: np.full((), np.nan)))

    def __call__(self, column: Lookup) -> np.ndarray:
        """Its value in each row, given a function from a column's name to its values."""
        if self.is_column:
            return np.ascontiguousarray(column(self.text))
        with np.errstate(all="ignore"):
            values = self._value(column)
        if not np.isfinite(values).all():
            gaps = np.any([np.isnan(column(name)) for name in self.columns], axis=0)
            bad = ~np.isfinite(values) & ~gaps
            if bad.any():
                held = listing(f"{name!r} holds {column(name)[bad][0]:g}" for name in self.columns)
                domain = FUNCTIONS.get(self.operation, ("", ""))[1]
                problem = f"needs values {domain}, and" if domain else "has no value where"
                raise ExplainerError(
                    f"{self.label} {problem} {held}. Leave out those rows, or change the term."
                )
        return values

    def _value(self, column: Lookup) -> Any:
        if self.is_column:
            return column(self.text)
        if self.operation == "number":
            return np.float64(np.pi if self.text == "pi" else self.text)
        values = [operand._value(column) for operand in self.operands]
        if self.operation in FUNCTIONS:
            return FUNCTIONS[self.operation][0](*values)
        if len(values) == 1:
            return -values[0] if self.operation == "-" else values[0]
        outcome = _OPERATORS[self.operation](*values)
        # A comparison with a gap is a gap.
        return outcome + 0.0 * sum(values) if self.operation in COMPARISONS else outcome
