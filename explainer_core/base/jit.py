"""The decorator for numba kernels."""

import math
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.runtime import rtsys


def kernel(function: Callable[..., Any] | None = None, **flags: Any) -> Any:
    """Compile a serial kernel that releases the GIL, cached on disk where that is possible.

    Parallelism comes from the task runner: numba's own does not survive a fork or two threads.
    """
    if function is None:
        return lambda function: kernel(function, **flags)
    plain_name = function.__qualname__
    function.__qualname__ = f"{plain_name}_{_borrowed_code(function):x}"
    compile_with = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **flags}
    try:
        compiled = numba.njit(cache=True, **compile_with)(function)
    except RuntimeError:  # No folder can hold the cache.
        return numba.njit(**compile_with)(function)
    if cache := getattr(compiled, "_cache", None):
        # A full disk costs only the next run's compiling.
        cache.save_overload = partial(_if_there_is_room, cache.save_overload)
        if hasattr(cache, "_load_overload"):
            cache.load_overload = partial(_load_without_compiler, cache)
    return compiled


def aligned(*shape: int, fill: float = 0, dtype: Any = float) -> np.ndarray:
    """An array for a kernel's vector loops. It starts on a cache line, so none straddles two."""
    count, size = math.prod(shape), np.dtype(dtype).itemsize
    room = np.full(count + 64 // size, fill, dtype)
    start = -room.ctypes.data % 64 // size
    return room[start : start + count].reshape(shape)


def _if_there_is_room(save: Callable[..., None], *arguments: Any) -> None:
    with suppress(OSError):
        save(*arguments)


def _load_without_compiler(cache: Any, signature: Any, context: Any) -> Any:
    """numba would first set up its whole compiler, which a cached kernel does not need."""
    rtsys.initialize(context)
    with suppress(OSError):  # Another process may be writing it.
        return cache._load_overload(signature, context)


def _borrowed_code(function: Callable[..., Any]) -> int:
    """A checksum of the other files whose compiled functions this one's module imports by name.

    numba drops a cached kernel only when its own file changes, so the cache is named after this.
    """
    checksum = 0
    for compiled in filter(numba.extending.is_jitted, function.__globals__.values()):
        helper = compiled.py_func
        if helper.__module__ != function.__module__:
            with suppress(OSError):  # One from a notebook has no file.
                checksum = zlib.crc32(Path(helper.__code__.co_filename).read_bytes(), checksum)
            # A kernel's name holds the checksum of what it borrows in turn.
            checksum = zlib.crc32(helper.__qualname__.encode(), checksum)
    return checksum
