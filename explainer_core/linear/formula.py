"""The formula language. It is parsed here and never run as Python."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import attrs

from explainer_core.base.errors import ExplainerError, unknown
from explainer_core.data.frames import find_column
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Offset

MAX_TERMS = 25_000
_MAX_NESTING = 50
_FUNCTIONS = ("s", "log", "log1p", "sqrt", "I", "factor", "offset")
_TOKEN = re.compile(r"`[^`]+`|\*\*|[\w.]+|\S")
_NUMBER = re.compile(r"[0-9]+\.?[0-9]*|\.[0-9]+")


@attrs.frozen
class Variable:
    """A column, or a function of one."""

    column: str
    #: One of "", "log", "log1p", "sqrt", "power", "factor" and "s".
    function: str = ""
    #: The exponent of a power, or a smooth's `k` if the formula gives one.
    argument: float | None = None

    @property
    def label(self) -> str:
        if self.function == "power":
            return f"I({self.column}^{self.argument:g})"
        return f"{self.function}({self.column})" if self.function else self.column


@attrs.frozen
class Term:
    """One variable, or an interaction of several. Their order makes no difference."""

    variables: tuple[Variable, ...] = attrs.field(eq=frozenset)

    @property
    def label(self) -> str:
        return ":".join(variable.label for variable in self.variables)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(variable.column for variable in self.variables))

    @property
    def is_smooth(self) -> bool:
        return self.variables[0].function == "s"

    @property
    def k(self) -> int | None:
        """A smooth's basis size, if the formula gives one."""
        size = self.variables[0].argument
        return int(size) if self.is_smooth and size is not None else None

    def is_margin_of(self, other: "Term") -> bool:
        return set(self.variables) < set(other.variables)


@attrs.frozen(kw_only=True)
class Formula:
    target: str | None
    #: In R's order: main effects first, then interactions by their degree.
    terms: tuple[Term, ...]
    offsets: tuple[Offset, ...]
    has_dot: bool


def parse(text: str, frame: Any, dot: Sequence[str] = ()) -> Formula:
    """Read a formula against a table's columns, with `dot` as the columns that "." stands for."""
    return _Parser(text, lambda name: find_column(frame, name, "formula"), dot).formula()


def terms_of(formula: str | None, rows: Rows, *, smooths: bool = False) -> tuple[Term, ...]:
    """The terms to fit: the formula's, or one for each feature. Only a GAM takes `smooths`."""
    names = rows.schema.names
    if formula is None:
        return tuple(Term((Variable(name),)) for name in names)
    terms = parse(formula, rows.source, names).terms
    if not smooths and (smooth := next((term for term in terms if term.is_smooth), None)):
        name = smooth.columns[0]
        raise ExplainerError(
            f"This backend fits no smooth terms such as {smooth.label}. Use the gam backend, "
            f"or write {name} + I({name}^2)."
        )
    # A constant or empty column is not in the schema, and the model's notes already say so.
    known = set(names)
    return tuple(term for term in terms if known.issuperset(term.columns))


class _Parser:
    """Recursive descent with R's precedence: ^ binds tightest, then :, *, and + or -."""

    def __init__(self, text: str, find: Callable[[str], str], dot: Sequence[str]) -> None:
        self.text, self.find, self.dot = text, find, dot
        self.tokens = ["^" if token == "**" else token for token in _TOKEN.findall(text)]
        self.at = self.depth = 0
        self.offsets: list[Offset] = []
        self.seen: dict[Variable, int] = {}

    def formula(self) -> Formula:
        target = None
        if "~" in self.tokens and not self.take("~"):
            if self.tokens[1] != "~":
                self.fail(
                    "the left of ~ must be one column. Add a transformed target to the table as a "
                    "column, and put a name with spaces in `backticks`"
                )
            target = self.column()
            self.expect("~")
        terms = self.sum()
        if self.next:
            self.unexpected("+ or the end")
        # Within a term, R lists the variables as they first appear in the formula.
        ordered = [Term(tuple(sorted(t.variables, key=self.seen.__getitem__))) for t in terms]
        ordered.sort(key=lambda term: len(term.variables))
        smoothed = [term.columns[0] for term in ordered if term.is_smooth]
        if len(set(smoothed)) < len(smoothed):
            self.fail("a column has two smooths. Keep one")
        return Formula(
            target=target,
            terms=tuple(ordered),
            offsets=tuple(dict.fromkeys(self.offsets)),
            has_dot="." in self.tokens,
        )

    def sum(self) -> list[Term]:
        terms: dict[Term, None] = {}
        sign = self.take("+", "-") or "+"
        while sign:
            if self.next in ("0", "1"):
                if (sign, self.take("0", "1")) in (("+", "0"), ("-", "1")):
                    self.fail("the intercept always stays. Take out the 0 or the - 1")
            elif self.tokens[self.at : self.at + 2] == ["offset", "("] and sign == "+":
                self.offset()
            elif sign == "+":
                terms |= dict.fromkeys(self.product())
            else:
                for term in self.product():
                    terms.pop(term, None)
            sign = self.take("+", "-")
        return list(terms)

    def product(self) -> list[Term]:
        terms = self.interaction()
        while self.take("*"):
            others = self.interaction()
            terms = _distinct([*terms, *others, *self.crossed(terms, others)])
        return terms

    def interaction(self) -> list[Term]:
        terms = self.power()
        while self.take(":"):
            terms = self.crossed(terms, self.power())
        return terms

    def power(self) -> list[Term]:
        terms = base = self.atom()
        if self.take("^"):
            degree = self.number()
            if len(base) == 1:
                name = base[0].columns[0]
                self.fail(f"^ crosses terms. For a power, write I({name}^{degree:g})")
            if degree < 1 or not degree.is_integer():
                self.fail("the degree after ^ must be a whole number of at least 1")
            for _ in range(min(int(degree), len(base)) - 1):
                terms = _distinct([*terms, *self.crossed(terms, base)])
        return terms

    def atom(self) -> list[Term]:
        if self.take("("):
            self.depth += 1
            if self.depth > _MAX_NESTING:
                self.fail(f"brackets are nested more than {_MAX_NESTING} deep. Simplify it")
            terms = self.sum()
            self.expect(")")
            self.depth -= 1
            return terms
        variables = [Variable(name) for name in self.dot] if self.take(".") else [self.variable()]
        for variable in variables:
            self.seen.setdefault(variable, len(self.seen))
        return [Term((variable,)) for variable in variables]

    def variable(self) -> Variable:
        if self.tokens[self.at + 1 : self.at + 2] != ["("] or not self.next[0].isalpha():
            return Variable(self.column())
        function = self.next.removeprefix("as.")
        if function == "offset":
            self.fail("an offset must be added on its own, with +")
        if function not in _FUNCTIONS:
            raise unknown("function", function, _FUNCTIONS, "in the formula")
        self.at += 2
        if self.tokens[self.at + 1 : self.at + 2] == ["("]:
            self.fail(f"{function}() takes a plain column. Add the inner function as a column")
        column, argument = self.column(), None
        if function == "I":
            if not self.take("^"):
                self.fail("I() takes only a power, such as I(x^2). Add other sums as columns")
            function, argument = "power", (-1 if self.take("-") else 1) * self.number()
        elif function == "s" and self.take(","):
            if not (self.take("k") and self.take("=")):
                self.fail("s() takes one column and at most k, as in s(x, k=10)")
            if (argument := self.number()) < 3 or not argument.is_integer():
                self.fail("k must be a whole number of at least 3")
        self.expect(")")
        return Variable(column, function, argument)

    def offset(self) -> None:
        self.at += 2
        variable = self.variable()
        self.expect(")")
        if variable.function not in ("", "log") or self.depth or self.next not in ("", "+", "-"):
            self.fail("an offset is offset(x) or offset(log(x)), added on its own with +")
        self.offsets.append(Offset(variable.column, variable.function == "log"))

    def crossed(self, left: list[Term], right: list[Term]) -> list[Term]:
        if len(left) * len(right) > 2 * MAX_TERMS:
            self.fail(f"it expands to more than {MAX_TERMS:,} terms. Name fewer interactions")
        if any(term.is_smooth for term in (*left, *right)):
            self.fail("a smooth cannot be part of an interaction. Add it on its own, with +")
        pairs = (a.variables + b.variables for a in left for b in right)
        return _distinct(Term(tuple(dict.fromkeys(pair))) for pair in pairs)

    def column(self) -> str:
        token = self.next
        if len(token) > 2 and token[0] == "`":
            token = token[1:-1]
        elif not re.fullmatch(r"[\w.]+", token) or token == "." or _NUMBER.fullmatch(token):
            self.unexpected("a column")
        elif re.fullmatch(r"\w[\w.]*", "".join(self.tokens[self.at + 1 : self.at + 2])):
            self.at += 1
            self.unexpected("an operator such as +")
        self.at += 1
        return self.find(token)

    def number(self) -> float:
        if not _NUMBER.fullmatch(self.next) or len(self.next) > 15:
            self.unexpected("a number")
        return float(self.take(self.next))

    @property
    def next(self) -> str:
        return self.tokens[self.at] if self.at < len(self.tokens) else ""

    def take(self, *wanted: str) -> str:
        token = self.next if self.next in wanted else ""
        self.at += bool(token)
        return token

    def expect(self, wanted: str) -> None:
        if not self.take(wanted):
            self.unexpected(repr(wanted))

    def unexpected(self, wanted: str) -> NoReturn:
        found = repr(self.next) if self.next else "the end"
        self.fail(
            f"expected {wanted} but found {found}. Terms look like a + b, a:b, a*b, log(x) or "
            "s(x), with odd names in `backticks`"
        )

    def fail(self, reason: str) -> NoReturn:
        raise ExplainerError(f"Cannot read the formula {self.text!r:.200}: {reason}.")


def _distinct(terms: Iterable[Term]) -> list[Term]:
    return list(dict.fromkeys(terms))
