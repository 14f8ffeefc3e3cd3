"""The leave-one-out margin of kernel ridge regression, kept up to date a row at a time."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from confsets.conformal.running import LabelTrials
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.options import read_positive
from confsets.core.progress import progress_bar, showing
from confsets.core.record import saved
from confsets.core.threads import map_blocks
from confsets.scores.labels.frozen import LEAST_RIDGE_PENALTY, OFFSET, RIDGE_WIDTHS
from confsets.scores.labels.learner import Change, Offer
from confsets.scores.labels.ridge.similarity import Kernel, similarities
from confsets.scores.labels.ridge.updates import (
    absorb,
    aligned_zeros,
    finish_rows,
    scores_of,
    solve_panel,
    try_block,
)

_PANEL = 64  # rows of the triangular factor stored together; a multiple of 4
_GROUP = 16  # new rows that share a thread's pass over the factor; even
_MOST_CHANGES = 4_000_000  # in a block of trials; they take about 100 MB


@saved("ridge")
@dataclass(frozen=True)
class ridge:
    """How far a label trails its best rival in leave-one-out kernel ridge regression.

    The score is 10 minus the label's margin, from a fit to each label's indicator on the other rows. With
    d columns that vary, the kernel is ``exp(-L1 distance / max(5 sqrt(d), d / 3)) + 1``, which suits standard
    units. The score depends on the bag of rows alone, so the guarantee is exact for any penalty.

    A step after t rows takes time, and the fit memory, in proportion to t squared. The limit is 10,000 rows,
    which take 400 MB.

    Parameters
    ----------
    penalty : float, default 5.0
        The ridge penalty is ``penalty / d``, and at least 0.03. Raise it for noisy labels, and lower it for
        a sharp boundary or one that rests on interactions between a few columns.

    Examples
    --------
    >>> import confsets as cs
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> cs.classify(X, y, [[5.0, 3.3, 1.5, 0.3]], score=cs.scores.ridge(penalty=2)).sets()
          0      1      2
    0  True  False  False
    """

    penalty: float = 5.0

    needs_scaling: ClassVar[bool] = True
    row_limit: ClassVar[int | None] = 10_000

    def __post_init__(self) -> None:
        object.__setattr__(self, "penalty", read_positive(self.penalty, "penalty"))

    def start(self, X: Floats, y: Ints, classes: int, seed: int) -> "RidgeLearner":
        return RidgeLearner(self._kernel, _newly_varying, X, y, classes)

    def _kernel(self, bag: Floats) -> Kernel:
        d = max(int(np.not_equal(bag, bag[:1]).any(axis=0).sum()), 1)
        width = max(RIDGE_WIDTHS[0] * d**0.5, d / RIDGE_WIDTHS[1])
        shape = np.array([1, 0, 0, 1 / width, 1])
        return Kernel(shape=shape, penalty=max(self.penalty / d, LEAST_RIDGE_PENALTY))


def _newly_varying(bag: Floats, new: Floats) -> Bools:
    """The new rows that differ from the bag in a column that has been constant."""
    first = bag[:1] if len(bag) else new[:1]
    return (np.not_equal(new, first) & np.equal(bag, first).all(axis=0)).any(axis=1)


class RidgeLearner:
    """Leave-one-out scores under `kernel_of(bag)`, which changes only with the rows that `alters(bag, new)`.

    `prior(placed rows, classes)` is a fixed table that is added to the fitted values.

    The old rows of the inverse Cholesky factor never change, so errors do not pile up. Only its last panel
    is ever changed in place, so copies share everything else.
    """

    def __init__(
        self,
        kernel_of: Callable[[Floats], Kernel],
        alters: Callable[[Floats, Floats], Bools],
        X: Floats,
        y: Ints,
        classes: int,
        prior: Callable[[Floats, int], Floats] | None = None,
    ) -> None:
        self._prior = prior
        self._kernel_of = kernel_of
        self._alters = alters
        self._classes = classes
        self._refit(kernel_of(X), X, y)

    @property
    def block_rows(self) -> int:
        """Fewer with many classes, so that the room for a block's changes stays small."""
        return max(1, min(_PANEL, _MOST_CHANGES // (self._classes * (len(self._y) + _PANEL))))

    @property
    def row_cost(self) -> float:
        return 0.1 * len(self._y) ** 2 + 3 * self._weights.size + 1000

    @property
    def scores(self) -> Floats:
        return _left_out_scores(self._y, self._weights, self._diagonal, self._priors)

    def propose(self, x: Floats) -> Offer:
        fit = self._covering(x[None])
        t = len(self._y)
        gained, y, priors, *before = fit._grow(x[None], None)
        changes = []
        rows = np.arange(t)
        for label in range(self._classes):
            y[t] = label
            (weights, diagonal) = (part.copy() for part in before)
            absorb(gained, y, t, weights, diagonal)
            table = _left_out_scores(y, weights, diagonal, priors)
            changes.append(Change(rows=rows, scores=table[:t], candidate=table[t]))
        return Offer(changes=changes, x=x.copy())

    def add(self, proposal: Offer, label: int) -> None:
        self.extend(proposal.x[None], np.array([label]))

    def extend(self, X: Floats, y: Ints) -> None:
        vars(self).update(vars(self._covering(X)))
        self._learn(X, y)

    def try_rows(self, X: Floats, y: Ints | None) -> LabelTrials:
        reported = np.append(self.scores[np.arange(len(self._y)), self._y], np.zeros(len(X)))
        parts = []
        first = 0
        while first < len(X):
            # A run of rows ends with the panel, or at a row that alters the kernel.
            t = len(self._y)
            ahead = X[first : first + _PANEL - t % _PANEL * (y is not None)]
            unaltered = int(np.append(self._alters(self._X, ahead), True).argmax())
            run = slice(first, first + max(unaltered, 1))
            fit = self._covering(X[run])
            gained, labels, priors, weights, diagonal = fit._grow(X[run], None if y is None else y[run])
            tried, trials, *changes = try_block(
                gained, labels, t, weights, diagonal, priors, y is not None, reported
            )
            if y is not None:
                vars(self).update(vars(fit))
            parts.append((scores_of(tried).ravel(), trials + first * self._classes, *changes))
            first = run.stop
        candidates, trials, rows, scores = map(np.concatenate, zip(*parts, strict=True))
        return LabelTrials(
            candidates=self._pairs(candidates), trials=trials, rows=rows, pairs=self._pairs(scores)
        )

    def copy(self) -> "RidgeLearner":
        twin = copy.copy(self)
        twin._panels = [*self._panels[:-1], self._panels[-1].copy()]
        return twin

    def with_room(self, rows: int) -> "RidgeLearner":
        return self.copy()

    def _pairs(self, own: Floats) -> Floats:
        """A label that leads has the opposite margin as its rival. If it trails, only that fact matters."""
        return np.column_stack([own, 2 * OFFSET - own if self._classes > 1 else np.full(len(own), np.inf)])

    def _covering(self, X: Floats) -> "RidgeLearner":
        """This learner, or one of the same rows under the kernel that they would have together with X."""
        if not self._alters(self._X, X).any():
            return self
        twin = copy.copy(self)
        twin._refit(self._kernel_of(np.concatenate([self._X, X])), self._X, self._y)
        return twin

    def _refit(self, kernel: Kernel, X: Floats, y: Ints) -> None:
        self._kernel = kernel
        self._X = X[:0]
        self._y = y[:0]
        self._placed = kernel.place(X[:0])
        self._panels = [aligned_zeros(_PANEL, _PANEL)]
        self._weights = np.empty((self._classes, 0))
        self._diagonal = np.empty(0)
        self._priors = np.empty((self._classes, 0))
        self._learn(X, y)

    def _learn(self, X: Floats, y: Ints) -> None:
        first = 0
        with showing(None if len(X) > 1000 else False), progress_bar(len(X)) as advance:
            while first < len(X):
                t = len(self._y)
                stop = first + _PANEL - len(self._y) % _PANEL
                gained, labels, _, weights, diagonal = self._grow(X[first:stop], y[first:stop])
                absorb(gained, labels, t, weights, diagonal)
                advance(len(gained))
                first = stop

    def _grow(self, X: Floats, y: Ints | None) -> tuple[Floats, Ints, Floats, Floats, Floats]:
        """The rows that W gains, and the labels, priors, weights and diagonal with room to absorb them.

        With `y`, the rows join the last panel, and those arrays become the learner's own.
        """
        t = len(self._y)
        learning = y is not None
        new = self._kernel.place(X)
        placed = np.concatenate([self._placed, new]) if learning else self._placed
        k = similarities(new, placed, self._kernel.shape, learning)
        *full, last = self._panels
        solved = aligned_zeros(*k.shape)
        squares = np.zeros(len(k))

        def work(start: int, stop: int) -> None:
            for panel in full:
                solve_panel(panel, t, k, start * _GROUP, min(stop * _GROUP, len(X)), solved, squares)

        # Rows that are only tried are spread over the threads by the caller.
        map_blocks(work, -(-len(X) // _GROUP), learning * 0.06 * _GROUP * t * t)
        finish_rows(last, t, k, solved, squares, self._kernel.diagonal, learning)

        labels = np.concatenate([self._y, np.zeros(len(X), np.int64) if y is None else y])
        weights = np.zeros((len(self._weights), len(labels)))
        diagonal = np.zeros(len(labels))
        weights[:, :t] = self._weights
        diagonal[:t] = self._diagonal
        priors = np.zeros(weights.shape)
        if self._prior is not None:
            priors[:, :t] = self._priors
            priors[:, t:] = self._prior(new, self._classes).T
        if learning:
            self._priors = priors
            self._X = np.concatenate([self._X, X])
            self._y = labels
            self._placed = placed
            self._weights = weights
            self._diagonal = diagonal
            if len(labels) % _PANEL == 0:
                self._panels.append(aligned_zeros(_PANEL, len(labels) + _PANEL))
        return solved[:-1], labels, priors, weights, diagonal


def _left_out_scores(y: Ints, weights: Floats, diagonal: Floats, priors: Floats) -> Floats:
    """Left out, row i is given Y[c, i] - weights[c, i] / diagonal[i] for class c, plus its prior."""
    fits = np.ascontiguousarray((priors - weights / diagonal).T)
    fits[np.arange(len(y)), y] += 1
    return scores_of(fits)
