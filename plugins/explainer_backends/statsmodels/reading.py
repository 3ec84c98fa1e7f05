"""What the results of a statsmodels fit say about its design, its link and its classes."""

import re
import warnings
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

from explainer_backends.statsmodels.designs import FormulaDesign, PlainDesign, design_of, names_of
from explainer_core import ExplainerError
from explainer_core.linear import INTERCEPT
from explainer_core.models import LINKS, Link
from explainer_core.wrapping import CopyJob

_CONSTANTS = ("Intercept", "const")
#: Our names for the links that are a power of the mean.
_LINK_NAMES = {1: "identity", -1: "inverse", 0.5: "square root", -2: "inverse square"}
_BOOLEANS = {"True": True, "False": False}


@attrs.frozen(eq=False)
class Reading:
    """A user's results, or those of a refit that keeps their design."""

    results: Any
    design: FormulaDesign | PlainDesign
    family: Any
    terms: list[str]
    #: The second is the one whose chance it gives.
    classes: list[Any] | None

    @classmethod
    def of(cls, results: Any, frame: pd.DataFrame) -> Reading:
        if isinstance(results, cls):
            return results
        if not hasattr(results, "params"):
            raise ExplainerError(
                f"This {type(results).__name__} is not fitted. Wrap what its fit method returns."
            )
        model = results.model
        terms = [INTERCEPT if name in _CONSTANTS else name for name in names_of(results)]
        family = _family(results)
        return cls(results, design_of(results, frame), family, terms, _classes(model, family))

    @property
    def coefficients(self) -> np.ndarray:
        return np.asarray(self.results.params, dtype=float)[: len(self.terms)]

    def link(self, sign: float) -> Link:
        """With a sign of -1, for the chance of its first class."""
        own = self.family.link
        name = _LINK_NAMES.get(getattr(own, "power", np.nan), type(own).__name__.lower())
        if sign < 0 and name not in ("logit", "probit"):
            apply, inverse, slope = (partial(how, own) for how in (_apply, _inverse, _slope))
            return Link(f"mirrored {name}", apply, inverse, slope, f"mirrored {name} of {{}}")
        return LINKS.get(name) or Link(name, own, own.inverse, own.inverse_deriv, f"{name} of {{}}")

    def refitted(self, job: CopyJob) -> Reading:
        """As a GLM, which unlike Logit can do without the rows of a rare level."""
        y = job.labels if self.classes is None else job.labels == self.classes[1]
        with warnings.catch_warnings(action="ignore"):
            model = GLM(y * 1.0, self.design(job.data), self.family, var_weights=job.weights)
            return attrs.evolve(self, results=model.fit())


def _apply(link: Any, chance: np.ndarray) -> np.ndarray:
    return -link(1 - chance)


def _inverse(link: Any, eta: np.ndarray) -> np.ndarray:
    return 1 - link.inverse(-eta)


def _slope(link: Any, eta: np.ndarray) -> np.ndarray:
    return link.inverse_deriv(-eta)


def _family(results: Any) -> Any:
    kind = type(results.model).__name__
    if kind in ("GLM", "GEE"):
        return results.model.family
    if kind in ("Logit", "Probit"):
        return families.Binomial(getattr(families.links, kind)())
    if kind.startswith("NegativeBinomial"):
        has_alpha = len(results.params) > len(names_of(results))
        return families.NegativeBinomial(alpha=np.asarray(results.params)[-1] if has_alpha else 1)
    return families.Poisson() if kind == "Poisson" else families.Gaussian()


def _classes(model: Any, family: Any) -> list[Any] | None:
    if not isinstance(family, families.Binomial):
        return None
    names = model.data.ynames
    if isinstance(names, list) and len(names) == 2:
        # From text a formula makes a column for each level, and the first counts as the success.
        success, failure = (re.fullmatch(r".*?\[(.*)\]", str(name)) for name in names)
        if not (success and failure):
            return None
        return [_BOOLEANS.get(level, level) for level in (failure[1], success[1])]
    return [0, 1] if model.endog is None or np.isin(model.endog, (0, 1)).all() else None
