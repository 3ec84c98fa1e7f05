"""Keeps libraries that use OpenMP working after a fork.

OpenMP ties its pool of threads to the thread that called it. A forked child inherits the record of
that pool but not its threads, and waits for them for ever. A new thread starts a new pool.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from explainer_core.parallel.ambient import as_here

T = TypeVar("T")


@contextmanager
def own_thread() -> Iterator[Callable[..., Any]]:
    """Gives `call(function, *arguments)`, which runs on a new thread and yields to Ctrl-C."""
    pool = ThreadPoolExecutor(1, thread_name_prefix="explainer")
    try:
        yield lambda function, *arguments: pool.submit(as_here(function), *arguments).result()
    finally:
        pool.shutdown(wait=False)


def safe_after_fork(function: Callable[[], T]) -> T:
    """Call a library on a new thread. A fork may have come before this module was imported."""
    with own_thread() as call:
        return call(function)
