"""The leave-one-out margin of kernel ridge regression, kept up to date a row at a time."""

import copy
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from confsets.conformal.running import Trials
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.jit import kernel
from confsets.core.options import read_positive
from confsets.core.progress import progress_bar
from confsets.core.record import saved
from confsets.core.threads import map_blocks
from confsets.scores.labels.learner import SLACK, Change, Offer, own_and_rival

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


_VECTOR_SUMS = {"reassoc", "contract"}
_CHUNK = 512  # columns of a panel that stay in the cache while every new row visits them


@kernel()
def aligned_zeros(rows: int, width: int) -> Floats:
    """At least this wide, with every row on a boundary of 32 bytes, which numba gives and numpy does not."""
    return np.zeros((rows, (width + 3) // 4 * 4))


@kernel(fastmath=_VECTOR_SUMS)
def similarities(new: Floats, rows: Floats, width: float, learning: bool) -> Floats:
    """exp(-L1 distance / width) + 1 from each new row to the rows before it, then a spare row of zeros.

    When `learning`, the new rows are the last of `rows`.
    """
    k = aligned_zeros(len(new) + 1, len(rows) + 1)
    for b in range(len(new)):
        before = len(rows) - len(new) + b if learning else len(rows)
        for i in range(before):
            distance = 0.0
            for f in range(rows.shape[1]):
                distance += abs(new[b, f] - rows[i, f])
            k[b, i] = distance
        for i in range(before):
            k[b, i] = np.exp(-k[b, i] / width) + 1
    return k


@kernel(fastmath=_VECTOR_SUMS)
def solve_panel(
    panel: Floats, t: int, k: Floats, start: int, stop: int, solved: Floats, squares: Floats
) -> None:
    """Add this panel's share of W' W k to `solved` and of |W k|^2 to `squares`, for rows start..stop of k.

    W has t rows. Four of them meet two rows of k at a time, so that arithmetic outweighs loads.
    """
    width = min(panel.shape[1], t)
    filled = len(panel) - (panel.shape[1] - width)
    u = np.zeros((stop - start + 1, len(panel)))
    for left in range(0, width, _CHUNK):
        for j in range(0, filled, 4):
            for b in range(start, stop, 2):
                c, at = b + 1 if b + 1 < stop else len(k) - 1, b - start
                p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = 0.0
                for i in range(np.uint64(left), np.uint64(min(left + _CHUNK, width))):
                    w0, w1, w2, w3 = panel[j, i], panel[j + 1, i], panel[j + 2, i], panel[j + 3, i]
                    p, q = k[b, i], k[c, i]
                    p0, p1, p2, p3 = p0 + w0 * p, p1 + w1 * p, p2 + w2 * p, p3 + w3 * p
                    q0, q1, q2, q3 = q0 + w0 * q, q1 + w1 * q, q2 + w2 * q, q3 + w3 * q
                for offset, (p, q) in enumerate(((p0, q0), (p1, q1), (p2, q2), (p3, q3))):
                    u[at, j + offset] += p
                    u[at + 1, j + offset] += q
    for left in range(0, width, _CHUNK):
        for b in range(start, stop, 2):
            c, at = b + 1 if b + 1 < stop else len(k) - 1, b - start
            for j in range(0, filled, 4):
                p0, p1, p2, p3 = u[at, j], u[at, j + 1], u[at, j + 2], u[at, j + 3]
                q0, q1, q2, q3 = u[at + 1, j], u[at + 1, j + 1], u[at + 1, j + 2], u[at + 1, j + 3]
                for i in range(np.uint64(left), np.uint64(min(left + _CHUNK, width))):
                    w0, w1, w2, w3 = panel[j, i], panel[j + 1, i], panel[j + 2, i], panel[j + 3, i]
                    solved[b, i] = solved[b, i] + w0 * p0 + w1 * p1 + w2 * p2 + w3 * p3
                    solved[c, i] = solved[c, i] + w0 * q0 + w1 * q1 + w2 * q2 + w3 * q3
    for b in range(start, stop):
        for j in range(filled):
            squares[b] += u[b - start, j] ** 2


@kernel()
def finish_rows(
    panel: Floats, t: int, k: Floats, solved: Floats, squares: Floats, own: float, learning: bool
) -> None:
    """Add the last panel's share, and turn each row of `solved` into the row that W would gain.

    `own` is the matrix's diagonal entry. When `learning`, W does gain each before the next is solved.
    """
    if not learning:
        solve_panel(panel, t, k, 0, len(k) - 1, solved, squares)
    for b in range(len(k) - 1):
        if learning:
            solve_panel(panel, t, k, b, b + 1, solved, squares)
        solved[b, t] = -1.0
        scale = -1 / np.sqrt(own - squares[b])
        for i in range(t + 1):
            solved[b, i] *= scale
        if learning:
            for i in range(t + 1):
                panel[t % len(panel), i] = solved[b, i]
            t += 1


@kernel(fastmath=_VECTOR_SUMS)
def _projection(row: Floats, y: Ints, t: int, label: int) -> float:
    total = 0.0
    for i in range(t):
        total += row[i] if y[i] == label else 0.0
    return total


@kernel()
def absorb(gained: Floats, y: Ints, t: int, weights: Floats, diagonal: Floats) -> None:
    """Update a fit to the first t rows of y as W gains these rows."""
    for row in gained:
        t += 1
        for i in range(t):
            diagonal[i] += row[i] * row[i]
        for c in range(len(weights)):
            step = _projection(row, y, t, c)
            for i in range(t):
                weights[c, i] += step * row[i]


@kernel()
def tabulate(row: Floats, y: Ints, t: int, weights: Floats, diagonal: Floats) -> Floats:
    """The (classes, t) scores if W's last row were `row`: 10 minus each label's leave-one-out margin.

    Ties are judged relative to a score's size, so the offset makes them wider than a margin's round-off.
    """
    classes = len(weights)
    table, top, second = np.empty((classes, t)), np.empty(t), np.empty(t)
    for i in range(t):
        top[i] = second[i] = -np.inf
    for c in range(classes):
        step = _projection(row, y, t, c)
        for i in range(t):
            fit = table[c, i] = (y[i] == c) - (weights[c, i] + step * row[i]) / (
                diagonal[i] + row[i] * row[i]
            )
            lesser = top[i] if top[i] < fit else fit
            top[i], second[i] = fit if top[i] < fit else top[i], lesser if lesser > second[i] else second[i]
    for c in range(classes):
        for i in range(t):
            rival = second[i] if table[c, i] == top[i] else top[i]
            table[c, i] = 10 - (table[c, i] - (rival if classes > 1 else 0.0))
    return table


@kernel()
def try_block(
    gained: Floats, y: Ints, t: int, weights: Floats, diagonal: Floats, learning: bool, told: Floats
) -> tuple[Floats, Ints, Ints, Floats]:
    """Try the rows that W gains under each label, absorbing each under its own in `y` if `learning`.

    Returns each trial's (own score, rival), then a trial, a row and its pair for each change. Every score
    moves at every trial, so a change is listed only if the row's pair as last `told` would rank differently.
    """
    classes, most = len(weights), len(gained) * len(weights) * len(y)
    candidates, pairs = np.empty((len(gained) * classes, 2)), np.empty((most, 2))
    trials, rows, listed = np.empty(most, np.int64), np.empty(most, np.int64), 0
    own, rival, stale = np.empty(len(y)), np.empty(len(y)), np.empty(len(y), np.bool_)
    for step in range(len(gained)):
        truth = y[t]
        for turn in range(classes):
            label = y[t] = (truth + 1 + turn) % classes  # the true label goes last
            table = tabulate(gained[step], y, t + 1, weights, diagonal)
            for i in range(t + 1):
                rival[i] = np.inf
            for c in range(classes):
                for i in range(t + 1):
                    score, mine = table[c, i], y[i] == c
                    own[i] = score if mine else own[i]
                    rival[i] = score if (not mine) & (score < rival[i]) else rival[i]
            trial, level = step * classes + label, own[t]
            candidates[trial, 0], candidates[trial, 1] = level, rival[t]
            slack = SLACK * (1 + abs(level))
            for i in range(t):
                stale[i] = _crosses(told[0, i] - level, own[i] - level, slack) | _crosses(
                    told[0, i] - told[1, i], own[i] - rival[i], slack
                )
            for i in range(t):
                if stale[i]:
                    trials[listed], rows[listed], pairs[listed, 0], pairs[listed, 1] = (
                        trial,
                        i,
                        own[i],
                        rival[i],
                    )
                    listed += 1
                    if learning and label == truth:
                        told[0, i], told[1, i] = own[i], rival[i]
        if learning:
            told[0, t], told[1, t] = own[t], rival[t]
            absorb(gained[step : step + 1], y, t, weights, diagonal)
            t += 1
    return candidates, trials[:listed].copy(), rows[:listed].copy(), pairs[:listed].copy()


@kernel(inline="always")
def _crosses(before: float, after: float, slack: float) -> bool:
    return not (((before > slack) & (after > slack)) | ((before < -slack) & (after < -slack)))
