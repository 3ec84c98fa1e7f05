"""The capability of a model with random effects, which gives a new group the typical effect."""

from explainer_core.models.capabilities import Capability

#: The positions of the categories for which a level that the fit never saw can be predicted.
NEW_LEVELS: Capability[frozenset[int]] = Capability("room for new levels")
