"""The `explainer` command. Help and listings import no heavy library."""

import atexit
import gc
import os
import sys
import warnings

from explainer_core.errors import ExplainerError

MISTAKE, INTERRUPTED = 2, 130


def main() -> None:
    from explainer_core.cli.commands import app

    # Loading the libraries makes millions of lasting objects. Searching them for cycles again and
    # again, and once more on the way out, would cost over a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_where: f"Warning: {message}\n"
    try:
        app(prog_name="explainer")
    except ExplainerError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(MISTAKE)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            # A plain exit would wait for the worker threads. Drafts are already cleared away.
            print("Stopped.", file=sys.stderr, flush=True)
            os._exit(INTERRUPTED)
        raise
