"""Options: one frozen attrs class, whose annotations check keywords, `-o` text and TOML alike."""

import json
import numbers
import operator
import tomllib
import types
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, reduce
from typing import Any, Literal

import attrs

from explainer_core.base.deferred import resolve
from explainer_core.base.errors import ExplainerError, unknown
from explainer_core.base.roles import Role
from explainer_core.base.words import listing
from explainer_core.plugin.coercion import conform

_HOLDS = {
    "at_least": operator.ge,
    "at_most": operator.le,
    "above": operator.gt,
    "below": operator.lt,
}
_KIND_NAMES = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    type(None): "none",
    Sequence: "a list",
    Mapping: "a mapping",
    Callable: "a function",
    Any: "any value",
}


def option(default: Any, help: str, *, choices: str | None = None, **bounds: float) -> Any:
    """Declare an option. A number may be bounded by `at_least`, `at_most`, `above` and `below`.

    `choices` is the address of the names that it may take, or of a function that lists them.
    """
    return attrs.field(
        default=default, metadata={"help": help, "bounds": bounds, "choices": choices}
    )


def with_role(cls: type, *roles: Role) -> list[str]:
    """The options whose types declare any of these roles."""

    def declares(annotation: Any) -> bool:
        parts = typing.get_args(annotation)
        return any(part in roles if isinstance(part, Role) else declares(part) for part in parts)

    hints = typing.get_type_hints(cls, include_extras=True)
    return [name for name in attrs.fields_dict(cls) if declares(hints.get(name))]


def checked_seed(seed: Any) -> int | None:
    if seed is not None and not (isinstance(seed, numbers.Integral) and 0 <= int(seed) < 2**32):
        raise ExplainerError(f"seed must be a whole number from 0 to 2**32 - 1, not {seed!r}.")
    return None if seed is None else int(seed)


def _type_of(cls: type, name: str) -> Any:
    field = attrs.fields_dict(cls)[name]
    if not (address := field.metadata.get("choices")):
        return _annotations(cls)[name]
    names = resolve(address)
    choices: Any = Literal[tuple(names() if callable(names) else names)]
    kinds = typing.get_args(_annotations(cls)[name])
    # Any other kind that it is declared with, such as a function, stays allowed.
    return reduce(operator.or_, [kind for kind in kinds if kind is not str], choices)


def _check_bounds(subject: str, value: Any, metadata: Mapping[str, Any]) -> None:
    if not isinstance(value, int | float):
        return
    # Libraries hold whole numbers in 32 or 64 bits, and add to them.
    widest = {"at_most": 2**32} if isinstance(value, int) else {}
    for kind, bound in [*metadata.get("bounds", {}).items(), *widest.items()]:
        if not _HOLDS[kind](value, bound):
            raise ExplainerError(
                f"{subject} must be {kind.replace('_', ' ')} {bound:,}, not {value:,}."
            )


@attrs.frozen
class NoOptions:
    """For a backend or a method with nothing to set."""


def build_options[T](cls: type[T], values: Mapping[str, Any], owner: str) -> T:
    """An instance of the options class, with every value checked and in its plain form."""
    fields = attrs.fields_dict(typing.cast(Any, cls))
    checked = {}
    for name, value in values.items():
        if name not in fields:
            raise unknown("option", name, fields, f"for {owner}")
        annotation = _type_of(cls, name)
        try:
            checked[name] = conform(value, annotation)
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
            return conform(reading, _type_of(cls, name), numbers_as_text=False)
    return text


def describe_options(cls: type) -> list[tuple[str, str, str, str]]:
    """The name, type, default and help of each option, for listings and the docs."""
    return [
        (
            field.name,
            describe_type(_type_of(cls, field.name)),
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
