"""The out-of-bag votes of a random forest, kept up to date by insertion."""

import copy
import math
import threading
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.options import read_count
from confsets.core.record import saved
from confsets.core.threads import map_blocks
from confsets.kernels.forest import append_row, bootstrap, regrow, row_keys, splice
from confsets.scores.bags import distinct_rows
from confsets.scores.labels import Change


@saved("forest")
@dataclass(frozen=True)
class forest:
    """The share of out-of-bag trees of a random forest that vote against a label.

    The trees have Breiman's settings: a bootstrap sample each, Gini splits on floor(sqrt(d)) features drawn
    at every node (and more if none of those varies there), grown until pure. Their randomness is a hash of
    the seed and the rows, so the forest depends neither on the rows' order nor on the labels' names, and the
    guarantee is exact. A new row regrows only the subtrees whose split it changes, which gives the very
    forest that a refit would. Identical rows pool their votes, and a tied leaf abstains.

    A step costs time in proportion to `trees`, the classes and the rows so far. Memory is a few kilobytes a
    row for 100 trees, and the limit is 1,000,000 rows. The features are never rescaled.

    Parameters
    ----------
    trees : int, default 100
        The number of trees. A row is out of bag in about 37% of them.

    Examples
    --------
    >>> import confsets as cs
    >>> cs.scores.forest(trees=50)
    forest(trees=50)
    """

    trees: int = 100

    needs_scaling: ClassVar[bool] = False
    row_limit: ClassVar[int | None] = 1_000_000

    def __post_init__(self) -> None:
        object.__setattr__(self, "trees", read_count(self.trees, "trees"))

    def start(self, X: Floats, y: Ints, classes: int, seed: int) -> "ForestLearner":
        return ForestLearner(self.trees, X, y, classes, seed)


class _Trial(NamedTuple):
    """A row under one label: the distinct row that it is or becomes, and what it does to the forest."""

    target: int
    labels: np.ndarray
    copies: int
    redrawn: np.ndarray


class _Regrowth(NamedTuple):
    patches: list[tuple[Floats, Ints]]
    votes: Ints


class _Proposal(NamedTuple):
    changes: list[Change]
    key: np.ndarray
    columns: Floats
    ranks: np.ndarray
    trials: list[_Trial]
    regrowths: list[_Regrowth]


class ForestLearner:
    """Holds each distinct labelled row once. Its arrays are replaced, never changed, so copies share them."""

    def __init__(self, trees: int, X: Floats, y: Ints, classes: int, seed: int) -> None:
        self._trees, self._classes, self._seed = trees, classes, seed
        keys = row_keys(X, seed)
        first, self._distinct, self._copies = distinct_rows(keys, X, y)
        self._keys, self._labels = keys[first], y[first].astype(np.uint32)
        self._columns = np.ascontiguousarray(X[first].T)
        self._ranks = np.empty(self._columns.shape, np.uint32)
        for ranks, column in zip(self._ranks, self._columns, strict=True):
            ranks[:] = np.unique(column, return_inverse=True)[1]
        self._drawn = bootstrap(self._keys, self._copies, trees)
        self._forest, self._offsets = np.empty(0), np.zeros(trees + 1, np.int64)
        self._votes = np.zeros((len(first), classes + 1), np.int64)

        n = len(first)
        nothing = _Trial(n, self._labels, 0, np.zeros((2, trees, 1), np.int32))
        cost = 10 * n * math.log2(n + 2) * (1 + math.sqrt(X.shape[1]))
        (grown,) = self._regrow(self._columns, self._ranks, [nothing], cost)
        self._apply(grown, n)

    @property
    def scores(self) -> Floats:
        return _against(self._votes)[self._distinct]

    def propose(self, x: Floats) -> _Proposal:
        n = len(self._keys)
        key = row_keys(x[None], self._seed)
        twins = {
            int(self._labels[row]): int(row)
            for row in np.flatnonzero(self._keys == key[0])
            if np.array_equal(self._columns[:, row], x)
        }
        trials, draws = [], {}
        for label in range(self._classes):
            target = twins.get(label, n)
            copies = 1 if target == n else int(self._copies[target]) + 1
            if copies not in draws:
                draws[copies] = bootstrap(key, np.array([copies]), self._trees)
            labels = np.empty(n + 1, np.uint32)
            labels[:n], labels[n] = self._labels, label
            trials.append(_Trial(target, labels, copies, draws[copies]))

        columns, ranks = append_row(self._columns, self._ranks, x)
        cost = 4 * self._classes * n * (1 + math.sqrt(len(x)))
        regrowths = self._regrow(columns, ranks, trials, cost)
        changes = []
        for trial, (_, votes) in zip(trials, regrowths, strict=True):
            changed = votes.any(axis=1)
            votes[:n] += self._votes
            scores = _against(votes)
            rows = np.flatnonzero(changed[self._distinct])
            changes.append(Change(rows, scores[self._distinct[rows]], scores[trial.target]))
        return _Proposal(changes, key, columns, ranks, trials, regrowths)

    def add(self, proposal: _Proposal, label: int) -> None:
        target, labels, copies, redrawn = proposal.trials[label]
        if target == len(self._keys):
            self._columns, self._ranks, self._labels = proposal.columns, proposal.ranks, labels
            self._keys = np.concatenate([self._keys, proposal.key])
            self._copies = np.concatenate([self._copies, [copies]])
            self._drawn = np.concatenate([self._drawn, redrawn], axis=2)
        else:
            self._copies, self._drawn = self._copies.copy(), self._drawn.copy()
            self._copies[target], self._drawn[:, :, target] = copies, redrawn[:, :, 0]
        self._distinct = np.concatenate([self._distinct, [target]])
        self._apply(proposal.regrowths[label], len(self._keys))

    def copy(self) -> "ForestLearner":
        return copy.copy(self)

    def _regrow(
        self, columns: Floats, ranks: np.ndarray, trials: list[_Trial], cost: float
    ) -> list[_Regrowth]:
        """Each trial's patches and change in votes; a tree takes `cost` nanoseconds for all of them."""
        votes = np.zeros((len(trials), columns.shape[1], self._classes + 1), np.int64)
        lock = threading.Lock()
        grown = (self._classes, self._drawn, self._forest, self._offsets)

        def work(start: int, stop: int) -> list[tuple[Floats, Ints]]:
            patches = []
            for total, (target, labels, _, redrawn) in zip(votes, trials, strict=True):
                *patch, change = regrow(
                    columns, ranks, labels, *grown, target, redrawn, self._seed, start, stop
                )
                patches.append(tuple(patch))
                with lock:
                    total += change
            return patches

        blocks = map_blocks(work, self._trees, cost)
        return [_Regrowth([block[at] for block in blocks], votes[at]) for at in range(len(trials))]

    def _apply(self, regrowth: _Regrowth, n: int) -> None:
        patches, spans = (np.concatenate(parts) for parts in zip(*regrowth.patches, strict=True))
        self._forest, self._offsets = splice(self._forest, self._offsets, patches, spans, len(self._columns))
        self._votes = regrowth.votes[:n]


def _against(votes: Ints) -> Floats:
    """The share of votes against each label; with no votes, nothing speaks for any label."""
    cast = votes[:, 1:]
    total = np.maximum(cast.sum(axis=1, keepdims=True), 1)
    return (total - cast) / total
