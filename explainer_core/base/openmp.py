"""Keeps libraries that use OpenMP working after a fork, and within the threads allowed.

OpenMP ties its pool of threads to the thread that called it. A forked child inherits the record of
that pool but not its threads, and waits for them for ever. A new thread starts a new pool.
"""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

from explainer_core.base.ambient import as_here
from explainer_core.base.runner import thread_count


@contextmanager
def own_thread() -> Iterator[Callable[..., Any]]:
    """Gives `call(function, *arguments)`, which runs on a new thread and yields to Ctrl-C."""
    pool = ThreadPoolExecutor(1, "explainer", _limit_this_thread, (thread_count(),))
    try:
        yield lambda function, *arguments: pool.submit(as_here(function), *arguments).result()
    finally:
        pool.shutdown(wait=False)


def safe_after_fork[T](function: Callable[[], T]) -> T:
    """Call a library on a new thread. A fork may have come before this module was imported."""
    with own_thread() as call:
        return call(function)


def _limit_this_thread(count: int) -> None:
    # OpenMP keeps its limit by thread, so it ends with this one and need not be put back.
    for library in _openmp_libraries(len(sys.modules)):
        library.set_num_threads(min(count, library.get_num_threads()))


@lru_cache(maxsize=1)
def _openmp_libraries(_n_modules: int) -> list[Any]:
    """Searching takes milliseconds, so it is done again only when more has been imported."""
    return ThreadpoolController().select(user_api="openmp").lib_controllers
