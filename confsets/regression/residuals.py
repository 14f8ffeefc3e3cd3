"""Conformal density sets of residuals: one for each cell, or one jointly with the covariates."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from confsets.conformal.rank import cutoff_rank
from confsets.core.arrays import Floats, Ints
from confsets.geometry.field import Field
from confsets.geometry.measure import measure
from confsets.regression.cells import Cells
from confsets.regression.pieces import NOTHING, WHOLE_LINE, Pieces
from confsets.regression.slices import slices
from confsets.scores.adapters import FixedRanks, split_ranks
from confsets.scores.density.gaussian import GaussianSums
from confsets.scores.density.likelihood import LikelihoodRanks
from confsets.scores.density.ranks import Density, FullRanks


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
    def _fit(self) -> FullRanks | FixedRanks | LikelihoodRanks:
        if self.tuned is None:
            return LikelihoodRanks(self.rows, "gaussian")
        mass = self.rows[: self.n_pilot] if self.split else self.rows
        density = Density(GaussianSums(mass, self.tuned), self.tuned)
        return (
            split_ranks(density, self.rows[len(mass) :]) if self.split else FullRanks(density, self.n_pilot)
        )

    @property
    def bandwidth(self) -> float:
        return float(np.asarray(self._fit.bandwidth)[-1])

    def counts(self, points: Floats, y: Floats) -> Ints:
        """(greater, equal, total), a column for each point, whose response is `y`."""
        total = self.n_ranked + 1
        found = np.array([[0], [1], [total]]).repeat(len(y), axis=1)
        if len(y) and len(self.rows) > self.n_pilot:
            found[:2] = self._fit.counts(points)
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
            self._fields[rank] = self._fit.field(rank)
        return WHOLE_LINE if rank == 0 or self._fields[rank].everything else self._fields[rank]


@dataclass(frozen=True, eq=False)
class Local:
    """A set for each cell, ranked within the cell."""

    cells: Cells
    sets: list[DensitySet]

    def counts(self, x: Floats, y: Floats, residuals: Floats) -> Ints:
        found = np.empty((3, len(x)), np.int64)
        for own, rows in zip(self.sets, self.cells.members(x), strict=True):
            found[:, rows] = own.counts(residuals[rows, None], y[rows])
        return found

    @cached_property
    def _by_cell(self) -> dict[Fraction, Pieces]:
        return {}

    def pieces(self, x: Floats, level: Fraction) -> Pieces:
        if level not in self._by_cell:
            fields = (own.field(level) for own in self.sets)
            found = [np.asarray(measure(f).intervals) if isinstance(f, Field) else f for f in fields]
            self._by_cell[level] = Pieces.of(found)
        return self._by_cell[level].take(self.cells.locate(x))


@dataclass(frozen=True, eq=False)
class Marginal:
    """One set for the covariates and the residual together, and so one cell."""

    cells: Cells
    sets: list[DensitySet]

    def counts(self, x: Floats, y: Floats, residuals: Floats) -> Ints:
        return self.sets[0].counts(np.column_stack([x, residuals]), y)

    def pieces(self, x: Floats, level: Fraction) -> Pieces:
        field = self.sets[0].field(level) if len(x) else NOTHING
        return slices(field, x) if isinstance(field, Field) else Pieces.of([field]).take(self.cells.locate(x))
