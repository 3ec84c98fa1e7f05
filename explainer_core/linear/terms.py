"""What a formula is made of."""

import attrs

from explainer_core.data.schema import Offset
from explainer_core.linear.endings import Ending
from explainer_core.linear.expressions import Expression


def _as_expression(value: str | Expression) -> Expression:
    return Expression.of(value) if isinstance(value, str) else value


@attrs.frozen
class Variable:
    """A column or some arithmetic on columns, and how it becomes columns of a design."""

    value: Expression = attrs.field(converter=_as_expression)
    #: One of "", "factor", "ns", "poly", "raw" for a raw polynomial, and "scale".
    function: str = ""
    #: How many columns a spline or a polynomial has.
    size: int = 1
    #: Its further arguments as they were written, such as ", df = 4".
    written: str = attrs.field(default="", eq=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.value.columns

    @property
    def label(self) -> str:
        name = "poly" if self.function == "raw" else self.function
        return f"{name}({self.value.label}{self.written})" if name else self.value.label


@attrs.frozen(kw_only=True)
class Smooth:
    """A penalised term: a curve, a surface or a random effect."""

    #: "s", "te" or "ti".
    function: str = "s"
    arguments: tuple[Variable, ...]
    #: For each margin of a tensor product, or once: "tp", "cr", "cc" or "re", and any k given.
    bases: tuple[str, ...] = ("tp",)
    sizes: tuple[int, ...] = ()
    by: Variable | None = None
    #: Whether it has no penalty.
    fixed: bool = False
    #: How many of a random effect's first arguments are known to name groups.
    grouping: int = attrs.field(default=0, eq=False)

    @property
    def is_random(self) -> bool:
        return self.bases == ("re",)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.arguments if self.by is None else (*self.arguments, self.by)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.variables for name in part.columns))

    @property
    def label(self) -> str:
        """As mgcv prints it."""
        own = f"{self.function}({','.join(argument.label for argument in self.arguments)})"
        return own if self.by is None else f"{own}:{self.by.label}"


@attrs.frozen
class Term:
    """One variable, an interaction of several in any order, or a smooth."""

    variables: tuple[Variable, ...] = attrs.field(eq=frozenset)
    smooth: Smooth | None = None

    @classmethod
    def of(cls, smooth: Smooth) -> Term:
        return cls(smooth.variables, smooth)

    @property
    def label(self) -> str:
        if self.smooth is not None:
            return self.smooth.label
        return ":".join(variable.label for variable in self.variables)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.variables for name in part.columns))

    @property
    def is_smooth(self) -> bool:
        return self.smooth is not None

    def is_margin_of(self, other: Term) -> bool:
        return set(self.variables) < set(other.variables)


@attrs.frozen(kw_only=True)
class Formula:
    #: The left side. Of cbind(yes, no) it is the first part, and `trials` is their sum.
    response: Expression | None
    trials: Expression | None
    #: Of Surv(time, event) the response is the time, and this is the event.
    ending: Ending | None
    #: In R's order: main effects and smooths first, then interactions by their degree.
    terms: tuple[Term, ...]
    offsets: tuple[Offset, ...]
    has_dot: bool
