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
def _splice(old: Floats, patch: Floats, span: growth.Patch, header: int, tape: Floats) -> int:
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
    span: growth.Patch,
    target: int,
    rows: Any,
    votes: Any,
) -> None:
    """Move the votes of the out-of-bag rows under a regrown subtree, but for the target's."""
    header = growth.split_length(len(columns))
    new_at = span.standing * header
    old_at = span.old_start
    if len(old) and patch[new_at] == old[old_at] < 0:
        return
    m = np.uint64(0)
    for i in range(n):
        rows[m] = i
        m += np.uint64((left_out[i] > 0) & (i != target))
    for at in range(0, new_at, header):
        f = np.uint64(patch[at])
        threshold = patch[at + 1]
        kept = np.uint64(0)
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

    `old` was grown on `drawn`, which has no entries for rows yet to come. A trial gives its row its entry
    of `redrawn`. An empty `old` takes a trial of row -1, which grows it whole. Column 0 of `votes` is
    abstentions. Returns the tree as it ends up.
    """
    d, n = columns.shape
    classes = votes.shape[2] - 1
    known = drawn.shape[2]
    header = growth.split_length(d)
    labels = labels.copy()
    weights = np.zeros(n, np.int32)
    left_out = np.zeros(n, np.int32)
    for i in range(known):
        weights[i] = drawn[0, tree, i]
        left_out[i] = drawn[1, tree, i]
    rows = np.empty(n + 1, np.uint32)
    work = growth.new_workspace(n, d, classes)
    data = growth.BootstrapSample(columns=columns, ranks=ranks, labels=labels, weights=weights, rows=rows)
    largest = (n + 1) * (header + 1)
    patch = np.empty(largest)
    tape = np.empty(largest)
    other = np.empty(largest)
    key = hashing.draw(hashing.draw(np.uint64(seed), 1), tree)
    kept_any = False

    outside = np.empty(n + 1, np.uint32)
    done = 0
    for trial in range(len(trials)):
        if trial < done:
            continue
        target = trials[trial, growth.ROW]
        label = trials[trial, growth.LABEL]
        keep = trials[trial, growth.KEEP]
        tally = votes[trials[trial, growth.PLACE]]
        weight = redrawn[0, tree, trial]
        out = redrawn[1, tree, trial]
        before = 0
        # The labels under which a new row is drawn into this tree, but not kept, go down it together.
        while done < len(trials) and trials[done, growth.ROW] == target and not trials[done, growth.KEEP]:
            done += 1
        if done - trial > 1 and weight > 0 and weights[target] == left_out[target] == 0:
            m = k = np.uint64(0)
            for i in range(known):
                rows[m] = outside[k] = i
                m = m + np.uint64(weights[i] > 0)
                k = k + np.uint64(left_out[i] > 0)
            rows[m] = target
            new = (target, np.int64(weight))
            tried = trials[trial:done]
            all_labels.try_row(
                data, np.int64(m) + 1, outside[:k], left_out, key, old, new, tried, votes, patch, work
            )
            continue
        done = trial + 1
        if target >= 0:
            known = max(known, target + 1)
            before = weights[target]
            labels[target] = label
            weights[target] = weight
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
            vote = growth.vote_of(patch, span.standing * header, header, columns, target) if out else 0
            if keep:
                old = tape[: _splice(old, patch, span, header, tape)]
                tape, other = other, tape
                kept_any = True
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
def list_changes(votes: Ints, moved: np.ndarray, trials: Ints, distinct: Ints, n_earlier: int) -> Any:
    """The scores of each trial's own row, then a trial, a row and its scores for each other change.

    The stream's row i is distinct row `distinct[i]`; `n_earlier` rows precede the first trial, and another
    follows each that is kept, whose changes stay in `votes`.
    """
    outcomes = votes.shape[1]  # an abstention, or a vote for a class
    candidates = np.empty((len(trials), outcomes), np.int64)
    listed = 0
    most = len(trials) * len(distinct) + 1
    places = np.empty(most, np.int64)
    rows = np.empty(most, np.int64)
    tallies = np.empty((most, outcomes), np.int64)
    for trial in range(len(trials)):
        target = trials[trial, growth.ROW]
        keep = trials[trial, growth.KEEP]
        place = trials[trial, growth.PLACE]
        for c in range(outcomes):
            candidates[place, c] = votes[target, c] + moved[place, target, c]
        for row in range(n_earlier):
            changed = False
            places[listed] = place
            rows[listed] = row
            for c in range(outcomes):
                changed |= moved[place, distinct[row], c] != 0
                tallies[listed, c] = votes[distinct[row], c] + moved[place, distinct[row], c]
            listed += changed
        if keep:
            n_earlier += 1
            for i in range(len(votes)):
                for c in range(outcomes):
                    votes[i, c] += moved[place, i, c]
    return against(candidates), places[:listed], rows[:listed], against(tallies[:listed])
