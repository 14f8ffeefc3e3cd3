"""Classification trees that are functions of their weighted rows, so that an update equals a refit.

A tree is a tape of floats in preorder. A leaf is one cell, `-2 - vote`, where vote -1 is an abstention. A
split is its feature, its threshold, the distance to its right child, and then, for each feature drawn there,
a floor under the Gini impurity of any split on that feature. Added weight never lowers an impurity, so a
floor stays true as rows arrive, and most features need no second look.

Rows here are distinct. `columns` (d, n) holds their features, and `ranks` their dense ranks by column.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Floats
from confsets.core.jit import kernel
from confsets.scores.labels import hashing

FLOORS = 3  # where a split's floors begin
_ONE = np.uint64(1)
# The columns of a table of trials: the row, the label tried, whether the row then stays under that label, and
# the trial's place in the tables of votes.
ROW, LABEL, KEEP, PLACE = range(4)


class BootstrapSample(NamedTuple):
    """What one tree is grown from.

    A row that was drawn several times is listed once, with a weight.
    """

    columns: Floats
    ranks: np.ndarray
    labels: np.ndarray
    weights: np.ndarray  # how often each row was drawn
    rows: np.ndarray  # the positions of those that were, which growing reorders


class Histogram(NamedTuple):
    """One feature at one node. It is all zero between uses."""

    counts: np.ndarray  # (ranks, classes): summed weights
    met: np.ndarray  # the ranks that have rows, ascending
    bits: np.ndarray  # a bit for each rank
    summary: np.ndarray  # a bit for each word of `bits`


class Workspace(NamedTuple):
    """Arrays that are allocated once, and reused at every node."""

    histogram: Histogram
    node: np.ndarray  # (2, classes): each label's weight in the node, and left of the cut
    present: np.ndarray  # the labels in the node
    features: np.ndarray  # a permutation that starts with the node's draws
    swaps: np.ndarray  # what undoes those draws
    spare: np.ndarray  # for partitioning rows
    stack: np.ndarray  # right children yet to grow: their start, stop, parent and key


class Patch(NamedTuple):
    """What `grow` wrote: the old splits that stand, and then a subtree."""

    length: int
    standing: int
    # The cells of the old tree that the subtree replaces.
    old_start: int
    old_stop: int


@kernel(inline="always")
def new_workspace(n: int, d: int, classes: int) -> Workspace:
    histogram = Histogram(
        counts=np.zeros((n, classes), np.int32),
        met=np.empty(n, np.uint32),
        bits=np.zeros(n // 64 + 1, np.uint64),
        summary=np.zeros(n // 4096 + 1, np.uint64),
    )
    return Workspace(
        histogram=histogram,
        node=np.empty((2, classes), np.int64),
        present=np.empty(classes, np.uint32),
        features=np.arange(d),
        swaps=np.empty(d, np.int64),
        spare=np.empty(n + 1, np.uint32),
        stack=np.empty((n + 1, 4), np.int64),
    )


@kernel(inline="always")
def split_length(d: int) -> int:
    """The length of a split, at which floor(sqrt(d)) features are drawn."""
    return FLOORS + int(math.sqrt(d))


@kernel(inline="always")
def draw_feature(key: np.uint64, drawn: int, features: Any, swaps: Any) -> None:
    """One step of Fisher and Yates's shuffle, which leaves the node's next feature at `features[drawn]`."""
    uniform = np.int64(hashing.draw(key, 2 + drawn) >> np.uint64(32))
    swaps[drawn] = drawn + (uniform * (len(features) - drawn) >> 32)
    features[drawn], features[swaps[drawn]] = features[swaps[drawn]], features[drawn]


@kernel(inline="always")
def undo_draws(drawn: int, features: Any, swaps: Any) -> None:
    for j in range(drawn - 1, -1, -1):
        features[j], features[swaps[j]] = features[swaps[j]], features[j]


@kernel(inline="always")
def count_labels(rows: Any, start: int, stop: int, labels: Any, weights: Any, node: Any, present: Any) -> Any:
    """Sum each label's weight in `node[0]`, and list those `present`.

    Returns the total weight, the number of labels, the largest weight, and its label or -1 for a tie.
    """
    node[0] = 0
    for i in range(np.uint64(start), np.uint64(stop)):
        node[0, labels[rows[i]]] += weights[rows[i]]
    size = 0
    n_present = 0
    most = 0
    vote = -1
    for label in range(node.shape[1]):
        count = node[0, label]
        vote = label if count > most else -1 if count == most else vote
        present[n_present] = label
        size = size + count
        n_present = n_present + (count > 0)
        most = max(most, count)
    return size, n_present, most, vote


@kernel(inline="always")
def vote_of(tree: Floats, at: int, header: int, columns: Floats, row: Any) -> int:
    """One more than the vote of the subtree at `at`."""
    while tree[at] >= 0:
        at += header if columns[int(tree[at]), row] <= tree[at + 1] else int(tree[at + 2])
    return -1 - int(tree[at])


@kernel(inline="always")
def tally(
    ranks: Any, f: int, rows: Any, start: int, stop: int, labels: Any, weights: Any, histogram: Histogram
) -> int:
    """Sum the rows' weights by rank and label, and list the ranks met in order; return how many there are.

    A bit for each rank, under a bit for each 64 of those, sorts them with no comparisons.
    """
    counts, met, bits, summary = histogram
    for i in range(np.uint64(start), np.uint64(stop)):
        row = rows[i]
        rank = np.uint64(ranks[np.uint64(f), row])
        counts[rank, labels[row]] += weights[row]
        bits[rank >> np.uint64(6)] |= _ONE << (rank & np.uint64(63))
        summary[rank >> np.uint64(12)] |= _ONE << ((rank >> np.uint64(6)) & np.uint64(63))
    distinct = np.uint64(0)
    for top in range(np.uint64(len(summary))):
        words = summary[top]
        summary[top] = 0
        while words:
            at = (top << np.uint64(6)) + lanes.trailing_zeros(words)
            words &= words - _ONE
            word = bits[at]
            bits[at] = 0
            while word:
                met[distinct] = (at << np.uint64(6)) + lanes.trailing_zeros(word)
                distinct += _ONE
                word &= word - _ONE
    return int(np.int64(distinct))


@kernel(inline="always")
def move_left(counts: Any, rank: Any, present: Any, n_present: int, node: Any) -> Any:
    """Move one rank's counts to `node[1]`, left of the cut. Returns their sum and each side's squares."""
    moved = left_squares = right_squares = 0
    for k in range(n_present):
        label = present[k]
        count = counts[rank, label]
        counts[rank, label] = 0
        moved += count
        below = node[1, label] = node[1, label] + count
        left_squares += below * below
        right_squares += (node[0, label] - below) * (node[0, label] - below)
    return moved, left_squares, right_squares


@kernel(inline="always")
def _best_cut(
    counts: Any, met: Any, distinct: int, present: Any, n_present: int, node: Any, size: int
) -> Any:
    """The best cut's purity (weight minus Gini impurity) and the first rank above it; clears `counts`.

    One division of exact integers, so equally good cuts tie exactly, and the lowest wins. No cut gives 0.
    """
    best = 0.0
    above = 0
    left = 0
    for k in range(n_present):
        node[1, present[k]] = 0
    for i in range(np.uint64(distinct - 1)):
        moved, left_squares, right_squares = move_left(counts, met[i], present, n_present, node)
        left += moved
        right = size - left
        purity = (float(left_squares) * right + float(right_squares) * left) / (left * right)
        above = int(np.int64(i)) + 1 if purity > best else above
        best = purity if purity > best else best
    for k in range(n_present):
        counts[met[distinct - 1], present[k]] = 0
    return best, met[above]


@kernel()
def grow(
    data: BootstrapSample,
    m: int,
    key: np.uint64,
    old: Floats,
    target: int,
    slack: float,
    tape: Floats,
    work: Workspace,
) -> Patch:
    """Write to `tape` the tree on the first m of `rows`, or only what differs from `old`, if there is one.

    `old` was grown with another weight on row `target`. While a split on that row's path stands, only it is
    written, with its new floors; from the first that falls, the whole subtree is.
    `slack` is the most by which the change of weight can have lowered an impurity.
    """
    columns, ranks, labels, weights, rows = data
    histogram, node, present, features, swaps, spare, stack = work
    counts = histogram.counts
    met = histogram.met
    d = len(columns)
    header = split_length(d)
    mtry = header - FLOORS
    following = len(old) > 0
    standing = 0
    old_at = 0
    old_stop = len(old)
    start = 0
    stop = m
    at = 0
    pending = 0
    while True:
        size, n_present, most, vote = count_labels(rows, start, stop, labels, weights, node, present)

        following &= old_at < len(old) and old[old_at] >= 0
        best = 0.0
        winner = d
        feature = -1
        above = np.uint32(0)
        tried = drawn = first = 0
        while n_present > 1 and tried < d and (tried < mtry or feature < 0):
            while drawn < max(mtry, tried + 1):
                draw_feature(key, drawn, features, swaps)
                if following and drawn < mtry and features[drawn] == old[old_at]:
                    first = drawn
                drawn += 1
            # The last winner goes first, since its purity rules out the most rivals.
            slot = first if tried == 0 else tried - (tried <= first)
            tried += 1
            floor = max(old[old_at + FLOORS + slot] - slack, 0.0) if following and slot < mtry else 0.0
            if feature < 0 or floor < size - best or (best == size and slot < winner and floor == 0):
                distinct = tally(ranks, features[slot], rows, start, stop, labels, weights, histogram)
                if n_present == 2:  # a constant lets the compiler unroll the commonest case
                    purity, rank = _best_cut(counts, met, distinct, present, 2, node, size)
                else:
                    purity, rank = _best_cut(counts, met, distinct, present, n_present, node, size)
                if purity > best or (purity == best > 0 and slot < winner):
                    best = purity
                    winner = slot
                    feature = features[slot]
                    above = rank
                # With no cut, the rows outside the majority are a floor. The margin outweighs round-off.
                floor = max(size - purity - 1e-6 if purity else size - most - 1e-6, 0.0)
            if slot < mtry:
                tape[at + FLOORS + slot] = floor
        undo_draws(drawn, features, swaps)

        if feature < 0:
            tape[at] = -2 - vote
            at += 1
            if pending == 0:
                return Patch(length=at, standing=standing, old_start=old_at, old_stop=old_stop)
            pending -= 1
            start = stack[pending, 0]
            stop = stack[pending, 1]
            parent = stack[pending, 2]
            key = np.uint64(stack[pending, 3])
            tape[parent + 2] = at - parent
            following = False
            continue

        middle, threshold = partition(columns, ranks, feature, above, rows, start, stop, spare)
        tape[at] = feature
        tape[at + 1] = threshold
        following = following and old[old_at] == feature and old[old_at + 1] == threshold
        if following:
            tape[at + 2] = old[old_at + 2]
            standing += 1
            if columns[feature, target] <= threshold:
                stop = middle
                key = hashing.draw(key, 0)
                old_stop = old_at + int(tape[at + 2])
                old_at += header
            else:
                start = middle
                key = hashing.draw(key, 1)
                old_at = old_at + int(tape[at + 2])
        else:
            stack[pending, 0] = middle
            stack[pending, 1] = stop
            stack[pending, 2] = at
            stack[pending, 3] = np.int64(hashing.draw(key, 1))
            stop = middle
            key = hashing.draw(key, 0)
            pending = pending + 1
        at += header


@kernel(inline="always")
def partition(
    columns: Any, ranks: Any, f: int, above: Any, rows: Any, start: int, stop: int, spare: Any
) -> Any:
    """Move the rows ranked below `above` to the front; return where they end, and the threshold midway."""
    left = np.uint64(start)
    right = np.uint64(0)
    # A rank above its row, so that one integer comparison finds the row nearest the cut on each side.
    below = np.uint64(0)
    beyond = ~np.uint64(0)
    for i in range(np.uint64(start), np.uint64(stop)):
        row = rows[i]
        shifted = np.uint64(ranks[np.uint64(f), row]) - np.uint64(above)
        lower = shifted >> np.uint64(63)
        rows[left] = spare[right] = row
        left = left + lower
        right = right + (_ONE - lower)
        entry = (shifted << np.uint64(32)) | np.uint64(row)  # wraps, so the left side sorts last
        below = max(below, entry)
        beyond = min(beyond, entry)
    for i in range(right):
        rows[left + i] = spare[i]
    low = columns[f, np.uint32(below)]
    high = columns[f, np.uint32(beyond)]
    midway = low / 2 + high / 2
    return np.int64(left), midway if low <= midway < high else low
