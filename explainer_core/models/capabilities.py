"""What a fit can give beyond predictions, as far as the core itself uses it."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, cast

import attrs

from explainer_core.base.errors import NotApplicable

if TYPE_CHECKING:
    import numpy as np

    from explainer_core.models.decision import Decision
    from explainer_core.models.recipe import Recipe
    from explainer_core.models.survival import SurvivalCurves
    from explainer_core.models.uncertainty import Uncertainty
    from explainer_core.trees.ensemble import TreeEnsemble


@attrs.frozen
class Capability[T]:
    """A key to something that a model may hold.

    Keys with the same name are equal, so a backend and a method can share a capability without
    importing each other. The name completes the sentence "this method needs ...".
    """

    name: str
    #: Turns what a backend gives into the form that methods expect.
    convert: Callable[[Any], T] | None = attrs.field(default=None, eq=False, repr=False)


class Lazy[T]:
    """A capability or an estimator that is built when first asked for.

    `build` may raise `NotApplicable` to say why the model turns out to lack it.
    """

    def __init__(self, build: Callable[[], T]) -> None:
        self._build = build
        self._outcome: list[T | NotApplicable] = []

    def __call__(self) -> T:
        if not self._outcome:
            try:
                self._outcome.append(self._build())
            except NotApplicable as refusal:
                self._outcome.append(refusal)
        if isinstance(outcome := self._outcome[0], NotApplicable):
            raise NotApplicable(*outcome.args)
        return outcome


def overlaid(own: Mapping[Any, Any], capabilities: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """`own` in front of the others, which are not copied: some can be asked for but not listed."""
    return ChainMap(dict(own), cast(dict[Any, Any], capabilities))


def _as_mask(given: Any) -> np.ndarray:
    import numpy as np

    return np.asarray(given, dtype=bool)


#: The model as a `TreeEnsemble`, which gives its predictions on the link scale.
TREES: Capability[TreeEnsemble] = Capability("trees")
#: A trees × rows mask over the model's own rows: true where the tree did not see the row.
OUT_OF_BAG: Capability[np.ndarray] = Capability("out-of-bag rows", _as_mask)
#: An `Uncertainty`: the covariance or the draws from which bands are made.
UNCERTAINTY: Capability[Uncertainty] = Capability("uncertainty")
#: The positions of the features that interact with no other on the link scale.
ADDITIVE: Capability[frozenset[int]] = Capability("additive features", frozenset)
#: The model's `Recipe`, once it is known to fit the same kind of model to other rows.
REFIT: Capability[Recipe] = Capability("a way to refit")
#: A classifier's own `Decision`, where it does not simply take the likeliest class.
DECISION: Capability[Decision] = Capability("a rule for classes")
#: What a model predicts where that is not the target's mean, such as "90% quantile".
ESTIMAND: Capability[str] = Capability("another aim than the mean")
#: The positions of the categories for which a level that the fit never saw can be predicted.
NEW_LEVELS: Capability[frozenset[int]] = Capability("room for new levels")
#: A survival model's `SurvivalCurves`, through which it predicts at any time.
SURVIVAL: Capability[SurvivalCurves] = Capability("survival curves")
