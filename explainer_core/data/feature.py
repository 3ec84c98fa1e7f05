"""One column of the user's table, and its passage to numbers and back."""

from functools import cached_property
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd
from pandas.api import types

from explainer_core.base.errors import BadCell, ExplainerError
from explainer_core.base.words import listing

#: What a column holds.
Kind = Literal["number", "integer", "date", "category"]
#: How a gap is labelled among a feature's levels.
MISSING = "(missing)"

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
_DATES = ("datetime64", "datetime", "date", "period")
_DURATIONS = ("timedelta64", "timedelta")
# In microseconds, since nanoseconds end in the year 2262.
_EPOCH, _DAY = pd.Timestamp(0).as_unit("us"), pd.Timedelta(days=1).as_unit("us")


class UnseenLevel(ExplainerError):
    """New rows hold a category that the model was not built with."""


class WrongKind(ExplainerError):
    """New rows hold text where the model was built with numbers or dates."""


@attrs.frozen
class Feature:
    """A column as models see it.

    Encoded, a number is itself, a date counts days from 1970, a category is its position in
    `levels`, and a gap is NaN. Booleans are categories.
    """

    name: str
    kind: Kind
    levels: tuple[Any, ...] = ()
    #: The column's label and dtype in the user's frame, to give them back to their estimator.
    column: Any = attrs.field(
        default=attrs.Factory(lambda self: self.name, takes_self=True), repr=False
    )
    dtype: Any = attrs.field(default=np.dtype(float), repr=False, eq=False)
    #: The number that the user's estimator was told stands for a gap, such as -999.
    missing: float | None = attrs.field(default=None, repr=False)

    @classmethod
    def of(cls, values: pd.Series, as_category: bool = False) -> Feature:
        name, held = str(values.name), _held(values)
        kind: Kind = "category"
        levels: tuple[Any, ...] = ()
        if as_category or held not in (*_NUMBERS, *_DATES, *_DURATIONS):
            levels = _levels(values)
        elif held in _DATES:
            kind = "date"
        else:
            numbers = _numbers(values)
            kind = "integer" if not np.any(np.floor(numbers) < numbers) else "number"
        return cls(name, kind, levels, values.name, values.dtype)

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    @property
    def is_ordered(self) -> bool:
        return not self.is_category or bool(getattr(self.dtype, "ordered", False))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(label_of(level) for level in self.levels)

    def encode(self, values: Any) -> np.ndarray:
        """Values of this column, as the user writes them, in their encoded form."""
        values = values if isinstance(values, pd.Series) else _series(values)
        if self.is_category:
            return self._codes(values)
        try:
            encoded = _days(values) if self.kind == "date" else _numbers(values)
        except (TypeError, ValueError) as error:
            wanted = "dates" if self.kind == "date" else "numbers"
            raise WrongKind(
                f"Column {self.name!r} must hold {wanted}, as it did for the model ({error})."
            ) from None
        if self.missing is not None:
            with np.errstate(over="ignore"):
                is_code = encoded.astype(np.float32) == np.float32(self.missing)
            encoded = np.where(is_code, np.nan, encoded)
        if np.isinf(encoded).any():
            raise BadCell(
                f"Column {self.name!r} holds an infinite value, first in",
                int(np.isinf(encoded).argmax()) + 1,
                ". Replace it with a number or a gap.",
            )
        return encoded

    def decode(self, encoded: np.ndarray) -> pd.Series:
        """Encoded values as the user's column, in its own dtype wherever that can hold them."""
        if self.missing is not None:
            encoded = np.where(np.isnan(encoded), self.missing, encoded)
        gaps = np.isnan(encoded)
        plain_numpy = isinstance(self.dtype, np.dtype) and self.dtype.kind in "biu"
        if self.is_category:
            codes = np.where(gaps, -1, encoded).astype(np.intp)
            values = self._typed_levels
            if plain_numpy and gaps.any():
                values = values.astype(object)
            taken = pd.Series(values.array.take(codes, allow_fill=bool(gaps.any())))
            return taken.astype(object) if values.dtype == object else taken
        if self.kind == "date":
            dates = pd.Series(np.round(encoded * 86_400e6).astype("datetime64[us]"))
            if getattr(self.dtype, "tz", None) is not None:
                dates = dates.dt.tz_localize("UTC")
            return dates.astype(self.dtype)
        if types.is_timedelta64_dtype(self.dtype):
            return pd.Series(pd.to_timedelta(encoded, unit="D").round("us")).astype(self.dtype)
        if types.is_integer_dtype(self.dtype) and (
            np.any(np.floor(encoded) < encoded) or (plain_numpy and gaps.any())
        ):
            return pd.Series(encoded)
        with np.errstate(invalid="ignore"):
            typed = pd.Series(encoded).astype(self.dtype)
        overflowed = plain_numpy and not np.array_equal(typed, encoded)
        return pd.Series(encoded) if overflowed else typed

    def describe(self, encoded: float) -> str:
        """One encoded value as it reads in a sentence or a label."""
        if np.isnan(encoded):
            return MISSING
        if self.is_category:
            return self.labels[int(encoded)]
        if self.kind == "date":
            moment = np.datetime64(round(encoded * 86_400), "s")
            return str(moment).replace("T", " ").removesuffix(" 00:00:00")
        return f"{encoded:.0f}" if 1e3 <= abs(encoded) < 1e15 else f"{encoded:.4g}"

    def including(self, values: pd.Series) -> Feature:
        """This feature with any further levels of `values` put after its own."""
        if not self.is_category:
            return self
        known = set(self.labels)
        fresh = tuple(level for level in _levels(values) if label_of(level) not in known)
        dtype = self.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            unlisted = [level for level in fresh if level not in dtype.categories]
            if unlisted:
                dtype = pd.CategoricalDtype([*dtype.categories, *unlisted], dtype.ordered)
        return attrs.evolve(self, levels=self.levels + fresh, dtype=dtype) if fresh else self

    @cached_property
    def _typed_levels(self) -> pd.Series:
        return pd.Series(list(self.levels), dtype=self.dtype)

    def _codes(self, values: pd.Series) -> np.ndarray:
        positions, distinct = pd.factorize(values)
        known: dict[str, float] = {label: code for code, label in enumerate(self.labels)}
        known.setdefault(MISSING, np.nan)
        labels = [label_of(level) for level in distinct]
        if unseen := [repr(label) for label in labels if label not in known]:
            raise UnseenLevel(
                f"Column {self.name!r} holds {listing(unseen, 3)}, which the model has not seen. "
                f"Its levels are {listing(self.labels, 10)}. Recode or leave out those rows."
            )
        return np.array([*(known[label] for label in labels), np.nan], dtype=float)[positions]


def label_of(level: Any) -> str:
    """A level as text. 1 and 1.0 are one level, since a gap turns integers into floats."""
    whole = isinstance(level, float | np.floating) and float(level).is_integer()
    return str(int(level) if whole else level)


def _series(values: Any) -> pd.Series:
    return pd.Series([None if str(value) == MISSING else value for value in values])


def _held(values: pd.Series) -> str:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "categorical"
    if types.is_complex_dtype(values.dtype):
        raise ExplainerError(f"Column {values.name!r} holds complex numbers. Split it in two.")
    return types.infer_dtype(values, skipna=True)


def _levels(values: pd.Series) -> tuple[Any, ...]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return tuple(values.cat.remove_unused_categories().cat.categories.tolist())
    try:
        by_label = {label_of(level): level for level in pd.factorize(values)[1].tolist()}
    except TypeError:
        raise ExplainerError(
            f"Column {values.name!r} holds lists or other collections. "
            "Give it one value a row, or leave it out."
        ) from None
    try:
        return tuple(sorted(by_label.values()))
    except TypeError:
        return tuple(sorted(by_label.values(), key=str))


def _numbers(values: pd.Series) -> np.ndarray:
    if _held(values) in _DURATIONS:
        values = pd.to_timedelta(values) / _DAY
    elif _held(values) in _DATES:
        raise TypeError("it holds dates")
    elif isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object)
    return values.to_numpy(dtype=float, na_value=np.nan)


def _days(values: pd.Series) -> np.ndarray:
    if _held(values) in _NUMBERS:
        return _numbers(values)
    if _held(values) == "period":
        values = values.infer_objects().dt.to_timestamp()
    moments = pd.to_datetime(values, utc=True, format="ISO8601").dt.tz_localize(None)
    return ((moments - _EPOCH) / _DAY).to_numpy(dtype=float, na_value=np.nan)
