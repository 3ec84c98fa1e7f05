"""Reads the binary JSON in which XGBoost saves a model.

Its arrays map straight onto NumPy's, which is many times quicker than parsing the text form and
keeps every float32 exact. General UBJSON packages make a Python object of each number.
"""

import struct
from typing import Any

import numpy as np

from explainer_core import ExplainerError

_FORMATS = {"i": "b", "U": "B", "I": "h", "u": "H", "l": "i", "m": "I", "L": "q", "M": "Q"}
_FORMATS |= {"d": "f", "D": "d"}
_NUMBERS = {ord(mark): struct.Struct(f">{code}") for mark, code in _FORMATS.items()}
_DTYPES = {ord(mark): np.dtype(f">{code}") for mark, code in _FORMATS.items()}
_CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}
_OBJECT, _OBJECT_END, _ARRAY, _TEXT, _TYPED = b"{}[S$"


def loads(raw: bytes) -> Any:
    try:
        return _value(raw, 0)[0]
    except (LookupError, ValueError, struct.error, RecursionError) as error:
        raise ExplainerError(
            f"XGBoost's saved form of this model cannot be read ({error}). Save the "
            "model again, or wrap its predict function."
        ) from error


def _value(raw: bytes, at: int) -> tuple[Any, int]:
    """The value that starts here, and where the next starts."""
    mark = raw[at]
    if mark == _ARRAY:
        return _array(raw, at + 1)
    if mark == _OBJECT:
        members, at = {}, at + 1
        while raw[at] != _OBJECT_END:
            key, at = _text(raw, at)
            members[key], at = _value(raw, at)
        return members, at + 1
    if mark == _TEXT:
        return _text(raw, at + 1)
    return (_CONSTANTS[mark], at + 1) if mark in _CONSTANTS else _number(raw, at)


def _number(raw: bytes, at: int) -> tuple[Any, int]:
    layout = _NUMBERS[raw[at]]
    return layout.unpack_from(raw, at + 1)[0], at + 1 + layout.size


def _size(raw: bytes, at: int) -> tuple[int, int]:
    size, at = _number(raw, at)
    if not isinstance(size, int) or not 0 <= size <= len(raw) - at:
        raise ValueError(f"a length of {size} at byte {at}")
    return size, at


def _text(raw: bytes, at: int) -> tuple[str, int]:
    size, at = _size(raw, at)
    return raw[at : at + size].decode(), at + size


def _array(raw: bytes, at: int) -> tuple[Any, int]:
    # XGBoost always writes the length, after a "#".
    if raw[at] == _TYPED:
        dtype = _DTYPES[raw[at + 1]]
        size, at = _size(raw, at + 3)
        return np.frombuffer(raw, dtype, size, at), at + size * dtype.itemsize
    size, at = _size(raw, at + 1)
    items = []
    for _ in range(size):
        item, at = _value(raw, at)
        items.append(item)
    return items, at
