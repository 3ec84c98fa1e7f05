"""The one task runner: the same tasks go to threads or to a Dask cluster."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

import attrs

from explainer_core.base.ambient import as_here
from explainer_core.base.errors import ExplainerError


@attrs.frozen
class Settings:
    threads: int | None = None
    client: Any = None
    #: The `ProgressBars` that show the running jobs.
    progress: Any = None
    #: In a worker thread, set once the job that it serves has been given up.
    abandoned: threading.Event | None = None


_settings: ContextVar[Settings] = ContextVar("settings", default=Settings())  # noqa: B039


@contextmanager
def settings(
    *, threads: int | None = None, client: Any = None, progress: bool | None = None
) -> Iterator[None]:
    """Within the block, use this many threads or this Dask client, and show progress or not."""
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise ExplainerError(f"threads must be a whole number of at least 1, not {threads!r}.")
    if client is not None and not hasattr(client, "submit"):
        raise ExplainerError(f"client must be a distributed.Client, not {client!r}.")
    outer = _settings.get()
    bars = None if progress is False else outer.progress
    if starts_bars := bool(progress) and bars is None:
        from explainer_core.base.progress import ProgressBars

        bars = ProgressBars()
    token = _settings.set(
        Settings(threads or outer.threads, client or outer.client, bars, outer.abandoned)
    )
    try:
        yield
    finally:
        _settings.reset(token)
        if starts_bars and bars is not None:
            bars.stop()


def thread_count() -> int:
    """The threads to use: the setting, else EXPLAINER_THREADS, else the cores available."""
    if chosen := _settings.get().threads:
        return chosen
    if text := os.environ.get("EXPLAINER_THREADS"):
        if not text.isdecimal() or int(text) < 1:
            raise ExplainerError(f"EXPLAINER_THREADS must be at least 1, not {text!r}.")
        return int(text)
    return _cores()


def current_client() -> Any:
    """The Dask client in force, or None."""
    return _settings.get().client


def chunks(count: int, size: int) -> list[slice]:
    """Fixed pieces of a range. They never depend on the thread count, so neither do the sums."""
    size = max(1, size)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


@contextmanager
def progress_of(label: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Show a job while the block runs. The function that it gives marks one step done."""
    bars = _settings.get().progress
    if bars is None or not label:
        yield lambda: None
    else:
        with bars.job(label, total) as advance:
            yield advance


def run_tasks[Item, Outcome](
    job: Callable[[Item], Outcome],
    items: Iterable[Item],
    label: str = "",
) -> Iterator[Outcome]:
    """Yield `job(item)` for each item, in order.

    The job, with all that it holds, travels to each worker once. Only a few results wait in
    memory, so add them up as they come. Keep a task under about half a second: that is how long
    Ctrl-C waits. Tasks that start tasks run them in place.
    """
    items = list(items)
    client, threads = current_client(), min(thread_count(), len(items))
    if client is not None and len(items) > 1:
        from explainer_core.base.cluster import on_cluster

        outcomes = on_cluster(client, job, items)
    elif threads > 1:
        outcomes = _on_threads(threads, job, items)
    else:
        outcomes = map(job, items)
    with progress_of(label, len(items)) as advance:
        for outcome in outcomes:
            if (abandoned := _settings.get().abandoned) and abandoned.is_set():
                raise CancelledError
            advance()
            yield outcome


def run_alone[Outcome](
    function: Callable[..., Outcome], *arguments: Any, abandoned: threading.Event | None = None
) -> Outcome:
    """Run one task on a worker, which must not fan out again."""
    token = _settings.set(Settings(threads=1, abandoned=abandoned))
    try:
        return function(*arguments)
    finally:
        _settings.reset(token)


def in_order[Item](submit: Callable[[Item], Any], items: list[Item], ahead: int) -> Iterator[Any]:
    """The results of submitted tasks in their order, with no more than `ahead` under way."""
    waiting: deque[Future[Any]] = deque()
    try:
        for item in items:
            waiting.append(submit(item))
            if len(waiting) >= ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


def _on_threads[Item, Outcome](
    threads: int, job: Callable[[Item], Outcome], items: list[Item]
) -> Iterator[Outcome]:
    # A pool for each call: a lasting one would be dead in a forked child.
    pool = ThreadPoolExecutor(threads, thread_name_prefix="explainer")
    abandoned = threading.Event()
    run = as_here(partial(run_alone, job, abandoned=abandoned))

    try:
        yield from in_order(partial(pool.submit, run), items, 3 * threads)
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)


@cache
def _cores() -> int:
    """Within any quota of a container."""
    from joblib import cpu_count

    return cpu_count()


class SentOnce:
    """Marks a large thing that never changes, so one copy on a cluster serves every job."""

    __slots__ = ()
