"""What ranks and outlines need from a kernel's sums over fixed rows at a fixed bandwidth.

A *level* is a sum on the scale on which it is compared: its logarithm for the Gaussian kernel, which would
underflow, and the sum itself for the Epanechnikov.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from confsets.core.arrays import Bools, Floats, Ints
from confsets.density.grid import extent
from confsets.geometry.tree import Tree, build_tree


class Sums(ABC):
    logged: bool

    def __init__(self, rows: Floats, inverse: Floats, tree: Tree | None) -> None:
        self.rows, self.inverse, self._tree = rows, inverse, tree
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
    def own(self) -> Floats:
        """The level at each row, from the other rows."""

    @abstractmethod
    def at(self, points: Floats) -> Floats:
        """The level at each point."""

    @abstractmethod
    def before_window(self, points: Floats, n_pilot: int) -> tuple[Floats, Bools, Ints]:
        """Each point's (total, rest); whether the rows near it have been allowed for already; and if so, by
        how much that changed its counts (stranger, tied)."""

    @abstractmethod
    def outliner(self, level: float) -> Callable[[Floats], Floats]:
        """A function for (total, rest) that is accurate enough to outline the set above `level`."""

    def own_near(self, n_pilot: int, rank: int) -> tuple[float, int, Ints, Floats]:
        """The rank-th lowest level among the ranked rows, and the rows whose sums are within 1 of it:
        (that level, its rank among them, their positions, their levels)."""
        return self._near(self.own[n_pilot:], n_pilot, rank, self.logged)

    @staticmethod
    def _near(own: Floats, first: int, rank: int, logged: bool) -> tuple[float, int, Ints, Floats]:
        level = np.partition(own, rank - 1)[rank - 1]
        total = math.exp(level) if logged else level
        low, high = total - 1.001, total + 1.001
        if logged:
            low, high = math.log(low) if low > 0 else -np.inf, math.log(high)
        below = own < low
        near = np.flatnonzero((own <= high) ^ below)
        return level, rank - int(np.count_nonzero(below)), first + near, own[near]

    @abstractmethod
    def strangeness(self, levels: Floats) -> Floats:
        """Levels as scores, whose relative ties are those of the sums."""

    @abstractmethod
    def level_of(self, strangeness: float) -> float:
        """The inverse of `strangeness`."""

    @abstractmethod
    def reach(self, level: float) -> float:
        """How many bandwidths from the nearest row the level can still be met; infinite if everywhere."""
