"""The commands and their flags."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

import attrs
import typer

from explainer_core.cli.assignments import assign
from explainer_core.errors import ExplainerError
from explainer_core.files.writing import as_csv, output_path
from explainer_core.parallel.runner import settings
from explainer_core.plugin import Method
from explainer_core.plugin.registry import Registry, default_registry

SECTION_FAILED = 1

app = typer.Typer(
    help="Find out what drives a column of a table.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _flag(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


Target = Annotated[str | None, _flag("The column to explain.", metavar="COLUMN")]
Models = Annotated[
    list[str] | None, _flag("A backend; repeat it to compare several.", "--model", metavar="NAME")
]
Options = Annotated[
    list[str] | None,
    _flag(
        "An option of a model or a method. gam.criterion=reml says whose.",
        "-o",
        "--option",
        metavar="KEY=VALUE",
    ),
]
Exclude = Annotated[list[str] | None, _flag("A column to leave out.", metavar="COLUMN")]
Weights = Annotated[str | None, _flag("A column of case weights.", metavar="COLUMN")]
TaskName = Annotated[str | None, _flag("regression, binary or multiclass. By default inferred.")]
Positive = Annotated[str | None, _flag("The positive class.", metavar="CLASS")]
Seed = Annotated[int | None, _flag("Seeds the fits and the methods. By default 0.")]
Public = Annotated[bool, _flag("Leave out whatever shows single rows of the data.", "--public")]
Threads = Annotated[int | None, _flag("Threads to use. By default one for each core.")]
Scheduler = Annotated[str | None, _flag("Send the work to this Dask scheduler.", metavar="ADDRESS")]
Sep = Annotated[str | None, _flag("The file's separator, where it is not plain.")]
Decimal = Annotated[str | None, _flag("The file's decimal mark.")]
Thousands = Annotated[str | None, _flag("The file's thousands separator.")]
Encoding = Annotated[str | None, _flag("The file's encoding. By default UTF-8.")]
Sheet = Annotated[str | None, _flag("The sheet of a workbook.")]

_FIT_FLAGS = ("target", "exclude", "weights", "task", "positive", "seed")
_READING_FLAGS = ("sep", "decimal", "thousands", "encoding", "sheet")


@app.command()
def report(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A CSV, TSV, XLSX or Parquet file, or a TOML spec.")],
    target: Target = None,
    model: Models = None,
    option: Options = None,
    out: Annotated[Path | None, _flag("An .html or .json file. By default report.html.")] = None,
    title: Annotated[str | None, _flag("The report's title.")] = None,
    public: Public = False,
    row_tables: Annotated[
        bool, _flag("Offer row-level tables as CSV too.", "--row-tables")
    ] = False,
    exclude: Exclude = None,
    weights: Weights = None,
    task: TaskName = None,
    positive: Positive = None,
    seed: Seed = None,
    sep: Sep = None,
    decimal: Decimal = None,
    thousands: Thousands = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit one or more models and write one self-contained report."""
    registry, flags = default_registry(), context.params
    if file.suffix.lower() == ".toml":
        from explainer_core.reports.toml_spec import read_spec

        if given := _given(flags, ("model", "option", *_FIT_FLAGS, *_READING_FLAGS)):
            raise ExplainerError(f"With a spec, put --{next(iter(given))} in {file.name} instead.")
        recipe, spec_out, spec_is_public = read_spec(file, registry)
        out, public = out or spec_out, public or spec_is_public
    else:
        recipe = _recipe(file, flags, registry, list(registry.methods.values()))
    from explainer_core.reports.saving import REPORT_ENDINGS

    out = output_path(out or "report.html", REPORT_ENDINGS, [file, recipe.path])
    with _working(threads, scheduler):
        document = recipe.report(registry)
        document.title = title or document.title
        document.save(out, public=public, row_tables=row_tables)
    models = [made for result in document.results for made in result.provenance.get("models", ())]
    _tell(*dict.fromkeys(note for made in models for note in made["notes"]))
    _tell(*(f"Failed: {failure.title}. {failure.reason}" for failure in document.failures))
    _tell(f"Wrote {out}")
    if document.failures:
        raise typer.Exit(SECTION_FAILED)


@app.command()
def explain(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A CSV, TSV, XLSX or Parquet file.")],
    method: Annotated[str, typer.Argument(help="A method, as `explainer plugins` lists them.")],
    target: Target = None,
    model: Models = None,
    option: Options = None,
    out: Annotated[Path | None, _flag("A .csv, .json, .html, .svg or .png file.")] = None,
    refits: Annotated[int, _flag("Add sampling intervals from this many refits.")] = 0,
    public: Public = False,
    exclude: Exclude = None,
    weights: Weights = None,
    task: TaskName = None,
    positive: Positive = None,
    seed: Seed = None,
    sep: Sep = None,
    decimal: Decimal = None,
    thousands: Thousands = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit a model and run one method. Without --out, print its table."""
    registry = default_registry()
    recipe = _recipe(file, context.params, registry, [registry.method(method)])
    from explainer_core.reports.recipe import Request
    from explainer_core.reports.saving import RESULT_WRITERS

    request = Request(method, recipe.options.get(method, {}), refits=refits)
    out = out and output_path(out, RESULT_WRITERS, [file])
    with _working(threads, scheduler):
        result = attrs.evolve(recipe, parts=[request], options={}).result(registry)
    result = result.public() if public else result
    interval = result.details.get("interval")
    _tell(result.summary(), interval and f"Intervals: {interval}", *result.notes)
    if out is not None:
        _tell(f"Wrote {result.save(out)}")
    elif sys.stdout.isatty():
        print(result.table.to_string(index=False, na_rep="", max_rows=500))
    else:
        sys.stdout.buffer.write(as_csv(result.table).encode(errors="replace"))


@app.command()
def plugins(
    name: Annotated[str | None, typer.Argument(help="A backend or a method to describe.")] = None,
) -> None:
    """List the backends and methods, or show one's options."""
    from explainer_core.cli import listing

    if name is None:
        listing.show_all(Registry())
    else:
        listing.show_one(Registry(), name)


def _given(flags: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: flags[name] for name in names if flags[name] not in (None, (), [])}


def _recipe(file: Path, flags: dict[str, Any], registry: Registry, methods: list[Method]) -> Any:
    backends = [registry.backend(name) for name in flags["model"] or [registry.default_backend()]]
    of_models, of_methods = assign(flags["option"] or [], backends, methods)
    from explainer_core.reports.recipe import Recipe

    common = _given(flags, _FIT_FLAGS)
    return Recipe(
        path=file,
        reading=_given(flags, _READING_FLAGS),
        models=[(backend.name, common | of_models[backend.name]) for backend in backends],
        options=of_methods,
    )


@contextmanager
def _working(threads: int | None, scheduler: str | None) -> Iterator[None]:
    with ExitStack() as stack:
        client = None if scheduler is None else stack.enter_context(_connected(scheduler))
        stack.enter_context(settings(threads=threads, client=client, progress=True))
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
        print(line, file=sys.stderr)
