"""Options: one frozen attrs class, whose annotations check keywords, `-o` text and TOML alike."""

import json
import math
import numbers
import tomllib
import types
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, Literal, TypeVar

import attrs

from explainer_core.errors import ExplainerError, unknown
from explainer_core.words import listing

Names = Sequence[str]
Scale = Literal["response", "link"]
GridSpec = int | Mapping[str, Sequence[Any]]
GRID_HELP = "How many quantiles, or the values by feature. By default 25, and more in thin tails."
#: By convention, the options of a method whose values, or keys, name features.
NAMING_FEATURES = ("features", "feature", "given", "grid")

T = TypeVar("T")
_KIND_NAMES = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    type(None): "none",
    Sequence: "a list",
    Mapping: "a mapping",
}


def option(default: Any, help: str, **bounds: float) -> Any:
    """Declare an option. A number may be bounded by `at_least`, `at_most`, `above` and `below`."""
    return attrs.field(default=default, metadata={"help": help, "bounds": bounds})


@attrs.frozen
class NoOptions:
    """For a backend or a method with nothing to set."""


def build_options(cls: type[T], values: Mapping[str, Any], owner: str) -> T:
    """An instance of the options class, with every value checked and in its plain form."""
    fields = attrs.fields_dict(typing.cast(Any, cls))
    checked = {}
    for name, value in values.items():
        if name not in fields:
            raise unknown("option", name, fields, f"for {owner}")
        annotation = _annotations(typing.cast(Any, cls))[name]
        try:
            checked[name] = _conform(value, annotation)
        except TypeError:
            raise ExplainerError(
                f"Option {name} of {owner} must be {describe_type(annotation)}, not {value!r:.60}."
            ) from None
        _check_bounds(f"Option {name} of {owner}", checked[name], fields[name].metadata)
    for name, field in fields.items():
        if field.default is attrs.NOTHING and name not in checked:
            raise ExplainerError(f"{owner} needs the option {name}, which has no default.")
    return cls(**checked)


def option_values(options: Any) -> dict[str, Any]:
    return attrs.asdict(options, recurse=False)


def chosen_values(request: Any) -> dict[str, Any]:
    """What a request sets: nothing for a name, and for typed options all but their defaults."""
    if isinstance(request, str | type):
        return {}
    fields = attrs.fields_dict(type(request))
    return {k: v for k, v in option_values(request).items() if v is not fields[k].default}


def parse_option(cls: type, name: str, text: str) -> Any:
    """The first reading of command-line text that suits the option's type."""
    for reading in _readings(text):
        with suppress(TypeError):
            return _conform(reading, _annotations(cls)[name], numbers_as_text=False)
    return text


def describe_options(cls: type) -> list[tuple[str, str, str, str]]:
    """The name, type, default and help of each option, for listings and the docs."""
    return [
        (
            field.name,
            describe_type(_annotations(cls)[field.name]),
            json.dumps(field.default, default=lambda _: "").replace("null", "none"),
            field.metadata.get("help", ""),
        )
        for field in attrs.fields(typing.cast(Any, cls))
    ]


def describe_type(annotation: Any) -> str:
    return listing(dict.fromkeys(_type_words(annotation)), 20, "or")


def _type_words(annotation: Any) -> Iterator[str]:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        for argument in arguments:
            yield from _type_words(argument)
    elif origin is Literal:
        yield from map(json.dumps, arguments)
    else:
        yield _KIND_NAMES.get(origin or annotation) or f"a {(origin or annotation).__name__}"


@cache
def _annotations(cls: type) -> dict[str, Any]:
    return dict.fromkeys(attrs.fields_dict(cls), Any) | typing.get_type_hints(cls)


def _readings(text: str) -> Iterator[Any]:
    word = text.strip().lower()
    if word in ("none", "null", "true", "false"):
        yield {"true": True, "false": False}.get(word)
    with suppress(ValueError, RecursionError):
        yield json.loads(text)
    with suppress(ValueError, RecursionError):
        yield tomllib.loads(f"value = {text}")["value"]
    with suppress(ValueError):
        yield float(text)
    if "," in text:
        with suppress(ValueError, RecursionError):
            yield json.loads(f"[{text}]")
        yield [part.strip() for part in text.split(",")]
    yield text


def _conform(value: Any, annotation: Any, numbers_as_text: bool = True) -> Any:
    """The value as the annotated type, or TypeError if it is no such thing."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if getattr(value, "shape", None) == () and value.dtype.kind in "biufU":
        value = value.item()
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if is_number and isinstance(value, int) and annotation in (int, float) and abs(value) > 1e300:
        raise TypeError
    if annotation is Any:
        return value
    if origin in (typing.Union, types.UnionType):
        # 1.0 and 1 may mean different things, such as a share and a count.
        if type(value) in arguments and type(value) is float and not math.isnan(value):
            return value
        # A number is read as a column's name only where nothing else fits.
        for as_text in dict.fromkeys((False, numbers_as_text)):
            for argument in arguments:
                with suppress(TypeError):
                    return _conform(value, argument, as_text)
    elif origin is Literal:
        for choice in arguments:
            if str(choice).casefold() == str(value).casefold():
                return choice
    elif origin is Mapping and hasattr(value, "items"):
        return {str(key): _conform(item, arguments[1]) for key, item in value.items()}
    elif origin in (Sequence, list, tuple) and value is not None and not isinstance(value, Mapping):
        many = isinstance(value, Iterable) and not isinstance(value, str)
        items = value if many else [value]
        inner = arguments[0] if arguments else Any
        plain = [_conform(item, inner, numbers_as_text) for item in items]
        return plain if origin is list else tuple(plain)
    elif annotation is float and is_number and not math.isnan(value):
        return float(value)
    elif annotation is int:
        if is_number and float(value).is_integer():
            return int(value)
    elif annotation is str and is_number and numbers_as_text:
        return str(value)
    elif (origin is None and annotation is not float and isinstance(value, annotation)) or (
        origin not in (None, Mapping, Sequence) and isinstance(value, origin)
    ):
        return value
    raise TypeError


def _check_bounds(subject: str, value: Any, metadata: Mapping[str, Any]) -> None:
    if not isinstance(value, int | float):
        return
    # Libraries hold whole numbers in 32 or 64 bits, and add to them.
    widest = {"at_most": 2**32} if isinstance(value, int) else {}
    for kind, bound in [*metadata.get("bounds", {}).items(), *widest.items()]:
        holds = {
            "at_least": value >= bound,
            "at_most": value <= bound,
            "above": value > bound,
            "below": value < bound,
        }
        if not holds[kind]:
            raise ExplainerError(
                f"{subject} must be {kind.replace('_', ' ')} {bound:,}, not {value:,}."
            )
