"""Seeded regression data of the kinds that break things, and a reading of a band's frame."""

import numpy as np

KINDS = ("branches", "counts", "heavy", "far", "zeros", "censored", "exact")


def sample(kind, n, d=1, seed=0):
    rng = np.random.default_rng([seed, n, d])
    x, noise = rng.uniform(-1, 1, (n, d)), rng.normal(size=n)
    match kind:
        case "counts":
            x = (2 * x).round()
            return x, rng.poisson(3 + x[:, 0]).astype(float)
        case "heavy":
            x = rng.standard_cauchy((n, d))
            return x, x[:, 0] + rng.standard_cauchy(n)
        case "far":
            return x + 1e9, 1e9 + 3 * x[:, 0] + noise
        case "zeros":
            return x, np.where(rng.random(n) < 0.8, 0, np.exp(noise))
        case "censored":
            return x, (3 * x[:, 0] + noise).clip(0, 3)
        case "exact":
            return x, 1 + 2 * x.sum(axis=1)
    return x, 3 * np.sin(2 * x[:, 0]) + rng.choice([-2, 2], n) * (1 + x[:, -1]) + 0.3 * noise


def covered(pieces, y):
    """Whether any of each row's pieces holds its response."""
    row = pieces["row"].to_numpy()
    return np.bincount(row, (pieces["lower"] <= y[row]) & (y[row] <= pieces["upper"])) > 0


def swaps(n, pilot):
    """Orders of a bag of n + 1 rows that keep the pilot in place, and end with each other row in turn."""
    for at in np.delete(np.arange(n + 1), pilot):
        order = np.arange(n + 1)
        order[[at, n]] = n, at
        yield order[:n], order[n:]


def fix_pilot(monkeypatch, module):
    """Make the pilot the first rows, whatever the bag, so that the others can be held out in turn."""
    monkeypatch.setattr(module, "draw_pilot", lambda rows, size, seed: np.arange(size))
