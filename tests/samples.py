"""Seeded data of the kinds that break fast paths."""

import numpy as np

KINDS = ("continuous", "tied", "heavy", "far", "duplicates", "scattered")
A = [0, 0.4, 1.1, 1.5, 2.3, 10, 10.6, 11.3, 11.7]


def sample(kind, n, d, seed=0):
    rng = np.random.default_rng([seed, n, d])
    rows = rng.normal(size=(n, d)) + 4 * rng.integers(2, size=(n, 1))
    return {
        "continuous": rows,
        "tied": (2 * rows).round() / 2,
        "heavy": rng.standard_cauchy((n, d)),
        "far": rows + 1e9,
        "duplicates": np.where(rng.random((n, 1)) < 0.7, 1.0, rows),
        "scattered": rows + 1e5 * rng.integers(3, size=(n, 1)),
    }[kind]


def with_candidates(kind, n, d, m=12):
    """Data, and candidates: fresh rows, copies of rows (the strangest too), and points far off."""
    rows = sample(kind, n + m, d)
    data = rows[:n]
    return data, np.vstack(
        [rows[n:], data[:2], data[[data[:, 0].argmax()]], data[:2] + np.array([[7.0], [900]])]
    )
