"""Which rows of a band are the pilot, and all that is learnt from them."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from confsets import scores
from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import Table
from confsets.core.record import saved
from confsets.regression.bandwidths import cell_bandwidths
from confsets.regression.cells import Cells, cut_cells
from confsets.regression.residuals import DensitySet, Local, Marginal
from confsets.regression.robust import spread_of
from confsets.regression.split import draw_pilot, most_needed, whole_ranks
from confsets.regression.trend import Trend, fit_trend
from confsets.scores.scales import sample_scales

# The rows that a cell has at the least by default, and the pilot rows that it needs at the least and most.
_CELL_ROWS, _FEWEST_IN_CELL, _MOST_IN_CELL = 100, 10, 300
_ENOUGH_FOR_TREND = 2500


@saved("band_plan")
@dataclass(frozen=True, eq=False)
class BandPlan:
    x: Table
    y: Table
    method: str
    pilot: Ints  # positions in the data
    most_cells: int
    fewest_in_cell: int  # of the pilot's rows
    detrend: bool
    seed: int

    @cached_property
    def trend(self) -> Trend:
        if not (self.detrend and len(self.pilot)):
            return Trend()
        return fit_trend(self.x.values[self.pilot], self.y.values[self.pilot, 0], self.method == "local")

    def residuals_of(self, x: Floats, y: Floats) -> Floats:
        middle, scale = self.trend(x)
        with np.errstate(over="ignore"):
            return ((y - middle) / scale).clip(-1e307, 1e307)

    @cached_property
    def residuals(self) -> Local | Marginal:
        m = len(self.pilot)
        order = np.concatenate([self.pilot, np.delete(np.arange(len(self.x.values)), self.pilot)])
        x, y = self.x.values.take(order, axis=0), self.y.values.take(order)
        residuals, floor = self.residuals_of(x, y), _finest_bandwidth(y[:m])
        if self.method == "marginal":
            joint, bandwidth = np.column_stack([x, residuals]), None
            if m:
                bandwidth = scores.kde("volume").density(joint, joint[:m], self.seed).bandwidth
                bandwidth[-1] = max(bandwidth[-1], floor)
            return Marginal(Cells(), [DensitySet(joint, m, bandwidth)])
        if m == 0:
            return Local(Cells(), [DensitySet(residuals[:, None], m, None)])
        cells = cut_cells(x[:m], residuals[:m], self.most_cells, self.fewest_in_cell)
        members, scale = cells.members(x), self.trend(x[:m])[1]
        parts = [(residuals[rows], int(rows.searchsorted(m))) for rows in members]
        floors = floor / np.array([np.median(scale[rows[rows < m]]) for rows in members])
        tuned = cell_bandwidths([own[:first] for own, first in parts], [len(own) for own, _ in parts], floors)
        pairs = zip(parts, tuned[:, None], strict=True)
        return Local(cells, [DensitySet(own[:, None], first, bandwidth) for (own, first), bandwidth in pairs])


def plan_band(
    x: Table, y: Table, levels: tuple[Fraction, ...], method: str, cells: int | None, trend: bool, seed: int
) -> BandPlan:
    n, d = x.values.shape
    if cells is None:
        cells = max(min(round(0.4 * n ** (1 / 3)), n // _CELL_ROWS), 1)
    wanted = min(0.3 * n + min(0.3 * n, 12 + 6 * d), max(_ENOUGH_FOR_TREND, _MOST_IN_CELL * cells))
    if method == "marginal" and n > 1000:
        wanted = scores.kde("volume").pilot_size(n, d + 1, n)
    pilot = draw_pilot(n, whole_ranks(n, wanted), levels, seed)
    # A cell with this many pilot rows expects four times the ranked rows that it needs.
    safe = math.ceil(4 * most_needed(levels, n) * len(pilot) / (n - len(pilot)))
    return BandPlan(x, y, method, pilot, cells, max(safe, _FEWEST_IN_CELL), trend, seed)


def _finest_bandwidth(y: Floats) -> float:
    """The response's recording step, which its residuals no longer show, and well above their round-off."""
    if len(y) == 0:
        return 0.0
    step = sample_scales(y[:, None].copy()).step[0]
    # In continuous data the gaps between values are no step, and may be far larger than the residuals.
    rounded = len(np.unique(y)) < 0.75 * len(y)
    return float(max(step * rounded, 1e-7 * spread_of(y), 1e-14 * np.median(np.abs(y))))
