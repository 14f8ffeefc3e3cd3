"""What ranks and outlines need from a kernel's sums over fixed rows at a fixed bandwidth.

A *level* is a sum on the scale on which it is compared: its logarithm for the Gaussian kernel, which would
underflow, and the sum itself for the Epanechnikov.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Bools, Floats, Ints
from confsets.density.grid import extent
from confsets.geometry.tree import Tree, build_tree


class Sums(ABC):
    """S(x) = sum_i K((x - x_i) / h), for a kernel with K(0) = 1.

    `inverse` is one over the kernel's width in each column, and `ceiling` is log n, above any log sum.
    """

    kernel_name: str
    logged: bool  # whether levels are log sums
    area: float  # under the kernel on the line, at a standard deviation of 1

    def __init__(self, rows: Floats, inverse: Floats, tree: Tree | None) -> None:
        self.rows = rows
        self.inverse = inverse
        self._tree = tree
        self.ceiling = math.log(len(rows))

    @cached_property
    def extent(self) -> Floats:
        return extent(self.rows)

    @property
    def tree(self) -> Tree:
        if self._tree is None:
            self._tree = build_tree(self.rows, self.inverse)
        return self._tree

    @property
    @abstractmethod
    def leave_one_out(self) -> Floats:
        """The level at each row, from the other rows."""

    @abstractmethod
    def at(self, points: Floats) -> Floats:
        """The level at each point."""

    @abstractmethod
    def totals_and_shifts(self, points: Floats, n_pilot: int) -> tuple[Floats, Bools, Ints]:
        """Each point's level from all the rows and from all but the nearest, as two columns; whether its
        effect on the ranked rows' sums is known already; and if so, the change in (stranger, tied)."""

    @abstractmethod
    def outliner(self, level: float) -> Callable[[Floats], Floats]:
        """A function for (total, rest) that is accurate enough to outline the set above `level`."""

    def rows_near_rank(self, n_pilot: int, rank: int) -> "RankWindow":
        """The ranked rows that a candidate could move past the one with the rank-th lowest level."""
        return rank_window(self.leave_one_out[n_pilot:], n_pilot, rank, self.logged)

    @abstractmethod
    def strangeness(self, levels: Floats) -> Floats:
        """Levels as scores, whose relative ties are those of the sums."""

    @abstractmethod
    def level_of(self, strangeness: float) -> float:
        """The inverse of `strangeness`."""

    @abstractmethod
    def reach(self, level: float) -> float:
        """How many bandwidths from the nearest row the level can still be met; infinite if everywhere."""


class RankWindow(NamedTuple):
    """The rows whose sums are within 1, the most that a candidate adds, of the sum at some rank."""

    level: float  # at that rank
    rank: int  # of that level among these rows
    positions: Ints
    levels: Floats


def rank_window(levels: Floats, n_pilot: int, rank: int, logged: bool) -> RankWindow:
    """The window around the rank-th lowest of the ranked rows' `levels`."""
    level = np.partition(levels, rank - 1)[rank - 1]
    total = math.exp(level) if logged else level
    low = total - 1.001  # a little over 1, for round-off
    high = total + 1.001
    if logged:
        low = math.log(low) if low > 0 else -np.inf
        high = math.log(high)
    below = levels < low
    near = np.flatnonzero((levels <= high) ^ below)
    rank_within = rank - int(np.count_nonzero(below))
    return RankWindow(level=level, rank=rank_within, positions=n_pilot + near, levels=levels[near])
