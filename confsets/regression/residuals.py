"""Conformal density sets of residuals: one for each cell, or one jointly with the covariates."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Floats, Ints
from confsets.core.rank import cutoff_rank
from confsets.geometry.field import Field
from confsets.geometry.measure import measure
from confsets.regression.cells import Cells
from confsets.regression.slices import slices
from confsets.scores.density.likelihood import LikelihoodRanks
from confsets.scores.density.ranks import Density, FullRanks
from confsets.scores.density.sums import GaussianSums

WHOLE_LINE = np.array([[-np.inf, np.inf]])


class Pieces(NamedTuple):
    """Sets on the line: the set of each row, how many intervals each set has, and all their ends in order."""

    which: Ints
    sizes: Ints
    ends: Floats


@dataclass(frozen=True, eq=False)
class DensitySet:
    """The kernel density set of rows whose last column is the residual, the pilot's rows first."""

    rows: Floats
    n_pilot: int
    # For each column. With no pilot it is None, and the rows choose it together with each candidate.
    tuned: Floats | None

    @property
    def n_ranked(self) -> int:
        return len(self.rows) - self.n_pilot

    @cached_property
    def _fit(self) -> FullRanks | LikelihoodRanks:
        if self.tuned is None:
            return LikelihoodRanks(self.rows, "gaussian")
        return FullRanks(Density(GaussianSums(self.rows, self.tuned), self.tuned), self.n_pilot)

    @property
    def bandwidth(self) -> float:
        return float(self._fit.bandwidth[-1])

    def counts(self, points: Floats) -> tuple[Ints, Ints]:
        if len(points) == 0 or self.n_ranked == 0:
            return np.zeros(len(points), np.int64), np.ones(len(points), np.int64)
        return self._fit.counts(points)

    @cached_property
    def _fields(self) -> dict[int, Field]:
        return {}

    def field(self, level: Fraction) -> Field | None:
        """None if there are too few rows to exclude anything."""
        rank = cutoff_rank(level, self.n_ranked)
        if rank and rank not in self._fields:
            self._fields[rank] = self._fit.field(rank)
        return self._fields.get(rank)


@dataclass(frozen=True, eq=False)
class Local:
    """A set for each cell, ranked within the cell."""

    cells: Cells
    sets: list[DensitySet]

    def counts(self, x: Floats, residuals: Floats) -> Ints:
        """(greater, equal, total), a column for each row."""
        found = np.empty((3, len(x)), np.int64)
        for own, rows in zip(self.sets, self.cells.members(x), strict=True):
            found[:2, rows], found[2, rows] = own.counts(residuals[rows, None]), own.n_ranked + 1
        return found

    @cached_property
    def _intervals(self) -> dict[Fraction, list[Floats]]:
        return {}

    def intervals(self, level: Fraction) -> list[Floats]:
        if level not in self._intervals:
            fields = (own.field(level) for own in self.sets)
            self._intervals[level] = [np.asarray(measure(f).intervals) if f else WHOLE_LINE for f in fields]
        return self._intervals[level]

    def pieces(self, x: Floats, level: Fraction) -> Pieces:
        intervals = self.intervals(level)
        return Pieces(self.cells.locate(x), np.array([len(ends) for ends in intervals]), np.vstack(intervals))


@dataclass(frozen=True, eq=False)
class Marginal:
    """One set for the covariates and the residual together, and so one cell."""

    cells: Cells
    sets: list[DensitySet]

    def counts(self, x: Floats, residuals: Floats) -> Ints:
        """(greater, equal, total), a column for each row."""
        joint = self.sets[0]
        return np.array([*joint.counts(np.column_stack([x, residuals])), np.full(len(x), joint.n_ranked + 1)])

    def pieces(self, x: Floats, level: Fraction) -> Pieces:
        field = self.sets[0].field(level)
        if len(x) == 0:
            return Pieces(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 2)))
        if field is None or field.everything:
            return Pieces(np.zeros(len(x), np.int64), np.ones(1, np.int64), WHOLE_LINE)
        order = np.lexsort(x.T) if x.shape[1] > 1 else x[:, 0].argsort()
        opens = np.append(True, (x[order[1:]] != x[order[:-1]]).any(axis=1))
        which = np.empty(len(x), np.int64)
        which[order] = np.cumsum(opens) - 1
        return Pieces(which, *slices(field, x[order[opens]]))
