"""`explainer plugins`: what is installed, and each one's options."""

import attrs
from rich.console import Console
from rich.table import Table

from explainer_core.base.errors import unknown
from explainer_core.base.words import listing
from explainer_core.plugin.fit_settings import FitSettings
from explainer_core.plugin.options import describe_options
from explainer_core.plugin.registry import Registry
from explainer_core.plugin.specs import FUNCTION, Backend, Method, Wrapper


def show_all(registry: Registry) -> None:
    _table("Backends", [(name, _about(spec)) for name, spec in registry.backends.items()])
    _table("Methods", [(name, _about(spec)) for name, spec in sorted(registry.methods.items())])
    _table("ex.wrap takes", [(name, spec.summary) for name, spec in _wrappers(registry).items()])
    if registry.broken:
        _table("Plugins that failed to load", list(registry.broken.items()))


def show_one(registry: Registry, name: str) -> None:
    shelves = (registry.backends, registry.methods, _wrappers(registry))
    specs: list[Backend | Method | Wrapper] = [shelf[name] for shelf in shelves if name in shelf]
    if name in registry.broken:
        _table("Failed to load", [(name, registry.broken[name])])
    elif not specs:
        raise unknown(
            "backend or method", name, sorted({key for shelf in shelves for key in shelf})
        )
    for spec in specs:
        if isinstance(spec, Wrapper):
            _table("ex.wrap takes", [(name, spec.summary)])
            continue
        facts = [(name, _about(spec)), ("tasks", listing(spec.tasks))]
        if isinstance(spec, Backend):
            facts.append(("gives", listing((c.name for c in spec.provides), 20) or "predictions"))
            facts.append(("also takes", ", ".join(attrs.fields_dict(FitSettings))))
        _table(type(spec).__name__, facts)
        options = describe_options(spec.options)
        if options:
            _table(
                "Options",
                [(f"{n}={default}", f"{text} ({kind})") for n, kind, default, text in options],
            )


def _about(spec: Backend | Method) -> str:
    if isinstance(spec, Method):
        needs = listing(capability.name for capability in spec.needs)
        return spec.summary + (f" Needs {needs}." if needs else "")
    extras = listing(f"explainer-core[{extra}]" for extra in spec.missing_extras())
    return spec.summary + (f" Not installed: it needs the extra {extras}." if extras else "")


def _table(title: str, rows: list[tuple[str, str]]) -> None:
    table = Table(box=None, show_header=False)
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(title, style="underline")
    console.print(table)
    console.print()


def _wrappers(registry: Registry) -> dict[str, Wrapper]:
    return {**registry.wrappers, FUNCTION.name: FUNCTION}
