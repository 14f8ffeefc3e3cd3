"""Kernel ridge regression through W, the inverse of the Cholesky factor, which grows a row at a time.

W is stored in panels of rows, zero wherever it is not filled in. A fit to the indicators of the labels is its
(classes, t) `weights`, W' W Y, and the `diagonal` of W' W.
"""

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.kernels import stream_ranks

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
            slack = stream_ranks.SLACK * (1 + abs(level))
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
