"""Symmetric intervals around an estimate."""

from typing import Any

from scipy import special


def margin(se: Any, level: float, df: Any = None) -> Any:
    """Half the width of an interval: by Student's t on `df`, or with none by the normal."""
    tail = (1 + level) / 2
    return se * (special.ndtri(tail) if df is None else special.stdtrit(df, tail))
