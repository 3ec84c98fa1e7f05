"""Plain values for the record of how something was made."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np
import pandas as pd

_LIBRARIES = ("explainer-core", "numpy", "pandas", "scikit-learn", "numba", "altair")


def plain(value: Any) -> Any:
    """A description in JSON's own types. A table is only named, as it may hold private rows."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, pd.DataFrame | pd.Series):
        return f"a table of shape {value.shape}"
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray | pd.Index):
        return [plain(item) for item in value]
    if callable(value):
        return getattr(value, "__name__", type(value).__name__)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, int | float) else str(value)


@cache
def versions() -> dict[str, str]:
    found = {}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
