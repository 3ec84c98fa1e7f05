"""Shows long jobs on standard error: bars on a terminal, and now and then a line in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from explainer_core.base.words import printable

_SECONDS_BETWEEN_LINES = 3.0


class ProgressBars:
    def __init__(self) -> None:
        console = Console(stderr=True)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            disable=not (console.is_terminal or console.is_jupyter),
        )
        self._last_line = time.monotonic()
        self._bars.start()

    def stop(self) -> None:
        if not self._bars.disable:
            self._bars.stop()

    @contextmanager
    def job(self, label: str, total: int | None) -> Iterator[Callable[[], None]]:
        task = self._bars.add_task(printable(label), total=total)

        def advance() -> None:
            self._bars.advance(task)
            self._log()

        self._log()
        try:
            yield advance
        finally:
            self._bars.remove_task(task)

    def _log(self) -> None:
        if self._bars.disable and time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            jobs = [
                f"{task.description} {task.percentage:.0f}%" if task.total else task.description
                for task in self._bars.tasks
            ]
            self._bars.console.print(
                " > ".join(jobs), markup=False, highlight=False, soft_wrap=True
            )
