"""The distributions of a target around its mean. Importing a family's class registers it."""

from explainer_core.linear.families import base, classic, dispersed

__all__ = ["base", "classic", "dispersed"]
