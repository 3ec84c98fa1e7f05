"""From rows to the design matrix of a statsmodels model, which has a formula or plain columns."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from explainer_core import ExplainerError
from explainer_core.base import listing
from explainer_core.data import label_of

#: A quoted name, or a bare one that is no function, attribute or keyword.
_NAME = re.compile(
    r"""Q\(\s*(["'])(.*?)\1|`(.*?)`|"[^"]*"|'[^']*'|(?<![\w.])(\w+)\b(?!\s*(?:\(|=[^=]))"""
)


def design_of(results: Any, frame: pd.DataFrame) -> FormulaDesign | PlainDesign:
    model = results.model
    # statsmodels 0.15 renamed it, and may hold formulaic's in place of patsy's.
    spec = getattr(model.data, "model_spec", None) or getattr(model.data, "design_info", None)
    return PlainDesign.of(results, frame) if spec is None else FormulaDesign.of(model, spec, frame)


def names_in(code: str, known: Sequence[str]) -> list[str]:
    """The columns that a piece of a formula reads."""
    if code in known:
        return [code]
    found = (match[2] or match[3] or match[4] for match in _NAME.finditer(code))
    return [name for name in dict.fromkeys(found) if name in known]


@attrs.frozen(eq=False)
class FormulaDesign:
    spec: Any
    columns: list[str]
    #: For each term, the columns that it reads.
    terms: list[list[str]]
    #: The levels of each column that the formula takes as a category and in no other way.
    levels: dict[str, tuple[Any, ...]]
    supplied = ()

    @classmethod
    def of(cls, model: Any, spec: Any, frame: pd.DataFrame) -> FormulaDesign:
        fitted_on = fitted_frame(model)
        known = list(map(str, (frame if fitted_on is None else fitted_on).columns))
        terms: list[list[str]] = [[] for _ in spec.terms]
        uses = defaultdict(set)
        for term, read in zip(spec.terms, terms, strict=True):
            for factor in term.factors:
                code = getattr(factor, "code", None) or factor.expr
                for name in names_in(code, known):
                    read.append(name)
                    uses[name].add(_levels(spec, factor) if _is_plain(code, name) else None)
        levels = {name: own for name, (own, *others) in uses.items() if own and not others}
        return cls(spec, [name for name in known if name in uses], terms, levels)

    @property
    def categories(self) -> list[int]:
        return [self.columns.index(name) for name in self.levels]

    def additive(self, names: list[str]) -> frozenset[int]:
        crossed = {name for own in self.terms if len(set(own)) > 1 for name in own}
        return frozenset(at for at, name in enumerate(names) if name not in crossed)

    def __call__(self, data: Any) -> np.ndarray:
        data = pd.DataFrame(data, columns=None if hasattr(data, "iloc") else self.columns)
        data = data.reset_index(drop=True)
        data = data.assign(**{name: self._category(data[name]) for name in self.levels})
        if hasattr(self.spec, "get_model_matrix"):
            return np.asarray(self.spec.get_model_matrix(data, na_action="raise"), dtype=float)
        import patsy

        names = {"C": _coded_already, **dict(data.items())}
        return np.asarray(patsy.build_design_matrices([self.spec], names, NA_action="raise")[0])

    def _category(self, values: pd.Series) -> pd.Categorical:
        """patsy would look at each cell in turn, and formulaic take a new level for the first."""
        levels, (codes, distinct) = self.levels[values.name], pd.factorize(values)
        known = {label_of(level): code for code, level in enumerate(levels)}
        if fresh := [repr(label_of(own)) for own in distinct if label_of(own) not in known]:
            raise ExplainerError(
                f"Column {values.name!r} holds {listing(fresh, 3)}, which the model has not seen. "
                "Recode or leave out those rows."
            )
        places = np.array([*(known[label_of(own)] for own in distinct), -1])
        return pd.Categorical.from_codes(places[codes], levels)


def _is_plain(code: str, name: str) -> bool:
    """Whether a piece of a formula is the column itself, perhaps inside C()."""
    column = rf"(Q\(.|`)?{re.escape(name)}(.\)|`)?"
    return bool(re.fullmatch(rf"{column}|C\(\s*{column}\s*[,)].*", code))


def _levels(spec: Any, factor: Any) -> tuple[Any, ...] | None:
    if hasattr(spec, "factor_infos"):
        return spec.factor_infos[factor].categories
    contrasts = spec.factor_contrasts.get(factor)
    return None if contrasts is None else tuple(contrasts.levels)


def _coded_already(values: Any, *contrast: Any, **settings: Any) -> Any:
    """Stands in for patsy's C(), whose contrasts the design has kept."""
    import patsy

    is_coded = isinstance(getattr(values, "dtype", None), pd.CategoricalDtype)
    return values if is_coded else patsy.builtins.C(values, *contrast, **settings)


@attrs.frozen(eq=False)
class PlainDesign:
    """The columns as they were given, with any constant put back in its place."""

    #: None where the model was fitted on an array.
    columns: list[str] | None
    width: int
    #: The constant's position and value, if the rows that it is fed leave it out.
    constant: tuple[int, float] | None
    #: The constant's name, where the user's table has it.
    supplied: tuple[str, ...]
    categories = ()

    @classmethod
    def of(cls, results: Any, frame: pd.DataFrame) -> PlainDesign:
        model, names, given = results.model, names_of(results), list(map(str, frame.columns))
        data = model.data
        is_named = hasattr(data.orig_exog, "iloc") or set(given) >= set(names) - {"const"}
        at, value = data.const_idx, 1.0
        if at is not None and model.exog is not None:
            value = float(model.exog[0, at])
            at = at if np.ptp(model.exog[:, at]) == 0 else None
        if at is None:
            return cls(names if is_named else None, len(names), None, ())
        if is_named:
            constant = names.pop(at)
            return cls(
                names, len(names), (int(at), value), (constant,) if constant in given else ()
            )
        is_given = len(given) == len(names) and bool((frame.iloc[:, at] == value).all())
        return cls(None, len(names) - 1, (int(at), value), (given[at],) if is_given else ())

    def additive(self, names: list[str]) -> frozenset[int]:
        return frozenset(range(len(names)))

    def __call__(self, data: Any) -> np.ndarray:
        values = np.asarray(data, dtype=float)
        return values if self.constant is None else np.insert(values, *self.constant, axis=1)


def names_of(results: Any) -> list[str]:
    """The design's columns. A negative binomial model lists its dispersion after them."""
    model = results.model
    # One that was saved without its data may have lost them.
    names = model.data.xnames or [
        "const" if at == model.data.const_idx else f"x{at}" for at in range(len(results.params))
    ]
    has_alpha = "NegativeBinomial" in type(model).__name__ and names[-1] == "alpha"
    return list(map(str, names[:-1] if has_alpha else names))


def fitted_frame(model: Any) -> pd.DataFrame | None:
    """The table that a formula was applied to, unless the model was saved without its data."""
    frame = getattr(model.data, "frame", None)
    return None if frame is None else pd.DataFrame(frame).rename(columns=str)
