"""What the stream engine asks of a score for labelled rows, and the learner that serves any such score.

A score's `start` gives a learner: every row's score under each label, kept up to date as rows arrive. The
engine owns ranks, pilots, scales and tie-breaking. A score that works in epochs, as `auto` does, is fitted
first, and its fit is either such a score or a fixed function `table(X, classes)`.
"""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from confsets.conformal.running import LabelTrials
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel

# What a kernel is given for rows that are tried but not learnt.
NO_LABELS = np.empty(0, dtype=np.int64)
# Wider than the band of ties, so that a learner leaves out no change which could alter a rank.
SLACK = 1e-8


class Change(NamedTuple):
    """What adding one row under one label does to the table of scores."""

    rows: Ints  # the earlier rows whose scores change, each at most once
    scores: Floats  # (len(rows), classes): those rows' new scores
    candidate: Floats  # (classes,): the new row's scores


class Proposal(Protocol):
    """A row not yet added. A learner's own proposal also carries whatever `add` can reuse."""

    @property
    def changes(self) -> list[Change]:
        """One for each label."""


class Learner(Protocol):
    """Scores of a growing bag: a function of the bag alone, never of the order of its rows."""

    @property
    def scores(self) -> Floats:
        """(t, classes): entry (i, c) is how strange row i is under label c, given the other rows."""

    def propose(self, x: Floats) -> Proposal:
        """Try `x` under every label, leaving the bag as it is."""

    def add(self, proposal: Proposal, label: int) -> None:
        """Add the row last proposed."""

    def copy(self) -> "Learner":
        """A learner that shares nothing that either will change."""


@runtime_checkable
class LabelScore(Protocol):
    """A frozen dataclass of options. One whose fit depends on the seed also sets `is_random`."""

    # False for a score that takes raw features because it ignores their units, and so needs no pilot.
    # Otherwise it gets standard units, without the columns that those make 0 in every row.
    needs_scaling: ClassVar[bool]

    @property
    def row_limit(self) -> int | None:
        """The most rows it can hold, if it has a limit; the engine refuses more at once."""

    def start(self, X: Floats, y: Ints, classes: int, seed: int) -> Learner:
        """A learner holding these rows, of which there may be none; labels are 0 .. classes - 1."""


class Offer(NamedTuple):
    """The proposal of a learner that keeps nothing from its trials but the row."""

    changes: list[Change]
    x: Floats


@kernel()
def score_and_rival(scores: Floats, labels: Ints) -> Floats:
    """(rows, 2): each row's score under its label, and its smallest under any other."""
    pairs = np.empty((len(labels), 2))
    for i in range(len(labels)):
        label = np.uint64(labels[i])
        rival = np.inf
        for other in range(scores.shape[1] - 1):
            score = scores[i, np.uint64(other + (other >= labels[i]))]  # skips its own, without a branch
            rival = score if score < rival else rival
        pairs[i, 0] = scores[i, label]
        pairs[i, 1] = rival
    return pairs


class BatchLearner(Learner, Protocol):
    """A learner that tries many rows in one call, and reports only the changes that could alter a rank."""

    # About how many nanoseconds one trial row takes; None if rows must be tried on the calling thread.
    @property
    def row_cost(self) -> float | None: ...

    @property
    def block_rows(self) -> int:
        """How many rows to try in one call."""

    def try_rows(self, X: Floats, y: Ints | None) -> LabelTrials:
        """Try each row in turn, adding it under its label if `y` is given."""

    def extend(self, X: Floats, y: Ints) -> None:
        """Add rows without trying them."""

    def with_room(self, rows: int) -> "BatchLearner":
        """A copy to which about this many rows will be added."""


def batched(learner: Learner, y: Ints) -> BatchLearner:
    """`learner`, whose rows have the labels `y`, with the methods of a batch learner."""
    return learner if hasattr(learner, "try_rows") else _Stepwise(learner, y)  # type: ignore[return-value]


class _Stepwise:
    """Tries a block of rows one by one."""

    row_cost = None
    block_rows = 16

    def __init__(self, learner: Learner, y: Ints) -> None:
        self.learner = learner
        self.y = y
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

    def try_rows(self, X: Floats, y: Ints | None) -> LabelTrials:
        if y is not None:
            self.y = np.concatenate([self.y, y])
        candidates = []
        rows = []
        tables = []
        for step, x in enumerate(X):
            proposal = self.propose(x)
            for change in proposal.changes:  # copied, since a learner may reuse its buffers
                candidates.append(np.array(change.candidate, dtype=float))
                rows.append(np.array(change.rows, dtype=np.int64))
                tables.append(np.array(change.scores, dtype=float, order="C"))
            if y is not None:
                self.learner.add(proposal, int(y[step]))
        trials = np.arange(len(candidates))
        changed = np.concatenate(rows)
        return LabelTrials(
            candidates=score_and_rival(np.array(candidates), trials % len(candidates[0])),
            trials=np.repeat(trials, [len(part) for part in rows]),
            rows=changed,
            pairs=score_and_rival(np.concatenate(tables), self.y[changed]),
        )


# A bag's scores from its X and y. The dict is shared by the bags that differ only in the last row's label.
Table = Callable[[Floats, Ints, dict[Any, Any]], Floats]


class _Proposal(NamedTuple):
    changes: list[Change]
    X: Floats
    tables: list[Floats]


class RefittedLearner:
    """For a score that cannot be updated, and so is refitted for each row and label.

    Its arrays are replaced, never changed, so copies share them.
    """

    def __init__(self, table: Table, X: Floats, y: Ints, classes: int) -> None:
        self._table = table
        self._X = X.copy()
        self._y = y.copy()
        self._classes = classes

    @cached_property
    def scores(self) -> Floats:
        return self._table(self._X, self._y, {}) if len(self._y) else np.empty((0, self._classes))

    def propose(self, x: Floats) -> _Proposal:
        X = np.concatenate([self._X, x[None]])
        rows = np.arange(len(self._y))
        shared: dict[Any, Any] = {}
        tables = [self._table(X, np.append(self._y, c), shared) for c in range(self._classes)]
        changes = [Change(rows=rows, scores=table[:-1], candidate=table[-1]) for table in tables]
        return _Proposal(changes=changes, X=X, tables=tables)

    def add(self, proposal: Any, label: int) -> None:
        self._X = proposal.X
        self._y = np.append(self._y, label)
        self.scores = proposal.tables[label]

    def copy(self) -> "RefittedLearner":
        return copy.copy(self)
