"""The distributions of a target around its mean. Importing a family's class registers it."""

from explainer_core.linear.families import classic, cox, dispersed
from explainer_core.linear.families.base import Family

__all__ = ["Family", "classic", "cox", "dispersed"]
