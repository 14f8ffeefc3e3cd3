"""The incremental learner behind the knn score for labelled rows."""

import copy
from typing import Any

import numpy as np

from confsets.conformal.running import LabelTrials, pairs_by_label
from confsets.core.arrays import Floats, Ints
from confsets.core.progress import progress_bar, showing
from confsets.core.row_log import RowLog
from confsets.core.threads import map_blocks, thread_count
from confsets.scores.labels.knn.by_class import scores_with, summarise
from confsets.scores.labels.knn.sweep import rows_near, small_sample_pairs, sweep
from confsets.scores.labels.learner import NO_LABELS, Change, Offer

# In nanoseconds: the longest block, so that Ctrl-C is heard, and the shortest that repays threads.
_LONGEST_BLOCK = 1e8
_THREADED_BLOCK = 5e5


class KnnLearner:
    """The first `size` rows of each array are in use; the rest is room to grow. See `by_class`."""

    def __init__(self, X: Floats, y: Ints, classes: int, k: int) -> None:
        self.size = 0
        self.classes = classes
        self.k = k
        self.log = RowLog(X[:0], 0)
        self.y = y[:0]
        self.neighbours = np.empty((0, classes, k))
        self.table = np.empty((0, classes))
        self.reach = np.empty(0)
        self.extend(X, y)

    @property
    def X(self) -> Floats:
        return self.log.rows

    @property
    def scores(self) -> Floats:
        return self.table[: self.size]

    @property
    def row_cost(self) -> float:
        """A screen of every row, then about k rows of each class, any of which may visit every class."""
        screen = self.size * (0.1 + 0.025 * self.X.shape[1])
        return screen + self.classes * (100.0 * self.k + min(self.size, self.classes * self.k))

    @property
    def block_rows(self) -> int:
        return max(1, min(max(128, self.size // 8), 1024, int(_LONGEST_BLOCK / self.row_cost)))

    def with_room(self, rows: int) -> "KnnLearner":
        other = copy.copy(self)
        other._resize(self.size + rows)
        return other

    def copy(self) -> "KnnLearner":
        return self.with_room(0)

    def propose(self, x: Floats) -> Offer:
        distances = np.sqrt(np.square(self.X - x).sum(axis=1))
        after = scores_with(self.neighbours[: self.size], distances)
        nearest, _ = self._compare(self._rows_to_compare(x[None], 0), x[None], NO_LABELS, trying=False)
        candidate = self._scores_of(nearest)[0]
        changes = []
        for label in range(self.classes):
            rows = np.flatnonzero(after[:, label] != self.scores[:, label])
            table = self.table[rows]
            table[:, label] = after[rows, label]
            changes.append(Change(rows=rows, scores=table, candidate=candidate))
        return Offer(changes=changes, x=x)

    def add(self, proposal: Any, label: int) -> None:
        self.extend(proposal.x[None], np.array([label]))

    def extend(self, X: Floats, y: Ints) -> None:
        self._reserve(len(X))
        start = 0
        with showing(None if len(X) > 1000 else False), progress_bar(len(X)) as advance:
            while start < len(X):
                block = slice(start, start + self.block_rows)
                self._add_block(X[block], y[block], trying=False)
                advance(len(y[block]))
                start = block.stop

    def try_rows(self, X: Floats, y: Ints | None) -> LabelTrials:
        if y is None:
            nearest, changes = self._compare(self._rows_to_compare(X, 0), X, NO_LABELS, trying=True)
        else:
            self._reserve(len(X))
            nearest, changes = self._add_block(X, y, trying=True)
        trials, rows = changes.reshape(-1, 4)[:, :2].T.astype(np.int64, order="C")
        candidates = pairs_by_label(self._scores_of(nearest)).reshape(-1, 2)
        return LabelTrials(
            candidates=candidates, trials=trials, rows=rows, pairs=changes.reshape(-1, 4)[:, 2:]
        )

    def small_sample_pairs(self, samples: Floats, history: Ints, y: Ints, pairs: Floats) -> None:
        """A short cut for `labels.learners.augmented_pairs`, in place of a fresh learner for each sample."""
        small_sample_pairs(samples, history, y, self.classes, min(self.k, samples.shape[1]), pairs)

    def _reserve(self, rows: int) -> None:
        if self.size + rows > len(self.y):
            self._resize(max(self.size + rows, self.size * 5 // 4))

    def _resize(self, capacity: int) -> None:
        for name in ("y", "neighbours", "table", "reach"):
            old = getattr(self, name)
            new = np.empty((capacity, *old.shape[1:]), old.dtype)
            new[: self.size] = old[: self.size]
            setattr(self, name, new)

    def _by_class(self, rows: Ints) -> Ints:
        return rows[np.argsort(self.y[rows].astype(np.int16), kind="stable")]  # linear time for 16 bits

    def _rows_to_compare(self, X: Floats, label: int) -> Ints:
        """The stored rows, sorted by class, that may be X's neighbours or be changed by it."""
        if len(X) > 1:
            return self._by_class(np.arange(self.size))
        return self._by_class(
            rows_near(self.X, self.y[: self.size], self.neighbours, self.reach, X[0], label)
        )

    def _scores_of(self, nearest: Floats) -> Floats:
        return scores_with(nearest, np.full(len(nearest), np.inf))

    def _compare(
        self, order: Ints, X: Floats, y: Ints, trying: bool, within: float = np.inf
    ) -> tuple[Floats, Floats]:
        """X's neighbours among the rows in `order`, if nearer than `within`, and those rows' changes."""
        nearest = np.full((len(X), self.classes, self.k), within)
        stored = (self.X, self.y, self.neighbours, self.table, self.reach)
        return nearest, sweep(*stored, order, X, y, self.size, nearest, trying)

    def _add_block(self, X: Floats, y: Ints, trying: bool) -> tuple[Floats, Floats]:
        """A row's neighbours change only through later rows, so earlier rows are shared out among threads."""
        block = slice(self.size, self.size + len(X))
        self.log = self.log.appended(X)
        # With every distance 0 the block's own rows serve as neighbours, yet cannot change.
        self.y[block] = y
        self.neighbours[block] = 0
        self.reach[block] = 0
        order = self._rows_to_compare(X, y[0]) if len(X) == 1 else self._by_class(np.arange(block.stop))
        cost = self.row_cost * len(X)
        n_parts = min(thread_count(), int(cost / _THREADED_BLOCK))
        if n_parts < 2:
            nearest, changes = self._compare(order, X, y, trying)
        else:
            cuts = np.arange(n_parts + 1) * len(order) // n_parts
            with showing(False):
                shown = map_blocks(
                    lambda a, b: self._compare(order[cuts[a] : cuts[b]], X, y, trying),
                    n_parts,
                    _LONGEST_BLOCK,
                )
            nearest = np.sort(np.concatenate([part[0] for part in shown], axis=2))[:, :, : self.k].copy()
            changes = np.concatenate([part[1] for part in shown])
        self.neighbours[block] = nearest
        summarise(self.neighbours[block], y, self.table[block], self.reach[block])
        if len(X) > 1:  # the block's rows change one another
            order = self._by_class(np.arange(block.start, block.stop))
            changes = np.concatenate([changes, self._compare(order, X, y, trying, within=0.0)[1]])
        self.size = block.stop
        return nearest, changes
