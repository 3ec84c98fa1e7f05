"""Recognises a library's objects without importing the library."""

import sys
from collections.abc import Callable
from functools import partial


def instance_of(*addresses: str) -> Callable[[object], bool]:
    """A test for instances of the classes at these addresses, each written "module:Class"."""
    return partial(_is_instance, addresses)


def _is_instance(addresses: tuple[str, ...], thing: object) -> bool:
    # An object cannot come from a module that was never imported.
    places = (address.split(":") for address in addresses)
    return any(
        isinstance(thing, getattr(sys.modules.get(module), name, ())) for module, name in places
    )
