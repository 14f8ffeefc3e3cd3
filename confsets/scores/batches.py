"""Learners that try many rows in one call. `batched` makes one of any learner; knn is its own, compiled."""

from typing import NamedTuple, Protocol

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.kernels.stream_ranks import own_and_rival
from confsets.scores.labels import Learner


class Trials(NamedTuple):
    """Several rows, each tried under every label. Trial `step * classes + label` is one such try.

    A row's pair is its score under its own label and its rival, the smallest under any other. A change
    may be left out if it moves only the rival, and not across the own score, or if it cannot alter
    that trial's rank.
    """

    candidates: Floats  # (trials, 2): the tried row's pair
    trials: Ints  # for each change to an earlier row: the trial that causes it,
    rows: Ints  # the row,
    pairs: Floats  # and (changes, 2) its new pair


class BatchLearner(Learner, Protocol):
    # About how many nanoseconds one trial row takes; None if rows must be tried on the calling thread.
    @property
    def row_cost(self) -> float | None: ...

    @property
    def block_rows(self) -> int:
        """How many rows to try in one call."""

    def try_rows(self, X: Floats, y: Ints | None) -> Trials:
        """Try each row in turn, adding it under its label if `y` is given."""

    def extend(self, X: Floats, y: Ints) -> None:
        """Add rows without trying them."""

    def with_room(self, rows: int) -> "BatchLearner":
        """A copy to which about this many rows will be added."""


def batched(learner: Learner, y: Ints) -> BatchLearner:
    """`learner`, whose rows have the labels `y`, with the methods of a batch learner."""
    return learner if hasattr(learner, "try_rows") else _Stepwise(learner, y)  # type: ignore[return-value]


class _Stepwise:
    row_cost = None
    block_rows = 16

    def __init__(self, learner: Learner, y: Ints) -> None:
        self.learner, self.y = learner, y
        self.propose = learner.propose

    @property
    def scores(self) -> Floats:
        return self.learner.scores

    def add(self, proposal: object, label: int) -> None:
        self.learner.add(proposal, label)  # type: ignore[arg-type]
        self.y = np.append(self.y, label)

    def copy(self) -> "_Stepwise":
        return _Stepwise(self.learner.copy(), self.y)

    def with_room(self, rows: int) -> "_Stepwise":
        return self.copy()

    def extend(self, X: Floats, y: Ints) -> None:
        for x, label in zip(X, y.tolist(), strict=True):
            self.add(self.propose(x), label)

    def try_rows(self, X: Floats, y: Ints | None) -> Trials:
        if y is not None:
            self.y = np.concatenate([self.y, y])
        own, rows, tables = [], [], []
        for step, x in enumerate(X):
            proposal = self.propose(x)
            for change in proposal.changes:  # copied, since a learner may reuse its buffers
                own.append(np.array(change.own, dtype=float))
                rows.append(np.array(change.rows, dtype=np.int64))
                tables.append(np.array(change.scores, dtype=float, order="C"))
            if y is not None:
                self.learner.add(proposal, int(y[step]))
        trials = np.arange(len(own))
        changed = np.concatenate(rows)
        return Trials(
            own_and_rival(np.array(own), trials % len(own[0])),
            np.repeat(trials, [len(part) for part in rows]),
            changed,
            own_and_rival(np.concatenate(tables), self.y[changed]),
        )
