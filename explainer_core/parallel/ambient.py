"""Carries the caller's settings to another thread."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")


def as_here(function: Callable[..., T]) -> Callable[..., T]:
    """`function`, to be called on any thread under the settings that hold on this one.

    scikit-learn keeps its own for each thread, and a pipeline may rely on `transform_output`.
    """
    context, sklearn = copy_context(), sys.modules.get("sklearn")
    config = sklearn.get_config() if sklearn and hasattr(sklearn, "get_config") else None

    def call(*arguments: Any) -> T:
        with sklearn.config_context(**config) if sklearn and config else nullcontext():
            return context.copy().run(function, *arguments)

    return call
