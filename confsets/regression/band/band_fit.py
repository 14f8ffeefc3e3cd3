"""A band's pilot, what is learnt from it, and its density sets of residuals (Lei and Wasserman, 2014)."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from confsets import scores
from confsets.conformal.calibrate import SplitRanker
from confsets.conformal.rank import cutoff_rank
from confsets.conformal.scales import leaning
from confsets.conformal.split import draw_pilot, pilot_size, spare_rows, whole_ranks
from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import Table
from confsets.core.record import saved
from confsets.density.gaussian import GaussianSums
from confsets.density.likelihood import LikelihoodRanker, likeliest
from confsets.density.ranker import Density, KernelRanker
from confsets.geometry.field import Field
from confsets.geometry.measure import measure
from confsets.regression.band.cells import Cells, cell_bandwidths, cut_cells
from confsets.regression.band.slices import slices
from confsets.regression.model.trend import Trend, fit_trend
from confsets.regression.pieces import NOTHING, WHOLE_LINE, Pieces, around
from confsets.regression.response import FEWEST_FITTED, atoms_of, finest_bandwidth

# The rows that a cell has at the least by default, and the pilot rows that it needs at the least and most.
_CELL_ROWS, _FEWEST_IN_CELL, _MOST_IN_CELL = 100, 10, 300
_ENOUGH_TO_FIT = 2500
# Sums over three covariates and a residual take quadratic time. So above the first number of rows, their
# density is that of a pilot of the second.
ALL_ROWS, MASS_ROWS = 40_000, 10_000


@saved("band_density_set")
@dataclass(frozen=True, eq=False)
class DensitySet:
    """The kernel density set of rows whose last column is the residual, the pilot's rows first.

    A response at one of the `atoms` is as ordinary as can be. Such rows are in `n_ranked`, but not in `rows`.
    """

    rows: Floats
    n_pilot: int
    n_ranked: int
    atoms: Floats
    # For each column. With no pilot it is None, and the rows choose it together with each candidate.
    tuned: Floats | None = None
    # Whether the density is that of the pilot alone.
    split: bool = False

    @cached_property
    def _ranker(self) -> KernelRanker | SplitRanker | LikelihoodRanker:
        if self.tuned is None:
            return LikelihoodRanker(self.rows, "gaussian")
        mass = self.rows[: self.n_pilot] if self.split else self.rows
        density = Density(GaussianSums(mass, self.tuned), self.tuned)
        return (
            SplitRanker.of(density, self.rows[len(mass) :])
            if self.split
            else KernelRanker(density, self.n_pilot)
        )

    @property
    def bandwidth(self) -> float:
        return float((likeliest(self.rows, "gaussian")[0] if self.tuned is None else self.tuned)[-1])

    def counts(self, points: Floats, y: Floats) -> Ints:
        """(greater, equal, total), a column for each point, whose response is `y`."""
        total = self.n_ranked + 1
        found = np.array([[0], [1], [total]]).repeat(len(y), axis=1)
        if len(y) and len(self.rows) > self.n_pilot:
            found[:2] = self._ranker.counts(points)
        scored = len(self.rows) - self.n_pilot
        found[:2, np.isin(y, self.atoms)] = [[scored], [total - scored]]
        return found

    @cached_property
    def _fields(self) -> dict[int, Field]:
        return {}

    def field(self, level: Fraction) -> Field | Floats:
        """The set to search, or its intervals on any line if the rank alone settles them."""
        rank = cutoff_rank(level, self.n_ranked)
        if rank > len(self.rows) - self.n_pilot:
            return NOTHING
        if rank and rank not in self._fields:
            self._fields[rank] = self._ranker.field(rank)
        return WHOLE_LINE if rank == 0 or self._fields[rank].everything else self._fields[rank]


@saved("band_fit")
@dataclass(frozen=True, eq=False)
class BandFit:
    """Under "local", a set of residuals for each cell, ranked within it. Under "marginal", one set for the
    covariates and the residual together, and so one cell."""

    x: Table
    y: Table
    method: str
    pilot: Ints  # positions in the data
    # Responses that take no length to cover. The trend and the densities are those of the others.
    atoms: Floats
    trend: Trend
    cells: Cells
    sets: list[DensitySet]

    def counts(self, x: Floats, y: Floats) -> Ints:
        """(greater, equal, total), a column for each new row."""
        points, found = self.trend.residuals(x, y)[:, None], np.empty((3, len(x)), np.int64)
        if self.method == "marginal":
            points = np.hstack([x, points])
        for own, rows in zip(self.sets, self.cells.members(x), strict=True):
            found[:, rows] = own.counts(points[rows], y[rows])
        return found

    def pieces(self, x: Floats, level: Fraction) -> Pieces:
        """The band at each x, in the response's units."""
        (sizes, ends), (middle, scale) = self._residual_pieces(x, level), self.trend(x)
        pieces = Pieces(sizes, around(middle.repeat(sizes), ends * scale.repeat(sizes)[:, None]))
        if len(self.atoms) == 0:
            return pieces
        held = np.array([np.isin(self.atoms, own.atoms) for own in self.sets])
        rows, atoms = held[self.cells.locate(x)].nonzero()
        return pieces.with_points(rows, self.atoms[atoms])

    @cached_property
    def _by_cell(self) -> dict[Fraction, Pieces]:
        return {}

    def _residual_pieces(self, x: Floats, level: Fraction) -> Pieces:
        if len(x) == 0:
            return Pieces(np.empty(0, np.int64), NOTHING)
        if self.method == "marginal" and isinstance(field := self.sets[0].field(level), Field):
            return slices(field, x)
        if level not in self._by_cell:
            fields = (own.field(level) for own in self.sets)
            found = [np.asarray(measure(f).intervals) if isinstance(f, Field) else f for f in fields]
            self._by_cell[level] = Pieces.of(found)
        return self._by_cell[level].take(self.cells.locate(x))


def plan_band(
    x: Table, y: Table, levels: tuple[Fraction, ...], method: str, cells: int | None, seed: int
) -> tuple[Ints, int, int]:
    """The pilot, the most cells, and the fewest pilot rows in one."""
    n, d = x.values.shape
    if cells is None:
        cells = max(min(round(0.4 * n ** (1 / 3)), n // _CELL_ROWS), 1)
    # Three tenths of the rows, and a few more for each term of the trend's plane.
    wanted = min(0.3 * n + min(0.3 * n, 12 + 6 * d), max(_ENOUGH_TO_FIT, _MOST_IN_CELL * cells))
    if method == "marginal" and n > 1000:
        wanted = MASS_ROWS if d == 3 and n > ALL_ROWS else scores.kde("volume").pilot_size(n, d + 1, n)
    spare = spare_rows(n, levels)
    size = pilot_size(max(whole_ranks(n, wanted), FEWEST_FITTED), spare, FEWEST_FITTED)
    # A cell with this many pilot rows expects four times the ranked rows that it needs.
    safe = math.ceil(4 * (n - spare) * size / (n - size))
    return draw_pilot(np.hstack([x.values, y.values]), size, seed), cells, max(safe, _FEWEST_IN_CELL)


def fit_band(
    x: Table,
    y: Table,
    method: str,
    pilot: Ints,
    most_cells: int,
    fewest_in_cell: int,
    detrend: bool,
    seed: int,
) -> BandFit:
    m, order = len(pilot), np.append(pilot, np.delete(np.arange(len(x.values)), pilot))
    covariates, response = x.values.take(order, axis=0), y.values.take(order)
    atoms = atoms_of(response[:m])
    smooth = np.flatnonzero(~np.isin(response[:m], atoms))
    trend = fit_trend(covariates[smooth], response[smooth], method == "local") if detrend and m else Trend()
    residuals, cells = trend.residuals(covariates, response), Cells()
    if m == 0:
        rows = np.column_stack([covariates, residuals]) if method == "marginal" else residuals[:, None]
        sets = [DensitySet(rows, 0, len(rows), atoms)]
    elif method == "marginal":
        sets = [_joint_set(np.column_stack([covariates, residuals]), response, m, atoms, seed)]
    else:
        cells = cut_cells(covariates[:m], residuals[:m], most_cells, fewest_in_cell)
        sets = _cell_sets(cells.members(covariates), residuals, response, trend(covariates[:m])[1], atoms)
    return BandFit(x, y, method, pilot, atoms, trend, cells, sets)


def _joint_set(rows: Floats, y: Floats, n_pilot: int, atoms: Floats, seed: int) -> DensitySet:
    """From the rows with the pilot's first."""
    smooth = ~np.isin(y, atoms)
    rows, m = rows[smooth], int(smooth[:n_pilot].sum())
    split, tuning = n_pilot > MASS_ROWS / 2, rows[: min(m, _ENOUGH_TO_FIT)]
    kernels = rows[:m] if split else rows
    bandwidth = scores.kde("volume").tuned(tuning * leaning(tuning), len(kernels), seed).bandwidth
    bandwidth[-1] = max(bandwidth[-1], finest_bandwidth(y[smooth][:m]))
    return DensitySet(rows, m, len(y) - n_pilot, atoms, bandwidth, split)


def _cell_sets(
    members: list[Ints], residuals: Floats, y: Floats, pilot_scales: Floats, atoms: Floats
) -> list[DensitySet]:
    """From the rows with the pilot's first."""
    m = len(pilot_scales)
    smooth, sets, scales = np.flatnonzero(~np.isin(y[:m], atoms)), [], []
    for rows in members:
        pilot, ranked = np.split(rows, [rows.searchsorted(m)])
        held = atoms[np.isin(atoms, y[pilot])]
        own = pilot[~np.isin(y[pilot], held)]
        own = own if len(own) >= _FEWEST_IN_CELL else smooth  # a cell of mostly atoms borrows a shape
        scored = np.append(own, ranked[~np.isin(y[ranked], held)])
        sets.append(DensitySet(residuals[scored, None], len(own), len(ranked), held))
        scales.append(np.median(pilot_scales[pilot]))
    floors = finest_bandwidth(y[smooth]) / np.array(scales)
    pilots = [own.rows[: own.n_pilot, 0] for own in sets]
    tuned = cell_bandwidths(pilots, [len(own.rows) for own in sets], floors)[:, None]
    return [replace(own, tuned=h) for own, h in zip(sets, tuned, strict=True)]
