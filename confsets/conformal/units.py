"""Standard units for the columns of a table of features, which wild cells need not distort."""

import numpy as np

from confsets.conformal import order
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.jit import kernel

# Sums of squares of values within this limit stay finite.
LIMIT = 1e150
# Nine tenths of a normal column lie within 1.645 standard deviations, so this is ten of them.
_WILD = 10 / 1.645


def units_of(reference: Floats, resistant: bool | Bools = False) -> Floats:
    """(4, columns): each column's mean and standard deviation, as `in_units` needs them.

    The rows are the low end and the width of the halved cells, and then the mean and the deviation of those
    cells once mapped to [0, 1]. In that form nothing overflows.

    In the columns that are `resistant`, both leave out wild cells: those over six times further from the
    median than nine tenths of the cells that differ from it. The unit is also at least half of such a
    cell's typical distance. So a 0/1 column has the unit 1/2 however rare its ones, as if it were balanced,
    and a column with neither wild cells nor a dominant value has its plain standard deviation.
    """
    return _units(np.ascontiguousarray(reference), np.full(reference.shape[1], resistant))


def in_units(rows: Floats, units: Floats) -> Floats:
    out = np.empty(rows.shape)
    _convert(rows, units, out)
    return out


def standardised(rows: Floats, reference: Floats, resistant: bool = False) -> Floats:
    """`rows` in the reference's standard units. A column that is constant there becomes 0."""
    return in_units(rows, units_of(reference, resistant))


@kernel()
def augmented_samples(X: Floats, history: Ints, new: Floats) -> Floats:
    """Sample s is the first `history[s]` rows of X and then `new[s]`, in resistant units. Sizes ascend."""
    samples = np.zeros((len(new), history[-1] + 1, X.shape[1]))
    resistant = np.ones(X.shape[1], np.bool_)
    for s in range(len(new)):
        rows = samples[s, : history[s] + 1]
        for i in range(len(rows)):
            source = X[i] if i < history[s] else new[s]
            for axis in range(X.shape[1]):
                rows[i, axis] = source[axis]
        _convert(rows, _units(rows, resistant), rows)
    return samples


@kernel()
def _units(reference: Floats, resistant: Bools) -> Floats:
    n, d = reference.shape
    units = np.zeros((4, d))
    column = np.empty(n)
    gaps = np.empty(n)
    ones = np.ones(n, np.int64)
    for axis in range(d):
        # Halved and then mapped to [0, 1], so that no difference or square overflows or underflows.
        for i in range(n):
            column[i] = reference[i, axis] / 2
        size, least = _drop_wild(column, gaps, ones) if resistant[axis] and n else (n, 0.0)
        low = np.inf
        high = -np.inf
        centre = 0.0
        squares = 0.0
        for i in range(size):
            low = min(low, column[i])
            high = max(high, column[i])
        width = high - low if high > low else np.inf
        for i in range(size):
            centre += (column[i] - low) / width
        centre /= size
        for i in range(size):
            squares += ((column[i] - low) / width - centre) ** 2
        units[0, axis] = low
        units[1, axis] = width
        units[2, axis] = centre
        units[3, axis] = max(np.sqrt(squares / size), least / width) if squares > 0 else 1.0
    return units


@kernel()
def _drop_wild(column: Floats, gaps: Floats, ones: Ints) -> tuple[int, float]:
    """Move the cells that are not wild to the front. Returns how many they are, and the least unit."""
    n = len(column)
    differing = 0
    size = 0
    median = (order.select(column, ones, n, (n + 1) // 2) + order.select(column, ones, n, n // 2 + 1)) / 2
    for value in column:
        gaps[differing] = abs(value - median)
        differing += value != median
    if differing == 0:
        return n, 0.0
    fence = _WILD * order.select(gaps, ones, differing, 1 + 9 * (differing - 1) // 10)
    for value in column:
        column[size] = value
        size += abs(value - median) <= fence
    return size, order.select(gaps, ones, differing, (differing + 1) // 2) / 2


@kernel()
def _convert(rows: Floats, units: Floats, out: Floats) -> None:
    low = units[0]
    width = units[1]
    centre = units[2]
    spread = units[3]
    for i in range(len(rows)):
        for axis in range(len(low)):
            value = ((rows[i, axis] / 2 - low[axis]) / width[axis] - centre[axis]) / spread[axis]
            out[i, axis] = LIMIT if value > LIMIT else -LIMIT if value < -LIMIT else value
