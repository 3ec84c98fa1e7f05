"""The candidate models as a tree, in which each is its parent with one more term."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from explainer_backends.averaged_glm.apart import Rivals
from explainer_core.base import kernel
from explainer_core.linear import INTERCEPT, Design, Term


@attrs.frozen(eq=False)
class Candidates:
    """Candidates in depth-first order. The first holds only the intercept and the fixed terms."""

    fixed: tuple[Term, ...]
    free: tuple[Term, ...]
    #: For each candidate: its parent, the free term that it adds, and its number of columns.
    parent: np.ndarray
    added: np.ndarray
    width: np.ndarray
    #: The design columns of the first candidate, and where each free term's start and stop.
    root_columns: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    @classmethod
    def of(
        cls,
        design: Design,
        fixed: Sequence[Term],
        max_terms: int | None,
        limit: int,
        rivals: Rivals,
    ) -> Candidates | None:
        """Every subset that respects marginality and rivals, or None if they exceed `limit`."""
        spans = design.spans
        held = tuple(term for term in spans if term in fixed)
        free = tuple(term for term in spans if term not in fixed)
        root = np.r_[(0, *(spans[term] for term in held))].astype(np.int32)
        starts = np.array([spans[term].start for term in free], dtype=np.int32)
        stops = np.array([spans[term].stop for term in free], dtype=np.int32)
        room = len(free) if max_terms is None else min(max_terms - len(held), len(free))
        tree = np.empty((3, min(limit, 2 ** len(free))), dtype=np.int32)
        tree[:, 0] = 0, -1, len(root)
        places = {term: at for at, term in enumerate(free)}
        foes = [[places[t] for t in rivals.get(term, ()) if t in places] for term in free]
        barred = {rival for term in held for rival in rivals.get(term, ())}
        count = _enumerate(_margins(free, barred), _padded(foes), stops - starts, room, tree)
        if count > limit:
            return None
        parent, added, width = tree[:, :count].copy()
        return cls(held, free, parent, added, width, root, starts, stops)

    def __len__(self) -> int:
        return len(self.parent)

    def columns(self, models: np.ndarray) -> np.ndarray:
        """Models × slots: the design columns of each, padded with -1."""
        columns = np.full((len(models), self.width[models].max()), -1, dtype=np.int32)
        columns[:, : len(self.root_columns)] = self.root_columns
        _expand(self.parent, self.added, self.width, self.stops, models.astype(np.intp), columns)
        return columns

    def terms(self, model: int) -> list[Term]:
        """A candidate's fixed terms, then its free ones."""
        free = []
        while model:
            free.append(self.free[self.added[model]])
            model = self.parent[model]
        return [*self.fixed, *reversed(free)]

    def label(self, model: int) -> str:
        return " + ".join(term.label for term in self.terms(model)) or INTERCEPT

    def totals(self, models: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each fixed and then each free term, the sum of values over the models with it."""
        sums = np.zeros(len(self.free))
        for places, ancestors in self._lineage(models):
            sums += np.bincount(self.added[ancestors], values[places], len(sums))
        return np.r_[np.full(len(self.fixed), values.sum()), sums]

    def with_descendants(self, marked: np.ndarray) -> np.ndarray:
        """A mask of candidates, extended to all that are built on a marked one."""
        while (fresh := marked[self.parent] & ~marked).any():
            marked = marked | fresh
        return marked

    def _lineage(self, models: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Step from the models to the root, as (places in `models`, the candidates reached)."""
        places = np.arange(len(models))
        while (going := models > 0).any():
            places, models = places[going], models[going]
            yield places, models
            models = self.parent[models]

    def holding(self) -> np.ndarray:
        """Free terms × candidates: whether each has the term."""
        held = np.zeros((len(self.free), len(self)), dtype=bool)
        for places, ancestors in self._lineage(np.arange(len(self))):
            held[self.added[ancestors], places] = True
        return held


def _margins(terms: Sequence[Term], barred: set[Term]) -> np.ndarray:
    """Terms × slots: the earlier terms that each one needs. A barred term needs itself."""
    sets = [frozenset(term.variables) for term in terms]
    needs = [
        [at for at, other in enumerate(sets) if other < own] if len(own) > 1 else [] for own in sets
    ]
    return _padded([[at] if term in barred else needs[at] for at, term in enumerate(terms)])


def _padded(lists: Sequence[Sequence[int]]) -> np.ndarray:
    table = np.full((len(lists), max(map(len, lists), default=0)), -1, dtype=np.int32)
    for row, own in zip(table, lists, strict=True):
        row[: len(own)] = own
    return table


@kernel
def _enumerate(
    margins: np.ndarray, foes: np.ndarray, widths: np.ndarray, room: int, tree: np.ndarray
) -> int:
    """Fill the tree and count it, stopping at one more than it can hold."""
    n_terms = len(widths)
    held = np.zeros(n_terms, np.bool_)
    count, node, depth, term = 1, 0, 0, 0
    while True:
        if term < n_terms and depth < room:
            allowed = True
            for slot in range(margins.shape[1]):
                if margins[term, slot] >= 0 and not held[margins[term, slot]]:
                    allowed = False
            for slot in range(foes.shape[1]):
                if foes[term, slot] >= 0 and held[foes[term, slot]]:
                    allowed = False
            if allowed:
                if count == tree.shape[1]:
                    return count + 1
                tree[0, count], tree[1, count] = node, term
                tree[2, count] = tree[2, node] + widths[term]
                held[term] = True
                node, count, depth = count, count + 1, depth + 1
            term += 1
        elif node == 0:
            return count
        else:
            held[tree[1, node]] = False
            node, term, depth = tree[0, node], tree[1, node] + 1, depth - 1


@kernel
def _expand(
    parent: np.ndarray,
    added: np.ndarray,
    width: np.ndarray,
    stops: np.ndarray,
    models: np.ndarray,
    columns: np.ndarray,
) -> None:
    for at in range(len(models)):
        node = models[at]
        while node > 0:
            for slot in range(width[parent[node]], width[node]):
                columns[at, slot] = stops[added[node]] - width[node] + slot
            node = parent[node]
