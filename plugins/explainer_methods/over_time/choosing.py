"""Which features are varied."""

from collections.abc import Mapping, Sequence

from explainer_core import Context
from explainer_core.base import GridSpec, listing
from explainer_core.models import SURVIVAL, extrapolated
from explainer_methods.over_time import LEADING


def chosen_features(
    context: Context, named: Sequence[str] | None, grid: GridSpec | None
) -> list[int]:
    schema = context.schema
    context.model.require(SURVIVAL, "A view over time")
    if named is None and isinstance(grid, Mapping):
        named = list(grid)
    if named is None and len(schema.features) > LEADING:
        context.note(f"The leading {LEADING} features are drawn. Name others in features.")
    features = schema.select(context.leading_features(LEADING) if named is None else named)
    if tied := [schema.names[at] for at in extrapolated(context.model, context.rows, features)]:
        context.note(
            f"{listing(tied)} {'go' if tied[1:] else 'goes'} closely with another feature, which "
            "stays as it is here. So the curves rest partly on rows unlike any in the data."
        )
    return features
