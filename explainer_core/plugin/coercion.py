"""From what a user gives to the type that an option declares. cattrs walks the containers."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import cattrs


def conform(value: Any, annotation: Any, numbers_as_text: bool = True) -> Any:
    """The value as the annotated type, or TypeError if it is no such thing."""
    try:
        return _converter(numbers_as_text).structure(_unboxed(value), annotation)
    except (ValueError, OverflowError, AttributeError, LookupError) as error:
        raise TypeError from error


@cache
def _converter(numbers_as_text: bool) -> cattrs.Converter:
    """Strict where cattrs would cast: 2.5 is no whole number, and "no" is not true."""
    converter = cattrs.Converter(
        detailed_validation=False, structure_fallback_factory=lambda _: _instance
    )
    for kind, hook in {int: _whole, float: _number, bool: _instance, NoneType: _instance}.items():
        converter.register_structure_hook(kind, hook)
    converter.register_structure_hook(str, _text if numbers_as_text else _instance)
    converter.register_structure_hook_func(lambda kind: get_origin(kind) is Literal, _choice)
    converter.register_structure_hook_func(
        lambda kind: get_origin(kind) in (Union, UnionType),
        lambda value, kind: _first_that_fits(value, get_args(kind), numbers_as_text),
    )
    converter.register_structure_hook_func(
        lambda kind: get_origin(kind) in (Sequence, list, tuple),
        lambda value, kind: _items(value, kind, numbers_as_text),
    )
    return converter


def _unboxed(value: Any) -> Any:
    is_boxed = getattr(value, "shape", None) == () and value.dtype.kind in "biufU"
    return value.item() if is_boxed else value


def _instance(value: Any, kind: Any) -> Any:
    value = _unboxed(value)
    if not isinstance(value, get_origin(kind) or kind):
        raise TypeError
    return value


def _number(value: Any, _kind: Any = float) -> float:
    value = _unboxed(value)
    if not isinstance(value, numbers.Real) or isinstance(value, bool) or math.isnan(value):
        raise TypeError
    return float(value)


def _whole(value: Any, _kind: Any) -> int:
    if not _number(value).is_integer():
        raise TypeError
    return int(value)


def _text(value: Any, _kind: Any) -> str:
    """A column may be named by a number."""
    value = _unboxed(value)
    if not isinstance(value, str):
        _number(value)
    return str(value)


def _choice(value: Any, kind: Any) -> Any:
    return {str(choice).casefold(): choice for choice in get_args(kind)}[str(value).casefold()]


def _first_that_fits(value: Any, kinds: tuple[Any, ...], numbers_as_text: bool) -> Any:
    # 1.0 and 1 may mean different things, such as a share and a count.
    kinds = (float,) if type(value) is float and float in kinds else kinds
    # A number is read as a column's name only where nothing else fits.
    for as_text in dict.fromkeys((False, numbers_as_text)):
        for kind in kinds:
            with suppress(TypeError):
                return conform(value, kind, as_text)
    raise TypeError


def _items(value: Any, kind: Any, numbers_as_text: bool) -> Sequence[Any]:
    """One value stands for a list of one."""
    if value is None or isinstance(value, Mapping):
        raise TypeError
    given = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    item_kind = next(iter(get_args(kind)), Any)
    items = [conform(item, item_kind, numbers_as_text) for item in given]
    return items if get_origin(kind) is list else tuple(items)
