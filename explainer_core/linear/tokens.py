"""Reads a formula's text: its tokens, its arithmetic and the arguments of its calls."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from explainer_core.base.errors import ExplainerError, unknown
from explainer_core.linear.expressions import COMPARISONS, FUNCTIONS, Expression
from explainer_core.linear.habits import FUNCTION_HINTS

_MAX_NESTING, _MAX_OPERATIONS = 50, 200
_DIGITS = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_TOKEN = re.compile(
    rf"""`[^`]+`|"[^"]*"|'[^']*'|\*\*|\|\||[<>=!]=|{_DIGITS}e[-+][0-9]+|[\w.]+|\S"""
)
_NUMBER = re.compile(rf"{_DIGITS}(?:e[-+]?[0-9]+)?")
_TRUTHS = {"TRUE": True, "T": True, "True": True, "FALSE": False, "F": False, "False": False}
#: The functions that make a term, and so cannot be part of arithmetic.
TERM_FUNCTIONS = ("s", "te", "ti", "ns", "poly", "scale", "factor", "offset")


class Reader:
    def __init__(self, text: str, find: Callable[[str], str], names: set[str]) -> None:
        self.text, self.find, self.names = text, find, names
        self.tokens = ["^" if token == "**" else token for token in _TOKEN.findall(text)]
        self.at = self.depth = self.operations = 0

    def expression(self) -> Expression:
        """Arithmetic, with R's precedence."""
        if self.depth == 0:
            self.operations = 0
        return self._chain(tuple(COMPARISONS), self._sum)

    def _sum(self) -> Expression:
        return self._chain(("+", "-"), self._product)

    def _product(self) -> Expression:
        return self._chain(("*", "/"), self._signed)

    def _chain(self, operators: tuple[str, ...], part: Callable[[], Expression]) -> Expression:
        value = part()
        while operator := self.take(*operators):
            self.operations += 1
            if self.operations > _MAX_OPERATIONS:
                self.fail("its arithmetic is too long. Add the result to the table as a column")
            value = Expression(operator, operands=(value, part()))
        return value

    def _signed(self) -> Expression:
        with self.nested():
            if sign := self.take("-", "+"):
                return Expression(sign, operands=(self._signed(),))
            base = self.operand()
            return Expression("^", operands=(base, self._signed())) if self.take("^") else base

    def operand(self) -> Expression:
        """A number, a column, a function or something in brackets."""
        if _NUMBER.fullmatch(self.next) or (self.next == "pi" and "pi" not in self.names):
            return Expression("number", self.take(self.next))
        if not (function := self.called()) and self.next != "(":
            return Expression.of(self.column())
        if function in TERM_FUNCTIONS:
            self.fail(f"{function}() cannot be inside another function. Add it on its own")
        if function and function not in FUNCTIONS:
            if function in FUNCTION_HINTS:
                self.fail(f"there is no {function}() here. {FUNCTION_HINTS[function]}")
            raise unknown("function", function, [*TERM_FUNCTIONS, *FUNCTIONS], "in the formula")
        self.at += 2 if function else 1
        inner = self.expression()
        self.expect(")")
        return Expression(function or "(", operands=(inner,))

    def called(self) -> str:
        """The name of the function that comes next, if one does."""
        if self.tokens[self.at + 1 : self.at + 3] == [":", ":"]:
            self.at += 3  # The package in splines::ns(x, 3).
        is_call = self.tokens[self.at + 1 : self.at + 2] == ["("] and self.next[0].isalpha()
        return self.next.replace("as.factor", "factor") if is_call else ""

    def keyword(self) -> str:
        """The name of a named argument, taken with its equals sign, if one comes next."""
        if self.tokens[self.at + 1 : self.at + 2] != ["="]:
            return ""
        self.at += 2
        return self.tokens[self.at - 2]

    def constants(self) -> list[Any]:
        """A number, a text or a truth, or several in c()."""
        if self.called() != "c":
            return [self._constant()]
        self.at += 2
        values = [self._constant()]
        while self.take(","):
            values.append(self._constant())
        self.expect(")")
        return values

    def _constant(self) -> Any:
        if self.next in _TRUTHS:
            return _TRUTHS[self.take(self.next)]
        if len(self.next) > 1 and self.next[0] in "\"'":
            return self.take(self.next)[1:-1]
        if not (_NUMBER.fullmatch(self.next) or self.next in ("(", "-")):
            self.unexpected('a number, TRUE, FALSE or a "text"')
        value = self.expression()
        if value.columns or not math.isfinite(number := value.constant):
            self.fail(f"{value.label} must be a fixed number")
        return number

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

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > _MAX_NESTING:
            self.fail(f"brackets are nested more than {_MAX_NESTING} deep. Simplify it")
        yield
        self.depth -= 1

    @property
    def next(self) -> str:
        return self.tokens[self.at] if self.at < len(self.tokens) else ""

    def take(self, *wanted: str) -> str:
        """Pass the next token and give it, if it is one of these."""
        token = self.next
        if not token or token not in wanted:
            return ""
        self.at += 1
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
