"""Textbook forests, ridge regression and cross-fitting: refitted from scratch, in fractions where possible.

Each takes labelled rows and returns the (rows, classes) table of scores. Nothing here uses the package.
"""

import math
import struct
from collections import Counter
from fractions import Fraction

import numpy as np


def splitmix(state, draw):
    z = (state + (draw + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def row_hash(x, seed):
    state = splitmix(seed, 0)
    for value in x:
        state = splitmix(state ^ struct.unpack("Q", struct.pack("d", value or 0.0))[0], 0)
    return state


def poisson(bits):
    k, below = 0, 1 / math.e
    while k < 12 and bits >> 32 >= int(below * 2**32):
        k += 1
        below += 1 / math.e / math.factorial(k)
    return k


def gini(sample):
    return len(sample) - Fraction(sum(n * n for n in Counter(c for _, c in sample).values()), len(sample))


def grow_tree(sample, d, state):
    """A function from features to a vote, or to None for a tie. `sample` repeats rows by their weight."""
    tally = Counter(label for _, label in sample).most_common()
    features, best = list(range(d)), None
    for j in range(d if len(tally) > 1 else 0):
        if j >= math.isqrt(d) and best:
            break
        pick = j + ((splitmix(state, 2 + j) >> 32) * (d - j) >> 32)
        features[j], features[pick] = features[pick], features[j]
        f = features[j]
        values = sorted({x[f] for x, _ in sample})
        for low, high in zip(values, values[1:], strict=False):  # noqa: RUF007
            left, right = [z for z in sample if z[0][f] <= low], [z for z in sample if z[0][f] > low]
            impurity = gini(left) + gini(right)
            if best is None or impurity < best[0]:
                best = impurity, f, low / 2 + high / 2, left, right
    if best is None:
        tied = not tally or (len(tally) > 1 and tally[0][1] == tally[1][1])
        return lambda x: None if tied else tally[0][0]
    _, f, threshold, left, right = best
    lower, upper = grow_tree(left, d, splitmix(state, 0)), grow_tree(right, d, splitmix(state, 1))
    return lambda x: lower(x) if x[f] <= threshold else upper(x)


def forest_scores(X, y, classes, seed, trees):
    rows = list(zip(map(tuple, X.tolist()), y.tolist(), strict=True))
    bag = Counter(rows)
    votes = {row: Counter() for row in bag}
    for tree in range(trees):
        weights = {
            row: [poisson(splitmix(splitmix(splitmix(row_hash(row[0], seed), n), tree), j)) for j in range(n)]
            for row, n in bag.items()
        }
        sample = [row for row in bag for _ in range(sum(weights[row]))]
        vote = grow_tree(sample, X.shape[1], splitmix(splitmix(seed, 1), tree))
        for row in bag:
            if vote(row[0]) is not None:
                votes[row][vote(row[0])] += weights[row].count(0)
    table = [[1 - Fraction(votes[row][c], votes[row].total() or 1) for c in range(classes)] for row in rows]
    return np.array(table, dtype=float).reshape(len(rows), classes)


def ridge_scores(X, y, classes, penalty):
    n, d = len(X), max(1, sum(len(set(column)) > 1 for column in X.T))
    kernel = np.exp(-np.abs(X[:, None] - X).sum(axis=2) / max(5 * math.sqrt(d), d / 3)) + 1
    table = np.empty((n, classes))
    for i in range(n):
        others = np.arange(n) != i
        system = kernel[np.ix_(others, others)] + max(penalty / d, 0.03) * np.eye(n - 1)
        fit = kernel[i, others] @ np.linalg.solve(system, np.eye(classes)[y[others]])
        table[i] = [10 - (fit[c] - np.delete(fit, c).max()) for c in range(classes)]
    return table


def estimator_scores(X, y, classes, seed, folds, model):
    """`model()` makes a new classifier, which must not depend on the order of its rows."""
    rows = list(zip(map(tuple, X.tolist()), y.tolist(), strict=True))
    fold = np.array([(row_hash(row[0], seed) + rows[:i].count(row)) % folds for i, row in enumerate(rows)])
    chances = np.zeros((len(rows), classes))
    for i in range(len(rows)):
        training = fold != fold[i]
        seen = np.unique(y[training])
        chances[i, seen] = model().fit(X[training], y[training]).predict_proba(X[[i]]) if len(seen) > 1 else 1
    return np.array([1 - chances[[other == row for other in rows]].mean(axis=0) for row in rows])
