"""Ranks in a sample that grows: each new row among all the rows before it, in n log n time.

A labelled row has a pair of scores: its own, and its rival, the smallest under any other label. It is
contested unless its own is below its rival. The conjugate rule counts contested rows alone.
"""

from typing import NamedTuple

import numpy as np

from confsets.conformal.rank import TIE, Calibration, tie_band
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.jit import kernel, step

# A score of minus infinity is ranked as this, which leaves room for a band of ties below it.
_LOWEST = np.finfo(np.float64).min / 2
# Rows ranked between two chances to hear Ctrl-C.
_BLOCK = 200_000


class Trials(NamedTuple):
    """Several rows, each tried under every label. Trial `step * classes + label` is one such try.

    A change may be left out if it moves only the rival, and not across the own score, or if it cannot
    alter that trial's rank.
    """

    candidates: Floats  # (trials, 2): the tried row's pair
    trials: Ints  # for each change to an earlier row: the trial that causes it,
    rows: Ints  # the row,
    pairs: Floats  # and (changes, 2) its new pair

    @classmethod
    def changing_nothing(cls, candidates: Floats) -> "Trials":
        return cls(candidates, np.empty(0, np.int64), np.empty(0, np.int64), candidates[:0])


class Ranks(NamedTuple):
    """Arrays that end in (steps, classes)."""

    greater: np.ndarray  # among all ranked rows, then among the contested ones
    equal: (
        np.ndarray
    )  # likewise, with the candidate; the contested counts mean nothing unless it is contested
    own: Floats
    contested: Bools

    def fill(self, steps: slice, part: "Ranks") -> None:
        for whole, values in zip(self, part, strict=True):
            whole[..., steps, :] = values


class Settled(NamedTuple):
    """The first rows of a sample, whose scores will not change, sorted once so that later steps skip them."""

    size: int
    groups: list[tuple[Calibration, Calibration]]  # all of each group's rows, then its contested ones

    @classmethod
    def none(cls, groups: int) -> "Settled":
        return cls(0, [(Calibration.of(np.empty(0)),) * 2] * groups)

    def extended(self, pairs: Floats, groups: Ints) -> "Settled":
        """With the next rows, of which those in a negative group are not ranked."""
        own, contested = pairs[:, 0], is_contested(pairs)

        def merged(held: Calibration, rows: Bools) -> Calibration:
            added = np.sort(own[rows])
            return Calibration(np.insert(held.scores, held.scores.searchsorted(added), added), None)

        grown = [
            (merged(every, groups == group), merged(among_contested, (groups == group) & contested))
            for group, (every, among_contested) in enumerate(self.groups)
        ]
        return Settled(self.size + len(own), grown)

    def add_to(self, ranks: Ranks, pools: Ints) -> None:
        """Count these rows too, in ranks among the later ones."""
        for label, group in enumerate(pools if self.size else ()):
            order = np.argsort(ranks.own[:, label])  # sorted scores are found several times faster
            for among, calibration in enumerate(self.groups[group]):
                greater, equal = calibration.counts(ranks.own[order, label])
                ranks.greater[among, order, label] += greater
                ranks.equal[among, order, label] += equal - 1


def is_contested(pairs: Floats) -> Bools:
    """Whether each own score is above its rival or ties with it."""
    return _contested(pairs.reshape(-1, 2), TIE).reshape(pairs.shape[:-1])


@kernel()
def pairs_by_label(table: Floats) -> Floats:
    """(rows, classes, 2): each row's own score and rival under each label."""
    pairs = np.empty((*table.shape, 2))
    for i in range(len(table)):
        least = second = np.inf
        for c in range(table.shape[1]):
            least, second = min(least, table[i, c]), min(second, max(least, table[i, c]))
        for c in range(table.shape[1]):
            pairs[i, c, 0], pairs[i, c, 1] = table[i, c], second if table[i, c] == least else least
    return pairs


def running_counts(scores: Floats, first: int = 0, tolerance: float = TIE) -> tuple[Ints, Ints]:
    """(greater, equal) for each of `scores[first:]`, among the scores up to and including it."""
    pairs, zeros = np.column_stack([scores, np.full(len(scores), np.inf)]), np.zeros(len(scores), np.int64)
    greater, equal = np.empty((2, len(scores)), np.int64)
    for start in range(first, len(scores), _BLOCK):
        block = slice(start, start + _BLOCK)
        tried = Trials.changing_nothing(pairs[block])
        ranks = rank_trials(pairs[:start], tried, zeros, zeros[:1], zeros, tolerance)
        greater[block], equal[block] = ranks.greater[0, :, 0], ranks.equal[0, :, 0]
    return greater[first:], equal[first:]


def rank_trials(
    before: Floats, tried: Trials, groups: Ints, pools: Ints, labels: Ints, tolerance: float = TIE
) -> Ranks:
    """Rank each trial among the rows whose pairs are `before`, and the tried rows that `labels` add to them.

    Row i is in `groups[i]`, negative if unranked, and a trial of label c is ranked in the group `pools[c]`.
    """
    pairs = np.concatenate([before, tried.candidates, tried.pairs])
    contested = is_contested(pairs)
    candidates, shape = slice(len(before), len(before) + len(tried.candidates)), (-1, len(pools))
    own = tried.candidates[:, 0]
    # A score matters only through its place among the ends of its group's bands of ties.
    lowest, highest = tie_band(np.where(own == -np.inf, _LOWEST, own), tolerance)
    ends = np.concatenate([highest, np.nextafter(lowest, -np.inf)])
    edges = ends.reshape(-1, pools[-1] + 1).T.copy()
    edges.sort()
    asking = np.arange(len(ends)) % len(edges)
    asked = _cells_of(edges, ends[:, None].copy(), asking).reshape(2, -1)
    found = _cells_of(
        edges, pairs, np.concatenate([groups[: len(before)], asking[: len(lowest)], groups[tried.rows]])
    )
    above = _count_above(
        edges.shape[1], asked, groups, pools, labels, found, contested, tried.trials, tried.rows
    )
    return Ranks(
        above[:, 0].reshape(2, *shape),
        (above[:, 1] - above[:, 0] + 1).reshape(2, *shape),
        own.reshape(shape),
        contested[candidates].reshape(shape),
    )


@kernel()
def _contested(pairs: Floats, tolerance: float) -> Bools:
    contested = np.empty(len(pairs), np.bool_)
    for i in range(len(pairs)):
        rival = pairs[i, 1]
        contested[i] = pairs[i, 0] >= rival * (1 - tolerance if rival > 0 else 1 + tolerance)
    return contested


@kernel()
def _cells_of(edges: Floats, pairs: Floats, groups: Ints) -> np.ndarray:
    """How many of its group's edges lie below each own score. The bisections advance together."""
    cells = np.zeros(len(pairs), np.int32)
    width = edges.shape[1]
    while width:
        half = max(width >> 1, 1)
        for i in range(len(pairs)):
            edge = edges[np.uint64(max(groups[i], 0)), np.uint64(cells[i] + half - 1)]
            cells[i] += half * (edge < (_LOWEST if pairs[i, 0] == -np.inf else pairs[i, 0]))
        width -= half
    return cells


@step
def _tally(tree: Ints, group: int, cell: int, contested: int, amount: int) -> None:
    while cell > 0:
        tree[group, cell, 0] += amount
        tree[group, cell, 1] += amount * contested
        cell &= cell - 1


@kernel()
def _count_above(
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
