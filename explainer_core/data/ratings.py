"""Tells when a target looks like an ordered rating, for which there is no task."""

import numpy as np

from explainer_core.base.statements import Note
from explainer_core.data.rows import Rows

#: The code of the note.
RATING = "rating"
_TOP = 10
_SCALES = (
    "none|low|medium|moderate|middle|mid|high",
    "poor|bad|fair|average|good|great|excellent",
    "disagree|neutral|agree",
    "dissatisfied|unsatisfied|neutral|satisfied",
    "never|rarely|seldom|sometimes|often|always",
    "none|mild|moderate|severe",
)


def is_rating(values: np.ndarray) -> bool:
    """Whether the values are a short run of whole numbers, each of them much repeated."""
    if values.min() < 0 or values.max() > _TOP or np.any(values != np.round(values)):
        return False
    distinct = np.unique(values)
    return 3 <= len(distinct) == np.ptp(distinct) + 1 and len(values) >= 5 * len(distinct)


def rating_notes(rows: Rows, are_counts: bool) -> list[Note]:
    """A note on what a fit loses by taking a rating for a number or for unordered classes."""
    target, task = rows.schema.target, rows.schema.task
    if task == "regression" and not are_counts and is_rating(rows.target):
        y = rows.target
        text = (
            f"{target.name} looks like an ordered rating from {y.min():g} to {y.max():g}. It is "
            "fitted as a number, which takes its steps to be equal."
        )
    elif task.is_by_class and (target.is_ordered or _are_graded(target.labels)):
        text = (
            f"{target.name} looks like an ordered rating. It is fitted as unordered classes, so "
            "a near miss counts as much as a far one."
        )
    else:
        return []
    return [Note(f"{text} To use only its order, split it into two classes.", RATING)]


def _are_graded(labels: tuple[str, ...]) -> bool:
    if all(label.isdecimal() for label in labels):
        # Classes numbered from 0 are usually just codes.
        numbers = np.array([float(label) for label in labels])
        return numbers.min() > 0 and is_rating(np.repeat(numbers, 5))
    words = {(label.casefold().replace("_", " ").split() or [""])[-1] for label in labels}
    return any(words <= set(scale.split("|")) for scale in _SCALES)
