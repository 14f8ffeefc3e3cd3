"""Columns in standard units, for values of any size."""

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel

# Sums of squares of values within this limit stay finite.
LIMIT = 1e150


@kernel()
def units_of(reference: Floats) -> Floats:
    """(4, columns): all that `in_units` needs to know of the reference."""
    n, d = reference.shape
    units = np.zeros((4, d))
    low, high, centre, spread = units[0], units[1], units[2], units[3]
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
    return units


@kernel()
def _convert(rows: Floats, units: Floats, out: Floats) -> None:
    low, width, centre, spread = units[0], units[1], units[2], units[3]
    for i in range(len(rows)):
        for f in range(len(low)):
            value = ((rows[i, f] / 2 - low[f]) / width[f] - centre[f]) / spread[f]
            out[i, f] = LIMIT if value > LIMIT else -LIMIT if value < -LIMIT else value


def in_units(rows: Floats, units: Floats) -> Floats:
    out = np.empty(rows.shape)
    _convert(rows, units, out)
    return out


def standardised(rows: Floats, reference: Floats) -> Floats:
    """`rows` in the reference's standard units. A column that is constant there becomes 0."""
    return in_units(rows, units_of(reference))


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
        _convert(rows, units_of(rows), rows)
    return samples
