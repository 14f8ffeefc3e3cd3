"""A fitted band: density sets of the residuals from a trend (Lei and Wasserman, 2014)."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from confsets.conformal.calibrate import SplitRanker
from confsets.conformal.rank import cutoff_rank
from confsets.core.arrays import Floats, Ints
from confsets.core.inputs import Table
from confsets.core.record import saved
from confsets.density.gaussian import GaussianSums
from confsets.density.likelihood import LikelihoodRanker, likeliest
from confsets.density.ranker import Density, KernelRanker
from confsets.geometry.field import Field
from confsets.geometry.measure import measure
from confsets.regression.band.cells import CellTree
from confsets.regression.band.slices import slices
from confsets.regression.model.trend import Trend
from confsets.regression.pieces import NOTHING, WHOLE_LINE, Pieces, around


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
    # Each column's bandwidth. With no pilot it is None, and the rows choose it with each candidate.
    tuned: Floats | None = None
    # Whether the density is that of the pilot alone.
    split: bool = False

    @cached_property
    def _ranker(self) -> KernelRanker | SplitRanker | LikelihoodRanker:
        if self.tuned is None:
            return LikelihoodRanker(self.rows, "gaussian")
        kernels = self.rows[: self.n_pilot] if self.split else self.rows
        density = Density(sums=GaussianSums(kernels, self.tuned), bandwidth=self.tuned)
        if self.split:
            return SplitRanker.of(density, self.rows[self.n_pilot :])
        return KernelRanker(density, self.n_pilot)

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
    cells: CellTree
    sets: list[DensitySet]

    def counts(self, x: Floats, y: Floats) -> Ints:
        """(greater, equal, total), a column for each new row."""
        points = self.trend.residuals(x, y)[:, None]
        if self.method == "marginal":
            points = np.hstack([x, points])
        found = np.empty((3, len(x)), np.int64)
        for cell, rows in zip(self.sets, self.cells.members(x), strict=True):
            found[:, rows] = cell.counts(points[rows], y[rows])
        return found

    def pieces(self, x: Floats, level: Fraction) -> Pieces:
        """The band at each x, in the response's units."""
        sizes, ends = self._residual_pieces(x, level)
        middle, scale = self.trend(x)
        pieces = Pieces(sizes, around(middle.repeat(sizes), ends * scale.repeat(sizes)[:, None]))
        if len(self.atoms) == 0:
            return pieces
        held = np.array([np.isin(self.atoms, cell.atoms) for cell in self.sets])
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
            fields = (cell.field(level) for cell in self.sets)
            found = [np.asarray(measure(f).intervals) if isinstance(f, Field) else f for f in fields]
            self._by_cell[level] = Pieces.of(found)
        return self._by_cell[level].take(self.cells.locate(x))
