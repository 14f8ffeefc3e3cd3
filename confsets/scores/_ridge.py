"""The leave-one-out margin of kernel ridge regression, kept up to date a row at a time."""

import copy
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.options import read_positive
from confsets.core.progress import progress_bar
from confsets.core.record import saved
from confsets.core.threads import map_blocks
from confsets.kernels.ridge import extend, inverse_factor, margin_scores, next_row, similarities, solve_panel
from confsets.scores.labels import Change

_PANEL = 128  # rows of the triangular factor stored together; a multiple of 4
# With less, round-off among thousands of repeated rows would grow past the width of a tie.
_LEAST_PENALTY = 0.03


@saved("ridge")
@dataclass(frozen=True)
class ridge:
    """How far a label trails its best rival in leave-one-out kernel ridge regression.

    The score is 2 minus the label's margin, from a fit to each label's indicator on all the other rows. With
    d features the kernel is ``exp(-L1 distance / (15 + d / 3)) + 1``, which suits standardised columns. The
    score depends on the bag of rows alone, so the guarantee is exact for any penalty.

    A step after t rows takes time, and the fit memory, in proportion to t squared. The limit is 10,000 rows,
    which take 400 MB.

    Parameters
    ----------
    penalty : float, default 5.0
        The ridge penalty is ``penalty / d``, and at least 0.03. Raise it for noisy labels, and lower it for
        a sharp boundary.

    Examples
    --------
    >>> import confsets as cs
    >>> cs.scores.ridge(penalty=2)
    ridge(penalty=2.0)
    """

    penalty: float = 5.0

    needs_scaling: ClassVar[bool] = True
    row_limit: ClassVar[int | None] = 10_000

    def __post_init__(self) -> None:
        object.__setattr__(self, "penalty", read_positive(self.penalty, "penalty"))

    def start(self, X: Floats, y: Ints, classes: int, seed: int) -> "RidgeLearner":
        d = max(X.shape[1], 1)
        return RidgeLearner(X, y, classes, 15 + d / 3, max(self.penalty / d, _LEAST_PENALTY))


class _Proposal(NamedTuple):
    changes: list[Change]
    x: Floats
    row: Floats
    weights: Floats
    diagonal: Floats
    labels: Ints


class RidgeLearner:
    """W, the inverse Cholesky factor, in panels. Its old rows never change, so errors do not pile up."""

    def __init__(self, X: Floats, y: Ints, classes: int, width: float, penalty: float) -> None:
        self._X, self._y, self._width, self._penalty = X.copy(), y.copy(), width, penalty
        self._panels: list[Floats] = []
        self._weights, self._diagonal = np.zeros((classes, len(y))), np.zeros(len(y))
        indicators = (np.arange(classes)[:, None] == y).astype(float)
        with progress_bar(len(y)) as advance:
            for first in range(0, len(y), _PANEL):
                block = self._factor_rows(first, min(first + _PANEL, len(y)))
                rows, stop = block.shape
                self._open_panel()
                self._panels[-1][:rows, :stop] = block
                self._weights[:, :stop] += indicators[:, :stop] @ block.T @ block
                self._diagonal[:stop] += np.einsum("ij,ij->j", block, block)
                advance(rows)

    @property
    def scores(self) -> Floats:
        return margin_scores(self._weights, self._diagonal, self._y)

    def propose(self, x: Floats) -> _Proposal:
        t = len(self._y)
        k = similarities(x[None], self._X[:t], self._width)[0]

        def work(start: int, stop: int) -> tuple[Floats, float]:
            solution, squares = np.zeros(t), 0.0
            for at in range(start, stop):
                squares += solve_panel(self._panels[at], at * _PANEL, k, solution)
            return solution, squares

        solutions, squares = zip(*map_blocks(work, len(self._panels), 0.15 * _PANEL * t), strict=True)
        row = next_row(sum(solutions[1:], solutions[0]), 2 + self._penalty - sum(squares))
        weights, diagonal, labels, scores = extend(row, self._weights, self._diagonal, self._y)
        rows = np.arange(t)
        changes = [Change(rows, scores[label, :t], scores[label, t]) for label in range(len(scores))]
        return _Proposal(changes, x, row, weights, diagonal, labels)

    def add(self, proposal: _Proposal, label: int) -> None:
        t = len(self._y)
        if t % _PANEL == 0:
            self._open_panel()
        if t == len(self._X):
            self._X = np.concatenate([self._X, np.empty((_PANEL, self._X.shape[1]))])
        self._X[t], self._panels[-1][t % _PANEL, : t + 1] = proposal.x, proposal.row
        self._weights, self._diagonal = proposal.weights[label], proposal.diagonal
        self._y = proposal.labels[label]

    def copy(self) -> "RidgeLearner":
        twin = copy.copy(self)
        twin._X = self._X.copy()
        twin._panels = self._panels[:-1] + [last.copy() for last in self._panels[-1:]]
        return twin

    def _open_panel(self) -> None:
        self._panels.append(np.zeros((_PANEL, _PANEL * (len(self._panels) + 1))))

    def _factor_rows(self, first: int, stop: int) -> Floats:
        """Rows first..stop of W from the full panels before them: `propose`'s step, in matrix products."""
        k = similarities(self._X[first:stop], self._X[:stop], self._width)
        pivots = k[:, first:] + self._penalty * np.eye(stop - first)
        solutions = np.zeros((stop - first, first))
        for panel in self._panels:
            products = k[:, : panel.shape[1]] @ panel.T
            solutions[:, : panel.shape[1]] += products @ panel
            pivots -= products @ products.T
        corner = inverse_factor(pivots)
        return np.hstack([-corner @ solutions, corner])
