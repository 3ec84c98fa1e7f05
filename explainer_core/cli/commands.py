"""The commands and their flags."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import attrs
import click

from explainer_core.base.errors import ExplainerError
from explainer_core.base.runner import settings
from explainer_core.base.words import printable, printable_lines
from explainer_core.cli.assignments import assign
from explainer_core.cli.flags import (
    FITTING,
    MODELS,
    PATH,
    READING,
    fit_settings,
    given,
    spelt,
    with_shared_flags,
)
from explainer_core.files.writing import as_csv, output_path
from explainer_core.plugin.registry import Registry, default_registry
from explainer_core.plugin.specs import Backend, Method
from explainer_core.reports.drafting import drawing_apart

SECTION_FAILED = 1
_TABLE = (
    "FILE is CSV, XLSX, Parquet, Feather, JSON Lines, Stata, SPSS or SAS, or - for standard input."
)
#: Takes the `-o` keys for saved models, which have the common settings and no others.
_FITTED = Backend(name="fitted", summary="", fit="")

_public = click.option(
    "--public", is_flag=True, help="Leave out whatever rests on fewer than five rows."
)


@click.group()
def app() -> None:
    """Find out what drives a column of a table."""


@app.command(epilog=f"{_TABLE} It may also be a TOML spec.")
@click.argument("file", type=PATH)
@click.option("--out", type=PATH, help="An .html or .json file. By default report.html.")
@click.option("--title", help="The report's title.")
@click.option(
    "--row", multiple=True, help="Write a page about one row: column=value, or a position from 0."
)
@_public
@click.option("--row-tables", is_flag=True, help="Offer row-level tables as CSV too.")
@with_shared_flags
def report(file: Path, **flags: Any) -> None:
    """Fit one or more models and write one self-contained report."""
    with settings(threads=flags["threads"]), drawing_apart(file):
        _report(file, flags)


def _report(file: Path, flags: dict[str, Any]) -> None:
    out, public = flags["out"], flags["public"]
    registry = default_registry()
    if file.suffix.lower() == ".toml":
        from explainer_core.reports.toml_spec import read_spec

        if misplaced := given(flags, MODELS, FITTING, READING):
            flag = spelt(next(iter(misplaced)))
            raise ExplainerError(f"With a spec, put {flag} in {file.name} instead.")
        plan, spec_out, spec_is_public = read_spec(file, registry, _saved(flags))
        plan = attrs.evolve(plan, test=flags["test"] or plan.test)
        out, public = out or spec_out, public or spec_is_public
    else:
        plan = _plan(file, flags, registry, list(registry.methods.values()))
    from explainer_core.reports.document import REPORT_ENDINGS

    if flags["row"]:
        from explainer_core.cli.row_flag import chosen_row

        plan = attrs.evolve(plan, row=chosen_row(flags["row"], public))
    out = output_path(out or "report.html", REPORT_ENDINGS, [file, plan.path])
    with _working(flags["threads"], flags["scheduler"]):
        document = plan.report(registry)
        document.title = flags["title"] or document.title
        document.save(out, public=public, row_tables=flags["row_tables"])
    models = [made for result in document.results for made in result.provenance.get("models", ())]
    _tell(*dict.fromkeys(note for made in models for note in made["notes"]))
    _tell(*(f"Failed: {failure.title}. {failure.reason}" for failure in document.failures))
    _tell(f"Wrote {out}")
    if document.failures:
        sys.exit(SECTION_FAILED)


@app.command(epilog=f"{_TABLE} METHOD is one that `explainer plugins` lists.")
@click.argument("file", type=PATH)
@click.argument("method")
@click.option("--out", type=PATH, help="A .csv, .json, .html, .svg or .png file.")
@click.option("--refits", default=0, help="Add sampling intervals from this many refits.")
@_public
@with_shared_flags
def explain(
    file: Path, method: str, out: Path | None, refits: int, public: bool, **flags: Any
) -> None:
    """Fit a model and run one method. Without --out, print its table."""
    registry = default_registry()
    plan = _plan(file, flags, registry, [registry.method(method)])
    from explainer_core.reports.plan import Request
    from explainer_core.results.saving import RESULT_WRITERS

    request = Request(method, plan.options.get(method, {}), refits=refits)
    out = out and output_path(out, RESULT_WRITERS, [file])
    with _working(flags["threads"], flags["scheduler"]):
        result = attrs.evolve(plan, parts=[request], options={}).result(registry)
    result = result.public() if public else result
    interval = result.interval
    _tell(result.summary(), interval and f"Intervals: {interval}", *result.notes)
    if out is not None:
        _tell(f"Wrote {result.save(out)}")
    elif result.table.columns.empty and public:
        raise ExplainerError(
            f"The table of {method} holds single rows, which --public leaves out. "
            "Write the rest with --out, to an .html or .json file."
        )
    elif sys.stdout.isatty():
        print(printable_lines(result.table.to_string(index=False, na_rep="", max_rows=500)))
    else:
        sys.stdout.buffer.write(as_csv(result.table).encode(errors="replace"))


@app.command()
@click.argument("name", required=False)
def plugins(name: str | None) -> None:
    """List the backends and methods, or show one's options."""
    from explainer_core.cli import listing

    if name is None:
        listing.show_all(Registry())
    else:
        listing.show_one(Registry(), name)


def _plan(file: Path, flags: dict[str, Any], registry: Registry, methods: list[Method]) -> Any:
    names = flags["model"] or ([] if flags["fitted"] else [registry.default_backend()])
    backends = [registry.backend(name) for name in names]
    owners = [*backends, _FITTED] if flags["fitted"] else backends
    of_models, of_methods = assign(flags["option"] or [], owners, methods)
    from explainer_core.reports.plan import Plan

    common = fit_settings(flags)
    return Plan(
        path=file,
        test=flags["test"],
        reading=given(flags, READING),
        models=[
            *((saved, common | of_models[_FITTED.name]) for saved in _saved(flags)),
            *((backend.name, common | of_models[backend.name]) for backend in backends),
        ],
        options=of_methods,
    )


def _saved(flags: dict[str, Any]) -> list[Any]:
    from explainer_core.reports.saved_fits import Saved

    return [Saved(path.expanduser(), bool(flags["allow_pickle"])) for path in flags["fitted"] or ()]


@contextmanager
def _working(threads: int | None, scheduler: str | None) -> Iterator[None]:
    from explainer_core.cli.warming import watching_compiles

    with ExitStack() as stack:
        client = None if scheduler is None else stack.enter_context(_connected(scheduler))
        stack.enter_context(settings(threads=threads, client=client, progress=True))
        stack.enter_context(watching_compiles())
        yield


def _connected(address: str) -> Any:
    try:
        from distributed import Client

        return Client(address, timeout=10)
    except ImportError:
        raise ExplainerError(
            "--scheduler needs Dask. Install the extra explainer-core[dask]."
        ) from None
    except (OSError, ValueError) as error:
        raise ExplainerError(
            f"No Dask scheduler answers at {address} ({error}). Start one, or check the address."
        ) from None


def _tell(*lines: str | None) -> None:
    for line in filter(None, lines):
        print(printable(line), file=sys.stderr)
