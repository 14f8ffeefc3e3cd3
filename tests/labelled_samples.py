"""Labelled rows of several awkward kinds, with labels that the first feature partly explains."""

import numpy as np

KINDS = ("continuous", "rounded", "repeated", "heavy-tailed", "far")


def labelled(kind, n, d, classes, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=n)
    X = rng.standard_cauchy((n, d)) if kind == "heavy-tailed" else rng.normal(size=(n, d))
    X[:, 0] += 1.5 * y
    if kind == "repeated":
        X = np.column_stack([X[:, :2] > 0.7, np.zeros((n, d))])[:, :d]
    return np.ascontiguousarray(X.round() if kind == "rounded" else X + 1e9 if kind == "far" else X), y
