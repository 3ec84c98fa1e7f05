"""The `explainer` command. Help and listings import no heavy library."""

import io
import os
import sys
import traceback
import warnings

from explainer_core.base.errors import ExplainerError
from explainer_core.base.startup import quicken_imports
from explainer_core.base.words import printable

MISTAKE, FAULT, INTERRUPTED = 2, 3, 130


def main() -> None:
    quicken_imports()
    import click

    from explainer_core.cli.commands import app

    warnings.formatwarning = lambda message, *_where: f"Warning: {printable(str(message))}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        try:
            app.main(prog_name="explainer", standalone_mode=False)
        finally:
            sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        sys.exit(MISTAKE)
    except click.Abort, KeyboardInterrupt:
        # A plain exit would wait for the worker threads. Drafts are already cleared away.
        print("Stopped.", file=sys.stderr, flush=True)
        os._exit(INTERRUPTED)
    except ExplainerError as error:
        _fail(MISTAKE, str(error))
    except OSError as error:
        # What could not be written must not be tried again on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        _fail(MISTAKE, f"Cannot write {error.filename or 'the output'}: {error.strerror or error}.")
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{os.path.basename(place.filename)}, line {place.lineno}"
        _fail(FAULT, f"Explainer or a plugin failed unexpectedly in {where}. {error!r:.300}")
    sys.exit(0)


def _fail(status: int, message: str) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
