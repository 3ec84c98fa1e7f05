"""HTML that templates take as it is, and that behaves as plain text in Python."""

from typing import Any

from markupsafe import Markup


class Html(Markup):
    """Unlike `Markup`, it never escapes what it is joined to.

    Joined to other markup it stays safe. Joined to plain text it becomes plain text, which a
    template will escape.
    """

    __slots__ = ()

    def __add__(self, other: Any) -> Any:
        return (
            _kind_of([other])(str.__add__(self, other))
            if isinstance(other, str)
            else NotImplemented
        )

    def __radd__(self, other: Any) -> Any:
        return (
            _kind_of([other])(str.__add__(other, self))
            if isinstance(other, str)
            else NotImplemented
        )

    def replace(self, old: str, new: str, count: Any = -1, /) -> Any:
        return _kind_of([new])(str.replace(self, old, new, count))

    def join(self, parts: Any, /) -> Any:
        parts = list(parts)
        return _kind_of(parts)(str.join(self, parts))


def _kind_of(others: list[str]) -> type[str]:
    is_safe = all(hasattr(other, "__html__") or not other.strip() for other in others)
    return Html if is_safe else str
