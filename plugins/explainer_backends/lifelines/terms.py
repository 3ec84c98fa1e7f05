"""Which columns a lifelines fitter reads, and how."""

from collections.abc import Iterator
from typing import Any

#: The column of ones that it adds.
_INTERCEPT = "Intercept"


def designs(fitter: Any) -> dict[str, Any]:
    """For each parameter of its distribution, a list of columns or a formula's specification."""
    return {
        parameter: [name for name in own if name != _INTERCEPT] if isinstance(own, list) else own
        for parameter, own in fitter.regressors.mappings.items()
    }


def strata(fitter: Any) -> list[str]:
    given = getattr(fitter, "strata", None)
    return [] if given is None else list(map(str, given if isinstance(given, list) else [given]))


def terms(fitter: Any) -> Iterator[set[str]]:
    """The columns in each term."""
    for design in designs(fitter).values():
        if isinstance(design, list):
            yield from ({str(name)} for name in design)
        else:
            needed = set(map(str, design.required_variables))
            yield from (needed & set(map(str, own)) for own in design.term_variables.values())


def categories(fitter: Any) -> set[str]:
    """The columns that it takes level by level, though they may hold numbers."""
    found = set(strata(fitter))
    for design in designs(fitter).values():
        for factor, (kind, _) in getattr(design, "encoder_state", {}).items():
            if kind.value == "categorical" and (name := _bare(str(factor))) is not None:
                found.add(name)
    return found


def _bare(factor: str) -> str | None:
    """The column of "stage" or "C(stage, ...)". In "C(age > 60)" it stays a number."""
    if factor.startswith("C("):
        return factor[2:-1].split(",")[0].strip(" `")
    return None if "(" in factor else factor
