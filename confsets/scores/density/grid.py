"""Where the grid of `kernels.grid` goes: over the crowded stretches of each column, and nowhere else."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from confsets.core.arrays import Bools, Floats
from confsets.core.lanes import WIDTH
from confsets.core.threads import map_blocks
from confsets.kernels import grid as loops


class Precision(NamedTuple):
    """Nodes an axis in one row's footprint, and their spacing in bandwidths."""

    width: int
    spacing: float

    @property
    def tail_error(self) -> float:
        """The most that cutting off the footprint takes from one kernel value."""
        return math.exp(-((self.width * self.spacing / 2) ** 2))


# Relative errors an axis: 1e-13, which is below the tolerance for ties, and 3e-7, for outlines.
FINE, COARSE = Precision(32, 0.40), Precision(16, 0.56)

_PROBES = 4096
_MOST_RUNS = 8
# The grid beats direct sums from about this many rows, by dimension.
_FEWEST_ROWS = {1: 100, 2: 300, 3: 8000}


@dataclass(frozen=True, eq=False)
class Grid:
    layout: tuple[Floats, Floats, tuple[int, ...], tuple[int, ...], float]
    values: Floats
    off: Bools  # the rows that are not on it

    def gather(self, points: Floats, between: tuple[float, float] | None = None) -> tuple[Floats, Bools]:
        """The sums, and whether the rows off the grid are too far away to matter.

        In the plane, sums that are surely not `between` two values can be given as 0 or infinity instead.
        """
        _, _, strides, blocks, spacing = self.layout
        width = len(blocks) * WIDTH
        known, cost = np.empty(0), _cost(width, len(strides))
        if between and len(strides) == 2 and len(self.values) < 4 * len(points):
            taps = (
                np.exp(-((np.arange(1 - width // 2, width // 2) * spacing) ** 2))
                * spacing
                * math.sqrt(2 / math.pi)
            )
            known, cost = loops.clear_of(self.values, strides[0], taps, spacing, *between), cost / 4
        sums, calm = np.empty(len(points)), np.empty(len(points), bool)
        map_blocks(
            lambda a, b: loops.gather(points[a:b], *self.layout, self.values, known, sums[a:b], calm[a:b]),
            len(points),
            cost,
        )
        return sums, calm


def build_grid(rows: Floats, extent: Floats, inverse: Floats, precision: Precision) -> Grid | None:
    """None if direct sums would be quicker."""
    n, d = rows.shape
    if n < _FEWEST_ROWS.get(d, math.inf):
        return None
    density = inverse / precision.spacing
    cost = _cost(precision.width, d)
    runs = _lay_runs(
        rows,
        extent,
        density,
        precision.width,
        budget=min(n * cost / 10, 1.6e7 if d == 3 else max(6e6, 6 * n)),
    )
    if runs is None:
        return None
    shape = (runs[:, :, loops.FIRST_NODE] + runs[:, :, loops.NODES]).max(axis=1).astype(np.int64)
    strides = np.append(np.cumprod(shape[:0:-1])[::-1], 1)
    layout = (density, runs, tuple(strides.tolist()), (0,) * (precision.width // WIDTH), precision.spacing)
    size = int(shape.prod())
    # Each part has a grid of its own. Their number is set by the data, never by the threads.
    parts = (
        int(np.clip(min(n * cost / ((20 if d == 3 else 80) * size + 2e5), 3.2e7 / size), 1, 8)) // 2 * 2 or 1
    )
    grids, off = [np.zeros(size) for _ in range(parts)], np.empty(n, bool)
    share = min(math.ceil(n / parts), int(2e8 / cost))
    for start in range(0, n, share * parts):

        def spread(first: int, last: int, start: int = start) -> None:
            for part in range(first, last):
                block = slice(start + part * share, start + (part + 1) * share)
                loops.spread(rows[block], *layout, grids[part], off[block])

        map_blocks(spread, parts, share * cost)
    for other in grids[1:]:
        grids[0] += other
    return Grid(layout, grids[0], off)


def _cost(width: int, d: int) -> float:
    return 1.5 * width * d + 0.2 * width**d


def _lay_runs(rows: Floats, extent: Floats, density: Floats, width: int, budget: float) -> Floats | None:
    """Runs over the rows that have ever more close neighbours, until the grid fits the budget."""
    probes = np.sort(rows[:: math.ceil(len(rows) / _PROBES)].T)
    neighbours = 1
    while neighbours < probes.shape[1] // 2:
        axes = [
            _axis_runs(probes[axis], extent[:, axis], density[axis], width, neighbours)
            for axis in range(rows.shape[1])
        ]
        if not all(len(axis) for axis in axes):
            return None
        most = max(map(len, axes))
        if most <= _MOST_RUNS and math.prod(axis[:, loops.NODES].sum() for axis in axes) <= budget:
            runs = np.zeros((len(axes), most, 6))
            runs[:, :, loops.LOW] = np.inf
            for padded, axis in zip(runs, axes, strict=True):
                padded[: len(axis)] = axis
            return runs
        neighbours *= 2
    return None


def _axis_runs(ordered: Floats, extent: Floats, density: float, width: int, neighbours: int) -> Floats:
    reach = width / density
    close = ordered[neighbours:] - ordered[:-neighbours] <= 2 * reach / math.sqrt(neighbours)
    low, high = ordered[:-neighbours][close], ordered[neighbours:][close]
    if len(low) == 0:
        return np.empty((0, 6))
    # Padded runs stay over two reaches apart, so that no point feels two of them.
    apart = low[1:] - high[:-1] > 4.5 * reach
    low = np.maximum(low[np.append(True, apart)] - reach, extent[0])
    high = np.minimum(high[np.append(apart, True)] + reach, extent[1])
    nodes = np.floor((high - low) * density) + width
    calm_low = np.where(low > extent[0], np.nextafter(low + reach, np.inf), -np.inf)
    calm_high = np.where(high < extent[1], np.nextafter(high - reach, -np.inf), np.inf)
    return np.column_stack([low, high, calm_low, calm_high, np.cumsum(nodes) - nodes, nodes])
