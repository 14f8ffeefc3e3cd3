"""Kernel sums over fixed rows at a fixed bandwidth, each by the quickest exact route.

A *level* is a sum on the scale on which it is compared: its logarithm for the Gaussian kernel, which would
underflow, and the sum itself for the Epanechnikov.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.rank import TIE
from confsets.core.threads import map_blocks
from confsets.geometry.tree import Tree, build_tree, gaussian_sums
from confsets.kernels import epanechnikov, gaussian
from confsets.kernels.grid import extent
from confsets.scores.density.grid import COARSE, FINE, Grid, Precision, build_grid
from confsets.scores.scales import inverse_of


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
        """What `kernels.window.counts` starts from: (total, rest), the settled points, their shifts."""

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


class GaussianSums(Sums):
    logged = True

    def __init__(self, rows: Floats, bandwidth: Floats, tree: Tree | None = None) -> None:
        super().__init__(rows, inverse_of(bandwidth), tree)
        # From this sum up, the grid's absolute error and the cancellation in taking away 1 are harmless.
        self._trusted = math.exp(gaussian.SOLID) + 0.01 + len(rows) * FINE.tail_error * 10 / TIE

    @cached_property
    def _grid(self) -> Grid | None:
        return build_grid(self.rows[self._sweep], self.extent, self.inverse, FINE)

    @property
    def _sweep(self) -> Ints | slice:
        """The order in which to visit the rows. A footprint in three dimensions fills the processor's cache,
        so there each row should follow a neighbour."""
        return self.tree.row_of_slot if self.rows.shape[1] == 3 else slice(None)

    def direct(self, points: Floats) -> Floats:
        """(total, rest) at each point, without the grid."""
        return gaussian_sums(self.tree, points, self.inverse)[0] if len(points) else np.empty((0, 2))

    def _from_grid(self, points: Floats) -> tuple[Floats, Bools]:
        """Sums, and where they are missing because only a direct sum will do."""
        if self._grid is None:
            return np.full(len(points), 2.0), np.ones(len(points), bool)
        sums, calm = self._grid.gather(points)
        missing = ~calm | (sums < self._trusted)
        sums[missing] = 2.0
        return sums, missing

    @cached_property
    def own(self) -> Floats:
        if self.rows.shape[1] > 3:
            sums = self._by_leaf()
            missing = sums < gaussian.SMALLEST
        else:
            sums, missing = np.empty(len(self.rows)), np.empty(len(self.rows), bool)
            sums[self._sweep], missing[self._sweep] = self._from_grid(self.rows[self._sweep])
            sums -= 1
        levels = np.log(sums, where=~missing, out=sums)
        levels[missing] = self.direct(self.rows[missing])[:, 1]
        return levels

    def _by_leaf(self) -> Floats:
        tree, (n, d) = self.tree, self.rows.shape
        rows, sums = self.rows[tree.row_of_slot], np.zeros(n)
        parts = (tree.leaves, tree.boxes, self.inverse)
        map_blocks(lambda a, b: gaussian.leaf_sums(rows[a:b], a, *parts, sums[a:b]), n, n * (0.5 + d / 16))
        return sums[tree.row_of_slot.argsort()]

    def _totals(self, points: Floats, n_pilot: int | None = None) -> tuple[Floats, Bools, Ints]:
        gathered, missing = self._from_grid(points)
        sums, shifts = np.zeros((len(points), 2)), np.zeros((len(points), 2), np.int64)
        sums[:, 0] = np.log(gathered)
        if missing.any():
            slot_own = None
            if n_pilot is not None:
                slot_own = self.tree.by_slot(np.append(np.full(n_pilot, np.inf), self.own[n_pilot:]), np.inf)
            sums[missing], shifts[missing] = gaussian_sums(self.tree, points[missing], self.inverse, slot_own)
        return sums, missing, shifts

    def at(self, points: Floats) -> Floats:
        return self._totals(points)[0][:, 0]

    def before_window(self, points: Floats, n_pilot: int) -> tuple[Floats, Bools, Ints]:
        return self._totals(points, n_pilot)

    @cached_property
    def _sketch(self) -> "_Sketch | None":
        """Outlines of many rows need neither the tree nor, in the plane, the fine grid."""
        n, d = self.rows.shape
        if n < 5000 or d > 2:
            return None
        precision = COARSE if d == 2 else FINE
        grid = build_grid(self.rows, self.extent, self.inverse, precision) if d == 2 else self._grid
        return _Sketch(self, grid, precision) if grid else None

    def own_near(self, n_pilot: int, rank: int) -> tuple[float, int, Ints, Floats]:
        if self._sketch:
            total, inner_rank, near, own = self._near(
                self._sketch.own_around(self.rows[n_pilot:], rank), n_pilot, rank, False
            )
            if total > self._sketch.lowest:
                return math.log(total), inner_rank, near, np.log(own)
        return super().own_near(n_pilot, rank)

    def outliner(self, level: float) -> Callable[[Floats], Floats]:
        if self._sketch and math.exp(level) > self._sketch.lowest:
            return self._sketch.levels
        return lambda points: self._totals(points)[0]

    def strangeness(self, levels: Floats) -> Floats:
        return self.ceiling + 1 - levels

    def level_of(self, strangeness: float) -> float:
        return self.ceiling + 1 - strangeness

    def reach(self, level: float) -> float:
        return math.sqrt(2 * max(self.ceiling - level + 2 * TIE * max(1, abs(level)), 0))


class _Sketch:
    """Gaussian sums with a small absolute error: the grid's, plus direct ones over the rows off it."""

    def __init__(self, sums: GaussianSums, grid: Grid, precision: Precision) -> None:
        self._grid, self._ceiling = grid, sums.ceiling
        # The most that can come from rows so far off that their footprints barely meet a point's.
        self._unseen = len(sums.rows) * math.exp(-((precision.width * precision.spacing - 1) ** 2) / 2)
        self._strays = GaussianSums(sums.rows[grid.off], 1 / sums.inverse) if grid.off.any() else None
        self.lowest = 3 + 1e4 * len(sums.rows) * precision.tail_error

    def own_around(self, rows: Floats, rank: int) -> Floats:
        """Each row's sum over the others, but 0 or infinity for many that are far from the rank-th lowest."""
        probes = np.sort(self._at(np.ascontiguousarray(rows[:: 1 + len(rows) // 10_000])))
        place = rank / len(rows) * len(probes)
        doubt = 4 * math.sqrt(place) + 2
        low, high = probes[np.clip([place - doubt, place + doubt], 0, len(probes) - 1).astype(int)]
        sums = self._at(rows, (low - 2, high + 2))
        if not np.count_nonzero(sums < low) < rank <= np.count_nonzero(sums <= high):  # the probes misled
            sums = self._at(rows)
        sums -= 1
        return sums

    def _at(self, points: Floats, between: tuple[float, float] | None = None) -> Floats:
        sums, calm = self._grid.gather(points, between)
        if self._strays:
            near = np.flatnonzero(~calm)
            sums[near] = sums[near].clip(0) + np.exp(self._strays.direct(points[near])[:, 0])
        return sums

    def levels(self, points: Floats) -> Floats:
        """(total, rest), erring upwards far from the rows so that margins never overstate a distance."""
        sums, calm = self._grid.gather(points)
        with np.errstate(over="ignore"):
            levels = np.where(sums < 0, self._ceiling - sums**2 / 2, np.log(np.maximum(sums, self._unseen)))
        if self._strays:
            levels[~calm] = np.logaddexp(levels[~calm], self._strays.direct(points[~calm])[:, 0])
        return np.column_stack([levels, levels])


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


KERNELS: dict[str, Callable[..., Sums]] = {"gaussian": GaussianSums, "epanechnikov": EpanechnikovSums}
