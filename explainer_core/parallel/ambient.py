"""Carries the caller's settings to another thread or machine."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")


def library_settings() -> dict[str, Any]:
    """scikit-learn keeps its own for each thread, and a pipeline may rely on `transform_output`."""
    sklearn = sys.modules.get("sklearn")
    return sklearn.get_config() if sklearn and hasattr(sklearn, "get_config") else {}


def under(settings: dict[str, Any]) -> AbstractContextManager[None]:
    if not settings:
        return nullcontext()
    from sklearn import config_context

    return config_context(**settings)


def as_here(function: Callable[..., T]) -> Callable[..., T]:
    """`function`, to be called on any thread under the settings that hold on this one."""
    context, settings = copy_context(), library_settings()

    def call(*arguments: Any) -> T:
        with under(settings):
            return context.copy().run(function, *arguments)

    return call
