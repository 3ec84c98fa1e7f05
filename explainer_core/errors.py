"""The errors that a user can cause."""

from collections.abc import Iterable
from difflib import get_close_matches

from explainer_core.words import listing


class ExplainerError(Exception):
    """A mistake in the input. The message names the thing, the reason and the way forward."""


class NotApplicable(ExplainerError):
    """A sound request that this model cannot serve. The standard report passes over these."""


def unknown(kind: str, name: object, choices: Iterable[object], where: str = "") -> ExplainerError:
    """The error for a name that is not among the choices, with the nearest one suggested."""
    known = [str(choice) for choice in choices]
    folded = {choice.casefold(): choice for choice in known}
    close = get_close_matches(str(name).casefold(), folded, n=1)
    hint = f" Did you mean {folded[close[0]]!r}?" if close else ""
    offer = f" Choose from {listing(known, 30, 'or')}." if known else " There are none."
    return ExplainerError(f"Unknown {kind} {name!r}{where and ' ' + where}.{hint}{offer}")
