"""Keeps BLAS to one thread while methods run.

Their products are small and already spread over the runner's threads. BLAS's own would only spin
beside those, and make the last digits depend on the number of cores.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_n_users = 0
#: Each library's own number of threads, to be put back.
_counts: dict[Any, int] = {}


@contextmanager
def single_blas() -> Iterator[None]:
    """The limit holds for the whole process, so the last to leave lifts it."""
    global _n_users
    with _lock:
        _n_users += 1
        for library in _libraries():
            _counts.setdefault(library, library.get_num_threads())
            library.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            _n_users -= 1
            while not _n_users and _counts:
                library, count = _counts.popitem()
                library.set_num_threads(count)


@cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers
