"""Which terms may not share a model."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from explainer_core import Rows
from explainer_core.base import chunks
from explainer_core.linear import Design, Term

#: Each term's rivals.
Rivals = dict[Term, set[Term]]


def rivals_of(pairs: Sequence[tuple[Term, Term]]) -> Rivals:
    rivals: Rivals = {}
    for one, other in pairs:
        rivals.setdefault(one, set()).add(other)
        rivals.setdefault(other, set()).add(one)
    return rivals


def correlated_pairs(design: Design, rows: Rows, most: float) -> list[tuple[Term, Term]]:
    """Main effects of different columns whose correlation, for categories canonical, is higher."""
    cross = np.zeros((len(design),) * 2)
    for part in chunks(len(rows), 2_000_000 // len(design)):
        block = design(rows.X[part])
        cross += block.T @ block
    spans = {term: span for term, span in design.spans.items() if len(term.variables) == 1}
    for span in spans.values():
        sizes, axes = np.linalg.eigh(cross[span, span])
        whitener = axes / np.sqrt(np.where(sizes > 1e-10 * sizes[-1], sizes, np.inf))
        cross[span] = whitener.T @ cross[span]
        cross[:, span] = cross[:, span] @ whitener

    def is_close(one: Term, other: Term) -> bool:
        block = cross[spans[one], spans[other]]
        # The first norm is quick, and never less than the second.
        is_high = np.linalg.norm(block) > most and np.linalg.norm(block, 2) > most
        return bool(is_high) and set(one.columns).isdisjoint(other.columns)

    return [pair for pair in combinations(spans, 2) if is_close(*pair)]


def widest_with(term: Term | None, terms: Sequence[Term], rivals: Rivals) -> frozenset[Term]:
    """The term with its margins, and then each other term in turn that may join them."""
    held = {other for other in terms if term and (other == term or other.is_margin_of(term))}
    for other in sorted(terms, key=lambda own: len(own.variables)):
        margins = {t for t in terms if t.is_margin_of(other)} if len(other.variables) > 1 else set()
        if held.isdisjoint(rivals.get(other, ())) and margins <= held:
            held.add(other)
    return frozenset(held)
