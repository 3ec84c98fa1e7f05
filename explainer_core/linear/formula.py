"""The formula language. It is parsed here and never run as Python."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from explainer_core.base.errors import ExplainerError
from explainer_core.base.words import listing
from explainer_core.data.frames import find_column
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Offset
from explainer_core.linear.endings import Ending, read_surv
from explainer_core.linear.expressions import Expression
from explainer_core.linear.terms import Formula, Smooth, Term, Variable
from explainer_core.linear.tokens import Reader

MAX_TERMS = 25_000
_SMOOTHS = ("s", "te", "ti")
_BASES = ("tp", "cr", "cc", "re")
_MOST_ARGUMENTS = 3


def parse(text: str, frame: Any, dot: Sequence[str] = ()) -> Formula:
    """Read a formula against a table's columns, with `dot` as the columns that "." stands for."""
    return _Parser(text, frame, dot).formula()


def terms_of(formula: str | None, rows: Rows, *, smooths: bool = False) -> tuple[Term, ...]:
    """The terms to fit: the formula's, or one for each feature. Only a GAM takes `smooths`."""
    names = rows.schema.names
    if formula is None:
        return tuple(Term((Variable(name),)) for name in names)
    terms = parse(formula, rows.source, names).terms
    if not smooths and (smooth := next((term.smooth for term in terms if term.smooth), None)):
        name = smooth.columns[0]
        if smooth.is_random:
            what, other = f"random effects, such as that of {name}", f"factor({name})"
        else:
            what, other = f"smooth terms such as {smooth.label}", f"ns({name}, 4)"
        way = "Write" if rows.schema.task.is_timed else "Use the gam backend, or write"
        raise ExplainerError(f"This backend fits no {what}. {way} {other}.")
    # A constant or empty column is not in the schema, and the model's notes already say so.
    known = set(names)
    return tuple(term for term in terms if known.issuperset(term.columns))


class _Parser(Reader):
    """Recursive descent with R's precedence: ^ binds tightest, then :, * or /, and + or -."""

    def __init__(self, text: str, frame: Any, dot: Sequence[str]) -> None:
        find = partial(find_column, frame, role="formula")
        super().__init__(text, find, set(map(str, frame.columns)))
        self.dot = dot
        self.offsets: list[Offset] = []
        self.seen: dict[Variable, int] = {}

    def formula(self) -> Formula:
        response = trials = ending = None
        if "~" in self.tokens and not self.take("~"):
            response, trials, ending = self.left_side()
            self.expect("~")
        terms = self.sum()
        if self.next:
            self.unexpected("+ or the end")
        # Within a term, R lists the variables as they first appear in the formula.
        ordered = [
            term if term.smooth else Term(tuple(sorted(term.variables, key=self.seen.__getitem__)))
            for term in terms
        ]
        ordered.sort(key=lambda term: 1 if term.smooth else len(term.variables))
        labels = [term.label for term in ordered if term.smooth]
        if twice := [label for label in labels if labels.count(label) > 1]:
            self.fail(f"it has two smooths {twice[0]}. Keep one")
        return Formula(
            response=response,
            trials=trials,
            ending=ending,
            terms=tuple(ordered),
            offsets=tuple(dict.fromkeys(self.offsets)),
            has_dot="." in self.tokens,
        )

    def left_side(self) -> tuple[Expression, Expression | None, Ending | None]:
        if (function := self.called()) not in ("cbind", "Surv"):
            return self.of_columns(self.expression()), None, None
        self.at += 2
        if function == "Surv":
            time, ending = read_surv(self)
            return self.of_columns(time), None, ending
        hits = self.of_columns(self.expression())
        self.expect(",")
        misses = self.of_columns(self.expression())
        self.expect(")")
        return hits, Expression("+", operands=(hits, misses)), None

    def sum(self) -> list[Term]:
        terms: dict[Term, None] = {}
        sign = self.take("+", "-") or "+"
        while sign:
            if self.next in ("0", "1"):
                if (sign, self.take("0", "1")) in (("+", "0"), ("-", "1")):
                    self.fail("the intercept always stays. Take out the 0 or the - 1")
            elif self.called() == "offset" and sign == "+":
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
        while operator := self.take("*", "/"):
            others = self.interaction()
            if operator == "*":
                terms = _distinct([*terms, *others, *self.crossed(terms, others)])
            else:
                outer = terms[:1]
                for term in terms[1:]:
                    outer = self.crossed(outer, [term])
                terms = _distinct([*terms, *self.crossed(outer, others)])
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
            with self.nested():
                terms = self.random_effects() if self.bar_follows() else self.sum()
            self.expect(")")
            return terms
        if self.called() in _SMOOTHS:
            return [Term.of(self.smooth())]
        variables = [Variable(name) for name in self.dot] if self.take(".") else [self.variable()]
        for variable in variables:
            self.seen.setdefault(variable, len(self.seen))
        return [Term((variable,)) for variable in variables]

    def variable(self) -> Variable:
        function = self.called()
        if function == "offset":
            self.fail("an offset must be added on its own, with +")
        if function not in ("factor", "ns", "poly", "scale"):
            return Variable(self.of_columns(self.operand()) if function else self.column())
        self.at += 2
        value, size, written = self.of_columns(self.expression()), 1, ""
        if function == "factor" and not value.is_column:
            self.fail("factor() takes a plain column. Add the groups to the table as a column")
        names = {"ns": ["df"], "poly": ["degree", "raw"]}.get(function, [])
        for position in range(len(names) + 1):
            if not self.take(","):
                break
            keyword = self.keyword()
            if position == len(names) or (name := keyword or names[position]) not in names:
                self.fail(f"{function}() takes {listing(['one column', *names])}, and no more")
            given = self.constants()
            if name == "raw":
                function = "raw" if given[0] else function
                shown = "TRUE" if given[0] else "FALSE"
            else:
                size = self.whole(name, given, 1)[0]
                shown = str(size)
            written += f", {keyword} = {shown}" if keyword else f", {shown}"
        self.expect(")")
        return Variable(value, function, size, written)

    def smooth(self) -> Smooth:
        function, arguments, by = self.next, [], None
        settings: dict[str, list[Any]] = {}
        self.at += 2
        while True:
            if (keyword := self.keyword()) == "by":
                by = self.argument()
            elif keyword in ("k", "bs", "fx", "m"):
                settings[keyword] = self.constants()
            elif keyword:
                self.fail(f"{function}() takes columns, k, bs, by and fx, but no {keyword}")
            else:
                arguments.append(self.argument())
            if not self.take(","):
                break
        self.expect(")")
        if not 0 < len(set(arguments)) == len(arguments) <= _MOST_ARGUMENTS:
            self.fail(f"{function}() takes 1 to {_MOST_ARGUMENTS} different columns")
        if settings.get("m", [2]) != [2]:
            self.fail("every smooth penalises the second derivative. Take out m")
        count = 1 if function == "s" else len(arguments)
        bases = self.each("bs", settings.get("bs", ["tp" if function == "s" else "cr"]), count)
        self.check_bases(function, bases, len(arguments))
        sizes = [] if settings.get("k", [-1]) == [-1] else self.whole("k", settings["k"], 3)
        fixed = set(settings.get("fx", [False]))
        if len(fixed) > 1 or not fixed <= {True, False}:
            self.fail("fx must be TRUE or FALSE, for the whole term")
        if bases == ("re",) and True in fixed:
            self.fail("a random effect cannot be fixed. Write the column as a plain term")
        return Smooth(
            function=function,
            arguments=tuple(arguments),
            bases=bases,
            sizes=self.each("k", sizes, count) if sizes and bases != ("re",) else (),
            by=by,
            fixed=True in fixed,
        )

    def argument(self) -> Variable:
        if self.called() == "factor":
            return self.variable()
        return Variable(self.of_columns(self.expression()))

    def check_bases(self, function: str, bases: tuple[str, ...], n_arguments: int) -> None:
        for basis in bases:
            if basis in ("ts", "cs"):
                self.fail(f'there is no bs="{basis}". Set select=True to let smooths shrink away')
            if basis in ("fs", "sz"):
                self.fail(f'there is no bs="{basis}". Use s(x, by=group) + (1|group)')
            if basis not in _BASES:
                self.fail(f"bs must be {listing(map(repr, _BASES), last='or')}, not {basis!r}")
            if basis == "re" and function != "s":
                self.fail('bs="re" belongs in s()')
            if basis in ("cr", "cc") and function == "s" and n_arguments > 1:
                self.fail(f'bs="{basis}" is for one column. Use te() for more')

    def bar_follows(self) -> bool:
        """Whether the bracket just opened holds lme4's bar."""
        depth = 0
        for token in self.tokens[self.at :]:
            depth += (token == "(") - (token == ")")
            if depth < 0 or (depth == 0 and token in ("|", "||")):
                return depth == 0
        return False

    def random_effects(self) -> list[Term]:
        """(1|g), (1|a/b), (0 + x|g) or (x||g), as the smooths that mgcv would be given."""
        effects: dict[tuple[Variable, ...], None] = {(): None}
        while True:
            if self.take("0"):
                effects.pop((), None)
            elif not self.take("1"):
                effects[(self.variable(),)] = None
            if not self.take("+"):
                break
        bar = self.take("|", "||") or self.unexpected("'|'")
        if not effects:
            self.fail("a random effect needs 1 or a column before its bar")
        if len(effects) > 1 and bar == "|":
            self.fail(
                "random slopes cannot be correlated with intercepts here. Write (1 + x||group)"
            )
        groupings = self.product()
        if any(term.smooth for term in groupings):
            self.fail("a column must follow the bar")
        return [
            Term.of(
                Smooth(
                    arguments=(*grouping.variables, *slope),
                    bases=("re",),
                    grouping=len(grouping.variables),
                )
            )
            for grouping in groupings
            for slope in effects
        ]

    def offset(self) -> None:
        self.at += 2
        value = self.expression()
        self.expect(")")
        is_log = value.operation == "log"
        column = value.operands[0] if is_log else value
        if not column.is_column or self.depth or self.next not in ("", "+", "-"):
            self.fail("an offset is offset(x) or offset(log(x)), added on its own with +")
        self.offsets.append(Offset(column.text, is_log))

    def crossed(self, left: list[Term], right: list[Term]) -> list[Term]:
        if len(left) * len(right) > 2 * MAX_TERMS:
            self.fail(f"it expands to more than {MAX_TERMS:,} terms. Name fewer interactions")
        if any(term.is_smooth for term in (*left, *right)):
            self.fail("a smooth cannot be part of an interaction. Write s(x, by=g) or te(x, z)")
        pairs = (a.variables + b.variables for a in left for b in right)
        return _distinct(Term(tuple(dict.fromkeys(pair))) for pair in pairs)

    def of_columns(self, value: Expression) -> Expression:
        if not value.columns:
            self.fail(f"{value.label} holds no column")
        return value

    def whole(self, name: str, values: list[Any], least: int) -> list[int]:
        if not all(type(v) is float and least <= v < 1e9 and v.is_integer() for v in values):
            self.fail(f"{name} must be a whole number of at least {least}")
        return [int(value) for value in values]

    def each(self, name: str, values: list[Any], count: int) -> tuple[Any, ...]:
        if len(values) not in (1, count):
            self.fail(f"{name} has {len(values)} values. Give one, or one for each margin of te()")
        return tuple(values * (count // len(values)))


def _distinct(terms: Iterable[Term]) -> list[Term]:
    return list(dict.fromkeys(terms))
