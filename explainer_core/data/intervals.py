"""Symmetric intervals around an estimate."""

from typing import Any

import numpy as np
from scipy import special


def standard_errors(gradient: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Of each row of `gradient` times some coefficients that have this covariance."""
    return np.sqrt(np.maximum(np.einsum("ij,ij->i", gradient @ covariance, gradient), 0))


def margin(se: Any, level: float, df: Any = None) -> Any:
    """Half the width of an interval: by Student's t on `df`, or with none by the normal."""
    tail = (1 + level) / 2
    return se * (special.ndtri(tail) if df is None else special.stdtrit(df, tail))
