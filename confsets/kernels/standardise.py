"""Columns in standard units, for values of any size."""

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel

# Sums of squares of values within this limit stay finite.
LIMIT = 1e150


@kernel()
def _standardise(rows: Floats, reference: Floats, out: Floats) -> None:
    n, d = reference.shape
    low, high, centre, spread = np.zeros(d), np.zeros(d), np.zeros(d), np.zeros(d)
    for i in range(n):
        for f in range(d):
            half = reference[i, f] / 2
            low[f] = half if i == 0 or half < low[f] else low[f]
            high[f] = half if i == 0 or half > high[f] else high[f]
    # Halved and then mapped to [0, 1], so that no difference or square overflows or underflows.
    width = high
    for f in range(d):
        width[f] = high[f] - low[f] if high[f] > low[f] else np.inf
    for i in range(n):
        for f in range(d):
            centre[f] += (reference[i, f] / 2 - low[f]) / width[f]
    for f in range(d):
        centre[f] /= n
    for i in range(n):
        for f in range(d):
            spread[f] += ((reference[i, f] / 2 - low[f]) / width[f] - centre[f]) ** 2
    for f in range(d):
        spread[f] = np.sqrt(spread[f] / n) if spread[f] > 0 else 1.0
    for i in range(len(rows)):
        for f in range(d):
            value = ((rows[i, f] / 2 - low[f]) / width[f] - centre[f]) / spread[f]
            out[i, f] = LIMIT if value > LIMIT else -LIMIT if value < -LIMIT else value


def standardised(rows: Floats, reference: Floats) -> Floats:
    """`rows` in the reference's standard units. A column that is constant there becomes 0."""
    out = np.empty(rows.shape)
    _standardise(rows, reference, out)
    return out


@kernel()
def augmented_samples(X: Floats, history: Ints, new: Floats) -> Floats:
    """Sample s is the first `history[s]` rows of X and then `new[s]`, standardised together. Sizes ascend."""
    samples = np.zeros((len(new), history[-1] + 1, X.shape[1]))
    for s in range(len(new)):
        rows = samples[s, : history[s] + 1]
        for i in range(len(rows)):
            source = X[i] if i < history[s] else new[s]
            for f in range(X.shape[1]):
                rows[i, f] = source[f]
        _standardise(rows, rows, rows)
    return samples
