"""Epanechnikov sums, from a tree."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from confsets.conformal.rank import TIE
from confsets.conformal.scales import inverse_of
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.threads import map_blocks
from confsets.geometry.tree import Tree
from confsets.kernels import epanechnikov
from confsets.scores.density.sums import Sums


class EpanechnikovSums(Sums):
    logged = False

    def __init__(self, rows: Floats, bandwidth: Floats, tree: Tree | None = None) -> None:
        # The bandwidth is a standard deviation, as for the Gaussian; the support is wider by this much.
        self._support = math.sqrt(rows.shape[1] + 4)
        super().__init__(rows, inverse_of(bandwidth * self._support), tree)
        self._moments = epanechnikov.node_moments(self.tree.leaves, self.tree.boxes, self.inverse)

    def _signed(self, points: Floats) -> Floats:
        n, d = self.rows.shape
        sums = np.empty(len(points))
        parts = (self.tree.leaves, self.tree.boxes, self.inverse, self._moments)
        cost = 300 + d * n ** (1 - 1 / d)
        map_blocks(lambda a, b: epanechnikov.tree_sums(points[a:b], *parts, sums[a:b]), len(points), cost)
        return sums

    @cached_property
    def own(self) -> Floats:
        own = np.empty(len(self.rows))
        order = self.tree.row_of_slot  # neighbours in turn find their leaves in the cache
        own[order] = (self._signed(self.rows[order]) - 1).clip(0)
        return own

    def at(self, points: Floats) -> Floats:
        return self._signed(points).clip(0)

    def before_window(self, points: Floats, n_pilot: int) -> tuple[Floats, Bools, Ints]:
        m = len(points)
        return self.at(points).repeat(2).reshape(m, 2), np.zeros(m, bool), np.zeros((m, 2), np.int64)

    def outliner(self, level: float) -> Callable[[Floats], Floats]:
        return lambda points: self._signed(points).repeat(2).reshape(-1, 2)

    def strangeness(self, levels: Floats) -> Floats:
        return 1 / (1 + levels)

    def level_of(self, strangeness: float) -> float:
        return 1 / strangeness - 1

    def reach(self, level: float) -> float:
        return self._support if level > TIE else math.inf
