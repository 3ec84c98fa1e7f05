"""What a fit can give beyond predictions. Plugins may define more."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

import attrs

if TYPE_CHECKING:
    import numpy as np

    from explainer_core.data.rows import Rows
    from explainer_core.models.model import Model
    from explainer_core.models.uncertainty import Uncertainty
    from explainer_core.results.explanation import Findings
    from explainer_core.trees.ensemble import TreeEnsemble

T = TypeVar("T")


@attrs.frozen
class Capability(Generic[T]):
    """A key to something that a model may hold.

    Keys with the same name are equal, so a backend and a method can share a capability without
    importing each other. The name completes the sentence "this method needs ...".
    """

    name: str


#: The model as flat trees, which give its predictions on the link scale.
TREES: Capability[TreeEnsemble] = Capability("trees")

#: A trees × rows mask over the model's own rows: true where the tree did not see the row.
OUT_OF_BAG: Capability[np.ndarray] = Capability("out-of-bag rows")

#: From an interval's level to the table of term, estimate, se, lower and upper.
COEFFICIENTS: Capability[Callable[[float], Findings]] = Capability("coefficients")

#: The covariance or the draws from which bands are made.
UNCERTAINTY: Capability[Uncertainty] = Capability("uncertainty")

#: The positions of the features that interact with no other on the link scale.
ADDITIVE: Capability[frozenset[int]] = Capability("additive features")

#: Fits the same kind of model to other rows of the same schema.
REFIT: Capability[Callable[[Rows], Model]] = Capability("a way to refit")
