"""The leave-one-out margin of kernel ridge regression, kept up to date a row at a time."""

import copy
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.options import read_positive
from confsets.core.progress import progress_bar
from confsets.core.record import saved
from confsets.core.threads import map_blocks
from confsets.kernels.ridge import (
    absorb,
    aligned_zeros,
    finish_rows,
    similarities,
    solve_panel,
    tabulate,
    try_block,
)
from confsets.kernels.stream_ranks import own_and_rival
from confsets.scores.bags import Offer
from confsets.scores.batches import Trials
from confsets.scores.labels import Change

_PANEL = 64  # rows of the triangular factor stored together; a multiple of 4
_GROUP = 16  # new rows that share a thread's pass over the factor; even
# With less, round-off among thousands of repeated rows would grow past the width of a tie.
_LEAST_PENALTY = 0.03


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
        learner = RidgeLearner(self.penalty, classes, np.not_equal(X, X[:1]).any(axis=0))
        learner.extend(X, y)
        return learner


class RidgeLearner:
    """W, the inverse Cholesky factor, in panels. Its old rows never change, so errors do not pile up.

    Only the last panel is ever changed in place, so copies share everything else.
    """

    def __init__(self, penalty: float, classes: int, varying: Bools) -> None:
        self._penalty, self._varying = penalty, varying
        self._X, self._y = np.empty((0, len(varying))), np.empty(0, np.int64)
        self._panels = [aligned_zeros(_PANEL, _PANEL)]
        self._weights, self._diagonal = np.empty((classes, 0)), np.empty(0)

    @property
    def block_rows(self) -> int:
        """Fewer with many classes, so that Ctrl-C is heard."""
        return max(1, min(_PANEL, 10**8 // (self._weights.size * len(self._weights) + 1)))

    @property
    def row_cost(self) -> float:
        return 0.1 * len(self._y) ** 2 + 10 * self._weights.size * len(self._weights) + 1000

    @property
    def scores(self) -> Floats:
        t = len(self._y)
        return tabulate(np.zeros(t), self._y, t, self._weights, self._diagonal).T.copy()

    def propose(self, x: Floats) -> Offer:
        fit, t = self._covering(x[None]), len(self._y)
        (gained,), y, weights, diagonal = fit._grow(x[None], None)
        changes, rows = [], np.arange(t)
        for label in range(len(weights)):
            y[t] = label
            table = tabulate(gained, y, t + 1, weights, diagonal).T
            changes.append(Change(rows, table[:t], table[t]))
        return Offer(changes, x.copy())

    def add(self, proposal: Offer, label: int) -> None:
        self.extend(proposal.x[None], np.array([label]))

    def extend(self, X: Floats, y: Ints) -> None:
        vars(self).update(vars(self._covering(X)))
        first = 0
        with progress_bar(len(X)) as advance:
            while first < len(X):
                t, stop = len(self._y), first + _PANEL - len(self._y) % _PANEL
                gained, labels, weights, diagonal = self._grow(X[first:stop], y[first:stop])
                absorb(gained, labels, t, weights, diagonal)
                advance(len(gained))
                first = stop

    def try_rows(self, X: Floats, y: Ints | None) -> Trials:
        told = np.empty((2, len(self._y) + len(X)))
        told[:, : len(self._y)] = own_and_rival(self.scores, self._y).T
        parts, first = [], 0
        while first < len(X):
            fit, t = self._covering(X[first : first + 1]), len(self._y)
            if y is not None:
                vars(self).update(vars(fit))
                fit = self
            # A run of rows ends with the panel, or where the bag's varying columns become others.
            ahead = X[first : first + _PANEL - t % _PANEL * (y is not None)]
            alike = ~fit._newly_varying(ahead).any(axis=1) & (fit is self)
            stop = first + max(1, int(np.append(alike, False).argmin()))
            gained, labels, weights, diagonal = fit._grow(X[first:stop], None if y is None else y[first:stop])
            candidates, trials, *changes = try_block(
                gained, labels, t, weights, diagonal, y is not None, told
            )
            parts.append((candidates, trials + first * len(weights), *changes))
            first = stop
        return Trials(*map(np.concatenate, zip(*parts, strict=True)))

    def copy(self) -> "RidgeLearner":
        twin = copy.copy(self)
        twin._panels = [*self._panels[:-1], self._panels[-1].copy()]
        return twin

    def with_room(self, rows: int) -> "RidgeLearner":
        return self.copy()

    def _newly_varying(self, X: Floats) -> Bools:
        """The cells of X that differ from the bag in a column that has been constant."""
        return np.not_equal(X, self._X[:1] if len(self._X) else X[:1]) & ~self._varying

    def _covering(self, X: Floats) -> "RidgeLearner":
        """This learner, or a refit if X makes another column vary, since the kernel counts those that do."""
        fresh = self._newly_varying(X).any(axis=0)
        if not fresh.any():
            return self
        refit = RidgeLearner(self._penalty, len(self._weights), self._varying | fresh)
        refit.extend(self._X, self._y)
        return refit

    def _grow(self, X: Floats, y: Ints | None) -> tuple[Floats, Ints, Floats, Floats]:
        """The rows that W gains, and the labels, weights and diagonal with room to absorb them.

        With `y`, the rows join the last panel, and those arrays become the learner's own.
        """
        t, learning, d = len(self._y), y is not None, max(int(self._varying.sum()), 1)
        rows = np.concatenate([self._X, X]) if learning else self._X
        k = similarities(np.array(X), rows, max(5 * d**0.5, d / 3), learning)
        *full, last = self._panels
        solved, squares = aligned_zeros(*k.shape), np.zeros(len(k))

        def work(start: int, stop: int) -> None:
            for panel in full:
                solve_panel(panel, t, k, start * _GROUP, min(stop * _GROUP, len(X)), solved, squares)

        # Rows that are only tried are spread over the threads by the caller.
        map_blocks(work, -(-len(X) // _GROUP), learning * 0.06 * _GROUP * t * t)
        finish_rows(last, t, k, solved, squares, 2 + max(self._penalty / d, _LEAST_PENALTY), learning)

        labels = np.concatenate([self._y, np.zeros(len(X), np.int64) if y is None else y])
        weights, diagonal = np.zeros((len(self._weights), len(labels))), np.zeros(len(labels))
        weights[:, :t], diagonal[:t] = self._weights, self._diagonal
        if learning:
            self._X, self._y, self._weights, self._diagonal = rows, labels, weights, diagonal
            if len(labels) % _PANEL == 0:
                self._panels.append(aligned_zeros(_PANEL, len(labels) + _PANEL))
        return solved[:-1], labels, weights, diagonal
