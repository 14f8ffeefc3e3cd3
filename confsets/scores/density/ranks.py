"""A kernel density at one bandwidth as a score: fully conformal, or as a fixed function."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from confsets.conformal.rank import TIE, tie_band
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.threads import map_blocks
from confsets.geometry.field import Field
from confsets.kernels import window
from confsets.scores.density.sums import Sums
from confsets.scores.ordered import Ordered, in_order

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

    def field(self, threshold: float) -> Field:
        level_set = self.above(self.sums.level_of(threshold * (1 + TIE)))
        return replace(level_set, membership=lambda points: tie_band(self.scores(points))[0] <= threshold)

    def above(self, level: float, near: Ordered | None = None, rank: int = 0) -> Field:
        """The set above a level; with the rows `near` it, the full conformal set that it bounds."""
        sums = self.sums
        near = near or Ordered(np.empty(0), sums.rows[:0], np.empty(0, np.int64))
        totals = sums.outliner(level)
        rule = (level, *near, rank, sums.inverse, sums.ceiling, sums.logged)
        high = level > (math.log(window.HIGH_SUM) if sums.logged else window.HIGH_SUM)

        def margin(points: Floats) -> Floats:
            levels, found = totals(points), np.empty(len(points))
            cost = 20 + 10 * len(near.own) * (not high)
            map_blocks(
                lambda a, b: window.margins(points[a:b], levels[a:b], *rule, found[a:b]), len(points), cost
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
class FullRanks:
    """Each candidate joins the density, and is ranked among the rows after the pilot."""

    density: Density
    n_pilot: int

    @property
    def tuning(self) -> pd.DataFrame | None:
        return self.density.tuning

    @property
    def bandwidth(self) -> Floats:
        return self.density.bandwidth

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
            lambda a, b: window.counts(new[a:b], totals[a:b], *rule, settled[a:b], found[a:b]), len(new), cost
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
