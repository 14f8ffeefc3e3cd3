"""Which rows of a band are the pilot, and all that is learnt from them."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from confsets import scores
from confsets.conformal.split import whole_ranks
from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import Table
from confsets.core.record import saved
from confsets.regression.bandwidths import cell_bandwidths
from confsets.regression.cells import Cells, cut_cells
from confsets.regression.pieces import Pieces, around
from confsets.regression.pilot import draw_pilot, most_needed
from confsets.regression.residuals import DensitySet, Local, Marginal
from confsets.regression.response import atoms_of, finest_bandwidth
from confsets.regression.robust import leaning
from confsets.regression.trend import Trend, fit_trend

# The rows that a cell has at the least by default, and the pilot rows that it needs at the least and most.
_CELL_ROWS, _FEWEST_IN_CELL, _MOST_IN_CELL = 100, 10, 300
_ENOUGH_TO_FIT = 2500
# Sums over three covariates and a residual take quadratic time. So above the first number of rows, their
# density is that of a pilot of the second.
ALL_ROWS, MASS_ROWS = 40_000, 10_000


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
    def atoms(self) -> Floats:
        """Responses that take no length to cover. The trend and the densities are those of the others."""
        return atoms_of(self.y.values[self.pilot, 0])

    @cached_property
    def _smooth_pilot(self) -> tuple[Floats, Floats]:
        """The x and y of the pilot rows that are at no atom."""
        rows = self.pilot[~np.isin(self.y.values[self.pilot, 0], self.atoms)]
        return self.x.values[rows], self.y.values[rows, 0]

    @cached_property
    def trend(self) -> Trend:
        if not (self.detrend and len(self.pilot)):
            return Trend()
        return fit_trend(*self._smooth_pilot, self.method == "local")

    @cached_property
    def residuals(self) -> Local | Marginal:
        ranked = np.delete(np.arange(len(self.x.values)), self.pilot)
        order = np.concatenate([self.pilot, ranked])
        x, y = self.x.values.take(order, axis=0), self.y.values.take(order)
        if self.method == "marginal":
            return Marginal(Cells(), [self._joint_set(x, y)])
        return self._local(x, y)

    def counts(self, x: Floats, y: Floats) -> Ints:
        """(greater, equal, total), a column for each new row."""
        return self.residuals.counts(x, y, self.trend.residuals(x, y))

    def pieces(self, x: Floats, level: Fraction) -> Pieces:
        """The band at each x, in the response's units."""
        (sizes, ends), (middle, scale) = self.residuals.pieces(x, level), self.trend(x)
        pieces = Pieces(sizes, around(middle.repeat(sizes), ends * scale.repeat(sizes)[:, None]))
        if len(self.atoms) == 0:
            return pieces
        held = np.array([np.isin(self.atoms, own.atoms) for own in self.residuals.sets])
        rows, atoms = held[self.residuals.cells.locate(x)].nonzero()
        return pieces.with_points(rows, self.atoms[atoms])

    def _joint_set(self, x: Floats, y: Floats) -> DensitySet:
        """From the rows with the pilot's first."""
        n_ranked, m = len(y) - len(self.pilot), len(self._smooth_pilot[1])
        joint = np.column_stack([x, self.trend.residuals(x, y)])[~np.isin(y, self.atoms)]
        if m == 0:
            return DensitySet(joint, 0, n_ranked, self.atoms)
        split, tuning = len(self.pilot) > MASS_ROWS / 2, joint[: min(m, _ENOUGH_TO_FIT)]
        mass = joint[:m] if split else joint
        bandwidth = scores.kde("volume").density(mass, tuning * leaning(tuning), self.seed).bandwidth
        bandwidth[-1] = max(bandwidth[-1], finest_bandwidth(self._smooth_pilot[1]))
        return DensitySet(joint, m, n_ranked, self.atoms, bandwidth, split)

    def _local(self, x: Floats, y: Floats) -> Local:
        """From the rows with the pilot's first."""
        m, residuals = len(self.pilot), self.trend.residuals(x, y)
        if m == 0:
            return Local(Cells(), [DensitySet(residuals[:, None], 0, len(y), self.atoms)])
        cells = cut_cells(x[:m], residuals[:m], self.most_cells, self.fewest_in_cell)
        scale, smooth = self.trend(x[:m])[1], np.flatnonzero(~np.isin(y[:m], self.atoms))
        sets, scales = [], []
        for rows in cells.members(x):
            pilot, ranked = np.split(rows, [rows.searchsorted(m)])
            atoms = self.atoms[np.isin(self.atoms, y[pilot])]
            own = pilot[~np.isin(y[pilot], atoms)]
            own = own if len(own) >= _FEWEST_IN_CELL else smooth  # a cell of mostly atoms borrows a shape
            scored = np.append(own, ranked[~np.isin(y[ranked], atoms)])
            sets.append(DensitySet(residuals[scored, None], len(own), len(ranked), atoms))
            scales.append(np.median(scale[pilot]))
        floors = finest_bandwidth(y[smooth]) / np.array(scales)
        pilots = [own.rows[: own.n_pilot, 0] for own in sets]
        tuned = cell_bandwidths(pilots, [len(own.rows) for own in sets], floors)[:, None]
        return Local(cells, [replace(own, tuned=h) for own, h in zip(sets, tuned, strict=True)])


def plan_band(
    x: Table, y: Table, levels: tuple[Fraction, ...], method: str, cells: int | None, trend: bool, seed: int
) -> BandPlan:
    n, d = x.values.shape
    if cells is None:
        cells = max(min(round(0.4 * n ** (1 / 3)), n // _CELL_ROWS), 1)
    wanted = min(0.3 * n + min(0.3 * n, 12 + 6 * d), max(_ENOUGH_TO_FIT, _MOST_IN_CELL * cells))
    if method == "marginal" and n > 1000:
        wanted = MASS_ROWS if d == 3 and n > ALL_ROWS else scores.kde("volume").pilot_size(n, d + 1, n)
    pilot = draw_pilot(n, whole_ranks(n, wanted), levels, seed)
    # A cell with this many pilot rows expects four times the ranked rows that it needs.
    safe = math.ceil(4 * most_needed(levels, n) * len(pilot) / (n - len(pilot)))
    return BandPlan(x, y, method, pilot, cells, max(safe, _FEWEST_IN_CELL), trend, seed)
