"""Has a second process draw a report's charts while the first computes.

Loading Altair and building charts is plain Python, which no thread could overlap. Whatever the
other process cannot draw is drawn here as usual, and so fails here with its own reason.
"""

import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import Any

import attrs

from explainer_core.base.runner import thread_count
from explainer_core.base.startup import quicken_imports

#: Past this many bytes, the second process's memory matters more than the half second it saves.
_LARGE_FILE = 100_000_000
_drafter: ContextVar[_Drafter | None] = ContextVar("drafter", default=None)


class _Drafter:
    """Answers come in the order of the requests. A thread for each way keeps both pipes flowing."""

    def __init__(self) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        )
        self._sender, self._receiver = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def ask(self, request: Any) -> Callable[[], Any]:
        self._sender.submit(_send, self._process.stdin, pickle.dumps(request))
        return self._receiver.submit(self._answer).result

    def _answer(self) -> Any:
        try:
            return pickle.load(self._process.stdout)
        except Exception:
            # Read on, and one result might get the answer that is meant for another.
            self._process.stdout.close()
            raise

    def stop(self) -> None:
        self._process.kill()
        self._sender.shutdown()
        self._receiver.shutdown()
        with suppress(OSError), self._process:
            pass


@contextmanager
def drawing_apart(table: Path) -> Iterator[None]:
    """Within the block, `start_drawing` uses a second process, if there is a core for it."""
    drafter = None
    with suppress(OSError):
        is_large = table.is_file() and table.stat().st_size > _LARGE_FILE
        # Whoever has loaded Altair may have set its theme, which another process would not know.
        if thread_count() > 1 and not is_large and "altair" not in sys.modules:
            drafter = _Drafter()
    token = _drafter.set(drafter)
    try:
        yield
    finally:
        _drafter.reset(token)
        if drafter is not None:
            drafter.stop()


def start_drawing(result: Any) -> Callable[[], Any]:
    """A function that waits for the result, which then has its drawings if they could be made."""
    drafter, answer = _drafter.get(), None
    if drafter is not None and "altair" not in sys.modules and isinstance(result.draw, str):
        with suppress(Exception):
            answer = drafter.ask(attrs.evolve(result, publish=None, retell=None))

    def finished() -> Any:
        with suppress(Exception):
            if answer is not None and (drawings := answer()) is not None:
                return attrs.evolve(result, draw=drawings)
        return result

    return finished


def _send(stream: Any, message: Any) -> None:
    pickle.dump(message, stream)
    stream.flush()


def _drawings(request: bytes) -> tuple[Any, ...] | None:
    """None after an error or a warning, which the first process must raise for anyone to see."""
    with suppress(Exception), warnings.catch_warnings(record=True) as caught:
        drawings = tuple(pickle.loads(request).drawings())
        return None if caught else drawings
    return None


def _serve() -> None:
    quicken_imports()
    # Anything that a plugin prints must stay out of the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # Most of what charts import is loaded while the model is still being fitted.
    for module in ("charts.curves", "charts.scatter", "models.model", "results.explanation"):
        import_module(f"explainer_core.{module}")
    # On a first run this takes seconds, and leaves the script in the cache for the first process.
    import_module("explainer_core.pages.runtime").runtime_script()
    with suppress(EOFError):
        while True:
            _send(answers, _drawings(pickle.load(sys.stdin.buffer)))


if __name__ == "__main__":
    _serve()
