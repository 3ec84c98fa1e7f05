"""Which columns the model gets."""

from explainer_core import ExplainerError, Rows
from explainer_core.base import counted, left_out, listing
from explainer_core.linear import Design, affordable, terms_of


def design_of(formula: str | None, rows: Rows) -> tuple[Design, list[str]]:
    """The design, and notes on whatever was left out of it."""
    terms = terms_of(formula, rows)
    notes: list[str] = []
    if formula is None:
        terms, notes = affordable(terms, rows)
    design = Design.of(terms, rows)
    if len(design) >= len(rows):
        raise ExplainerError(
            f"A GLM needs more rows than coefficients, and {counted(len(rows), 'row')} cannot "
            f"support {counted(len(terms), 'term')}. Name fewer features, or use a backend that "
            "grows trees."
        )
    if design.dropped:
        notes.append(left_out(f"{listing(design.dropped)}, which the other terms determine"))
    return design, notes
