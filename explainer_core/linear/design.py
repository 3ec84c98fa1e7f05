"""From encoded rows to a design matrix, with R's coding and column names."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice, product
from math import isqrt, prod

import attrs
import numpy as np

from explainer_core.base.errors import ExplainerError
from explainer_core.base.statements import LEFT_OUT, Note
from explainer_core.base.words import listing
from explainer_core.data.feature import Feature
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Schema
from explainer_core.linear.bases import Basis, learnt
from explainer_core.linear.names import INTERCEPT
from explainer_core.linear.terms import Term, Variable

#: The most columns in a design.
MAX_COLUMNS = 2_000
MAX_CELLS = 250_000_000
#: The rows × columns² up to which a fit is quick, and the levels from which a category is wide.
_QUICK_SIZE, _MANY_LEVELS = 20_000_000_000, 20
#: A column is aliased if the earlier ones leave less than this share of its sum of squares.
ALIAS_TOLERANCE = 1e-11


@attrs.frozen
class Column:
    """A product of variables, each a number, one column of a basis or the indicator of a level."""

    name: str
    #: None for the intercept.
    term: Term | None
    factors: tuple[tuple[Variable, int | None], ...]


@attrs.frozen(eq=False, slots=False)
class Design:
    """Called on an encoded matrix, gives the intercept and then centred columns of unit variance.

    Fit, predict and keep covariances in these units, which stay accurate whatever the user's are.
    `to_raw` converts coefficients for display.
    """

    schema: Schema
    columns: tuple[Column, ...]
    #: Each raw column's mean and n - 1 standard deviation; 0 and 1 for the intercept.
    centre: np.ndarray
    scale: np.ndarray
    #: The names of the columns that were left out, being constant or aliased on the fitted rows.
    dropped: tuple[str, ...] = ()
    bases: Mapping[Variable, Basis] = attrs.field(factory=dict)

    @classmethod
    def of(
        cls,
        terms: Sequence[Term],
        rows: Rows,
        *,
        drop_aliased: bool = True,
        max_columns: int = MAX_COLUMNS,
    ) -> Design:
        """The design of these terms on these rows. Smooth terms are passed over."""
        columns = _columns([term for term in terms if not term.is_smooth], rows, max_columns)
        used = dict.fromkeys(variable for column in columns for variable, _ in column.factors)
        bases = {
            variable: learnt(variable, values_of(variable, rows.schema, rows.X))
            for variable in used
            if variable.function not in ("", "factor")
        }
        raw = _raw(rows.schema, columns, bases, rows.X)
        varies = raw.min(axis=0) < raw.max(axis=0)
        centre = raw.mean(axis=0)
        raw -= centre
        # Shrunk first, so that no square overflows or vanishes.
        size = np.where(varies, np.maximum(raw.max(axis=0), -raw.min(axis=0)), 1)
        raw /= size
        scale = size * np.sqrt(np.einsum("ij,ij->j", raw, raw) / max(len(raw) - 1, 1))
        if drop_aliased:
            raw[:, ~varies] = 0
            varies &= ~aliased(raw.T @ raw)
        varies[0], centre[0], scale[0] = True, 0, 1
        return cls(rows.schema, columns, centre, scale, (), bases).without(~varies)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Rows × columns, in Fortran order."""
        matrix = self.raw(X)
        matrix -= self.centre
        matrix /= self.scale
        return matrix

    def __len__(self) -> int:
        return len(self.columns)

    def predict(self, coefficients: np.ndarray, X: np.ndarray) -> np.ndarray:
        """The linear predictor, with any offset."""
        return self(X) @ coefficients + self.schema.offset(X)

    def raw(self, X: np.ndarray) -> np.ndarray:
        """The columns in the user's units, as R's `model.matrix` gives them."""
        return _raw(self.schema, self.columns, self.bases, X)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def spans(self) -> dict[Term, slice]:
        """The columns of each term that has any left, in order."""
        spans: dict[Term, slice] = {}
        for at, column in enumerate(self.columns):
            if column.term is not None:
                spans[column.term] = slice(spans.get(column.term, slice(at, at)).start, at + 1)
        return spans

    @property
    def to_raw(self) -> np.ndarray:
        """T, such that coefficients b are T b in the user's units, with covariance T V Tᵀ."""
        matrix = np.diag(1 / self.scale)
        matrix[0, 1:] = -self.centre[1:] / self.scale[1:]
        return matrix

    def without(self, unwanted: np.ndarray) -> Design:
        """This design less the columns in a mask."""
        kept = tuple(self.columns[at] for at in np.flatnonzero(~unwanted))
        dropped = self.dropped + tuple(self.columns[at].name for at in np.flatnonzero(unwanted))
        centre, scale = self.centre[~unwanted], self.scale[~unwanted]
        return Design(self.schema, kept, centre, scale, dropped, self.bases)


def aliased(cross: np.ndarray, tolerance: float = ALIAS_TOLERANCE) -> np.ndarray:
    """From the cross-products ZᵀZ, a mask of the columns that the earlier ones determine."""
    factor, mask = np.zeros_like(cross), np.zeros(len(cross), dtype=bool)
    for at in range(len(cross)):
        rest = cross[at:, at] - factor[at:, :at] @ factor[at, :at]
        if rest[0] > tolerance * cross[at, at]:
            factor[at:, at] = rest / np.sqrt(rest[0])
        else:
            mask[at] = True
    return mask


def additive_features(terms: Sequence[Term], schema: Schema) -> frozenset[int]:
    """For `ADDITIVE`: the positions of the features that share no term with another."""
    crossed = {name for term in terms if len(term.columns) > 1 for name in term.columns}
    return frozenset(at for at, name in enumerate(schema.names) if name not in crossed)


def width(term: Term, schema: Schema) -> int:
    """How many columns a term takes when its margins are in the model."""
    found = ((variable, category_of(variable, schema)) for variable in term.variables)
    return prod(
        len(feature.levels) - 1 if feature else variable.size for variable, feature in found
    )


def category_of(variable: Variable, schema: Schema) -> Feature | None:
    """The feature, if the variable is a column of categories. Nothing can be computed from one."""
    for name in variable.columns:
        feature = schema.features[schema.index(name)]
        if feature.is_category:
            if variable.value.is_column and variable.function in ("", "factor"):
                return feature
            raise ExplainerError(
                f"{variable.label} needs numbers, and {name!r} holds categories. "
                "Use the column as it is."
            )
    return None


def values_of(variable: Variable, schema: Schema, X: np.ndarray) -> np.ndarray:
    """A variable's value in each row of an encoded matrix, before any basis is applied."""
    return variable.value(lambda name: X[:, schema.positions[name]])


def affordable(
    terms: Sequence[Term], rows: Rows, max_columns: int = MAX_COLUMNS, max_size: int = _QUICK_SIZE
) -> tuple[tuple[Term, ...], list[str]]:
    """Terms that nobody asked for by name, less any category too wide to fit, and a note on it."""
    most = min(max_columns, len(rows) // 2, isqrt(max_size // len(rows)))
    widths = {term: width(term, rows.schema) for term in terms}
    left_out = []
    while len(widths) > 1 and 1 + sum(widths.values()) > most:
        widest = max(widths, key=widths.__getitem__)
        if widths[widest] < max(_MANY_LEVELS, most / 4):
            break
        left_out.append(f"{widest.label} ({widths.pop(widest) + 1:,} levels)")
    note = (
        f"The model has no term for {listing(left_out)}: a coefficient for each level is too many "
        f"on {len(rows):,} rows. Merge the rare levels, or use a backend that grows trees."
    )
    return tuple(widths), [Note(note, LEFT_OUT)] if left_out else []


def _columns(terms: Sequence[Term], rows: Rows, max_columns: int) -> tuple[Column, ...]:
    schema = rows.schema
    codings = [_coding(term, islice(terms, at), schema) for at, term in enumerate(terms)]
    widths = [prod(map(len, coding)) for coding in codings]
    if (total := 1 + sum(widths)) > max_columns or total * len(rows) > MAX_CELLS:
        widest = int(np.argmax(widths))
        blame = ""
        if widths[widest] > 9:
            blame = f", {widths[widest]:,} of them for {terms[widest].label}"
        raise ExplainerError(
            f"The model needs {total:,} columns on {len(rows):,} rows{blame}. The limits are "
            f"{max_columns:,} columns and {MAX_CELLS:,} cells. Name fewer terms, merge rare "
            "levels or fit on fewer rows."
        )
    columns = [Column(INTERCEPT, None, ())]
    for term, coding in zip(terms, codings, strict=True):
        # As in R, the first variable's levels change fastest.
        for backwards in product(*reversed(coding)):
            levels, names = zip(*reversed(backwards), strict=True)
            factors = tuple(zip(term.variables, levels, strict=True))
            columns.append(Column(":".join(names), term, factors))
    return tuple(columns)


def _coding(
    term: Term, before: Iterable[Term], schema: Schema
) -> list[list[tuple[int | None, str]]]:
    """For each of a term's variables, the levels that get a column, with their names."""
    coding: list[list[tuple[int | None, str]]] = []
    earlier = list(before) if len(term.variables) > 1 else []
    for variable in term.variables:
        if variable.size > MAX_COLUMNS:
            raise ExplainerError(f"{variable.label} has over {MAX_COLUMNS:,} columns. Lower it.")
        if (feature := category_of(variable, schema)) is None:
            if variable.size > 1:
                coding.append([(at, f"{variable.label}{at + 1}") for at in range(variable.size)])
            else:
                coding.append([(0 if variable.function else None, variable.label)])
            continue
        # R's rule: the first level is the baseline only if an earlier term covers the rest.
        rest = set(term.variables) - {variable}
        has_baseline = not rest or any(rest <= set(other.variables) for other in earlier)
        levels = list(enumerate(feature.labels))[1 if has_baseline else 0 :]
        coding.append([(code, variable.label + label) for code, label in levels])
    return coding


def _raw(
    schema: Schema, columns: Sequence[Column], bases: Mapping[Variable, Basis], X: np.ndarray
) -> np.ndarray:
    matrix = np.ones((len(X), len(columns)), order="F")
    held: dict[Variable, np.ndarray] = {}
    for at, column in enumerate(columns):
        for variable, place in column.factors:
            if variable not in held:
                # Only the current term's variables are kept, to spare memory on long tables.
                held = {known: held[known] for known, _ in column.factors if known in held}
                values = values_of(variable, schema, X)
                held[variable] = bases[variable](values) if variable in bases else values
            values = held[variable]
            if values.ndim == 2:
                matrix[:, at] *= values[:, place]
            else:
                matrix[:, at] *= values if place is None else values == place
    return matrix
