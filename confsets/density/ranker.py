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
from confsets.density import frozen
from confsets.density.sums import Sums
from confsets.geometry import kernel_sums, tree
from confsets.geometry.field import Field
from confsets.geometry.frozen import COSTLY_DETAIL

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

    @property
    def description(self) -> str:
        return f"a density of {len(self.sums.rows):,} {self.sums.kernel_name} kernels of one bandwidth"

    def scores(self, points: Floats) -> Floats:
        return self.sums.strangeness(self.sums.at(points))

    def own_scores(self) -> Floats:
        return self.sums.strangeness(self.sums.leave_one_out)

    def heights(self, points: Floats) -> Floats:
        """The density on the line."""
        sums = self.sums
        totals = np.exp(sums.at(points)) if sums.logged else sums.at(points)
        return totals / (len(sums.rows) * sums.area * self.bandwidth[0])

    def field(self, threshold: float) -> Field:
        level_set = self.above(self.sums.level_of(threshold * (1 + TIE)))
        return replace(level_set, membership=lambda points: tie_band(self.scores(points))[0] <= threshold)

    def above(self, level: float, near: Ordered | None = None, rank: int = 0) -> Field:
        """The set above a level; with the rows `near` it, the full conformal set that it bounds."""
        sums = self.sums
        if near is None:
            near = Ordered(np.empty(0), sums.rows[:0], np.empty(0, np.int64))
        window_size = len(near.rows)
        outline_levels = sums.outliner(level)
        rule = (level, *near, rank, sums.inverse, sums.ceiling, sums.logged)
        is_high = level > (math.log(frozen.HIGH_SUM) if sums.logged else frozen.HIGH_SUM)
        cost = 20 if is_high else 20 + 10 * window_size

        def margin(points: Floats) -> Floats:
            levels = outline_levels(points)
            margins = np.empty(len(points))
            map_blocks(
                lambda a, b: _fill_margins(points[a:b], levels[a:b], *rule, margins[a:b]), len(points), cost
            )
            return margins

        reach = sums.reach(level)
        if math.isinf(reach):
            return Field(margin=margin, seeds=sums.rows, scale=self.bandwidth, everything=ISOLATED)
        coarseness = max(1.0, reach / 8)  # nothing is fine about a union of large balls
        field = Field(
            margin=margin,
            seeds=sums.rows,
            scale=self.bandwidth * coarseness,
            slope=coarseness,
            box=sums.extent + np.array([[-1], [1]]) * self.bandwidth * reach * 1.001,
            radius=reach if sums.logged and is_high else 0.0,
        )
        # Each vertex takes a kernel value from every row in the window.
        return replace(field, detail=COSTLY_DETAIL) if window_size > 200 else field


@dataclass(frozen=True, eq=False)
class KernelRanker:
    """Each candidate joins the density, and is ranked among the rows after the pilot."""

    density: Density
    n_pilot: int

    @property
    def tuning(self) -> pd.DataFrame | None:
        return self.density.tuning

    @property
    def description(self) -> str:
        return f"{self.density.description}, which each candidate joins"

    @property
    def bandwidth(self) -> Floats:
        return self.density.bandwidth

    def heights(self, points: Floats) -> Floats:
        return self.density.heights(points)

    @cached_property
    def _ordered(self) -> Ordered:
        sums = self.density.sums
        return in_order(sums.leave_one_out[self.n_pilot :], sums.rows[self.n_pilot :])

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        sums = self.density.sums
        rule = (*self._ordered, sums.inverse, sums.logged)
        totals, settled, counts = sums.totals_and_shifts(new, self.n_pilot)
        cost = 200 + math.sqrt(len(sums.rows))
        map_blocks(
            lambda a, b: _fill_counts(new[a:b], totals[a:b], *rule, settled[a:b], counts[a:b]), len(new), cost
        )
        return counts[:, 0], counts[:, 1] + 1

    def field(self, rank: int) -> Field:
        sums = self.density.sums
        window = sums.rows_near_rank(self.n_pilot, rank)
        near = in_order(window.levels, sums.rows[window.positions])
        field = self.density.above(window.level, near, window.rank)

        def membership(points: Floats) -> Bools:
            return np.add(*self.counts(points)) > rank

        # On the line the margin is exact too, and needs no sum at every row.
        return replace(field, membership=membership if sums.rows.shape[1] > 1 else None)


@step
def _without(total: float, rest: float, square: float, logged: bool) -> float:
    """The candidate's level without the kernel of a row at this squared distance."""
    if logged:
        return kernel_sums.without(total, rest, square)
    return max(total - max(1 - square, 0.0), 0.0)


@kernel()
def _fill_counts(
    points: Floats,
    sums: Floats,
    row_levels: Floats,
    rows: Floats,
    run_end: Ints,
    inverse: Floats,
    logged: bool,
    settled: np.ndarray,
    counts: Ints,
) -> None:
    """Add (stranger, tied) to `counts`. A `settled` point already has its window's effect there."""
    for i in range(len(points)):
        total = sums[i, 0]
        stranger, tied = order.tally(row_levels, total, 1.0)
        if not settled[i] and total > 0:
            # Only rows whose sums are within 1 below the candidate's can change sides.
            lowest = kernel_sums.without(total, 0.0, 0.0) if logged else total - 1
            at = order.tally(row_levels, lowest, 1.0)[0]
            end = stranger + tied
            while at < end:
                candidate_level = _without(
                    total, sums[i, 1], tree.square(rows, at, points, i, inverse), logged
                )
                if candidate_level != total:
                    before = order.standing(row_levels[at], total, 1.0)
                    after = order.standing(row_levels[at], candidate_level, 1.0)
                    stranger += (run_end[at] - at) * (after[0] - before[0])
                    tied += (run_end[at] - at) * (after[1] - before[1])
                at = run_end[at]
        counts[i, 0] += stranger
        counts[i, 1] += tied


@step
def _clearance(row_level: float, candidate_level: float, ceiling: float, logged: bool) -> float:
    """At least 0 when the row is as strange as the candidate, and no more than the distance to a change."""
    if logged:
        return kernel_sums.clearance(row_level, candidate_level, ceiling)
    candidate_level += order.slack(candidate_level, 1.0)
    return 0.25 * (candidate_level - row_level) / (candidate_level + row_level)


@kernel()
def _fill_margins(
    points: Floats,
    sums: Floats,
    level: float,
    row_levels: Floats,
    rows: Floats,
    run_end: Ints,
    rank: int,
    inverse: Floats,
    ceiling: float,
    logged: bool,
    margins: Floats,
) -> None:
    """The rank-th largest clearance among the rows given, whose rank-th `row_levels` is `level`.

    With no rows, the clearance of a plain level set.
    """
    values = np.empty(len(row_levels))
    copies = np.empty(len(row_levels), np.int64)
    threshold = math.exp(level) if logged else level
    for i in range(len(points)):
        total = sums[i, 0]
        if not logged and total < 0:
            margins[i] = total - 0.25
            continue
        margins[i] = _clearance(level, total, ceiling, logged)
        excess = (math.exp(total) if logged else total) - threshold
        if len(row_levels) == 0 or margins[i] < -2 or (threshold > frozen.HIGH_SUM and abs(excess) > 3):
            continue
        at = size = 0
        while at < len(row_levels):
            candidate_level = _without(total, sums[i, 1], tree.square(rows, at, points, i, inverse), logged)
            values[size] = -_clearance(row_levels[at], candidate_level, ceiling, logged)
            copies[size] = run_end[at] - at
            size += 1
            at = run_end[at]
        margins[i] = -order.select(values, copies, size, rank)
