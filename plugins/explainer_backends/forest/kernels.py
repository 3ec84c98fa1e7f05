"""Grows one tree on binned columns, straight into the core's node records.

Every task is split as a regression. A row adds its `score` to one `slot`, and a split maximises
the squared sums of the slots over the weight on each side. A node's rows stay in their first
order, so rows that start in time order get their log-rank scores in one pass.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe import numbers

from explainer_backends.forest.screening import FEWEST_SCREENED, Screen, screened
from explainer_core.base import kernel
from explainer_core.trees import inlined

#: An in-bag row. `weight` counts its draws too, and `score` is its weighted target.
ITEM = np.dtype([("row", "u4"), ("slot", "u4"), ("weight", "f8"), ("score", "f8")], align=True)

u64: Any = np.uint64
trailing_zeros: Any = numbers.trailing_zeros


class Limits(NamedTuple):
    max_features: int
    min_samples_split: int
    min_samples_leaf: int
    max_depth: int


class Workspace(NamedTuple):
    items: np.ndarray
    spare: np.ndarray
    #: For each bin, its rows, their weight and the sum in each slot. Zero between uses.
    cells: np.ndarray
    met: np.ndarray
    #: The bins that the node's rows are in, from place 1, and those of the best split so far.
    order: np.ndarray
    best: np.ndarray
    keys: np.ndarray
    goes_left: np.ndarray
    #: The slots' sums in the node, and left of a cut.
    totals: np.ndarray
    running: np.ndarray
    features: np.ndarray
    #: Nodes still to be grown: where their items end, their depth and their parent.
    stack: np.ndarray


class Grown(NamedTuple):
    nodes: np.ndarray
    value: np.ndarray
    cover: np.ndarray
    gain: np.ndarray
    depth: np.ndarray
    levels: np.ndarray


@inlined
def _count(codes: np.ndarray, feature: int, work: Any, start: int, stop: int, width: int) -> int:
    """Add the node's rows into `cells`, list their bins in `order`, and say how many there are."""
    items, cells, met, order, count = work.items, work.cells, work.met, work.order, 0
    # With many rows, looking at every bin costs less than marking those that are met.
    marks = 4 * (stop - start) < len(work.keys)
    for at in range(start, stop):
        item = items[u64(at)]
        code, slot, weight, score = (
            u64(codes[u64(feature), item.row]),
            item.slot,
            item.weight,
            item.score,
        )
        cell = code * u64(width)
        cells[cell] += 1.0
        cells[cell + u64(1)] += weight
        cells[cell + u64(2) + u64(slot)] += score
        if marks:
            met[code >> u64(6)] |= u64(1) << (code & u64(63))
    if marks:
        for word in range(len(met)):
            bits, met[word] = met[word], 0
            while bits:
                count += 1
                order[u64(count)] = 64 * word + np.int64(trailing_zeros(bits))
                bits &= bits - u64(1)
    else:
        for code in range(len(work.keys)):
            order[u64(count + 1)] = code
            count += cells[u64(code * width)] > 0
    return count


@inlined
def _best_cut(
    work: Any, first: int, count: int, width: int, size: int, weight: float, least: int, bar: float
) -> tuple[int, float]:
    """How many bins from `order[first]` on go left, and weight × gain, if it can pass `bar`."""
    cells, order, totals, running = work.cells, work.order, work.totals, work.running
    rows, left, summed, total, cut = 0.0, 0.0, 0.0, totals[0], 0
    fewest, most = float(least), float(size - least)
    if width == 3:  # One slot is the common case, and worth a loop of its own.
        for at in range(count - 1):
            cell = u64(order[u64(first + at)] * 3)
            rows += cells[cell]
            left += cells[cell + u64(1)]
            summed += cells[cell + u64(2)]
            sides = left * (weight - left)
            own = (summed * weight - total * left) ** 2 / sides
            own = own if (rows >= fewest) & (rows <= most) & (sides > 0) else -2.0
            cut = at + 1 if own > bar else cut
            bar = own if own > bar else bar
        return cut, bar
    for slot in range(width - 2):
        running[slot] = 0.0
    for at in range(count - 1):
        cell, apart = u64(order[u64(first + at)] * width), 0.0
        rows += cells[cell]
        left += cells[cell + u64(1)]
        for slot in range(width - 2):
            running[u64(slot)] += cells[cell + u64(2 + slot)]
            apart += (running[u64(slot)] * weight - totals[u64(slot)] * left) ** 2
        sides = left * (weight - left)
        own = apart / sides if (rows >= fewest) & (rows <= most) & (sides > 0) else -2.0
        cut = at + 1 if own > bar else cut
        bar = own if own > bar else bar
    return cut, bar


@inlined
def _draw(features: np.ndarray, place: int, state: Any) -> Any:
    """Move one of the features from `place` on to that place, by a step of xorshift."""
    state ^= state << u64(13)
    state ^= state >> u64(7)
    state ^= state << u64(17)
    pick = place + np.int64(((state >> u64(32)) * u64(len(features) - place)) >> u64(32))
    features[pick], features[place] = features[place], features[pick]
    return state


@inlined
def _sort_levels(work: Any, count: int, width: int, weight: float) -> float:
    """By the mean of the slot in which they differ most. Returns weight × their variation."""
    between = 0.0
    cells, order, keys, leading, most = work.cells, work.order, work.keys, 0, -1.0
    for slot in range(width - 2):
        spread = 0.0
        for at in range(1, count + 1):
            own = cells[order[at] * width + 1]
            spread += (
                cells[order[at] * width + 2 + slot] - own * work.totals[slot] / weight
            ) ** 2 / own
        between += spread * weight
        if spread > most:
            leading, most = slot, spread
    for at in range(1, count + 1):
        keys[order[at]] = cells[order[at] * width + 2 + leading] / cells[order[at] * width + 1]
    step = 40
    while step:  # Shell's sort.
        for at in range(step + 1, count + 1):
            code, place = order[at], at
            while place > step and keys[order[place - step]] > keys[code]:
                order[place] = order[place - step]
                place -= step
            order[place] = code
        step //= 3
    return between


@inlined
def _variance(work: Any, start: int, stop: int, width: int, weight: float) -> float:
    """Weight × the gain that one meaningless split of the node would have on average."""
    squares, total = 0.0, 0.0
    for slot in range(width - 2):
        squares += (work.totals[slot] / weight) ** 2
    for at in range(start, stop):
        item = work.items[u64(at)]
        own = work.totals[item.slot] / weight
        total += (item.score - item.weight * own) ** 2 + item.weight**2 * (squares - own**2)
    return total


@inlined
def _rescore(work: Any, times: np.ndarray, start: int, stop: int) -> bool:
    """Give the node's rows their log-rank scores within it. Says whether any is not zero."""
    items, at_risk, hazard, varies = work.items, 0.0, 0.0, False
    for at in range(start, stop):
        at_risk += items[u64(at)].weight
    while start < stop:
        time, end, events, tied = abs(times[items[u64(start)].row]), start, 0.0, 0.0
        while end < stop and abs(times[items[u64(end)].row]) == time:
            item = items[u64(end)]
            item.score = item.weight * (not np.signbit(times[item.row]))
            events, tied, end = events + item.score, tied + item.weight, end + 1
        varies |= (events > 0) & ((end < stop) | (events < tied))
        hazard += events / max(at_risk, tied)
        for at in range(start, end):
            items[u64(at)].score -= items[u64(at)].weight * hazard
        start, at_risk = end, at_risk - tied
    work.totals[0] = 0.0
    return varies


@inlined
def _partition(codes: np.ndarray, feature: int, work: Any, start: int, stop: int) -> int:
    """Stable and with no branch. Returns where the right side starts."""
    items, spare, left, right = work.items, work.spare, start, 0
    for at in range(start, stop):
        item, near, far = items[u64(at)], items[u64(left)], spare[u64(right)]
        row, slot, weight, score = item.row, item.slot, item.weight, item.score
        near.row, near.slot, near.weight, near.score = row, slot, weight, score
        far.row, far.slot, far.weight, far.score = row, slot, weight, score
        goes_left = work.goes_left[codes[u64(feature), row]]
        left += goes_left
        right += 1 - goes_left
    for at in range(right):
        items[u64(left + at)] = spare[u64(at)]
    return left


@inlined
def _write_split(
    bins: Any,
    work: Any,
    tree: Any,
    at: int,
    feature: int,
    cut: int,
    count: int,
    to_left: bool,
    used: int,
) -> int:
    """What the node's rows did not show goes `to_left`. Returns the entries used in `levels`."""
    node, best, gap = tree.nodes[at], work.best, len(work.keys) - 1
    node.column = node.feature = feature
    node.missing_left = to_left
    n_levels = bins.n_levels[feature]
    if n_levels > 0:
        node.levels_at, node.threshold = used, n_levels
        for code in range(n_levels + 1):
            tree.levels[used + code] = to_left
    else:
        low, high = bins.high[feature, best[cut - 1]], bins.low[feature, best[cut]]
        # A hair past the middle, so that rounding does not decide where a value on it goes.
        middle = low + (high / 2 - low / 2) * (1 + 1e-9)
        node.threshold = middle if middle < high or best[cut] == gap else low
    for place in range(count):
        if best[place] == gap:
            node.missing_left = place < cut
        elif n_levels:
            tree.levels[used + best[place]] = place < cut
    return used + n_levels + (n_levels > 0)


@kernel(_nrt=False)
def grow_tree(
    bins: Any,
    target: np.ndarray,
    slots: np.ndarray,
    times: np.ndarray,
    weights: np.ndarray,
    draws: np.ndarray,
    limits: Limits,
    seed: int,
    work: Workspace,
    screen: Screen | None,
    tree: Grown,
) -> tuple[int, Any]:
    """Fill `tree` depth first, and return how many nodes and entries of `levels` it has.

    With `times`, which are in order and negative where censored, it splits by the log-rank test.
    A `screen` serves any rule with one slot.
    """
    items, features, stack, order = work.items, work.features, work.stack, work.order
    # From a plain 0, numba would compile each helper for that constant too.
    start = stop = used = cut = n_bins = np.int64(0)
    width, least = 2 + len(work.totals), limits.min_samples_leaf
    for row in range(len(draws)):
        item = items[stop]
        item.row, item.slot, item.weight = row, slots[row], draws[row] * weights[row]
        item.score = item.weight * target[row]
        stop += item.weight > 0
    for feature in range(len(features)):
        features[feature] = feature
    gap = len(work.keys) - 1
    state = (u64(seed) + u64(1)) * u64(0x9E3779B97F4A7C15)
    depth, waiting, n_nodes = 0, 0, 0
    while True:
        size, weight, summed, node = stop - start, 0.0, 0.0, tree.nodes[n_nodes]
        for slot in range(width - 2):
            work.totals[slot] = 0.0
        for at in range(start, stop):
            item = items[u64(at)]
            weight += item.weight
            if item.slot:
                work.totals[item.slot] += item.score
            else:
                summed += item.weight * target[item.row] if len(times) else item.score
        work.totals[0] = summed
        for slot in range(width - 2):
            tree.value[n_nodes, slot] = work.totals[slot] / weight
        tree.cover[n_nodes], tree.depth[n_nodes], tree.gain[n_nodes] = weight, depth, 0.0
        node.column = node.feature = node.levels_at = -1
        node.left = node.right = n_nodes
        node.threshold, node.missing_left = 0.0, False

        may_split = False
        if size >= max(limits.min_samples_split, 2 * least) and depth < limits.max_depth:
            first = items[start]
            may_split = len(times) > 0 and _rescore(work, times, start, stop)
            for at in range(start + 1, 0 if len(times) else stop):
                if items[at].slot != first.slot or target[items[at].row] != target[first.row]:
                    may_split = True
                    break
        # `bar` is weight × the gain to beat. Columns that are constant here do not end the search.
        bar, chosen, gain, variance, varies = -1.0, np.int64(-1), 0.0, -1.0, False
        n_drawn, n_numbers, needed_promise = limits.max_features if may_split else 0, 0, 0.0
        for tried in range(n_drawn):
            state = _draw(features, tried, state)
            n_numbers += bins.n_levels[features[tried]] == 0
        if screen is not None and n_numbers >= FEWEST_SCREENED:
            needed_promise = screened(
                bins, items[start:stop], features[:n_drawn], screen, work.totals[0], weight, least
            )
        for tried in range(len(features) if may_split else 0):
            if tried >= n_drawn:
                if varies:
                    break
                state = _draw(features, tried, state)
            elif screen is not None and screen.promise[tried] < needed_promise:
                continue
            feature = features[tried]
            count = _count(bins.codes, feature, work, start, stop, width)
            varies |= count > 1
            trust, ways = 1.0, 1 + (order[count] == gap)
            order[0] = gap  # The second way to cut a number has the gaps on its left.
            if bins.n_levels[feature]:
                ways = 1
                between = _sort_levels(work, count, width, weight)
                if count > 3:
                    # Many levels always differ by chance. Their means are shrunk by that part of
                    # their variation, as in James and Stein's estimate, and a gain by its square.
                    if variance < 0:
                        variance = _variance(work, start, stop, width, weight) * size / (size - 1)
                    trust = 1 - (count - 3) * variance / between
                    trust, ways = trust**2, 1 if trust > 0 else 0
            for way in range(ways):
                needed = max(bar / trust, -1.0)
                own_cut, own = _best_cut(work, 1 - way, count, width, size, weight, least, needed)
                if own_cut > way:  # The gaps alone on one side were the first way's last cut.
                    bar, chosen, cut, n_bins, gain = own * trust, feature, own_cut, count, own
                    for at in range(count):
                        work.best[u64(at)] = order[u64(at + 1 - way)]
            for at in range(1, count + 1):
                cell = u64(order[u64(at)] * width)
                work.cells[cell] = work.cells[cell + u64(1)] = work.cells[cell + u64(2)] = 0.0
            for slot in range(3, width):
                for at in range(1, count + 1):
                    work.cells[u64(order[u64(at)] * width + slot)] = 0.0

        n_nodes += 1
        if chosen >= 0:
            for at in range(n_bins):
                work.goes_left[work.best[at]] = at < cut
            middle = _partition(bins.codes, chosen, work, start, stop)
            to_left = middle - start > stop - middle
            used = _write_split(bins, work, tree, n_nodes - 1, chosen, cut, n_bins, to_left, used)
            tree.gain[n_nodes - 1], node.left = gain / weight, n_nodes
            stack[waiting, 0], stack[waiting, 1], stack[waiting, 2] = stop, depth + 1, n_nodes - 1
            stop, depth, waiting = middle, depth + 1, waiting + 1
        elif waiting:
            waiting -= 1
            start, stop, depth = stop, stack[waiting, 0], stack[waiting, 1]
            tree.nodes[stack[waiting, 2]].right = n_nodes
        else:
            return n_nodes, used
