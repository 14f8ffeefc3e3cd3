"""One tree of a forest put through a block of trials, and the out-of-bag votes that each trial moves.

`growth` describes the trees and the rows.
"""

from typing import Any

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.scores.labels import hashing
from confsets.scores.labels.forest import all_labels, growth


@kernel(inline="always")
def _copy(source: Floats, start: int, stop: int, tape: Floats, at: int) -> int:
    for i in range(np.uint64(stop - start)):
        tape[np.uint64(at) + i] = source[np.uint64(start) + i]
    return at + stop - start


@kernel()
def _splice(old: Floats, patch: Floats, span: Any, header: int, tape: Floats) -> int:
    """Write to `tape` the tree that `grow`'s patch makes of `old`, and return its length."""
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
    header = growth.split_length(len(columns))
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
        votes[row, growth.vote_of(patch, new_at, header, columns, row)] += left_out[row]
        if len(old):
            votes[row, growth.vote_of(old, old_at, header, columns, row)] -= left_out[row]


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
    header = growth.split_length(d)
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

    outside, done = np.empty(n + 1, np.uint32), 0
    for trial in range(len(trials)):
        if trial < done:
            continue
        target, label, keep = trials[trial, 0], trials[trial, 1], trials[trial, 2]
        tally = votes[trials[trial, 3]]
        weight, out, before = redrawn[0, tree, trial], redrawn[1, tree, trial], 0
        # The labels under which a new row is drawn into this tree, but not kept, go down it together.
        while done < len(trials) and trials[done, 0] == target and not trials[done, 2]:
            done += 1
        if done - trial > 1 and weight > 0 and weights[target] == left_out[target] == 0:
            m = k = np.uint64(0)
            for i in range(known):
                rows[m] = outside[k] = i
                m, k = m + np.uint64(weights[i] > 0), k + np.uint64(left_out[i] > 0)
            rows[m] = target
            new, tried = (target, np.int64(weight)), trials[trial:done]
            all_labels.try_row(
                data, np.int64(m) + 1, outside[:k], left_out, key, old, new, tried, votes, patch, work
            )
            continue
        done = trial + 1
        if target >= 0:
            known, before = max(known, target + 1), weights[target]
            labels[target], weights[target] = label, weight
            vote = growth.vote_of(old, 0, header, columns, target) if out or left_out[target] else 0
            tally[target, vote] -= left_out[target]
        if target < 0 or weight != before:
            m = np.uint64(0)
            for i in range(known):
                rows[m] = i
                m += np.uint64(weights[i] > 0)
            # Each unit of weight taken away lowers an impurity by less than 2.
            span = growth.grow(
                data, np.int64(m), key, old, target, 2.0 * max(before - weight, 0), patch, work
            )
            _recount(columns, left_out, known, old, patch, span, target, rows, tally)
            vote = growth.vote_of(patch, span[1] * header, header, columns, target) if out else 0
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
