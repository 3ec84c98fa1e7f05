"""How many features the chart that is being made may show, where its reader has said so."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_asked: ContextVar[int | None] = ContextVar("top", default=None)


def features_shown(default: int) -> int:
    """How many features to draw: the `top` given to `chart()` or `to_html()`, or the default."""
    return _asked.get() or default


@contextmanager
def showing(top: int | None) -> Iterator[None]:
    token = _asked.set(top)
    try:
        yield
    finally:
        _asked.reset(token)
