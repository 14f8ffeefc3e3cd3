"""Kernel ridge regression through W, the inverse of the Cholesky factor, which grows a row at a time.

W is stored in panels of rows, zero wherever it is not filled in. A fit to the labels' indicators Y is its
(classes, t) `weights`, W'W Y, and the `diagonal` of W'W. Left out of the fit, row i would be given the value
Y[c, i] - weights[c, i] / diagonal[i] for class c (Rasmussen and Williams, 2006, equation 5.12).
"""

import numpy as np

from confsets.conformal.running import pairs_by_label
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.scores.labels import frozen
from confsets.scores.labels.learner import SLACK

# Sums may be reordered, so that they run on vectors.
_VECTOR_SUMS = {"reassoc", "contract"}
_CHUNK = 512  # columns of a panel that stay in the cache while every new row visits them


@kernel()
def aligned_zeros(rows: int, width: int) -> Floats:
    """At least this wide, with every row on a boundary of 32 bytes, which numba gives and numpy does not."""
    return np.zeros((rows, (width + 3) // 4 * 4))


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
                c = b + 1 if b + 1 < stop else len(k) - 1
                at = b - start
                p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = 0.0
                for i in range(np.uint64(left), np.uint64(min(left + _CHUNK, width))):
                    w0 = panel[j, i]
                    w1 = panel[j + 1, i]
                    w2 = panel[j + 2, i]
                    w3 = panel[j + 3, i]
                    p = k[b, i]
                    q = k[c, i]
                    p0 = p0 + w0 * p
                    p1 = p1 + w1 * p
                    p2 = p2 + w2 * p
                    p3 = p3 + w3 * p
                    q0 = q0 + w0 * q
                    q1 = q1 + w1 * q
                    q2 = q2 + w2 * q
                    q3 = q3 + w3 * q
                for offset, (p, q) in enumerate(((p0, q0), (p1, q1), (p2, q2), (p3, q3))):
                    u[at, j + offset] += p
                    u[at + 1, j + offset] += q
    for left in range(0, width, _CHUNK):
        for b in range(start, stop, 2):
            c = b + 1 if b + 1 < stop else len(k) - 1
            at = b - start
            for j in range(0, filled, 4):
                p0 = u[at, j]
                p1 = u[at, j + 1]
                p2 = u[at, j + 2]
                p3 = u[at, j + 3]
                q0 = u[at + 1, j]
                q1 = u[at + 1, j + 1]
                q2 = u[at + 1, j + 2]
                q3 = u[at + 1, j + 3]
                for i in range(np.uint64(left), np.uint64(min(left + _CHUNK, width))):
                    w0 = panel[j, i]
                    w1 = panel[j + 1, i]
                    w2 = panel[j + 2, i]
                    w3 = panel[j + 3, i]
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


@kernel(inline="always")
def _class_sums(row: Floats, y: Ints, t: int, classes: int) -> Floats:
    sums = np.zeros(classes)
    for i in range(t):
        sums[y[i]] += row[i]
    return sums


@kernel()
def absorb(gained: Floats, y: Ints, t: int, weights: Floats, diagonal: Floats) -> None:
    """Update a fit to the first t rows of y as W gains these rows."""
    for row in gained:
        t += 1
        for i in range(t):
            diagonal[i] += row[i] * row[i]
        for c, step in enumerate(_class_sums(row, y, t, len(weights))):
            for i in range(t):
                weights[c, i] += step * row[i]


def scores_of(fits: Floats) -> Floats:
    """From (rows, classes) fitted values: `OFFSET` minus each label's lead over the best of the others."""
    if fits.shape[1] == 1:
        return frozen.OFFSET - fits
    return frozen.OFFSET - (fits + pairs_by_label(-fits)[:, :, 1])


@kernel()
def try_block(
    gained: Floats,
    y: Ints,
    t: int,
    weights: Floats,
    diagonal: Floats,
    priors: Floats,
    learning: bool,
    reported: Floats,
) -> tuple[Floats, Ints, Ints, Floats]:
    """Try the rows that W gains under each label, absorbing each under its own in `y` if `learning`.

    The (classes, rows) `priors` are added to the fitted values.
    Returns the tried rows' fitted values, then a trial, a row and its own score for each change. Every score
    moves at every trial, so a change is listed only if the score as last `reported` would rank differently.
    The label tried moves only that class's fit, so a row's two best rivals serve for all the labels.
    """
    classes = len(weights)
    most = len(gained) * len(weights) * len(y)
    tried = np.empty((len(gained), classes))
    scores = np.empty(most)
    trials = np.empty(most, np.int64)
    rows = np.empty(most, np.int64)
    listed = 0
    fits = np.empty((classes, len(y)))
    work = np.empty((6, len(y)))
    stale = np.empty(len(y), np.bool_)
    # For each earlier row: one over its diagonal entry; its fits to its own label and to the two best others;
    # its score; and how far the tried row's label moves its fit to that label.
    inverse = work[0]
    own = work[1]
    best = work[2]
    second = work[3]
    score = work[4]
    pull = work[5]
    first_new = t
    for step, row in enumerate(gained):
        for i in range(t):
            inverse[i] = 1 / (diagonal[i] + row[i] * row[i])
            pull[i] = -row[t] * row[i] * inverse[i]
            best[i] = -np.inf
            second[i] = -np.inf
        top = runner_up = -np.inf
        for c, total in enumerate(_class_sums(row, y, t, classes)):
            fit = tried[step, c] = priors[c, first_new + step] - total / row[t]
            runner_up = max(runner_up, min(top, fit))
            top = max(top, fit)
            for i in range(t):
                fit = fits[c, i] = priors[c, i] + (y[i] == c) - (weights[c, i] + total * row[i]) * inverse[i]
                own[i], fit = (fit, -np.inf) if y[i] == c else (own[i], fit)
                second[i] = _larger(second[i], -_larger(-best[i], -fit))
                best[i] = _larger(best[i], fit)
        for turn in range(classes):
            c = (y[t] + 1 + turn) % classes  # the true label goes last
            lead = tried[step, c] - (0.0 if classes == 1 else runner_up if tried[step, c] == top else top)
            candidate = frozen.OFFSET - lead
            slack = SLACK * (1 + abs(frozen.OFFSET - lead))
            for i in range(t):
                rival = _larger(second[i] if fits[c, i] == best[i] else best[i], fits[c, i] + pull[i])
                margin = own[i] + pull[i] - (best[i] if classes > 1 else 0.0) if y[i] == c else own[i] - rival
                score[i] = frozen.OFFSET - margin
                stale[i] = _crosses(reported[i], score[i], candidate, slack) | _crosses(
                    reported[i], score[i], frozen.OFFSET, slack
                )
            for i in range(t):
                if stale[i]:
                    trials[listed] = step * classes + c
                    rows[listed] = i
                    scores[listed] = score[i]
                    listed += 1
                    if learning and c == y[t]:
                        reported[i] = score[i]
        if learning:
            reported[t] = candidate
            absorb(gained[step : step + 1], y, t, weights, diagonal)
            t += 1
    return tried, trials[:listed].copy(), rows[:listed].copy(), scores[:listed].copy()


@kernel(inline="always")
def _larger(a: float, b: float) -> float:
    """Unlike `max`, it need not look for NaN, so that a loop over it runs on vectors."""
    return a if a > b else b


@kernel(inline="always")
def _crosses(before: float, after: float, level: float, slack: float) -> bool:
    """Whether a score may have changed sides of the level, or may tie with it."""
    low = level - slack
    high = level + slack
    return not (((before > high) & (after > high)) | ((before < low) & (after < low)))
