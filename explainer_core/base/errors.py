"""The errors that a user can cause."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from explainer_core.base.words import listing, printable


class ExplainerError(Exception):
    """A mistake in the input. The message names the thing, the reason and the way forward."""

    def __str__(self) -> str:
        # It quotes users' text, and ends up in terminals.
        return printable(super().__str__())


class NotApplicable(ExplainerError):
    """A sound request that this model cannot serve. The standard report passes over these."""


def unknown(kind: str, name: object, choices: Iterable[object], where: str = "") -> ExplainerError:
    """The error for a name that is not among the choices, with the nearest one suggested."""
    known = [str(choice) for choice in choices]
    folded = {choice.casefold(): choice for choice in known}
    close = get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.65)
    hint = f" Did you mean {folded[close[0]]!r}?" if close else ""
    offer = f" Choose from {listing(known, 30, 'or')}." if known else " There are none."
    subject = f"{kind} {name!r} {where}" if where else f"{kind} {name!r}"
    return ExplainerError(f"Unknown {subject}.{hint}{offer}")


class BadCell(ExplainerError):
    """Its arguments are the text before a row's number, that number, and the text after it."""

    def after(self, n_rows: int) -> BadCell:
        """The same mistake in a table that has this many more rows in front."""
        lead, row, rest = self.args
        return BadCell(lead, row + n_rows, rest)

    def __str__(self) -> str:
        return printable("{} row {}{}".format(*self.args))


@contextmanager
def within_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise ExplainerError(
            "These options together need more memory than there is. Ask for less, or use fewer "
            "rows."
        ) from None


def in_brief(error: Exception) -> str:
    """Another library's error, short enough to quote in one of ours."""
    first_line = str(error).strip().split("\n")[0]
    return f"{type(error).__name__}: {first_line[:300]}"
