"""The steps before a pipeline's last, and which feature each of their outputs comes from."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, get_args

import attrs
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from explainer_core import ExplainerError, NotApplicable, Registry, Rows
from explainer_core.data import Feature, Kind, Roles, Schema, densely
from explainer_core.wrapping import (
    fitted_features,
    form_of,
    predicted_by,
    remembering_form,
    signature_of,
)

#: Trees read their inputs as a dense matrix, which must fit in memory.
MAX_OUTPUTS = 2_000
UNKNOWN = -1


@attrs.frozen(eq=False)
class Steps:
    transformers: Sequence[Any]
    feed: Callable[[np.ndarray], Any]

    def apply(self, data: Any) -> Any:
        for transformer in self.transformers:
            data = transformer.transform(data)
        return data

    def output(self, X: np.ndarray) -> Any:
        data = predicted_by("Pipeline", lambda: self.apply(self.feed(X)))
        if np.ndim(data) != 2:
            raise NotApplicable("Its steps do not make a table.")
        if data.shape[1] > MAX_OUTPUTS:
            raise NotApplicable(
                f"Its steps make {data.shape[1]:,} columns, and trees are read up to "
                f"{MAX_OUTPUTS:,}."
            )
        return data

    def encoded(self, inner: Schema, X: np.ndarray) -> np.ndarray:
        """What the last step receives for these rows, as a matrix in its own schema."""
        data = self.output(X)
        return inner.encode(data) if hasattr(data, "columns") else _numbers(data, inner)

    def inner_rows(self, final: Any, outer: Schema, X: np.ndarray, registry: Registry) -> Rows:
        """These rows as the last step sees them, with no target."""
        data = self.output(X)
        frame = remembering_form(data)
        absent_is_gap = (
            form_of(frame) == "sparse" and signature_of(final, frame, registry).absent_is_gap
        )
        if form_of(frame) in ("array", "sparse"):
            features = [Feature(str(at), "number", column=at) for at in frame.columns]
        else:
            signature = signature_of(final, frame, registry)
            features, _ = fitted_features(frame, Roles(), signature.columns, signature.n_columns)
        schema = attrs.evolve(
            outer,
            features=tuple(map(_with_listed_levels, features)),
            carried=(),
            offsets=(),
            weights=None,
            absent_is_gap=absent_is_gap,
        )
        Z = schema.encode(frame) if hasattr(data, "columns") else _numbers(data, schema)
        frame.columns = frame.columns.map(str)
        return Rows(schema, Z, None, None, frame, np.arange(len(Z)))

    def sources(self, inner: Schema, outer: Schema, X: np.ndarray) -> np.ndarray:
        """The one feature behind each output, found by moving features and watching the outputs.

        For each bit of a feature's position, those that have it move, and then those that lack it.
        An output that follows both halves depends on more than one feature. One that never moves
        is traced by its name, or else is `UNKNOWN`.
        """
        X = self._with_gaps(inner, outer, _varied(X, outer))
        Z = self.encoded(inner, X)
        # pandas.get_dummies makes only the columns that its batch of rows calls for.
        is_narrower = self.output(X[:1]).shape[1] < Z.shape[1]
        if is_narrower or _differ(self.encoded(inner, X[1::3]), Z[1::3]).any():
            raise NotApplicable("A step's output for one row depends on the other rows.")
        moved = X[np.random.default_rng(0).permutation(len(X))]
        positions = np.arange(X.shape[1])
        source, traced = np.zeros(Z.shape[1], dtype=int), np.ones(Z.shape[1], dtype=bool)
        for bit in range(max(1, (len(outer.features) - 1).bit_length())):
            half = (positions >> bit) % 2 == 1
            with_bit, without = (
                _differ(self.encoded(inner, np.where(group, moved, X)), Z)
                for group in (half, ~half)
            )
            if (with_bit & without).any():
                raise NotApplicable(
                    "A step mixes several columns into one, so its parts belong to no one feature."
                )
            source += with_bit << bit
            traced &= with_bit | without
        if not traced.all():
            source[~traced] = self._sources_by_name(inner, outer)[~traced]
        return source

    def _with_gaps(self, inner: Schema, outer: Schema, X: np.ndarray) -> np.ndarray:
        """The rows with further gaps if the steps take them: an imputer may mix only there."""
        gaps = np.random.default_rng(0).random(X.shape) < 0.1
        for kinds in (get_args(Kind), ["number", "integer"], ["number"]):
            gappy = np.where(gaps & [column.kind in kinds for column in outer.columns], np.nan, X)
            with suppress(ExplainerError):
                self.encoded(inner, gappy[:200])
                return np.concatenate([X, gappy[:200]])
        return X

    def _sources_by_name(self, inner: Schema, outer: Schema) -> np.ndarray:
        if (names := self._names_out(outer)) is None:
            return np.full(len(inner.features), UNKNOWN)
        return np.array([_named_source(name, outer.names) for name in names])

    def _names_out(self, outer: Schema) -> list[str] | None:
        names: Any = None if hasattr(self.transformers[0], "feature_names_in_") else outer.names
        try:
            for transformer in self.transformers:
                names = transformer.get_feature_names_out(names)
        except AttributeError, TypeError, ValueError:
            return None
        return list(map(str, names))

    def term_names(self, inner: Schema, outer: Schema, X: np.ndarray) -> list[str]:
        """Each output's name, which starts with that of its feature wherever it has one."""
        if (names := self._names_out(outer)) is not None:
            # What stands before "__" names a step, unless it is part of a column's own name.
            own = tuple(name for name in outer.names if "__" in name)
            names = [name if name.startswith(own) else name.rpartition("__")[2] for name in names]
        else:
            try:
                source = self.sources(inner, outer, X)
            except NotApplicable:
                source = np.full(len(inner.features), UNKNOWN)
            names = ["input" if at == UNKNOWN else outer.names[at] for at in source]
        times = Counter(names)
        return [name if times[name] == 1 else f"{name} #{at}" for at, name in enumerate(names, 1)]


def encoded_columns(transformers: Sequence[Any]) -> list[int]:
    """The input columns that go to an encoder, and so are categories even if they hold numbers."""
    # Filling gaps leaves the columns as they are, unless it drops an empty one or adds indicators.
    steps = (step for step in transformers if not isinstance(step, SimpleImputer))
    step = next(steps, None)
    if isinstance(step, Pipeline):
        return encoded_columns([*(part for _, part in step.steps), *steps])
    if getattr(step, "n_features_in_", -1) != getattr(transformers[0], "n_features_in_", None):
        return []
    if isinstance(step, OneHotEncoder | OrdinalEncoder | TargetEncoder):
        return list(range(step.n_features_in_))
    if not isinstance(step, ColumnTransformer):
        return []
    inputs = getattr(step, "_transformer_to_input_indices", {})
    return [
        inputs[name][at]
        for name, part, _ in step.transformers_
        if inputs.get(name)
        for at in encoded_columns([part])
    ]


def _named_source(output: str, features: list[str]) -> int:
    output = output.rpartition("__")[2].removeprefix("missingindicator_")
    if output in features:
        return features.index(output)
    found = [at for at, name in enumerate(features) if output.startswith(f"{name}_")]
    return found[0] if len(found) == 1 else UNKNOWN


def _varied(X: np.ndarray, schema: Schema) -> np.ndarray:
    """The rows with every constant number made to vary, so that nothing hides behind one."""
    X = X.copy()
    for at, feature in enumerate(schema.features):
        if not feature.is_category and np.fmin.reduce(X[:, at]) == np.fmax.reduce(X[:, at]):
            X[::2, at] += 1
    return X


def _differ(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each column, whether it differs anywhere."""
    return ((one != other) & ~(np.isnan(one) & np.isnan(other))).any(axis=0)


def _numbers(data: Any, schema: Schema) -> np.ndarray:
    if hasattr(data, "tocsr"):
        data = densely(data, np.nan if schema.absent_is_gap else 0.0)
    try:
        return np.ascontiguousarray(data, dtype=float)
    except TypeError, ValueError:
        raise NotApplicable("Its steps hand over text in an array.") from None


def _with_listed_levels(feature: Feature) -> Feature:
    """A few rows need not show every level that a step can give."""
    if isinstance(feature.dtype, pd.CategoricalDtype):
        return attrs.evolve(feature, levels=tuple(feature.dtype.categories))
    return attrs.evolve(feature, levels=(False, True)) if feature.dtype == bool else feature
