"""Ranks in a sample that grows: each new row among all the rows before it, in n log n time.

A labelled row has a pair of scores: that under its label, and its rival, the smallest under any other label
(the conjugate score of Kocak, Erkip and Shasha, 2016). It is misclassified unless its score is below its
rival, so a tie counts. The conjugate rule counts misclassified rows alone.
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
# Positions along the first axis of the counts: what the classical rule counts, and what the conjugate does.
ALL_ROWS = 0
MISCLASSIFIED_ROWS = 1


class LabelTrials(NamedTuple):
    """Several rows, each tried under every label. Trial `step * classes + label` is one such try.

    A change may be left out if it moves only the rival, and not across the row's score, or if it cannot
    alter that trial's rank.
    """

    candidates: Floats  # (trials, 2): the tried row's pair
    trials: Ints  # for each change to an earlier row: the trial that causes it,
    rows: Ints  # the row,
    pairs: Floats  # and (changes, 2) its new pair

    @classmethod
    def changing_nothing(cls, candidates: Floats) -> "LabelTrials":
        none = np.empty(0, np.int64)
        return cls(candidates=candidates, trials=none, rows=none, pairs=candidates[:0])


class RankCounts(NamedTuple):
    """How many ranked rows score above each candidate, and how many tie with it."""

    # (2, steps, classes): among ALL_ROWS, and among the MISCLASSIFIED_ROWS.
    greater: np.ndarray
    # Likewise, with the candidate. The second counts mean nothing unless it is misclassified too.
    equal: np.ndarray
    # (steps, classes): of the candidates themselves.
    scores: Floats
    misclassified: Bools

    def fill(self, steps: slice, part: "RankCounts") -> None:
        for whole, values in zip(self, part, strict=True):
            whole[..., steps, :] = values


class SortedScores(NamedTuple):
    """The first rows of a sample, whose scores will not change, sorted once so that later steps skip them."""

    size: int
    groups: list[tuple[Calibration, Calibration]]  # all of each group's rows, then its misclassified ones

    @classmethod
    def none(cls, groups: int) -> "SortedScores":
        return cls(0, [(Calibration.of(np.empty(0)),) * 2] * groups)

    def extended(self, pairs: Floats, groups: Ints) -> "SortedScores":
        """With the next rows, of which those in a negative group are not ranked."""
        scores = pairs[:, 0]
        misclassified = is_misclassified(pairs)

        def merged(earlier: Calibration, rows: Bools) -> Calibration:
            added = np.sort(scores[rows])
            places = earlier.scores.searchsorted(added)
            return Calibration(scores=np.insert(earlier.scores, places, added), weights=None)

        grown = [
            (merged(every, groups == group), merged(among_misclassified, (groups == group) & misclassified))
            for group, (every, among_misclassified) in enumerate(self.groups)
        ]
        return SortedScores(size=self.size + len(scores), groups=grown)

    def add_to(self, ranks: RankCounts, label_groups: Ints) -> None:
        """Count these rows too, in ranks among the later ones."""
        for label, group in enumerate(label_groups if self.size else ()):
            order = np.argsort(ranks.scores[:, label])  # sorted scores are found several times faster
            for among, calibration in enumerate(self.groups[group]):
                greater, equal = calibration.counts(ranks.scores[order, label])
                ranks.greater[among, order, label] += greater
                ranks.equal[among, order, label] += equal - 1


def is_misclassified(pairs: Floats) -> Bools:
    """Whether each row's score is above its rival or ties with it."""
    return _misclassified(pairs.reshape(-1, 2), TIE).reshape(pairs.shape[:-1])


@kernel()
def pairs_by_label(table: Floats) -> Floats:
    """(rows, classes, 2): each row's score and rival under each label."""
    pairs = np.empty((*table.shape, 2))
    for i in range(len(table)):
        least = second = np.inf
        for c in range(table.shape[1]):
            second = min(second, max(least, table[i, c]))
            least = min(least, table[i, c])
        for c in range(table.shape[1]):
            pairs[i, c, 0] = table[i, c]
            pairs[i, c, 1] = second if table[i, c] == least else least
    return pairs


def running_counts(scores: Floats, first: int = 0, tolerance: float = TIE) -> tuple[Ints, Ints]:
    """(greater, equal) for each of `scores[first:]`, among the scores up to and including it."""
    # As one group of one class, in which no row has a rival.
    pairs = np.column_stack([scores, np.full(len(scores), np.inf)])
    zeros = np.zeros(len(scores), np.int64)
    greater = np.empty(len(scores), np.int64)
    equal = np.empty(len(scores), np.int64)
    for start in range(first, len(scores), _BLOCK):
        block = slice(start, start + _BLOCK)
        tried = LabelTrials.changing_nothing(pairs[block])
        ranks = rank_trials(pairs[:start], tried, zeros, zeros[:1], zeros, tolerance)
        greater[block] = ranks.greater[ALL_ROWS, :, 0]
        equal[block] = ranks.equal[ALL_ROWS, :, 0]
    return greater[first:], equal[first:]


def rank_trials(
    before: Floats, tried: LabelTrials, groups: Ints, label_groups: Ints, labels: Ints, tolerance: float = TIE
) -> RankCounts:
    """Rank each trial among the rows whose pairs are `before`, and the tried rows that `labels` add to them.

    Row i is in `groups[i]`, negative if unranked, and a trial of label c is ranked in `label_groups[c]`.
    """
    pairs = np.concatenate([before, tried.candidates, tried.pairs])
    misclassified = is_misclassified(pairs)
    scores = tried.candidates[:, 0]

    # A score matters only through its cell: its place among the ends of its group's bands of ties.
    lowest, highest = tie_band(np.where(scores == -np.inf, _LOWEST, scores), tolerance)
    ends = np.concatenate([highest, np.nextafter(lowest, -np.inf)])
    edges = ends.reshape(-1, label_groups[-1] + 1).T.copy()
    edges.sort()
    groups_of_ends = np.arange(len(ends)) % len(edges)
    groups_of_pairs = np.concatenate(
        [groups[: len(before)], groups_of_ends[: len(scores)], groups[tried.rows]]
    )
    cells = _Cells(
        last=edges.shape[1],
        of_ends=_cells_of(edges, ends[:, None].copy(), groups_of_ends).reshape(2, -1),
        of_pairs=_cells_of(edges, pairs, groups_of_pairs),
        misclassified=misclassified,
    )
    counts = _count_above(cells, groups, label_groups, labels, tried.trials, tried.rows)
    above_band = counts[:, 0]
    in_band = counts[:, 1] - above_band
    shape = (-1, len(label_groups))
    return RankCounts(
        greater=above_band.reshape(2, *shape),
        equal=(in_band + 1).reshape(2, *shape),
        scores=scores.reshape(shape),
        misclassified=misclassified[len(before) : len(before) + len(scores)].reshape(shape),
    )


class _Cells(NamedTuple):
    """Scores as cells, which are whole numbers from 0 to `last`."""

    last: int
    # (2, trials): the top of each candidate's band of ties, and just under its foot.
    of_ends: np.ndarray
    # For the earlier rows, then each trial's candidate, then each change.
    of_pairs: np.ndarray
    misclassified: Bools


@kernel()
def _misclassified(pairs: Floats, tolerance: float) -> Bools:
    misclassified = np.empty(len(pairs), np.bool_)
    for i in range(len(pairs)):
        rival = pairs[i, 1]
        misclassified[i] = pairs[i, 0] >= rival * (1 - tolerance if rival > 0 else 1 + tolerance)
    return misclassified


@kernel()
def _cells_of(edges: Floats, pairs: Floats, groups: Ints) -> np.ndarray:
    """How many of its group's edges lie below each row's score. The bisections advance together."""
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
def _tally(tree: Ints, group: int, cell: int, misclassified: int, amount: int) -> None:
    """Add a row to a Fenwick tree, (groups, cells, 2), of all rows and of the misclassified ones."""
    while cell > 0:
        tree[group, cell, 0] += amount
        tree[group, cell, 1] += amount * misclassified
        cell &= cell - 1


@step
def _sum_above(tree: Ints, group: int, cell: int) -> tuple[int, int]:
    """How many rows lie in higher cells, and how many of those are misclassified."""
    every = 0
    misclassified = 0
    cell += 1
    while cell < tree.shape[1]:
        every += tree[group, cell, 0]
        misclassified += tree[group, cell, 1]
        cell += cell & -cell
    return every, misclassified


@kernel()
def _first_tree(cells: _Cells, groups: Ints, group_count: int) -> Ints:
    """The tree of the first rows, which are in these groups, built in linear time."""
    tree = np.zeros((group_count, cells.last + 1, 2), np.int64)
    for row, group in enumerate(groups):
        if group >= 0:
            tree[np.uint64(group), np.uint64(cells.of_pairs[row]), np.uint64(cells.misclassified[row])] += 1
    for group in range(group_count):
        for cell in range(cells.last + 1):
            tree[group, cell, 0] += tree[group, cell, 1]
        for cell in range(cells.last, 0, -1):
            tree[group, cell & (cell - 1), 0] += tree[group, cell, 0]
            tree[group, cell & (cell - 1), 1] += tree[group, cell, 1]
    return tree


@kernel()
def _count_above(
    cells: _Cells, groups: Ints, label_groups: Ints, labels: Ints, trials: Ints, rows: Ints
) -> Ints:
    """(2, 2, trials): how many rows, then how many misclassified ones, lie above `cells.of_ends[end, trial]`.

    Row i is in `groups[i]`, negative if unranked, and a trial of label c counts `label_groups[c]`. If
    there are `labels`, each new row joins under its own. `trials` and `rows` are those of the changes.
    """
    _, of_ends, of_pairs, misclassified = cells
    classes = len(label_groups)
    n_trials = of_ends.shape[1]
    n_earlier = len(of_pairs) - n_trials - len(trials)
    first_change = n_earlier + n_trials
    tree = _first_tree(cells, groups[:n_earlier], label_groups[classes - 1] + 1)
    # Each row as it now stands in the tree.
    cell_now = np.zeros(len(groups), np.int32)
    misclassified_now = np.zeros(len(groups), np.int8)
    for row in range(n_earlier):
        cell_now[row] = of_pairs[row]
        misclassified_now[row] = misclassified[row]

    # Chain each trial's changes together; -1 ends a chain.
    latest = np.full(n_trials, -1)
    previous = np.empty(len(trials), np.int64)
    for change in range(len(trials)):
        previous[change] = latest[trials[change]]
        latest[trials[change]] = change

    counts = np.zeros((2, 2, n_trials), np.int64)
    for new in range(n_trials // classes):
        for label in range(classes):
            trial = new * classes + label
            for end in range(2):
                edge = of_ends[end, trial]
                every, among_misclassified = _sum_above(tree, label_groups[label], np.int64(edge))
                change = latest[trial]
                while change >= 0:
                    row = rows[change]
                    if groups[row] == label_groups[label]:
                        was_above = int(cell_now[row] > edge)
                        is_above = int(of_pairs[first_change + change] > edge)
                        every += is_above - was_above
                        among_misclassified += (
                            is_above * misclassified[first_change + change]
                            - was_above * misclassified_now[row]
                        )
                    change = previous[change]
                counts[0, end, trial] = every
                counts[1, end, trial] = among_misclassified
        if len(labels) == 0:
            continue

        # The new row joins the tree, and then each row that it changes is moved.
        trial = new * classes + labels[new]
        row = n_earlier + new
        pair = n_earlier + trial
        change = latest[trial]
        while True:
            if groups[row] >= 0 and (
                of_pairs[pair] != cell_now[row] or misclassified[pair] != misclassified_now[row]
            ):
                _tally(tree, groups[row], cell_now[row], misclassified_now[row], np.int64(-1))
                cell_now[row] = of_pairs[pair]
                misclassified_now[row] = misclassified[pair]
                _tally(tree, groups[row], cell_now[row], misclassified_now[row], np.int64(1))
            if change < 0:
                break
            row = rows[change]
            pair = first_change + change
            change = previous[change]
    return counts
