"""Kernel ridge regression through W, the inverse of the Cholesky factor, which grows a row at a time."""

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel

_VECTOR_SUMS = {"reassoc", "contract"}


@kernel(fastmath=_VECTOR_SUMS)
def similarities(new: Floats, rows: Floats, width: float) -> Floats:
    """exp(-L1 distance / width) + 1 between each new row and each row."""
    out = np.empty((len(new), len(rows)))
    for i in range(len(new)):
        for j in range(len(rows)):
            distance = 0.0
            for f in range(rows.shape[1]):
                distance += abs(new[i, f] - rows[j, f])
            out[i, j] = distance
        for j in range(len(rows)):
            out[i, j] = np.exp(-out[i, j] / width) + 1
    return out


@kernel(fastmath=_VECTOR_SUMS)
def solve_panel(panel: Floats, first: int, k: Floats, solution: Floats) -> float:
    """Add W' W k to `solution` and return |W k|^2, over the rows of W from `first` on that `panel` holds.

    Four rows at a time are read once for both products. The panel is zero wherever W is not yet filled in.
    """
    squares = 0.0
    for j in range(0, min(len(panel), len(k) - first), 4):
        width = min(first + j + 4, len(k))
        a = b = c = d = 0.0
        for i in range(width):
            a += panel[j, i] * k[i]
            b += panel[j + 1, i] * k[i]
            c += panel[j + 2, i] * k[i]
            d += panel[j + 3, i] * k[i]
        for i in range(width):
            solution[i] += a * panel[j, i] + b * panel[j + 1, i] + c * panel[j + 2, i] + d * panel[j + 3, i]
        squares += a * a + b * b + c * c + d * d
    return squares


@kernel()
def next_row(solution: Floats, pivot: float) -> Floats:
    """The row that W gains."""
    row = np.empty(len(solution) + 1)
    row[-1] = 1 / np.sqrt(pivot)
    for i in range(len(solution)):
        row[i] = -solution[i] * row[-1]
    return row


@kernel()
def inverse_factor(matrix: Floats) -> Floats:
    """W for a small positive definite matrix."""
    n = len(matrix)
    factor = np.zeros((n + 3, n))
    for t in range(n):
        solution = np.zeros(t)
        row = next_row(solution, matrix[t, t] - solve_panel(factor, 0, matrix[t, :t], solution))
        for i in range(t + 1):
            factor[t, i] = row[i]
    return factor[:n]


@kernel(inline="always")
def _score(weights: Floats, diagonal: Floats, y: Ints, scores: Floats) -> None:
    """2 minus each label's lead over its best rival, in leave-one-out fits to indicators of the labels.

    Ties are judged relative to a score's size, so a margin of zero must not give a score of zero.
    """
    classes = len(weights)
    for i in range(len(y)):
        top = second = -np.inf
        shrink = 1 / diagonal[i]
        for c in range(classes):
            fit = scores[i, c] = (y[i] == c) - weights[c, i] * shrink
            top, second = max(top, fit), max(second, min(top, fit))
        second = second if classes > 1 else 0.0
        for c in range(classes):
            scores[i, c] = 2 - (scores[i, c] - (second if scores[i, c] == top else top))


@kernel()
def margin_scores(weights: Floats, diagonal: Floats, y: Ints) -> Floats:
    """(t, classes) scores from the fit's (classes, t) weights and the diagonal of the inverse matrix."""
    scores = np.empty((len(y), len(weights)))
    _score(weights, diagonal, y, scores)
    return scores


@kernel()
def extend(row: Floats, weights: Floats, diagonal: Floats, y: Ints) -> tuple[Floats, Floats, Ints, Floats]:
    """Weights, diagonal, labels and scores once W gains `row`; all but the diagonal for each new label."""
    classes, t = weights.shape
    longer, labels = np.empty(t + 1), np.empty((classes, t + 1), np.int64)
    projection = np.zeros(classes)
    for i in range(t):
        longer[i] = diagonal[i] + row[i] * row[i]
        projection[y[i]] += row[i]
    longer[t] = row[t] * row[t]
    refitted, scores = np.empty((classes, classes, t + 1)), np.empty((classes, t + 1, classes))
    for label in range(classes):
        for i in range(t):
            labels[label, i] = y[i]
        labels[label, t] = label
        for c in range(classes):
            step = projection[c] + (c == label) * row[t]
            for i in range(t):
                refitted[label, c, i] = weights[c, i] + step * row[i]
            refitted[label, c, t] = step * row[t]
        _score(refitted[label], longer, labels[label], scores[label])
    return refitted, longer, labels, scores
