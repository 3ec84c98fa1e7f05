"""Hands each `-o key=value` to the model or the method that it belongs to."""

from collections.abc import Sequence
from typing import Any

import attrs

from explainer_core.base.errors import ExplainerError, unknown
from explainer_core.base.words import listing
from explainer_core.plugin.fit_settings import FitSettings
from explainer_core.plugin.options import parse_option
from explainer_core.plugin.specs import Backend, CommonOptions, Method

Owner = Backend | Method


def assign(
    assignments: Sequence[str], backends: Sequence[Backend], methods: Sequence[Method]
) -> tuple[dict[str, dict[str, Any]], dict[str, dict[str, Any]]]:
    """The options of the backends and of the methods, each by name.

    A bare key goes to every backend that has it. With one method, that method goes first for a
    key that all backends take, such as `features`.
    """
    owners: list[Owner] = [*backends, *methods]
    values: list[dict[str, Any]] = [{} for _ in owners]
    # Keys that say whose they are come last, so that they override the bare ones.
    for assignment in sorted(assignments, key=lambda text: "." in text.partition("=")[0]):
        key, equals, text = assignment.partition("=")
        if not equals:
            raise ExplainerError(f"-o takes key=value, as in -o seed=1, not {assignment!r}.")
        whose, _, name = key.strip().replace("-", "_").rpartition(".")
        takers = _named(whose, name, owners) if whose else _takers(name, backends, methods)
        for owner, own in zip(owners, values, strict=True):
            if owner in takers:
                own[name] = parse_option(_declaring(owner, name) or _common(owner), name, text)
    named = [(owner.name, own) for owner, own in zip(owners, values, strict=True)]
    return dict(named[: len(backends)]), {n: own for n, own in named[len(backends) :] if own}


def _declaring(owner: Owner, name: str) -> type | None:
    return owner.options if name in attrs.fields_dict(owner.options) else None


def _keys(owner: Owner) -> list[str]:
    return [*attrs.fields_dict(owner.options), *attrs.fields_dict(_common(owner))]


def _common(owner: Owner) -> type:
    return FitSettings if isinstance(owner, Backend) else CommonOptions


def _named(whose: str, name: str, owners: list[Owner]) -> list[Owner]:
    takers = [owner for owner in owners if owner.name.replace("-", "_") == whose]
    if not takers:
        raise unknown("model or method", whose, dict.fromkeys(o.name for o in owners), "in -o")
    if name not in _keys(takers[0]):
        raise unknown("option", name, _keys(takers[0]), f"for {whose}")
    return takers[:1]


def _takers(name: str, backends: Sequence[Backend], methods: Sequence[Method]) -> list[Owner]:
    by_backends: list[Owner] = [backend for backend in backends if _declaring(backend, name)]
    by_methods: list[Owner] = [method for method in methods if _declaring(method, name)]
    is_lone_method = len(methods) == 1
    if name in attrs.fields_dict(FitSettings):
        return by_methods if is_lone_method and by_methods and name != "seed" else [*backends]
    if name in attrs.fields_dict(CommonOptions) and not by_backends:
        return [method for method in methods if is_lone_method or method.section]
    if by_backends and not (is_lone_method and by_methods):
        return by_backends
    if len(takers := by_backends + by_methods) > 1:
        choices = listing((f"{owner.name}.{name}" for owner in takers), 20, "or")
        raise ExplainerError(f"More than one thing has the option {name}. Write {choices}.")
    if not takers:
        owners: list[Owner] = [*backends, *methods]
        raise unknown(
            "option", name, dict.fromkeys(key for owner in owners for key in _keys(owner))
        )
    return takers
