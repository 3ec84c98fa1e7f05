"""Libraries that come with an extra."""

from importlib import import_module
from typing import Any

from explainer_core.base.errors import ExplainerError


def optional_module(name: str, subject: str, extra: str) -> Any:
    """The module, or an error that says which extra `subject` needs."""
    try:
        return import_module(name)
    except ImportError:
        raise ExplainerError(
            f"{subject} needs {name.partition('.')[0]}. Install it with: "
            f"pip install 'explainer-core[{extra}]'"
        ) from None
