"""Gaussian sums: from the grid where it is exact, and directly elsewhere."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from confsets.conformal.rank import TIE
from confsets.conformal.scales import inverse_of
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.threads import map_blocks
from confsets.density import frozen
from confsets.density.grid import COARSE, FINE, Grid, Precision, build_grid
from confsets.density.sums import RankWindow, Sums, rank_window
from confsets.geometry import kernel_sums
from confsets.geometry.kernel_sums import gaussian_sums
from confsets.geometry.tree import Tree, build_tree


class GaussianSums(Sums):
    """K(u) = exp(-|u|^2 / 2), with u in bandwidths."""

    kernel_name = "Gaussian"
    logged = True
    area = math.sqrt(2 * math.pi)

    def __init__(self, rows: Floats, bandwidth: Floats, tree: Tree | None = None) -> None:
        super().__init__(rows, inverse_of(bandwidth), tree)
        # From this sum up, the grid's absolute error and the cancellation in taking away 1 are harmless.
        self._least_trusted = (
            math.exp(kernel_sums.SAFE_TO_SUBTRACT) + 0.01 + len(rows) * FINE.tail_error * 10 / TIE
        )

    @cached_property
    def _grid(self) -> Grid | None:
        return build_grid(self.rows[self._visiting_order], self.extent, self.inverse, FINE)

    @property
    def _visiting_order(self) -> Ints | slice:
        """The order in which to visit the rows. A footprint in three dimensions fills the processor's cache,
        so there each row should follow a neighbour."""
        return self.tree.row_of_slot if self.rows.shape[1] == 3 else slice(None)

    def _from_grid(self, points: Floats) -> tuple[Floats, Bools]:
        """Sums, and where they are missing because only a direct sum will do. Those hold a harmless 2."""
        if self._grid is None:
            return np.full(len(points), 2.0), np.ones(len(points), bool)
        sums, complete = self._grid.gather(points)
        missing = ~complete | (sums < self._least_trusted)
        sums[missing] = 2.0
        return sums, missing

    @cached_property
    def leave_one_out(self) -> Floats:
        if self.rows.shape[1] > 3:
            sums = self._leave_one_out_by_leaf()
            missing = sums < kernel_sums.SMALLEST
        else:
            sums = np.empty(len(self.rows))
            missing = np.empty(len(self.rows), bool)
            sums[self._visiting_order], missing[self._visiting_order] = self._from_grid(
                self.rows[self._visiting_order]
            )
            sums -= 1
        levels = np.log(sums, where=~missing, out=sums)
        if missing.any():  # or no tree need be built
            levels[missing] = gaussian_sums(self.tree, self.rows[missing], self.inverse)[0][:, 1]
        return levels

    def _leave_one_out_by_leaf(self) -> Floats:
        tree = self.tree
        (n, d) = self.rows.shape
        rows = self.rows[tree.row_of_slot]
        sums = np.zeros(n)
        parts = (tree.leaves, tree.boxes, self.inverse)
        map_blocks(lambda a, b: kernel_sums.leaf_sums(rows[a:b], a, *parts, sums[a:b]), n, n * (0.5 + d / 16))
        return sums[tree.row_of_slot.argsort()]

    def _totals(self, points: Floats, n_pilot: int | None = None) -> tuple[Floats, Bools, Ints]:
        """As `totals_and_shifts`. With no `n_pilot`, the shifts are not worked out."""
        gathered, missing = self._from_grid(points)
        sums = np.zeros((len(points), 2))
        shifts = np.zeros((len(points), 2), np.int64)
        sums[:, 0] = np.log(gathered)
        if missing.any():
            slot_levels = None
            if n_pilot is not None:
                levels = self.leave_one_out.copy()
                levels[:n_pilot] = np.inf  # pilot rows are not ranked
                slot_levels = self.tree.by_slot(levels, np.inf)
            sums[missing], shifts[missing] = gaussian_sums(
                self.tree, points[missing], self.inverse, slot_levels
            )
        return sums, missing, shifts

    def at(self, points: Floats) -> Floats:
        return self._totals(points)[0][:, 0]

    def totals_and_shifts(self, points: Floats, n_pilot: int) -> tuple[Floats, Bools, Ints]:
        return self._totals(points, n_pilot)

    @cached_property
    def _coarse(self) -> "CoarseSums | None":
        """Outlines of many rows need neither the tree nor, in the plane, the fine grid."""
        n, d = self.rows.shape
        if n < frozen.FEWEST_COARSE_ROWS or d > 2:
            return None
        precision = COARSE if d == 2 else FINE
        grid = build_grid(self.rows, self.extent, self.inverse, precision) if d == 2 else self._grid
        return CoarseSums(self.rows, self.inverse, grid, precision) if grid else None

    def rows_near_rank(self, n_pilot: int, rank: int) -> RankWindow:
        if self._coarse:
            sums = self._coarse.leave_one_out_around(self.rows[n_pilot:], rank)
            window = rank_window(sums, n_pilot, rank, logged=False)
            if window.level > self._coarse.lowest:
                return window._replace(level=math.log(window.level), levels=np.log(window.levels))
        return super().rows_near_rank(n_pilot, rank)

    def outliner(self, level: float) -> Callable[[Floats], Floats]:
        if self._coarse and math.exp(level) > self._coarse.lowest:
            return self._coarse.levels
        return lambda points: self._totals(points)[0]

    def strangeness(self, levels: Floats) -> Floats:
        return self.ceiling + 1 - levels

    def level_of(self, strangeness: float) -> float:
        return self.ceiling + 1 - strangeness

    def reach(self, level: float) -> float:
        return math.sqrt(2 * max(self.ceiling - level + 2 * TIE * max(1, abs(level)), 0))


class CoarseSums:
    """Sums close enough for an outline: a coarse grid's, plus direct ones over the rows off it.

    Without it, outlining a million rows is slower than a binned estimate, and not twice as fast.
    """

    def __init__(self, rows: Floats, inverse: Floats, grid: Grid, precision: Precision) -> None:
        self._grid = grid
        self._inverse = inverse
        self._ceiling = math.log(len(rows))
        # The most that can come from rows so far off that their footprints barely meet a point's.
        self._unseen = len(rows) * math.exp(-((precision.width * precision.spacing - 1) ** 2) / 2)
        self._off_grid = build_tree(rows[grid.off], inverse) if grid.off.any() else None
        # Below this sum the grid's absolute error would show in an outline.
        self.lowest = 3 + 1e4 * len(rows) * precision.tail_error

    def leave_one_out_around(self, rows: Floats, rank: int) -> Floats:
        """Each row's sum over the others, but 0 or infinity for many that are far from the rank-th lowest."""
        probes = np.sort(self._at(np.ascontiguousarray(rows[:: 1 + len(rows) // 10_000])))
        place = rank / len(rows) * len(probes)
        doubt = 4 * math.sqrt(place) + 2  # four standard errors of a sample quantile's place
        low, high = probes[np.clip([place - doubt, place + doubt], 0, len(probes) - 1).astype(int)]
        sums = self._at(rows, (low - 2, high + 2))
        if not np.count_nonzero(sums < low) < rank <= np.count_nonzero(sums <= high):  # the probes misled
            sums = self._at(rows)
        sums -= 1
        return sums

    def _at(self, points: Floats, between: tuple[float, float] | None = None) -> Floats:
        sums, complete = self._grid.gather(points, between)
        if self._off_grid:
            near = np.flatnonzero(~complete)
            off_grid = gaussian_sums(self._off_grid, points[near], self._inverse)[0][:, 0]
            sums[near] = sums[near].clip(0) + np.exp(off_grid)
        return sums

    def levels(self, points: Floats) -> Floats:
        """(total, rest), erring upwards far from the rows so that margins never overstate a distance."""
        sums, complete = self._grid.gather(points)
        with np.errstate(over="ignore"):
            levels = np.where(sums < 0, self._ceiling - sums**2 / 2, np.log(np.maximum(sums, self._unseen)))
        if self._off_grid:
            off_grid = gaussian_sums(self._off_grid, points[~complete], self._inverse)[0][:, 0]
            levels[~complete] = np.logaddexp(levels[~complete], off_grid)
        return np.column_stack([levels, levels])
