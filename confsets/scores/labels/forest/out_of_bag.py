"""The out-of-bag votes of a random forest, kept up to date by insertion."""

import copy
import math
import threading
from collections import defaultdict
from dataclasses import dataclass
from functools import partial, reduce
from typing import ClassVar

import numpy as np

from confsets.conformal.running import LabelTrials
from confsets.core.arrays import Floats, Ints
from confsets.core.options import read_count
from confsets.core.record import saved
from confsets.core.threads import map_blocks
from confsets.scores.labels.forest.growth import KEEP, ROW
from confsets.scores.labels.forest.votes import against, list_changes, regrow
from confsets.scores.labels.hashing import bootstrap, distinct_rows, row_keys
from confsets.scores.labels.learner import Change, Offer, score_and_rival

_MOST_TREE_ROWS = 10**8  # trees times rows; each takes about 22 bytes
_BLOCK = 64  # rows that go through a tree together; it changes no answer
_BLOCK_ENTRIES = 4_000_000  # blocks shrink so that their tables of votes stay about this size
_FIT_IN_TRIALS = 10  # growing a tree takes about as long as this many trials


@saved("forest")
@dataclass(frozen=True)
class forest:
    """The share of out-of-bag trees of a random forest that vote against a label.

    The trees have Breiman's (2001) settings: a bootstrap sample, Gini splits on floor(sqrt(d)) features drawn
    at every node (and more if none of those varies there), grown until pure. Their randomness is a hash of
    the seed and the rows, so the forest depends neither on the rows' order nor on the labels' names, and the
    guarantee is exact. A new row regrows only the subtrees whose split it changes, which gives the very
    forest that a refit would. Identical rows pool their votes, and a tied leaf abstains.

    A step costs time in proportion to `trees` and the rows so far, and more with many classes. With 100
    trees, memory is about 2 kB a row and the limit is 1,000,000 rows; more trees lower it in proportion.
    The features are never rescaled.

    Parameters
    ----------
    trees : int, default 100
        The number of trees. A row is out of bag in about 37% of them.

    Examples
    --------
    >>> import confsets as cs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> state = cs.learn(X, y, score=cs.scores.forest(trees=50))
    >>> cs.conjugate_predict_stream([[5.0, 3.3, 1.5, 0.3]], None, state=state).sets()
          0      1      2
    0  True  False  False
    """

    trees: int = 100

    needs_scaling: ClassVar[bool] = False
    is_random: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "trees", read_count(self.trees, "trees"))

    @property
    def row_limit(self) -> int:
        return _MOST_TREE_ROWS // self.trees

    def start(self, X: Floats, y: Ints, classes: int, seed: int) -> "ForestLearner":
        return ForestLearner(self.trees, X, y, classes, seed)


class ForestLearner:
    """Holds each distinct labelled row once. Its arrays are replaced, never changed, so copies share them.

    Rows are taken a block at a time, and each tree goes through the whole block on one thread.
    """

    row_cost = None  # the threads are spent on trees

    def __init__(self, trees: int, X: Floats, y: Ints, classes: int, seed: int) -> None:
        self._classes = classes
        self._seed = seed
        keys = row_keys(X, seed)
        first, self._distinct, self._copies = distinct_rows(keys, X, y)
        self._keys = keys[first]
        self._labels = y[first].astype(np.uint32)
        self._columns = np.ascontiguousarray(X[first].T)
        self._drawn = draw_samples(self._keys, self._copies, trees)
        self._trees = [np.empty(0)] * trees
        whole = np.array([[-1, 0, 1, 0]])
        undrawn = np.zeros((2, trees, 1), np.int32)
        self._trees, votes = self._regrow(self._columns, self._labels, whole, undrawn, _FIT_IN_TRIALS)
        self._votes = votes[0].astype(np.int64)

    @property
    def block_rows(self) -> int:
        entries = (len(self._distinct) + _BLOCK) * self._classes**2
        return max(1, min(_BLOCK, _BLOCK_ENTRIES // entries))

    @property
    def scores(self) -> Floats:
        return against(self._votes)[self._distinct]

    def propose(self, x: Floats) -> Offer:
        candidates, trials, rows, scores = self._advance(x[None], None, trying=True)
        changes = [
            Change(rows=rows[trials == c], scores=scores[trials == c], candidate=candidates[c])
            for c in range(self._classes)
        ]
        return Offer(changes=changes, x=x.copy())

    def add(self, proposal: Offer, label: int) -> None:
        self.extend(proposal.x[None], np.array([label]))

    def extend(self, X: Floats, y: Ints) -> None:
        size = self.block_rows
        for first in range(0, len(X), size):
            self._advance(X[first : first + size], y[first : first + size], trying=False)

    def try_rows(self, X: Floats, y: Ints | None) -> LabelTrials:
        candidates, trials, rows, scores = self._advance(X, y, trying=True)
        labels = self._labels[self._distinct[rows]].astype(np.int64)
        tried = np.arange(len(candidates)) % self._classes
        return LabelTrials(
            candidates=score_and_rival(candidates, tried),
            trials=trials,
            rows=rows,
            pairs=score_and_rival(scores, labels),
        )

    def copy(self) -> "ForestLearner":
        return copy.copy(self)

    def with_room(self, rows: int) -> "ForestLearner":
        return self.copy()

    def _advance(self, X: Floats, y: Ints | None, trying: bool) -> tuple[Floats, Ints, Ints, Floats]:
        """Try each row under every label if `trying`, keep it under its own if there is `y`; list changes."""
        n = len(self._keys)
        new = np.arange(len(X))
        keys = np.concatenate([self._keys, row_keys(np.array(X), self._seed)])
        columns = np.ascontiguousarray(np.concatenate([self._columns, X.T], axis=1))
        labels = np.concatenate([self._labels, np.zeros(len(X), np.uint32)])
        copies = np.concatenate([self._copies, np.zeros_like(new)])
        trials = []
        counts = []
        for step, truth in enumerate([-1] * len(X) if y is None else y.tolist()):
            row = n + step
            twins = {
                labels[twin]: twin
                for twin in np.flatnonzero(keys == keys[row])
                if copies[twin] and np.array_equal(columns[:, twin], columns[:, row])
            }
            for label in sorted(range(self._classes), key=truth.__eq__) if trying else [truth]:
                target = twins.get(label, row)
                trials.append(
                    (target, label, label == truth, step * self._classes + label if trying else step)
                )
                counts.append(copies[target] + 1)
                if label == truth:
                    labels[target] = label
                    copies[target] = counts[-1]

        plan = np.array(trials, dtype=np.int64)
        redrawn = draw_samples(keys[plan[:, ROW]], np.array(counts), len(self._trees))
        trees, moved = self._regrow(columns, labels, plan, redrawn, len(plan))
        kept = np.flatnonzero(plan[:, KEEP])
        distinct = np.concatenate([self._distinct, plan[kept, ROW]])
        votes = np.concatenate([self._votes, np.zeros((len(X), self._classes + 1), np.int64)])
        changes = list_changes(votes, moved, plan, distinct, len(self._distinct))
        if y is not None:
            used = np.flatnonzero(copies)  # a repeated row leaves its own place empty
            self._distinct = np.searchsorted(used, distinct)
            self._keys = keys[used]
            self._labels = labels[used]
            self._copies = copies[used]
            self._columns = columns.take(used, axis=1)
            self._votes = votes[used]
            self._trees = trees
            room = np.empty((2, len(trees), len(used) - n), np.int32)
            self._drawn = np.concatenate([self._drawn, room], axis=2)
            for row, trial in zip(self._distinct[-len(X) :], kept, strict=True):
                self._drawn[:, :, row] = redrawn[:, :, trial]
        return changes

    def _regrow(
        self, columns: Floats, labels: np.ndarray, plan: Ints, redrawn: np.ndarray, effort: int
    ) -> tuple[list[Floats], np.ndarray]:
        """The trees after the plan's trials, and each trial's change to the votes."""
        d, n = columns.shape
        ranks = _dense_ranks(columns)
        # Whole numbers, so their sum does not depend on which thread counts what.
        tallies: dict[int, np.ndarray] = defaultdict(
            lambda: np.zeros((len(plan), n, self._classes + 1), np.int32)
        )

        def work(start: int, stop: int) -> list[Floats]:
            votes = tallies[threading.get_ident()]
            return [
                regrow(
                    columns,
                    ranks,
                    labels,
                    self._drawn,
                    tree,
                    self._trees[tree],
                    self._seed,
                    plan,
                    redrawn,
                    votes,
                )
                for tree in range(start, stop)
            ]

        blocks = map_blocks(work, len(self._trees), effort * 8 * n * (1 + math.sqrt(d)))
        return [tree for block in blocks for tree in block], reduce(np.add, tallies.values())


def draw_samples(keys: np.ndarray, copies: Ints, trees: int) -> np.ndarray:
    """(2, trees, rows): each row's weight in each tree, and how many of its copies are out of bag."""
    drawn = np.empty((2, trees, len(keys)), np.int32)
    map_blocks(partial(bootstrap, keys, copies, drawn), trees, 5.0 * copies.sum())
    return drawn


def _dense_ranks(columns: Floats) -> np.ndarray:
    """For each cell, how many distinct values of its column are smaller."""
    order = np.argsort(columns, axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    rises, ranks = np.zeros((2, *columns.shape), np.uint32)
    np.cumsum(ordered[:, 1:] > ordered[:, :-1], axis=1, out=rises[:, 1:])
    np.put_along_axis(ranks, order, rises, axis=1)
    return ranks
