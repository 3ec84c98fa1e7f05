"""Carries the caller's settings to another thread or machine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import copy_context
from typing import Any

#: Puts a library's settings in force for a block. It must be picklable.
Restorer = Callable[[], AbstractContextManager[Any]]
_readers: list[Callable[[], Restorer | None]] = []


def carry_along(read: Callable[[], Restorer | None]) -> None:
    """Have tasks run under a library's per-thread settings. `read` captures the present ones."""
    _readers.append(read)


def library_settings() -> list[Restorer]:
    return [restorer for read in _readers if (restorer := read())]


@contextmanager
def under(settings: Sequence[Restorer]) -> Iterator[None]:
    with ExitStack() as stack:
        for restorer in settings:
            stack.enter_context(restorer())
        yield


def as_here[T](function: Callable[..., T]) -> Callable[..., T]:
    """`function`, to be called on any thread under the settings that hold on this one."""
    context, settings = copy_context(), library_settings()

    def call(*arguments: Any) -> T:
        with under(settings):
            return context.copy().run(function, *arguments)

    return call
