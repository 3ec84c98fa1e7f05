"""Hands freed memory back to the system."""

import ctypes
import sys


def return_freed_memory() -> None:
    """glibc keeps what each thread has freed for that thread alone, which after a fit is much."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))
