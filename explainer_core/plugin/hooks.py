"""The pluggy hooks. All that they do is hand over specs."""

from collections.abc import Iterable

import pluggy

from explainer_core.plugin.specs import Backend, Method, Wrapper

PROJECT = "explainer"
hookspec = pluggy.HookspecMarker(PROJECT)
#: Marks a function as one of the three hooks.
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def explainer_backends() -> Iterable[Backend]:
    """Return the kinds of model that `ex.fit` can fit by name."""
    return ()


@hookspec
def explainer_wrappers() -> Iterable[Wrapper]:
    """Return the kinds of fitted object that `ex.wrap` can take."""
    return ()


@hookspec
def explainer_methods() -> Iterable[Method]:
    """Return the methods that `ex.explain` can run by name."""
    return ()
