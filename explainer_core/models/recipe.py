"""How a model is made again."""

from typing import TYPE_CHECKING

from explainer_core.base.errors import NotApplicable

if TYPE_CHECKING:
    from explainer_core.data.rows import Rows
    from explainer_core.data.schema import Schema
    from explainer_core.models.model import FittedModel


class Recipe:
    """Called on other rows, fits a model again. This one, the default, cannot."""

    __slots__ = ()
    #: Whether the model was fitted here, by a backend, and not by its user.
    is_ours = False

    def __call__(self, rows: Rows) -> FittedModel:
        raise NotApplicable

    def checked(self) -> Recipe:
        """Itself if its refits stand for the model, or else `NotApplicable` with the reason."""
        raise NotApplicable

    def widened(self, schema: Schema) -> FittedModel | None:
        """The same fit on a schema with more levels, if it can predict levels that it never saw."""
        return None

    def hasty(self, model: FittedModel, rows: Rows) -> Recipe:
        """A quicker way to fit much the same model to rows like these."""
        return self

    def settled(self, model: FittedModel) -> Recipe:
        """With whatever this model's fit chose for itself taken as given."""
        return self

    def for_folds(self) -> Recipe:
        """A way to fit the same model that serves only its predictions."""
        return self
