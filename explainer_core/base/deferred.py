"""Things named by their address, which puts off an import until they are needed."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from explainer_core.base.errors import ExplainerError

#: A function, or its address as "package.module:name".
Deferred = Callable[..., Any] | str


def resolve(thing: Deferred) -> Any:
    try:
        return resolve_name(thing) if isinstance(thing, str) else thing
    except (ImportError, AttributeError) as error:
        raise ExplainerError(
            f"{thing} cannot be loaded ({error}). Mend or reinstall its plugin."
        ) from error
