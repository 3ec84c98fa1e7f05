"""Columns of text whose gaps stay gaps, under every pandas that is supported."""

from typing import Any

import pandas as pd
from pandas.api.types import is_object_dtype

#: The dtype in which pandas holds text: its own `str` from version 3, and objects before.
TEXT = pd.Series(["text"]).dtype


def as_text(values: Any) -> Any:
    """A Series or a frame as text, or other values as an array of it.

    Before pandas 3, `astype("str")` and `dtype="str"` would write a gap as "None" or "nan".
    """
    if not isinstance(values, pd.Series | pd.DataFrame):
        return as_text(pd.Series(values, dtype=object)).array
    text = values.astype("str")
    return text.where(values.notna()) if is_object_dtype(TEXT) else text
