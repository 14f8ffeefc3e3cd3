"""Each column's spread and recording step in the augmented sample."""

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.jit import kernel
from confsets.core.rank import TIE
from confsets.kernels import order


@kernel()
def augmented(ordered: Floats, points: Floats, found: Floats) -> None:
    """Fill `found[i, :, column]` with the standard deviation, the step and the median once point i is added.

    `ordered` is (column, row), ascending. The two extremes are pulled in to their neighbours, so that one
    distant candidate changes little. Working on the sorted column makes the result the same, to the last
    bit, whichever row is the candidate.
    """
    d, n = ordered.shape
    column, gaps, ones = np.empty(n + 1), np.empty(n + 1), np.ones(n + 1, np.int64)
    for i in range(len(points)):
        for axis in range(d):
            place = order.count_below(ordered[axis], points[i, axis], np.bool_(False))
            for at in range(n):
                column[at + (at >= place)] = ordered[axis, at]
            column[place] = points[i, axis]
            found[i, 0, axis] = found[i, 1, axis] = 0.0
            found[i, 2, axis] = column[n // 2]
            if n < 3 or column[1] == column[n - 1]:
                continue
            column[0], column[n] = column[1], column[n - 1]
            span = column[n] - column[0]
            round_off = TIE * (column[n - n // 4] - column[n // 4])
            mean = squares = 0.0
            size = 0
            for at in range(n + 1):
                mean += (column[at] - column[0]) / span
            mean /= n + 1
            for at in range(n + 1):
                squares += ((column[at] - column[0]) / span - mean) ** 2
                # Values that differ by round-off alone are one recorded value.
                if at > 0 and column[at] - column[at - 1] > round_off:
                    gaps[size] = column[at] - column[at - 1]
                    size += 1
            found[i, 0, axis] = span * np.sqrt(squares / n)
            lower = order.select(gaps, ones, size, (size + 1) // 2)
            found[i, 1, axis] = (lower + order.select(gaps, ones, size, size // 2 + 1)) / 2
