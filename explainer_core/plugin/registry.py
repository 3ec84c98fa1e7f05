"""Finds plugins and keeps their specs by name."""

import threading
import types
import warnings
from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import pluggy

from explainer_core.base.errors import ExplainerError, unknown
from explainer_core.base.words import listing
from explainer_core.models.capabilities import Capability
from explainer_core.plugin import hooks
from explainer_core.plugin.specs import Backend, Method, Wrapper

_HOOKS = {"explainer_backends": Backend, "explainer_wrappers": Wrapper, "explainer_methods": Method}


class Registry:
    """The installed plugins and any registered by hand. `installed=False` starts it empty."""

    def __init__(self, installed: bool = True) -> None:
        self.backends: dict[str, Backend] = {}
        self.wrappers: dict[str, Wrapper] = {}
        self.methods: dict[str, Method] = {}
        #: Why each plugin that could not be loaded failed, by its name.
        self.broken: dict[str, str] = {}
        self._owners: dict[tuple[type, str], str] = {}
        if installed:
            self._load_entry_points()

    def register(self, plugin: object, name: str | None = None) -> None:
        """Add a module or object with hooks, or one bare spec. A faulty plugin adds nothing."""
        bare = isinstance(plugin, Backend | Wrapper | Method)
        name = name or str(getattr(plugin, "name" if bare else "__name__", type(plugin).__name__))
        specs: list[Any] = [plugin] if bare else _specs_of(plugin, name)
        owners = dict(self._owners)
        for spec in specs:
            if (key := (type(spec), spec.name)) in owners:
                raise ExplainerError(
                    f"Plugin {name!r} repeats the {type(spec).__name__.lower()} {spec.name!r} of "
                    f"plugin {owners[key]!r}. Give it another name."
                )
            owners[key] = name
        self._owners = owners
        shelves: dict[type, Any] = {
            Backend: self.backends,
            Wrapper: self.wrappers,
            Method: self.methods,
        }
        for spec in specs:
            shelves[type(spec)][spec.name] = spec

    def backend(self, name: object) -> Backend:
        """The backend of this name, or the one that these typed options belong to."""
        backend: Backend = self._find("backend", self.backends, name)
        if missing := backend.missing_extras():
            raise ExplainerError(
                f"The {backend.name} backend needs a package that is not installed. "
                f"Install explainer-core with the extra {listing(missing)}."
            )
        return backend

    def method(self, name: object) -> Method:
        """The method of this name, or the one that these typed options belong to."""
        return self._find("method", self.methods, name)

    def default_backend(self) -> str:
        for spec in self.backends.values():
            if spec.default:
                return spec.name
        raise ExplainerError(f"Name a backend: {listing(self.backends, 20, 'or')}.")

    def providers(self, capability: Capability[Any]) -> list[str]:
        return [name for name, spec in self.backends.items() if capability in spec.provides]

    def _find(self, kind: str, shelf: dict[str, Any], name: object) -> Any:
        typed = name if isinstance(name, type) else type(name)
        for spec in shelf.values():
            if typed is spec.options or (isinstance(name, str) and name == spec.name):
                return spec
        error = unknown(kind, name, sorted(shelf))
        if self.broken:
            error.args = (f"{error} These plugins failed to load: {listing(self.broken)}.",)
        raise error

    def _load_entry_points(self) -> None:
        # Those of this distribution go first, so that a newcomer is the one blamed for a clash.
        is_ours = cache(lambda dist: dist is not None and dist.name == "explainer-core")
        found = sorted(
            entry_points(group=hooks.PROJECT),
            key=lambda point: (not is_ours(point.dist), point.name),
        )
        for point in found:
            try:
                self.register(point.load(), point.name)
            except (Exception, SystemExit) as error:
                self.broken[point.name] = f"{type(error).__name__}: {error}"


def _specs_of(plugin: object, name: str) -> list[Any]:
    # A manager for each plugin, so that one plugin's fault cannot be charged to the next.
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    try:
        manager.register(plugin() if isinstance(plugin, type) else plugin, name)
        manager.check_pending()
        groups: list[tuple[type, Iterable[Any]]] = [
            (kind, list(group))
            for hook, kind in _HOOKS.items()
            for group in getattr(manager.hook, hook)()
        ]
    except Exception as error:
        raise ExplainerError(f"Plugin {name!r} is faulty: {error}") from error
    if not groups:
        what = "Module" if isinstance(plugin, types.ModuleType) else "Plugin"
        raise ExplainerError(
            f"{what} {name!r} registers nothing. Give it one of the hooks "
            f"{listing(_HOOKS, last='or')}, marked with @hookimpl."
        )
    for kind, group in groups:
        if not all(isinstance(spec, kind) for spec in group):
            raise ExplainerError(f"Plugin {name!r} must return a list of {kind.__name__} specs.")
    return [spec for _, group in groups for spec in group]


_first_use = threading.RLock()


@cache
def _installed() -> Registry:
    registry = Registry()
    for name, reason in registry.broken.items():
        warnings.warn(f"Plugin {name!r} was not loaded. {reason}", stacklevel=1)
    return registry


def default_registry() -> Registry:
    with _first_use:
        return _installed()


def register(plugin: object, name: str | None = None) -> None:
    """Add a plugin to the default registry, as a notebook would."""
    default_registry().register(plugin, name)
