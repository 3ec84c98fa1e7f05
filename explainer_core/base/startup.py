"""Settings for a process that is wholly ours, made before it loads the libraries."""

import atexit
import gc
import os
import sys


def quicken_imports() -> None:
    # Loading the libraries makes millions of lasting objects. Searching them for cycles again and
    # again, and once more on the way out, would cost over a second.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    # Where JupyterLab is installed, Altair's validator would spend two seconds loading this, to
    # check a kind of address that no chart has.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    # Each OpenBLAS that is loaded would keep the other cores spinning for a tenth of a second.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
