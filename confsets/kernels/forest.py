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
from confsets.kernels import hashing

_FLOORS = 3  # where a split's floors begin
trailing_zeros: Any = numbers.trailing_zeros
_ONE = np.uint64(1)
_POISSON_CDF = (np.cumsum([1 / math.e / math.factorial(k) for k in range(12)]) * 2**32).astype(np.int64)


@kernel()
def bootstrap(keys: np.ndarray, copies: Ints, drawn: np.ndarray, start: int, stop: int) -> None:
    """Fill `drawn[:, start:stop]` with each row's summed Poisson(1) weights, and its copies left out.

    The draws depend on the number of copies and not on the label. So they ignore how labels are named, and
    rows that differ only in label are still resampled independently, unless they are equally many.
    """
    for tree in range(start, stop):
        for i in range(len(keys)):
            key = hashing.draw(hashing.draw(keys[i], copies[i]), tree)
            weight = left_out = 0
            for copy in range(copies[i]):
                uniform = np.int64(hashing.draw(key, copy) >> np.uint64(32))
                left_out += uniform < _POISSON_CDF[0]
                for step in range(len(_POISSON_CDF)):
                    weight += uniform >= _POISSON_CDF[step]
            drawn[0, tree, i], drawn[1, tree, i] = weight, left_out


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
                uniform = np.int64(hashing.draw(key, 2 + drawn) >> np.uint64(32))
                swaps[drawn] = drawn + (uniform * (d - drawn) >> 32)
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
                    hashing.draw(key, 0),
                    old_at + header,
                    old_at + int(tape[at + 2]),
                )
            else:
                start, key, old_at = middle, hashing.draw(key, 1), old_at + int(tape[at + 2])
        else:
            stack[pending, 0], stack[pending, 1], stack[pending, 2] = middle, stop, at
            stack[pending, 3] = np.int64(hashing.draw(key, 1))
            stop, key, pending = middle, hashing.draw(key, 0), pending + 1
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


@kernel(inline="always")
def _copy(source: Floats, start: int, stop: int, tape: Floats, at: int) -> int:
    for i in range(np.uint64(stop - start)):
        tape[np.uint64(at) + i] = source[np.uint64(start) + i]
    return at + stop - start


@kernel()
def _splice(old: Floats, patch: Floats, span: Any, header: int, tape: Floats) -> int:
    """Write to `tape` the tree that `_grow`'s patch makes of `old`, and return its length."""
    length, standing, old_at, old_stop = span
    end = _copy(patch, standing * header, length, tape, _copy(old, 0, old_at, tape, 0))
    at = 0
    for split in range(0, standing * header, header):
        _copy(patch, split, split + header, tape, at)
        right = at + int(tape[at + 2])
        if old_at < right:
            tape[at + 2] += end - old_stop
        at = at + header if old_at < right else right
    return _copy(old, old_stop, len(old), tape, end)


@kernel()
def _recount(
    columns: Floats,
    left_out: Any,
    n: int,
    old: Floats,
    patch: Floats,
    span: Any,
    target: int,
    rows: Any,
    votes: Any,
) -> None:
    """Move the votes of the out-of-bag rows under a regrown subtree, but for the target's."""
    header = _header(len(columns))
    new_at, old_at = span[1] * header, span[2]
    if len(old) and patch[new_at] == old[old_at] < 0:
        return
    m = np.uint64(0)
    for i in range(n):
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


@kernel()
def regrow(
    columns: Floats,
    ranks: np.ndarray,
    labels: np.ndarray,
    drawn: np.ndarray,
    tree: int,
    old: Floats,
    seed: int,
    trials: Ints,
    redrawn: np.ndarray,
    votes: np.ndarray,
) -> Floats:
    """Put one tree through the trials, adding to `votes[trial]` the change in each row's out-of-bag votes.

    `old` was grown on `drawn`, which has no entries for rows yet to come. A trial is (row, label, whether
    to keep it, its place in `votes`) and gives that row its entry of `redrawn`. An empty `old` takes a trial
    of row -1, which grows it whole. Column 0 of `votes` is abstentions. Returns the tree as it ends up.
    """
    (d, n), classes, known = columns.shape, votes.shape[2] - 1, drawn.shape[2]
    header = _header(d)
    labels, weights, left_out = labels.copy(), np.zeros(n, np.int32), np.zeros(n, np.int32)
    for i in range(known):
        weights[i], left_out[i] = drawn[0, tree, i], drawn[1, tree, i]
    rows, spare = np.empty(n + 1, np.uint32), np.empty(n + 1, np.uint32)
    bits, summary = np.zeros(n // 64 + 1, np.uint64), np.zeros(n // 4096 + 1, np.uint64)
    room = (np.zeros((n, classes), np.int32), np.empty(n, np.uint32), bits, summary)
    node, present = np.empty((2, classes), np.int64), np.empty(classes, np.uint32)
    work = (room, node, present, np.arange(d), np.empty(d, np.int64), spare, np.empty((n + 1, 4), np.int64))
    data = (columns, ranks, labels, weights, rows)
    largest = (n + 1) * (header + 1)
    patch, tape, other = np.empty(largest), np.empty(largest), np.empty(largest)
    key, kept_any = hashing.draw(hashing.draw(np.uint64(seed), 1), tree), False

    for trial in range(len(trials)):
        target, label, keep, tally = (
            trials[trial, 0],
            trials[trial, 1],
            trials[trial, 2],
            votes[trials[trial, 3]],
        )
        weight, out, before = redrawn[0, tree, trial], redrawn[1, tree, trial], 0
        if target >= 0:
            known, before = max(known, target + 1), weights[target]
            labels[target], weights[target] = label, weight
            vote = _vote(old, 0, header, columns, target) if out or left_out[target] else 0
            tally[target, vote] -= left_out[target]
        if target < 0 or weight != before:
            m = np.uint64(0)
            for i in range(known):
                rows[m] = i
                m += np.uint64(weights[i] > 0)
            # Each unit of weight taken away lowers an impurity by less than 2.
            span = _grow(data, np.int64(m), key, old, target, 2.0 * max(before - weight, 0), patch, work)
            _recount(columns, left_out, known, old, patch, span, target, rows, tally)
            vote = _vote(patch, span[1] * header, header, columns, target) if out else 0
            if keep:
                old = tape[: _splice(old, patch, span, header, tape)]
                tape, other, kept_any = other, tape, True
        if target >= 0:
            tally[target, vote] += out
            weights[target], left_out[target] = (weight, out) if keep else (before, left_out[target])
    return old.copy() if kept_any else old


@kernel()
def against(votes: Ints) -> Floats:
    """The share of each row's votes that are against each label; with none, nothing speaks for any label."""
    scores = np.empty((len(votes), votes.shape[1] - 1))
    for i in range(len(votes)):
        total = 0
        for c in range(scores.shape[1]):
            total += votes[i, 1 + c]
        for c in range(scores.shape[1]):
            scores[i, c] = (total - votes[i, 1 + c]) / total if total else 1.0
    return scores


@kernel()
def list_changes(votes: Ints, moved: np.ndarray, trials: Ints, distinct: Ints, held: int) -> Any:
    """The scores of each trial's own row, then a trial, a row and its scores for each other change.

    The stream's row i is distinct row `distinct[i]`; `held` rows precede the first trial, and another follows
    each that is kept, whose changes stay in `votes`.
    """
    kinds = votes.shape[1]
    own, listed = np.empty((len(trials), kinds), np.int64), 0
    most = len(trials) * len(distinct) + 1
    places, rows, tallies = (
        np.empty(most, np.int64),
        np.empty(most, np.int64),
        np.empty((most, kinds), np.int64),
    )
    for trial in range(len(trials)):
        target, keep, place = trials[trial, 0], trials[trial, 2], trials[trial, 3]
        for c in range(kinds):
            own[place, c] = votes[target, c] + moved[place, target, c]
        for row in range(held):
            changed = False
            places[listed], rows[listed] = place, row
            for c in range(kinds):
                changed |= moved[place, distinct[row], c] != 0
                tallies[listed, c] = votes[distinct[row], c] + moved[place, distinct[row], c]
            listed += changed
        if keep:
            held += 1
            for i in range(len(votes)):
                for c in range(kinds):
                    votes[i, c] += moved[place, i, c]
    return against(own), places[:listed], rows[:listed], against(tallies[:listed])
