"""Sentences that know what they are about. Each is a `str`, and prints and compares as one."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from explainer_core.base.words import texts

#: The code of a note on rows, columns or terms that a fit did without.
LEFT_OUT = "left_out"
#: The code of a note that quotes cells of the table, which a public page leaves out.
QUOTES_CELLS = "quotes_cells"
#: The code of a model's note that must open a report.
CAUTION = "caution"

ClaimKind = Literal["skill", "driver", "effect", "interaction", "caution", "note"]


class _Statement(str):
    def reworded(self, text: str | None = None, **changes: Any) -> Self:
        """A copy with other words, or other fields."""
        return type(self)(self if text is None else text, **vars(self) | changes)

    @classmethod
    def several(cls, given: Iterable[str]) -> tuple[Self, ...]:
        """One text or many, with plain ones given the default fields."""
        return tuple(text if isinstance(text, cls) else cls(text) for text in texts(given))


class Note(_Statement):
    """A remark on how a model or a result was made, with a code by which programs know it."""

    code: str
    #: Whether it concerns the whole model, so that a report says it only once.
    of_model: bool
    features: tuple[str, ...]

    def __new__(
        cls, text: str, code: str = "", of_model: bool = False, features: Iterable[str] = ()
    ) -> Self:
        note = super().__new__(cls, text)
        note.code, note.of_model, note.features = code, of_model, tuple(map(str, features))
        return note


def left_out(what: str) -> Note:
    """The note that a fit did without some rows, columns or terms."""
    return Note(f"Left out {what}.", LEFT_OUT)


class Claim(_Statement):
    """A sentence of a result: its kind, the features that it is about, and its evidence."""

    kind: ClaimKind
    features: tuple[str, ...]
    #: The rows that bear it out, such as "out-of-bag". None where it only describes the model.
    evidence: str | None
    #: In a comparison, the label of the one model that it is about.
    model: str | None

    def __new__(
        cls,
        text: str,
        kind: ClaimKind = "note",
        features: Iterable[str] = (),
        evidence: str | None = None,
        model: str | None = None,
    ) -> Self:
        claim = super().__new__(cls, text)
        claim.kind, claim.features = kind, tuple(map(str, features))
        claim.evidence, claim.model = evidence and str(evidence), model
        return claim
