"""Classification trees that are functions of their weighted rows, so that an update equals a refit.

A tree is a tape of floats in preorder. A leaf is one cell, `-2 - vote`, where vote -1 is an abstention. A
split is its feature, its threshold, the distance to its right child, and then, for each feature drawn there,
a floor under the Gini impurity of any split on that feature. Added weight never lowers an impurity, so a
floor stays true as rows arrive, and most features need no second look.

Rows here are distinct. `columns` (d, n) holds their features, and `ranks` their dense ranks by column.
"""

import math
from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel

_FLOORS = 3  # where a split's floors begin
trailing_zeros: Any = numbers.trailing_zeros
_ONE = np.uint64(1)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_POISSON_CDF = (np.cumsum([1 / math.e / math.factorial(k) for k in range(12)]) * 2**32).astype(np.int64)


@kernel()
def _hash(key: np.uint64, salt: int) -> np.uint64:
    """Draw number `salt` of the SplitMix64 generator that starts at `key`."""
    z = np.uint64(key) + np.uint64(salt + 1) * _GOLDEN
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel()
def row_keys(X: Floats, seed: int) -> np.ndarray:
    """A hash of each row's features."""
    keys = np.empty(len(X), np.uint64)
    for i in range(len(X)):
        key = _hash(np.uint64(seed), 0)
        for value in X[i]:
            key = _hash(key ^ np.float64(value + 0.0).view(np.uint64), 0)  # adding 0 turns -0.0 into 0.0
        keys[i] = key
    return keys


@kernel()
def bootstrap(keys: np.ndarray, copies: Ints, trees: int) -> np.ndarray:
    """(2, trees, rows): each row's summed Poisson(1) weights, and how many of its copies are left out.

    The draws depend on the number of copies and not on the label. So they ignore how labels are named, and
    rows that differ only in label are still resampled independently, unless they are equally many.
    """
    drawn = np.empty((2, trees, len(keys)), np.int32)
    for tree in range(trees):
        for i in range(len(keys)):
            key = _hash(_hash(keys[i], copies[i]), tree)
            weight = left_out = 0
            for copy in range(copies[i]):
                uniform = np.int64(_hash(key, copy) >> np.uint64(32))
                left_out += uniform < _POISSON_CDF[0]
                for step in range(len(_POISSON_CDF)):
                    weight += uniform >= _POISSON_CDF[step]
            drawn[0, tree, i], drawn[1, tree, i] = weight, left_out
    return drawn


@kernel()
def append_row(columns: Floats, ranks: np.ndarray, x: Floats) -> tuple[Floats, np.ndarray]:
    """`columns` and `ranks` with one more row."""
    d, n = columns.shape
    wider, reranked = np.empty((d, n + 1)), np.empty((d, n + 1), np.uint32)
    for f in range(d):
        value, rank, known = x[f], np.uint32(0), False
        for i in range(n):
            wider[f, i] = columns[f, i]
            rank = max(rank, np.uint32(ranks[f, i] + 1) if columns[f, i] < value else np.uint32(0))
            known |= columns[f, i] == value
        for i in range(n):
            reranked[f, i] = ranks[f, i] + np.uint32((ranks[f, i] >= rank) & (not known))
        wider[f, n], reranked[f, n] = value, rank
    return wider, reranked


@kernel(inline="always")
def _header(d: int) -> int:
    """The length of a split, at which floor(sqrt(d)) features are drawn."""
    return _FLOORS + int(math.sqrt(d))


@kernel(inline="always")
def _tally(ranks: Any, f: int, rows: Any, start: int, stop: int, labels: Any, weights: Any, room: Any) -> int:
    """Sum the rows' weights by rank and label, and list the ranks met in order; return how many there are.

    A bit for each rank, under a bit for each 64 of those, sorts them with no comparisons.
    """
    counts, met, bits, summary = room
    for i in range(np.uint64(start), np.uint64(stop)):
        row = rows[i]
        rank = np.uint64(ranks[np.uint64(f), row])
        counts[rank, labels[row]] += weights[row]
        bits[rank >> np.uint64(6)] |= _ONE << (rank & np.uint64(63))
        summary[rank >> np.uint64(12)] |= _ONE << ((rank >> np.uint64(6)) & np.uint64(63))
    distinct = np.uint64(0)
    for top in range(np.uint64(len(summary))):
        words, summary[top] = summary[top], 0
        while words:
            at = (top << np.uint64(6)) + trailing_zeros(words)
            words &= words - _ONE
            word, bits[at] = bits[at], 0
            while word:
                met[distinct] = (at << np.uint64(6)) + trailing_zeros(word)
                distinct += _ONE
                word &= word - _ONE
    return int(np.int64(distinct))


@kernel(inline="always")
def _best_cut(counts: Any, met: Any, distinct: int, present: Any, kinds: int, node: Any, size: int) -> Any:
    """The best cut's purity (weight minus Gini impurity) and the first rank above it; clears `counts`.

    One division of exact integers, so equally good cuts tie exactly, and the lowest wins. No cut gives 0.
    """
    best, above, left = 0.0, 0, 0
    for k in range(kinds):
        node[1, present[k]] = 0
    for i in range(np.uint64(distinct - 1)):
        left_squares = right_squares = 0
        for k in range(kinds):
            label = present[k]
            count, counts[met[i], label] = counts[met[i], label], 0
            left += count
            below = node[1, label] = node[1, label] + count
            left_squares += below * below
            right_squares += (node[0, label] - below) * (node[0, label] - below)
        right = size - left
        purity = (float(left_squares) * right + float(right_squares) * left) / (left * right)
        above = int(np.int64(i)) + 1 if purity > best else above
        best = purity if purity > best else best
    for k in range(kinds):
        counts[met[distinct - 1], present[k]] = 0
    return best, met[above]


@kernel()
def _grow(
    data: Any, m: int, key: np.uint64, old: Floats, target: int, slack: float, tape: Floats, work: Any
) -> Any:
    """Write to `tape` the tree on the first m of `rows`, or only what differs from `old`, if there is one.

    `old` was grown with another weight on row `target`. While a split on that row's path stands, only it is
    written, with its new floors; from the first that falls, the whole subtree is. Returns the cells written,
    the splits that stand, and the span of `old` that the subtree replaces.
    """
    columns, ranks, labels, weights, rows = data
    room, node, present, features, swaps, spare, stack = work
    counts, met, _, _ = room
    d = len(columns)
    header = _header(d)
    mtry = header - _FLOORS
    following, standing, old_at, old_stop = len(old) > 0, 0, 0, len(old)
    start, stop, at, pending = 0, m, 0, 0
    while True:
        node[0] = 0
        for i in range(np.uint64(start), np.uint64(stop)):
            node[0, labels[rows[i]]] += weights[rows[i]]
        size, kinds, most, vote = 0, 0, 0, -1
        for label in range(node.shape[1]):
            count = node[0, label]
            vote = label if count > most else -1 if count == most else vote
            present[kinds] = label
            size, kinds, most = size + count, kinds + (count > 0), max(most, count)

        following &= old_at < len(old) and old[old_at] >= 0
        best, winner, feature, above = 0.0, d, -1, np.uint32(0)
        tried = drawn = first = 0
        while kinds > 1 and tried < d and (tried < mtry or feature < 0):
            while drawn < max(mtry, tried + 1):
                swaps[drawn] = drawn + (np.int64(_hash(key, 2 + drawn) >> np.uint64(32)) * (d - drawn) >> 32)
                features[drawn], features[swaps[drawn]] = features[swaps[drawn]], features[drawn]
                if following and drawn < mtry and features[drawn] == old[old_at]:
                    first = drawn
                drawn += 1
            # The last winner goes first, since its purity rules out the most rivals.
            slot = first if tried == 0 else tried - (tried <= first)
            tried += 1
            floor = max(old[old_at + _FLOORS + slot] - slack, 0.0) if following and slot < mtry else 0.0
            if feature < 0 or floor < size - best or (best == size and slot < winner and floor == 0):
                distinct = _tally(ranks, features[slot], rows, start, stop, labels, weights, room)
                if kinds == 2:  # a constant lets the compiler unroll the commonest case
                    purity, rank = _best_cut(counts, met, distinct, present, 2, node, size)
                else:
                    purity, rank = _best_cut(counts, met, distinct, present, kinds, node, size)
                if purity > best or (purity == best > 0 and slot < winner):
                    best, winner, feature, above = purity, slot, features[slot], rank
                # With no cut, the rows outside the majority are a floor. The margin outweighs round-off.
                floor = max(size - purity - 1e-6 if purity else size - most - 1e-6, 0.0)
            if slot < mtry:
                tape[at + _FLOORS + slot] = floor
        for j in range(drawn - 1, -1, -1):
            features[j], features[swaps[j]] = features[swaps[j]], features[j]

        if feature < 0:
            tape[at] = -2 - vote
            at += 1
            if pending == 0:
                return at, standing, old_at, old_stop
            pending -= 1
            start, stop, parent = stack[pending, 0], stack[pending, 1], stack[pending, 2]
            key = np.uint64(stack[pending, 3])
            tape[parent + 2] = at - parent
            following = False
            continue

        middle, threshold = _partition(columns, ranks, feature, above, rows, start, stop, spare)
        tape[at], tape[at + 1] = feature, threshold
        following = following and old[old_at] == feature and old[old_at + 1] == threshold
        if following:
            tape[at + 2] = old[old_at + 2]
            standing += 1
            if columns[feature, target] <= threshold:
                stop, key, old_at, old_stop = (
                    middle,
                    _hash(key, 0),
                    old_at + header,
                    old_at + int(tape[at + 2]),
                )
            else:
                start, key, old_at = middle, _hash(key, 1), old_at + int(tape[at + 2])
        else:
            stack[pending, 0], stack[pending, 1], stack[pending, 2] = middle, stop, at
            stack[pending, 3] = np.int64(_hash(key, 1))
            stop, key, pending = middle, _hash(key, 0), pending + 1
        at += header


@kernel(inline="always")
def _partition(
    columns: Any, ranks: Any, f: int, above: Any, rows: Any, start: int, stop: int, spare: Any
) -> Any:
    """Move the rows ranked below `above` to the front; return where they end, and the threshold midway."""
    left, right = np.uint64(start), np.uint64(0)
    # A rank above its row, so that one integer comparison finds the row nearest the cut on each side.
    below, beyond = np.uint64(0), ~np.uint64(0)
    for i in range(np.uint64(start), np.uint64(stop)):
        row = rows[i]
        shifted = np.uint64(ranks[np.uint64(f), row]) - np.uint64(above)
        lower = shifted >> np.uint64(63)
        rows[left] = spare[right] = row
        left, right = left + lower, right + (_ONE - lower)
        entry = (shifted << np.uint64(32)) | np.uint64(row)  # wraps, so the left side sorts last
        below, beyond = max(below, entry), min(beyond, entry)
    for i in range(right):
        rows[left + i] = spare[i]
    low, high = columns[f, np.uint32(below)], columns[f, np.uint32(beyond)]
    midway = low / 2 + high / 2
    return np.int64(left), midway if low <= midway < high else low


@kernel(inline="always")
def _vote(tree: Floats, at: int, header: int, columns: Floats, row: Any) -> int:
    """One more than the vote of the subtree at `at`."""
    while tree[at] >= 0:
        at += header if columns[int(tree[at]), row] <= tree[at + 1] else int(tree[at + 2])
    return -1 - int(tree[at])


@kernel()
def regrow(
    columns: Floats,
    ranks: np.ndarray,
    labels: np.ndarray,
    classes: int,
    drawn: np.ndarray,
    forest: Floats,
    offsets: Ints,
    target: int,
    redrawn: np.ndarray,
    seed: int,
    start: int,
    stop: int,
) -> tuple[Floats, Ints, Ints]:
    """Trees start..stop once row `target` has the draws `redrawn`; a tree not yet grown is grown whole.

    Tree k is `forest[offsets[k]:offsets[k + 1]]`, grown on `drawn`, which lacks a column for a new row.
    Returns the patches and spans that `splice` takes, and the change in each row's out-of-bag votes, with
    abstentions in column 0.
    """
    d, n = columns.shape
    header = _header(d)
    known = drawn.shape[2]
    weights, rows, spare = np.zeros(n, np.int32), np.empty(n + 1, np.uint32), np.empty(n + 1, np.uint32)
    bits, summary = np.zeros(n // 64 + 1, np.uint64), np.zeros(n // 4096 + 1, np.uint64)
    room = (np.zeros((n, classes), np.int32), np.empty(n, np.uint32), bits, summary)
    node, present = np.empty((2, classes), np.int64), np.empty(classes, np.uint32)
    work = (room, node, present, np.arange(d), np.empty(d, np.int64), spare, np.empty((n + 1, 4), np.int64))
    data = (columns, ranks, labels, weights, rows)
    largest = (n + 1) * (header + 1)
    patches, used = np.empty(2 * largest), 0
    spans, votes = np.zeros((stop - start, 4), np.int64), np.zeros((n, classes + 1), np.int64)

    for tree in range(start, stop):
        old = forest[offsets[tree] : offsets[tree + 1]]
        weight, left_out = drawn[0, tree], drawn[1, tree]
        before = weight[target] if target < known else 0
        if target < known:
            votes[target, _vote(old, 0, header, columns, target)] -= left_out[target]
        if len(old) and redrawn[0, tree, 0] == before:
            votes[target, _vote(old, 0, header, columns, target)] += redrawn[1, tree, 0]
            continue

        for i in range(known):
            weights[i] = weight[i]
        if len(old):
            weights[target] = redrawn[0, tree, 0]
        m = np.uint64(0)
        for i in range(n):
            rows[m] = i
            m += np.uint64(weights[i] > 0)
        if used + largest > len(patches):
            patches = np.concatenate((patches, patches))
        patch = patches[used:]
        # Each unit of weight taken away lowers an impurity by less than 2.
        slack = 2.0 * max(before - redrawn[0, tree, 0], 0) if len(old) else 0.0
        key = _hash(_hash(np.uint64(seed), 1), tree)
        length, standing, old_at, old_stop = _grow(data, np.int64(m), key, old, target, slack, patch, work)
        span = spans[tree - start]
        span[0], span[1], span[2], span[3] = length, standing, old_at, old_stop
        used += length

        new_at = standing * header
        if len(old):
            votes[target, _vote(patch, new_at, header, columns, target)] += redrawn[1, tree, 0]
            if patch[new_at] == old[old_at] < 0:
                continue
        m = np.uint64(0)
        for i in range(known):
            rows[m] = i
            m += np.uint64((left_out[i] > 0) & (i != target))
        for at in range(0, new_at, header):
            f, threshold, kept = np.uint64(patch[at]), patch[at + 1], np.uint64(0)
            side = columns[f, target] <= threshold
            for j in range(m):
                row = rows[kept] = rows[j]
                kept += np.uint64((columns[f, row] <= threshold) == side)
            m = kept
        for j in range(m):
            row = rows[j]
            votes[row, _vote(patch, new_at, header, columns, row)] += left_out[row]
            if len(old):
                votes[row, _vote(old, old_at, header, columns, row)] -= left_out[row]
    return patches[:used].copy(), spans, votes


@kernel(inline="always")
def _copy(source: Floats, start: int, stop: int, tape: Floats, at: int) -> int:
    for i in range(np.uint64(stop - start)):
        tape[np.uint64(at) + i] = source[np.uint64(start) + i]
    return at + stop - start


@kernel()
def splice(forest: Floats, offsets: Ints, patches: Floats, spans: Ints, d: int) -> tuple[Floats, Ints]:
    """The forest and its offsets with `regrow`'s patches applied."""
    header = _header(d)
    cells = len(forest) + len(patches)
    for tree in range(len(spans)):
        cells -= spans[tree, 1] * header + spans[tree, 3] - spans[tree, 2]
    tape, moved, used = np.empty(cells), np.zeros_like(offsets), 0
    for tree in range(len(spans)):
        length, standing, old_at, old_stop = spans[tree, 0], spans[tree, 1], spans[tree, 2], spans[tree, 3]
        source, root = offsets[tree], moved[tree]
        end = _copy(forest, source, source + old_at, tape, root)
        end = _copy(patches, used + standing * header, used + length, tape, end)
        growth = end - root - old_stop
        moved[tree + 1] = _copy(forest, source + old_stop, offsets[tree + 1], tape, end)
        at = root
        for patch in range(used, used + standing * header, header):
            _copy(patches, patch, patch + header, tape, at)
            right = at + int(tape[at + 2])
            if root + old_at < right:
                tape[at + 2] += growth
                at += header
            else:
                at = right
        used += length
    return tape, moved
