"""What a plugin declares. Importing this loads no heavy library."""

from explainer_core.plugin.capabilities import (
    ADDITIVE,
    COEFFICIENTS,
    OUT_OF_BAG,
    REFIT,
    TREES,
    UNCERTAINTY,
    Capability,
)
from explainer_core.plugin.hooks import hookimpl
from explainer_core.plugin.options import GridSpec, Names, NoOptions, Scale, option
from explainer_core.plugin.specs import Backend, Method, Section, Task, Wrapper

__all__ = [
    "ADDITIVE",
    "COEFFICIENTS",
    "OUT_OF_BAG",
    "REFIT",
    "TREES",
    "UNCERTAINTY",
    "Backend",
    "Capability",
    "GridSpec",
    "Method",
    "Names",
    "NoOptions",
    "Scale",
    "Section",
    "Task",
    "Wrapper",
    "hookimpl",
    "option",
]
