"""Reads `--row`."""

from explainer_core.base.errors import ExplainerError
from explainer_core.reports.row_page import NOT_PUBLIC


def chosen_row(words: list[str], public: bool) -> int | dict[str, str]:
    """A position, or the values by column that pick the row."""
    if public:
        raise ExplainerError(NOT_PUBLIC)
    if len(words) == 1 and words[0].strip().isdecimal():
        return int(words[0])
    if unread := [word for word in words if "=" not in word]:
        raise ExplainerError(
            f"--row takes column=value, as in --row loan_id=A17, or a position from 0, not "
            f"{unread[0]!r}."
        )
    pairs = (word.partition("=") for word in words)
    return {name.strip(): value for name, _, value in pairs}
