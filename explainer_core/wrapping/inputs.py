"""Turns encoded rows back into what a user's estimator was fitted on."""

from collections.abc import Mapping
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd

from explainer_core.base.errors import NotApplicable
from explainer_core.base.words import listing
from explainer_core.data.feature import Feature, UnseenLevel, label_of
from explainer_core.data.frames import as_frame
from explainer_core.data.rows import Rows
from explainer_core.data.schema import Schema

Form = Literal["pandas", "polars", "array", "sparse"]
_FORM = "given_as"


def remembering_form(data: Any, absent_is_gap: bool = False) -> pd.DataFrame:
    """The data as a frame that remembers what kind of table it came from."""
    form: Form = "polars" if type(data).__module__.startswith("polars") else "pandas"
    if hasattr(data, "tocsr"):
        form = "sparse"
    elif isinstance(data, np.ndarray) and not data.dtype.names:
        form = "array"
    frame = as_frame(data, np.nan if absent_is_gap else 0.0).copy(deep=False)
    frame.attrs[_FORM] = form
    return frame


def form_of(frame: pd.DataFrame) -> Form:
    """The kind of table that a frame came from."""
    return frame.attrs.get(_FORM, "pandas")


def in_form(frame: pd.DataFrame, form: Form) -> Any:
    """The frame as that kind of table."""
    if form == "polars":
        import polars

        return polars.DataFrame([_polars_column(values) for _, values in frame.items()])
    if form == "sparse":
        from scipy import sparse

        return sparse.csr_matrix(frame.to_numpy())
    return frame.to_numpy() if form == "array" else frame


def _polars_column(values: pd.Series) -> Any:
    import polars

    name = str(values.name)
    if isinstance(values.dtype, np.dtype) and values.dtype != object:
        return polars.Series(name, values.to_numpy(), nan_to_null=True)
    is_enum = isinstance(values.dtype, pd.CategoricalDtype)
    dtype = polars.Enum(list(values.cat.categories)) if is_enum else None
    return polars.Series(name, values.astype(object).where(values.notna(), None).tolist(), dtype)


@attrs.frozen(eq=False)
class Feed:
    """From an encoded matrix to the features in the user's own form, labels and dtypes."""

    schema: Schema
    form: Form
    #: How each object column spells a gap: scikit-learn tells None from NaN.
    gaps: Mapping[Any, Any]

    @classmethod
    def of(cls, rows: Rows, form: Form | None = None) -> Feed:
        gaps = {}
        for at, feature in enumerate(rows.schema.features):
            if feature.dtype == object and (absent := np.isnan(rows.X[:, at])).any():
                first = rows.positions[absent.argmax()]
                gaps[feature.column] = rows.source[feature.name].iloc[first]
        return cls(attrs.evolve(rows.schema, carried=()), form or form_of(rows.source), gaps)

    def __call__(self, X: np.ndarray) -> Any:
        features = self.schema.features
        if all(f.dtype == float and not f.is_category and f.missing is None for f in features):
            labels = [feature.column for feature in features]
            frame = pd.DataFrame(X[:, : len(features)].copy(), columns=labels, copy=False)
        else:
            frame = self.schema.decode(X)
        for column, gap in self.gaps.items():
            values = frame[column].to_numpy(dtype=object, copy=True)
            values[pd.isna(values)] = gap
            frame[column] = pd.Series(values, dtype=object)
        data = in_form(frame, self.form)
        # pandas hands out read-only views, and some estimators work in place.
        return np.require(data, requirements="W") if self.form == "array" else data


@attrs.frozen(eq=False)
class Recoding:
    """From an encoded matrix to the numbers that a library's trees compare.

    A number stays as it is, and so does a level that is a number. A column that the library holds
    as categories becomes positions in the library's own list of them.
    """

    features: tuple[Feature, ...]
    #: By column: its value at each of our codes and then at a gap.
    tables: Mapping[int, np.ndarray]
    #: By column: the library's categories.
    categories: Mapping[int, pd.Index]
    #: Whether a value outside those is an error. Otherwise it counts as a gap.
    strict: bool
    #: The numbers that the library reads as gaps.
    as_gaps: tuple[float, ...] = ()

    @classmethod
    def of(
        cls, schema: Schema, categories: Mapping[int, Any] | None = None, strict: bool = False
    ) -> Recoding:
        known = {at: pd.Index(levels) for at, levels in (categories or {}).items()}
        tables = {}
        for at, feature in enumerate(schema.features):
            if feature.is_category and at in known:
                codes = {label_of(level): code for code, level in enumerate(known[at])}
                tables[at] = np.array([*(codes.get(name, -1) for name in feature.labels), np.nan])
            elif feature.is_category:
                try:
                    tables[at] = np.array([*feature.levels, np.nan], dtype=float)
                except TypeError, ValueError:
                    raise NotApplicable(
                        f"Column {feature.name!r} holds categories, and the estimator reads it as "
                        "numbers. Give the column as it was given to fit."
                    ) from None
        return cls(schema.features, tables, known, strict)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        Z = X[:, : len(self.features)].copy()
        for at, feature in enumerate(self.features):
            if feature.dtype == np.float32:
                Z[:, at] = Z[:, at].astype(np.float32)
        for at, table in self.tables.items():
            Z[:, at] = table[np.nan_to_num(X[:, at], nan=-1).astype(np.intp)]
        for at, levels in self.categories.items():
            if at not in self.tables:
                codes = {level: code for code, level in enumerate(levels)}
                Z[:, at] = pd.Series(X[:, at]).map(codes).fillna(-1).mask(np.isnan(X[:, at]))
            unseen = Z[:, at] < 0
            if self.strict and unseen.any():
                raise unseen_levels(self.features[at], np.unique(X[unseen, at]))
            Z[unseen, at] = np.nan
        for number in self.as_gaps:
            Z[Z.astype(np.float32) == np.float32(number)] = np.nan
        return Z

    def frame(self, X: np.ndarray) -> pd.DataFrame:
        """The same inputs by name, with the library's categories as pandas categories."""
        Z = self(X)
        frame = pd.DataFrame(Z, columns=[feature.column for feature in self.features], copy=False)
        for at, levels in self.categories.items():
            codes = np.nan_to_num(Z[:, at], nan=-1).astype(np.intp)
            frame.isetitem(at, pd.Categorical.from_codes(codes, levels))
        return frame


def unseen_levels(feature: Feature, encoded: np.ndarray) -> UnseenLevel:
    named = listing((repr(feature.describe(value)) for value in encoded), 3)
    return UnseenLevel(
        f"Column {feature.name!r} holds {named}, which the estimator has not seen and cannot take. "
        "Recode or leave out those rows."
    )
