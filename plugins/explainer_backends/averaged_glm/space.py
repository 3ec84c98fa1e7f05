"""Decides which candidates are fitted: all subsets, a narrowed search, or a refusal."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import attrs
import numpy as np

from explainer_backends.averaged_glm import AveragedGlm
from explainer_backends.averaged_glm.apart import Rivals, correlated_pairs, rivals_of
from explainer_backends.averaged_glm.candidates import Candidates
from explainer_backends.averaged_glm.fitter import work
from explainer_backends.averaged_glm.screening import Screen
from explainer_core import ExplainerError, Rows
from explainer_core.base import counted, left_out, listing, unknown
from explainer_core.linear import Design, Family, Term, affordable, parse, terms_of

MAX_CANDIDATES = 2**22
MAX_WORK = 1e12
#: Where narrowing is allowed, the most that is searched whole, and the size of a narrowed search.
_WHOLE_CANDIDATES, _WHOLE_WORK = 2**20, 1e10
_NARROWED_TERMS, _NARROWED_WORK = 12, 1.5e9


@attrs.frozen(eq=False)
class Space:
    #: The columns of every term, and of those that are left after any narrowing.
    whole: Design
    design: Design
    candidates: Candidates
    rivals: Rivals


def offered_terms(
    rows: Rows, options: AveragedGlm
) -> tuple[tuple[Term, ...], list[Term], list[str]]:
    """The largest model's terms, the fixed ones among them, and notes."""
    terms = terms_of(options.formula, rows)
    fixed = _fixed_terms(options, terms, rows)
    if options.formula is not None:
        return terms, fixed, []
    kept, notes = affordable([term for term in terms if term not in fixed], rows)
    wanted = {*fixed, *kept}
    return tuple(term for term in terms if term in wanted), fixed, notes


def candidate_space(rows: Rows, family: Family, options: AveragedGlm) -> tuple[Space, list[str]]:
    """The candidates, and notes on whatever was left out of them."""
    terms, fixed, notes = offered_terms(rows, options)
    design = Design.of(terms, rows, drop_aliased=False)
    if design.dropped:
        notes.append(left_out(f"{listing(design.dropped)}, which never varies"))
    pairs = _rivals(design, fixed, rows, options)
    rivals = rivals_of(pairs)
    if pairs:
        both = listing((f"{one.label} with {other.label}" for one, other in pairs), last="or")
        notes.append(f"No candidate holds {both}.")
    narrow = options.formula is None if options.narrow is None else options.narrow
    limit, budget = (_WHOLE_CANDIDATES, _WHOLE_WORK) if narrow else (MAX_CANDIDATES, MAX_WORK)
    candidates = Candidates.of(design, fixed, options.max_terms, limit, rivals)
    cost = 0 if candidates is None else search_work(family, len(rows), candidates)
    if candidates is not None and (cost <= budget or len(candidates) <= 4):
        return Space(design, design, candidates, rivals), notes
    if narrow:
        kept, candidates, note = _narrowed(design, fixed, rivals, rows, family, options)
        return Space(design, kept, candidates, rivals), [*notes, note]
    excess = f"more than the limit of {MAX_CANDIDATES:,} candidate models"
    if candidates is not None:
        allowed = int(len(candidates) * MAX_WORK / cost)
        excess = (
            f"{len(candidates):,} candidate models, and the limit for this size and family on "
            f"{len(rows):,} rows is about {allowed:,}"
        )
    raise ExplainerError(
        f"The {len(terms):,} terms give {excess}. Name fewer terms, put those that must stay in "
        "fixed, cap the size of a model with max_terms, or set narrow=True to screen the terms."
    )


def search_work(family: Family, n_rows: int, candidates: Candidates) -> float:
    counts = np.bincount(candidates.width)
    return float(counts @ work(family, n_rows, np.arange(len(counts))))


def _rivals(
    design: Design, fixed: list[Term], rows: Rows, options: AveragedGlm
) -> list[tuple[Term, Term]]:
    is_one_list = all(isinstance(name, str) for name in options.apart)
    pairs: list[tuple[Term, Term]] = []
    for names in [options.apart] if is_one_list and options.apart else options.apart:
        group = _terms_named(names, terms_of(options.formula, rows), rows, "term in apart")
        pairs += combinations(group, 2)
        if len(group) < 2 or len(set(group) & set(fixed)) > 1:
            raise ExplainerError(
                f"apart lists {listing(names)}, but needs two or more terms, of which at most one "
                "is fixed. Change the list."
            )
    if options.max_correlation is not None:
        found = correlated_pairs(design, rows, options.max_correlation)
        pairs += [pair for pair in found if not set(pair) <= set(fixed)]
    return list(dict.fromkeys(pairs))


def _terms_named(names: Iterable[Any], terms: Sequence[Term], rows: Rows, kind: str) -> list[Term]:
    labels = {term.label: term for term in terms}
    named: list[Term] = []
    for name in names:
        # An offset, which R asks to have fixed, gives no term and always stays anyway.
        wanted = [labels[name]] if name in labels else parse(name, rows.source).terms
        if absent := [term for term in wanted if term not in terms]:
            raise unknown(kind, absent[0].label, labels)
        named.extend(wanted)
    return list(dict.fromkeys(named))


def _fixed_terms(options: AveragedGlm, terms: Sequence[Term], rows: Rows) -> list[Term]:
    """The terms named in `fixed`, with their margins."""
    named = _terms_named(options.fixed, terms, rows, "fixed term")
    fixed = _with_margins(named, terms)
    if options.max_terms is not None and len(fixed) > options.max_terms:
        raise ExplainerError(
            f"max_terms is {options.max_terms}, but {len(fixed)} terms are fixed, margins "
            "included. Raise it, or fix fewer."
        )
    return fixed


def _with_margins(chosen: Sequence[Term], terms: Sequence[Term]) -> list[Term]:
    crossed = [term for term in chosen if len(term.variables) > 1]
    return [t for t in terms if t in chosen or any(t.is_margin_of(other) for other in crossed)]


def _narrowed(
    design: Design,
    fixed: list[Term],
    rivals: Rivals,
    rows: Rows,
    family: Family,
    options: AveragedGlm,
) -> tuple[Design, Candidates, str]:
    """Fix the terms that are clearly needed, search the next strongest, and drop the rest."""
    widths = {term: span.stop - span.start for term, span in design.spans.items()}
    penalty = np.log(len(rows)) if options.criterion.endswith("BIC") else 2
    screen = Screen(design, rows, family, penalty, rivals)
    chosen = [term for term in fixed if term in widths]
    for term in chosen:
        screen.enter(term)
    room = (options.max_terms or len(widths) + 1) - len(chosen)
    # Among this many useless terms, the luckiest seldom gains as much.
    decisive = 2 * np.log(len(widths)) + 4
    n_searched = 0
    found: list[Term] = []
    while (step := screen.strongest()) is not None:
        term, gain = step
        if gain < decisive or len(found) - n_searched >= room - 1:
            width = 1 + sum(widths[held] for held in (*chosen, *found, term))
            cost = 2 ** (n_searched + 1) * work(family, len(rows), width)
            if n_searched == _NARROWED_TERMS or (n_searched >= 2 and cost > _NARROWED_WORK):
                break
            n_searched += 1
        screen.enter(term)
        found.append(term)

    # An early entrant may be redundant by now, so the ones that are missed most are fixed.
    found.sort(key=screen.loss, reverse=True)
    settled = found[: len(found) - n_searched]
    settled = [t for t in settled if not any(o.is_margin_of(t) for o in found[len(settled) :])]
    kept = {*chosen, *found}
    design = design.without(np.array([c.term not in {None} | kept for c in design.columns]))
    candidates = Candidates.of(
        design, [*chosen, *settled], options.max_terms, MAX_CANDIDATES, rivals
    )
    assert candidates is not None
    dropped = [term for term in widths if term not in kept]
    return design, candidates, _narrowing_note(len(widths), settled, candidates.free, dropped)


def _narrowing_note(
    n_terms: int, settled: Sequence[Term], searched: Sequence[Term], dropped: Sequence[Term]
) -> str:
    parts, caution = [f"searched the subsets of {_named(searched)}"], ""
    if settled:
        parts.insert(0, f"fixed {_named(settled)} in every model")
    if dropped:
        parts.append(f"left out {_named(dropped)}")
        caution = " As the same rows chose the terms, weak ones look surer than they are."
    return (
        f"All subsets of {n_terms:,} terms would take too long, so the search was narrowed by "
        f"forward selection: it {listing(parts)}.{caution}"
    )


def _named(terms: Sequence[Term]) -> str:
    return f"{counted(len(terms), 'term')} ({listing((term.label for term in terms), 5)})"
