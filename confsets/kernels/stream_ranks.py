"""Rank a block of trials from the changes they cause, without visiting the rows they leave alone."""

import numpy as np

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.jit import kernel, step

# A score of minus infinity is ranked as this, which leaves room for a band of ties below it.
LOWEST = np.finfo(np.float64).min / 2


@kernel()
def contested_pairs(pairs: Floats, tolerance: float) -> Bools:
    """Whether each own score is above its rival or ties with it."""
    contested = np.empty(len(pairs), np.bool_)
    for i in range(len(pairs)):
        rival = pairs[i, 1]
        contested[i] = pairs[i, 0] >= rival * (1 - tolerance if rival > 0 else 1 + tolerance)
    return contested


@kernel()
def cells_of(edges: Floats, pairs: Floats, groups: Ints) -> np.ndarray:
    """How many of its group's edges lie below each own score. The bisections advance together."""
    cells = np.zeros(len(pairs), np.int32)
    width = edges.shape[1]
    while width:
        half = max(width >> 1, 1)
        for i in range(len(pairs)):
            edge = edges[np.uint64(max(groups[i], 0)), np.uint64(cells[i] + half - 1)]
            cells[i] += half * (edge < (LOWEST if pairs[i, 0] == -np.inf else pairs[i, 0]))
        width -= half
    return cells


@step
def _tally(tree: Ints, group: int, cell: int, contested: int, amount: int) -> None:
    while cell > 0:
        tree[group, cell, 0] += amount
        tree[group, cell, 1] += amount * contested
        cell &= cell - 1


@kernel()
def count_above(
    top: int,
    asked: np.ndarray,
    groups: Ints,
    pools: Ints,
    labels: Ints,
    found: np.ndarray,
    contested: Bools,
    trials: Ints,
    rows: Ints,
) -> Ints:
    """(2, 2, trials): how many rows, then how many contested ones, lie above the cell `asked[side, trial]`.

    Row i is in `groups[i]`, negative if unranked, and a trial of label c counts the group `pools[c]`.
    `found` (a cell up to `top`) and `contested` describe the rows held, then each trial's candidate, then
    each change. If there are `labels`, each new row joins under its own. Counts live in a Fenwick tree.
    """
    classes, n_trials = len(pools), asked.shape[1]
    held = len(found) - n_trials - len(trials)
    tree = np.zeros((pools[classes - 1] + 1, top + 1, 2), np.int64)
    cells = np.zeros(len(groups), np.int32)
    flags = np.zeros(len(groups), np.int8)
    for i in range(held):
        if groups[i] >= 0:
            cells[i], flags[i] = found[i], contested[i]
            tree[np.uint64(groups[i]), np.uint64(found[i]), np.uint64(contested[i])] += 1
    for group in range(len(tree)):
        for cell in range(top + 1):
            tree[group, cell, 0] += tree[group, cell, 1]
        for cell in range(top, 0, -1):
            tree[group, cell & (cell - 1), 0] += tree[group, cell, 0]
            tree[group, cell & (cell - 1), 1] += tree[group, cell, 1]

    # Chain each trial's changes together; 0 ends a chain.
    latest = np.zeros(n_trials, np.int64)
    previous = np.zeros(len(trials), np.int64)
    for change in range(len(trials)):
        previous[change] = latest[trials[change]]
        latest[trials[change]] = change + 1

    counts = np.zeros((2, 2, n_trials), np.int64)
    for new in range(n_trials // classes):
        for c in range(classes):
            trial = new * classes + c
            for side in range(2):
                at = asked[side, trial]
                every = among_contested = 0
                cell = at + 1
                while cell <= top:
                    every += tree[pools[c], cell, 0]
                    among_contested += tree[pools[c], cell, 1]
                    cell += cell & -cell
                link = latest[trial]
                while link:
                    i, entry = rows[link - 1], held + n_trials + link - 1
                    if groups[i] == pools[c]:
                        was = cells[i] > at
                        now = found[entry] > at
                        every += 1 * now - 1 * was
                        among_contested += 1 * now * contested[entry] - was * flags[i]
                    link = previous[link - 1]
                counts[0, side, trial], counts[1, side, trial] = every, among_contested
        if len(labels):
            trial = new * classes + labels[new]
            i, entry, link = held + new, held + trial, latest[trial]
            while True:  # the new row, then each row it changes
                cell = found[entry]
                if groups[i] >= 0 and (cell != cells[i] or contested[entry] != flags[i]):
                    _tally(tree, groups[i], cells[i], flags[i], np.int64(-1))
                    cells[i], flags[i] = cell, contested[entry]
                    _tally(tree, groups[i], cell, flags[i], np.int64(1))
                if not link:
                    break
                i, entry, link = rows[link - 1], held + n_trials + link - 1, previous[link - 1]
    return counts
