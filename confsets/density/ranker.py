"""A kernel density at one bandwidth as a score: a fixed function, or one that each candidate joins.

A candidate adds at most 1 to any row's sum, so only the rows whose sums are within 1 of its own need a second
look. Levels are log sums for the Gaussian kernel and plain sums for the Epanechnikov.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from confsets.conformal import order
from confsets.conformal.order import Ordered, in_order
from confsets.conformal.rank import TIE, tie_band
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.jit import kernel, step
from confsets.core.threads import map_blocks
from confsets.density.sums import Sums
from confsets.geometry import kernel_sums, tree
from confsets.geometry.field import Field

# Well away from a level this high, one kernel value more or less changes nothing that geometry sees.
HIGH_SUM = 50.0
ISOLATED = (
    "too many rows have no other row within the kernel's reach, so every point is as ordinary as they are; "
    "a wider bandwidth, or the Gaussian kernel, would bound it"
)


@dataclass(frozen=True, eq=False)
class Density:
    """The density of fixed rows."""

    sums: Sums
    bandwidth: Floats
    tuning: pd.DataFrame | None = None

    def scores(self, points: Floats) -> Floats:
        return self.sums.strangeness(self.sums.at(points))

    def own_scores(self) -> Floats:
        return self.sums.strangeness(self.sums.own)

    def heights(self, points: Floats) -> Floats:
        """The density on the line."""
        sums = self.sums
        # Each kernel is 1 at its centre; this is its area at a standard deviation of 1.
        area = math.sqrt(2 * math.pi) if sums.logged else 4 / 3 * math.sqrt(5)
        totals = np.exp(sums.at(points)) if sums.logged else sums.at(points)
        return totals / (len(sums.rows) * area * self.bandwidth[0])

    def field(self, threshold: float) -> Field:
        level_set = self.above(self.sums.level_of(threshold * (1 + TIE)))
        return replace(level_set, membership=lambda points: tie_band(self.scores(points))[0] <= threshold)

    def above(self, level: float, near: Ordered | None = None, rank: int = 0) -> Field:
        """The set above a level; with the rows `near` it, the full conformal set that it bounds."""
        sums = self.sums
        near = near or Ordered(np.empty(0), sums.rows[:0], np.empty(0, np.int64))
        totals = sums.outliner(level)
        rule = (level, *near, rank, sums.inverse, sums.ceiling, sums.logged)
        high = level > (math.log(HIGH_SUM) if sums.logged else HIGH_SUM)

        def margin(points: Floats) -> Floats:
            levels, found = totals(points), np.empty(len(points))
            cost = 20 + 10 * len(near.own) * (not high)
            map_blocks(
                lambda a, b: _fill_margins(points[a:b], levels[a:b], *rule, found[a:b]), len(points), cost
            )
            return found

        reach = sums.reach(level)
        if math.isinf(reach):
            return Field(margin, sums.rows, self.bandwidth, everything=ISOLATED)
        box = sums.extent + np.array([[-1], [1]]) * self.bandwidth * reach * 1.001
        coarseness = max(1.0, reach / 8)  # nothing is fine about a union of large balls
        radius = reach if sums.logged and high else 0.0
        field = Field(margin, sums.rows, self.bandwidth * coarseness, coarseness, box, radius=radius)
        # Each vertex takes a kernel value from every row in the window.
        return replace(field, detail=400) if len(near.own) > 200 else field


@dataclass(frozen=True, eq=False)
class KernelRanker:
    """Each candidate joins the density, and is ranked among the rows after the pilot."""

    density: Density
    n_pilot: int

    @property
    def tuning(self) -> pd.DataFrame | None:
        return self.density.tuning

    @property
    def bandwidth(self) -> Floats:
        return self.density.bandwidth

    def heights(self, points: Floats) -> Floats:
        return self.density.heights(points)

    @cached_property
    def _ordered(self) -> Ordered:
        sums = self.density.sums
        return in_order(sums.own[self.n_pilot :], sums.rows[self.n_pilot :])

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        sums = self.density.sums
        rule = (*self._ordered, sums.inverse, sums.logged)
        totals, settled, found = sums.before_window(new, self.n_pilot)
        cost = 200 + math.sqrt(len(sums.rows))
        map_blocks(
            lambda a, b: _fill_counts(new[a:b], totals[a:b], *rule, settled[a:b], found[a:b]), len(new), cost
        )
        return found[:, 0], found[:, 1] + 1

    def field(self, rank: int) -> Field:
        sums = self.density.sums
        level, inner_rank, near, own = sums.own_near(self.n_pilot, rank)
        field = self.density.above(level, in_order(own, sums.rows[near]), inner_rank)

        def membership(points: Floats) -> Bools:
            return np.add(*self.counts(points)) > rank

        # On the line the margin is exact too, and needs no sum at every row.
        return replace(field, membership=membership if sums.rows.shape[1] > 1 else None)


@step
def _without(total: float, rest: float, square: float, logged: bool) -> float:
    return kernel_sums.without(total, rest, square) if logged else max(total - max(1 - square, 0.0), 0.0)


@kernel()
def _fill_counts(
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
            lowest = kernel_sums.without(total, 0.0, 0.0) if logged else total - 1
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
        return kernel_sums.clearance(own, mine, ceiling)
    mine += order.slack(mine, 1.0)
    return 0.25 * (mine - own) / (mine + own)


@kernel()
def _fill_margins(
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
