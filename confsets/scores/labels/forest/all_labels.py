"""A new row put into one tree under many labels at once.

Only the side of a split that holds the row depends on its label, and most labels agree on most splits. So
the labels go down the tree together, part only where they choose different splits, and share each subtree
that is regrown on the far side. `growth` describes the trees.
"""

from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.scores.labels import hashing
from confsets.scores.labels.forest import growth

# The columns of a label's choice at its current node.
_LABEL, _PLACE, _FEATURE, _ABOVE, _SLOT = range(5)


@kernel()
def try_row(
    data: growth.BootstrapSample,
    m: int,
    outside: Any,
    left_out: Any,
    key: np.uint64,
    old: Floats,
    new: Any,
    trials: Ints,
    votes: Any,
    tape: Floats,
    work: growth.Workspace,
) -> None:
    """Move the votes of the `outside` rows as each of the `trials` would, leaving `old` as it is.

    `new` is the row and its weight. It is among the first m of the rows in `data`, where its weight is 0.
    """
    columns, ranks, labels, weights, rows = data
    target, weight = new
    header = growth.split_length(len(columns))
    node = work.node
    choices = np.empty((len(trials), 5), np.int64)
    purities = np.empty(len(trials))
    for at in range(len(trials)):
        choices[at, _LABEL] = trials[at, growth.LABEL]
        choices[at, _PLACE] = trials[at, growth.PLACE]
    # A node, as its ranges of rows and of outside rows, its key, the last node shared with `old` and whether
    # this is it; then the range of labels that chose one split of it.
    waiting = [(0, m, 0, len(outside), key, 0, True, 0, 0)][:0]
    start = 0
    stop = m
    first = 0
    last = len(outside)
    old_at = 0
    shared = True
    low = 0
    high = len(trials)
    while True:
        floors = old[old_at : old_at + header * (shared and old[old_at] >= 0)]
        most, majority = _choose(data, start, stop, key, floors, new, choices[low:high], purities, work)
        while low < high:
            end = _gather(choices, low, high)
            label = choices[low, _LABEL]
            if choices[low, _FEATURE] >= 0:
                waiting.append((start, stop, first, last, key, old_at, shared, low, end))
            else:
                count = node[0, label] + weight
                tape[0] = -2 - (label if count > most else -1 if count == most else majority)
                _move_votes(
                    columns, outside[first:last], left_out, old, old_at, tape, choices[low:end], votes
                )
            low = end
        if not waiting:
            return
        start, stop, first, last, key, old_at, shared, low, high = waiting.pop()
        feature = choices[low, _FEATURE]
        above = np.uint32(choices[low, _ABOVE])
        middle, threshold = growth.partition(columns, ranks, feature, above, rows, start, stop, work.spare)
        between = first
        for i in range(first, last):
            row = outside[i]
            outside[i] = outside[between]
            outside[between] = row
            between += columns[feature, row] <= threshold
        right = columns[feature, target] > threshold
        shared = shared and old[old_at] == feature and old[old_at + 1] == threshold
        far = rows[start:middle] if right else rows[middle:stop]
        judged = outside[first:between] if right else outside[between:last]
        if shared:
            old_at += int(old[old_at + 2]) if right else header
        elif len(judged):
            subtree = growth.BootstrapSample(
                columns=columns, ranks=ranks, labels=labels, weights=weights, rows=far
            )
            growth.grow(subtree, len(far), hashing.draw(key, 1 - right), old[:0], target, 0.0, tape, work)
            _move_votes(columns, judged, left_out, old, old_at, tape, choices[low:high], votes)
        if right:
            start = middle
            first = between
        else:
            stop = middle
            last = between
        key = hashing.draw(key, int(right))
        high = high if first < last else low  # with no row to judge, the rest cannot matter


@kernel(inline="always")
def _gather(choices: Ints, low: int, high: int) -> int:
    """Bring the labels that split as the one at `low` does next to it, and return where they end."""
    end = low + 1
    for at in range(end, high if choices[low, _FEATURE] >= 0 else end):
        if choices[at, _FEATURE] == choices[low, _FEATURE] and choices[at, _ABOVE] == choices[low, _ABOVE]:
            for column in range(choices.shape[1]):
                choices[at, column], choices[end, column] = choices[end, column], choices[at, column]
            end += 1
    return end


@kernel(inline="always")
def _move_votes(
    columns: Floats,
    judged: Any,
    left_out: Any,
    old: Floats,
    old_at: int,
    tape: Floats,
    choices: Ints,
    votes: Any,
) -> None:
    """For each of these labels, move the judged rows' votes from the old subtree to the one on the tape."""
    header = growth.split_length(len(columns))
    for row in judged:
        was = growth.vote_of(old, old_at, header, columns, row)
        now = growth.vote_of(tape, 0, header, columns, row)
        for at in range(len(choices) * (was != now)):
            votes[choices[at, _PLACE], row, was] -= left_out[row]
            votes[choices[at, _PLACE], row, now] += left_out[row]


@kernel()
def _choose(
    data: growth.BootstrapSample,
    start: int,
    stop: int,
    key: np.uint64,
    old: Floats,
    new: Any,
    choices: Ints,
    purities: Floats,
    work: growth.Workspace,
) -> Any:
    """Give each label the split that `growth.grow` would, or feature -1. `old` is the old split, if any.

    Returns the largest weight of a label among the other rows, and that label.
    """
    _, ranks, labels, weights, rows = data
    histogram, node, present, features, swaps, _, _ = work
    target, weight = new
    counts = histogram.counts
    met = histogram.met
    d = len(features)
    size, n_present, most, majority = growth.count_labels(rows, start, stop, labels, weights, node, present)
    for at in range(len(choices)):
        pure = n_present == 1 and present[0] == choices[at, _LABEL]
        choices[at, _FEATURE] = -1
        choices[at, _SLOT] = d
        purities[at] = np.inf if pure else 0.0
    mtry = growth.split_length(d) - growth.FLOORS
    first = 0
    drawn = 0
    tried = 0
    least = 0.0
    while n_present > 0 and len(choices) > 0 and tried < d and (tried < mtry or least == 0):
        while drawn < max(mtry, tried + 1):
            growth.draw_feature(key, drawn, features, swaps)
            first = drawn if len(old) and drawn < mtry and features[drawn] == old[0] else first
            drawn += 1
        slot = first if tried == 0 else tried - (tried <= first)
        tried += 1
        if len(old) and slot < mtry and old[growth.FLOORS + slot] > size + weight - least:
            continue
        distinct = growth.tally(ranks, features[slot], rows, start, stop, labels, weights, histogram)
        node[1] = 0
        left = 0
        for i in range(distinct):
            moved, left_squares, right_squares = growth.move_left(counts, met[i], present, n_present, node)
            left += moved
            on_left = met[i] >= ranks[features[slot], target]
            lower = left + weight * on_left
            upper = size - left + weight * (not on_left)
            for at in range(len(choices) * (i < distinct - 1)):
                label = choices[at, _LABEL]
                gain = weight * (
                    weight + 2 * (node[1, label] if on_left else node[0, label] - node[1, label])
                )
                squares = float(left_squares + gain * on_left), float(right_squares + gain * (not on_left))
                purity = (squares[0] * upper + squares[1] * lower) / (lower * upper)
                if purity > purities[at] or (purity == purities[at] and slot < choices[at, _SLOT]):
                    purities[at] = purity
                    choices[at, _SLOT] = slot
                    choices[at, _FEATURE] = features[slot]
                    choices[at, _ABOVE] = met[i + 1]
        least = np.inf
        for at in range(len(choices)):
            least = min(least, purities[at])
    growth.undo_draws(drawn, features, swaps)
    return most, majority
