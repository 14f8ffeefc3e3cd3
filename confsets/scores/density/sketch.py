"""Gaussian sums that are close enough for an outline."""

import math

import numpy as np

from confsets.core.arrays import Floats
from confsets.geometry.tree import build_tree, gaussian_sums
from confsets.scores.density.grid import Grid, Precision


class Sketch:
    """Gaussian sums with a small absolute error: the grid's, plus direct ones over the rows off it."""

    def __init__(self, rows: Floats, inverse: Floats, grid: Grid, precision: Precision) -> None:
        self._grid, self._inverse, self._ceiling = grid, inverse, math.log(len(rows))
        # The most that can come from rows so far off that their footprints barely meet a point's.
        self._unseen = len(rows) * math.exp(-((precision.width * precision.spacing - 1) ** 2) / 2)
        self._strays = build_tree(rows[grid.off], inverse) if grid.off.any() else None
        self.lowest = 3 + 1e4 * len(rows) * precision.tail_error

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
            strays = gaussian_sums(self._strays, points[near], self._inverse)[0][:, 0]
            sums[near] = sums[near].clip(0) + np.exp(strays)
        return sums

    def levels(self, points: Floats) -> Floats:
        """(total, rest), erring upwards far from the rows so that margins never overstate a distance."""
        sums, calm = self._grid.gather(points)
        with np.errstate(over="ignore"):
            levels = np.where(sums < 0, self._ceiling - sums**2 / 2, np.log(np.maximum(sums, self._unseen)))
        if self._strays:
            strays = gaussian_sums(self._strays, points[~calm], self._inverse)[0][:, 0]
            levels[~calm] = np.logaddexp(levels[~calm], strays)
        return np.column_stack([levels, levels])
