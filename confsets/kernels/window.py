"""The exact rule for a kernel density, applied to the few rows whose sums are within 1 of the candidate's.

`own` is ascending, `rows` follows it, and `run_end[i]` is the first later position holding another point.
Levels are log sums for the Gaussian kernel and plain sums for the Epanechnikov.
"""

import math

import numpy as np

from confsets.conformal import order
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel, step
from confsets.kernels import gaussian, tree

# Well away from a level this high, one kernel value more or less changes nothing that geometry sees.
HIGH_SUM = 50.0


@step
def _without(total: float, rest: float, square: float, logged: bool) -> float:
    return gaussian.without(total, rest, square) if logged else max(total - max(1 - square, 0.0), 0.0)


@kernel()
def counts(
    points: Floats,
    sums: Floats,
    own: Floats,
    rows: Floats,
    run_end: Ints,
    inverse: Floats,
    logged: bool,
    settled: np.ndarray,
    found: Ints,
) -> None:
    """Add (stranger, tied) to `found`. A `settled` point already has its window's effect there."""
    for i in range(len(points)):
        total = sums[i, 0]
        stranger, tied = order.tally(own, total, 1.0)
        if not settled[i] and total > 0:
            lowest = gaussian.without(total, 0.0, 0.0) if logged else total - 1
            at, end = order.tally(own, lowest, 1.0)[0], stranger + tied
            while at < end:
                mine = _without(total, sums[i, 1], tree.square(rows, at, points, i, inverse), logged)
                if mine != total:
                    before, after = order.standing(own[at], total, 1.0), order.standing(own[at], mine, 1.0)
                    stranger += (run_end[at] - at) * (after[0] - before[0])
                    tied += (run_end[at] - at) * (after[1] - before[1])
                at = run_end[at]
        found[i, 0] += stranger
        found[i, 1] += tied


@step
def _clearance(own: float, mine: float, ceiling: float, logged: bool) -> float:
    if logged:
        return gaussian.clearance(own, mine, ceiling)
    mine += order.slack(mine, 1.0)
    return 0.25 * (mine - own) / (mine + own)


@kernel()
def margins(
    points: Floats,
    sums: Floats,
    level: float,
    own: Floats,
    rows: Floats,
    run_end: Ints,
    rank: int,
    inverse: Floats,
    ceiling: float,
    logged: bool,
    found: Floats,
) -> None:
    """The rank-th largest clearance among the rows given, whose rank-th `own` is `level`.

    With no rows, the clearance of a plain level set.
    """
    values, copies = np.empty(len(own)), np.empty(len(own), np.int64)
    threshold = math.exp(level) if logged else level
    for i in range(len(points)):
        total = sums[i, 0]
        if not logged and total < 0:
            found[i] = total - 0.25
            continue
        found[i] = _clearance(level, total, ceiling, logged)
        excess = (math.exp(total) if logged else total) - threshold
        if len(own) == 0 or found[i] < -2 or (threshold > HIGH_SUM and abs(excess) > 3):
            continue
        at = size = 0
        while at < len(own):
            mine = _without(total, sums[i, 1], tree.square(rows, at, points, i, inverse), logged)
            values[size], copies[size] = -_clearance(own[at], mine, ceiling, logged), run_end[at] - at
            size += 1
            at = run_end[at]
        found[i] = -order.select(values, copies, size, rank)
