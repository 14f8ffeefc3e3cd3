"""Gaussian sums in linear time for d <= 3.

A Gaussian is the convolution of two of half the variance, and the trapezoid rule converges geometrically
on that integral. So rows are spread on a grid, and sums are gathered from it with the same weights.

Each axis is a few runs of nodes, over its crowded stretches alone.
`runs[axis, run]` holds the fields named below. `strides` and `blocks` (one for each lane's width of a
footprint) are tuples, so that their lengths are known when compiling and the short loops unroll.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from confsets.core import lanes
from confsets.core.arrays import Bools, Floats
from confsets.core.jit import kernel, step
from confsets.core.lanes import WIDTH
from confsets.core.threads import map_blocks


class Precision(NamedTuple):
    """Nodes an axis in one row's footprint, and their spacing in bandwidths."""

    width: int
    spacing: float

    @property
    def tail_error(self) -> float:
        """The most that cutting off the footprint takes from one kernel value."""
        return math.exp(-((self.width * self.spacing / 2) ** 2))


# Relative errors an axis: 1e-13, which is below the tolerance for ties, and 3e-7, for outlines.
FINE = Precision(32, 0.40)
COARSE = Precision(16, 0.56)

# The fields of a run. The rows from LOW to HIGH are on it. From COMPLETE_LOW to COMPLETE_HIGH the grid's sums
# are complete: no row that is off the grid is within reach.
LOW, HIGH, COMPLETE_LOW, COMPLETE_HIGH, FIRST_NODE, NODES = range(6)

# These affect only speed: the rows from which crowded stretches are found, and the most stretches an axis.
_PROBES = 4096
_MOST_RUNS = 8
# The grid beats direct sums from about this many rows, by dimension.
_FEWEST_ROWS = {1: 100, 2: 300, 3: 8000}


class GridLayout(NamedTuple):
    """Where the nodes are, in the order in which the compiled loops take it."""

    nodes_per_unit: Floats
    runs: Floats
    strides: tuple[int, ...]
    blocks: tuple[int, ...]
    spacing: float


@dataclass(frozen=True, eq=False)
class Grid:
    """The rows, each spread over its footprint of nodes."""

    layout: GridLayout
    values: Floats
    off: Bools  # the rows that are not on it

    def gather(self, points: Floats, between: tuple[float, float] | None = None) -> tuple[Floats, Bools]:
        """The sums, and whether the rows off the grid are too far away to matter.

        In the plane, sums that are surely not `between` two values can be given as 0 or infinity instead.
        """
        strides = self.layout.strides
        spacing = self.layout.spacing
        width = len(self.layout.blocks) * WIDTH
        known = np.empty(0)
        cost = _cost(width, len(strides))
        if between and len(strides) == 2 and len(self.values) < 4 * len(points):
            gaps = np.arange(1 - width // 2, width // 2) * spacing
            taps = np.exp(-(gaps**2)) * spacing * math.sqrt(2 / math.pi)
            known = _cells_outside_range(self.values, strides[0], taps, spacing, *between)
            cost = cost / 4
        sums = np.empty(len(points))
        complete = np.empty(len(points), bool)
        map_blocks(
            lambda a, b: _gather(points[a:b], *self.layout, self.values, known, sums[a:b], complete[a:b]),
            len(points),
            cost,
        )
        return sums, complete


def build_grid(rows: Floats, extent: Floats, inverse: Floats, precision: Precision) -> Grid | None:
    """None if direct sums would be quicker."""
    n, d = rows.shape
    if n < _FEWEST_ROWS.get(d, math.inf):
        return None
    nodes_per_unit = inverse / precision.spacing
    cost = _cost(precision.width, d)
    # The grid must be cheap beside the spreading, and must fit in memory.
    most_nodes = 1.6e7 if d == 3 else max(6e6, 6 * n)
    runs = _lay_runs(rows, extent, nodes_per_unit, precision.width, budget=min(n * cost / 10, most_nodes))
    if runs is None:
        return None
    shape = (runs[:, :, FIRST_NODE] + runs[:, :, NODES]).max(axis=1).astype(np.int64)
    strides = np.append(np.cumprod(shape[:0:-1])[::-1], 1)
    layout = GridLayout(
        nodes_per_unit=nodes_per_unit,
        runs=runs,
        strides=tuple(strides.tolist()),
        blocks=(0,) * (precision.width // WIDTH),
        spacing=precision.spacing,
    )
    size = int(shape.prod())
    parts = _part_count(n * cost, size, d)
    grids = [np.zeros(size) for _ in range(parts)]
    off_grid = np.empty(n, bool)
    share = min(math.ceil(n / parts), int(2e8 / cost))
    for start in range(0, n, share * parts):

        def spread(first: int, last: int, start: int = start) -> None:
            for part in range(first, last):
                block = slice(start + part * share, start + (part + 1) * share)
                _spread(rows[block], *layout, grids[part], off_grid[block])

        map_blocks(spread, parts, share * cost)
    for other in grids[1:]:
        grids[0] += other
    return Grid(layout=layout, values=grids[0], off=off_grid)


def _part_count(work: float, nodes: int, d: int) -> int:
    """How many grids to fill at once and add up: one, or an even number up to 8.

    It is set by the data, never by the threads, so that round-off is the same on any machine.
    """
    cost_of_a_node = 20 if d == 3 else 80
    worthwhile = work / (cost_of_a_node * nodes + 2e5)
    fit_in_memory = 3.2e7 / nodes
    count = int(min(worthwhile, fit_in_memory, 8))
    return max(count // 2 * 2, 1)


def _cost(width: int, d: int) -> float:
    """Roughly the nanoseconds that one footprint takes."""
    return 1.5 * width * d + 0.2 * width**d


def _lay_runs(
    rows: Floats, extent: Floats, nodes_per_unit: Floats, width: int, budget: float
) -> Floats | None:
    """Cover the crowded stretches of each column, asking for more crowding until the grid fits the budget."""
    probes = np.sort(rows[:: math.ceil(len(rows) / _PROBES)].T)
    neighbours = 1
    while neighbours < probes.shape[1] // 2:
        axes = [
            _axis_runs(probes[axis], extent[:, axis], nodes_per_unit[axis], width, neighbours)
            for axis in range(rows.shape[1])
        ]
        if not all(len(axis) for axis in axes):
            return None
        most = max(map(len, axes))
        if most <= _MOST_RUNS and math.prod(axis[:, NODES].sum() for axis in axes) <= budget:
            runs = np.zeros((len(axes), most, 6))
            runs[:, :, LOW] = np.inf
            for padded, axis in zip(runs, axes, strict=True):
                padded[: len(axis)] = axis
            return runs
        neighbours *= 2
    return None


def _axis_runs(ordered: Floats, extent: Floats, nodes_per_unit: float, width: int, neighbours: int) -> Floats:
    """One column's runs: the stretches in which each value has so many `neighbours` close by."""
    reach = width / nodes_per_unit
    close = ordered[neighbours:] - ordered[:-neighbours] <= 2 * reach / math.sqrt(neighbours)
    low = ordered[:-neighbours][close]
    high = ordered[neighbours:][close]
    if len(low) == 0:
        return np.empty((0, 6))
    # Padded runs stay over two reaches apart, so that no point feels two of them.
    apart = low[1:] - high[:-1] > 4.5 * reach
    low = np.maximum(low[np.append(True, apart)] - reach, extent[0])
    high = np.minimum(high[np.append(apart, True)] + reach, extent[1])
    nodes = np.floor((high - low) * nodes_per_unit) + width
    complete_low = np.where(low > extent[0], np.nextafter(low + reach, np.inf), -np.inf)
    complete_high = np.where(high < extent[1], np.nextafter(high - reach, -np.inf), np.inf)
    return np.column_stack([low, high, complete_low, complete_high, np.cumsum(nodes) - nodes, nodes])


@step
def _nearest_run(runs: Floats, axis: int, value: float) -> int:
    run = 0
    while run + 1 < runs.shape[1] and runs[axis, run + 1, LOW] - value < value - runs[axis, run, HIGH]:
        run += 1
    return run


@step
def _fill_axis_weights(
    runs: Floats, axis: int, run: int, offset: float, steps: Floats, spacing: float, weights: Floats
) -> int:
    """Fill one axis of `weights` for a point `offset` nodes above the run's LOW; return its first node."""
    width = len(steps)
    first = int(min(max(offset, 0.0), runs[axis, run, NODES] - width))
    centre = offset - first + (width // 2 - 1)
    for at in range(0, width, lanes.WIDTH):
        gap = (lanes.load(steps, at) - centre) * spacing
        lanes.store(weights, axis * width + at, lanes.exp(0.0 - gap * gap))
    return first + int(runs[axis, run, FIRST_NODE])


@kernel()
def _spread(
    rows: Floats,
    nodes_per_unit: Floats,
    runs: Floats,
    strides: tuple[int, ...],
    blocks: tuple[int, ...],
    spacing: float,
    grid: Floats,
    off_grid: Bools,
) -> None:
    """Add the rows to the flat `grid`, and mark those that are off it."""
    d = len(strides)
    width = len(blocks) * lanes.WIDTH
    steps = np.arange(0.0, width)
    weights = np.empty(d * width)
    for i in range(len(rows)):
        corner = 0
        outside = False
        for axis in range(d):
            value = rows[i, axis]
            run = _nearest_run(runs, axis, value)
            outside |= (value < runs[axis, run, LOW]) | (value > runs[axis, run, HIGH])
            offset = (value - runs[axis, run, LOW]) * nodes_per_unit[axis]
            corner += strides[axis] * _fill_axis_weights(runs, axis, run, offset, steps, spacing, weights)
        off_grid[i] = outside
        if outside:
            continue
        for at in range(0, width, lanes.WIDTH):
            line = lanes.load(weights, (d - 1) * width + at)
            if d == 1:
                lanes.store(grid, corner + at, lanes.load(grid, corner + at) + line)
                continue
            stride = strides[d - 2]
            for plane in range(width if d == 3 else 1):
                scaled = line * (weights[plane] if d == 3 else 1.0)
                node = corner + plane * strides[0] + at
                for across in range((d - 2) * width, (d - 1) * width):
                    lanes.store(grid, node, lanes.load(grid, node) + scaled * weights[np.uint64(across)])
                    node += stride


@kernel()
def _gather(
    points: Floats,
    nodes_per_unit: Floats,
    runs: Floats,
    strides: tuple[int, ...],
    blocks: tuple[int, ...],
    spacing: float,
    grid: Floats,
    known: Floats,
    sums: Floats,
    complete: Bools,
) -> None:
    """The grid rows' kernel sum at each point; or, out of their reach, minus the bandwidths to them.

    `known`, unless empty, has for each node a value to give the complete points in its cell, or NaN for none.
    """
    d = len(strides)
    width = len(blocks) * lanes.WIDTH
    steps = np.arange(0.0, width)
    weights = np.empty(d * width)
    offsets = np.empty(d)
    chosen = np.empty(d, np.int64)
    normaliser = (spacing * np.sqrt(2 / np.pi)) ** d
    for i in range(len(points)):
        corner = 0
        beyond = 0.0
        is_complete = True
        for axis in range(d):
            value = points[i, axis]
            run = _nearest_run(runs, axis, value)
            offset = (value - runs[axis, run, LOW]) * nodes_per_unit[axis]
            beyond = max(beyond, -offset, (value - runs[axis, run, HIGH]) * nodes_per_unit[axis])
            is_complete &= (value >= runs[axis, run, COMPLETE_LOW]) & (
                value <= runs[axis, run, COMPLETE_HIGH]
            )
            offsets[axis] = offset
            chosen[axis] = run
        complete[i] = is_complete
        if beyond > width:
            sums[i] = -beyond * spacing
            continue
        if len(known) > 0 and is_complete and beyond == 0:
            node = 0
            for axis in range(d):
                node += strides[axis] * int(
                    runs[axis, chosen[axis], FIRST_NODE] + offsets[axis] + (width - 1) / 2
                )
            sums[i] = known[node]
            if not np.isnan(sums[i]):
                continue
        for axis in range(d):
            corner += strides[axis] * _fill_axis_weights(
                runs, axis, chosen[axis], offsets[axis], steps, spacing, weights
            )
        result = lanes.full(0.0)
        for at in range(0, width, lanes.WIDTH):
            line = lanes.load(weights, (d - 1) * width + at)
            if d == 1:
                result = result + line * lanes.load(grid, corner + at)
                continue
            stride = strides[d - 2]
            for plane in range(width if d == 3 else 1):
                even = odd = lanes.full(0.0)
                node = corner + plane * strides[0] + at
                for across in range((d - 2) * width, (d - 1) * width, 2):
                    even = even + lanes.load(grid, node) * weights[np.uint64(across)]
                    odd = odd + lanes.load(grid, node + stride) * weights[np.uint64(across + 1)]
                    node += 2 * stride
                result = result + (even + odd) * (line * (weights[plane] if d == 3 else 1.0))
        sums[i] = lanes.total(result) * normaliser


@kernel()
def extent(rows: Floats) -> Floats:
    """Each column's least and greatest value; numpy is slow down the columns of a narrow array."""
    found = np.empty((2, rows.shape[1]))
    for axis in range(rows.shape[1]):
        low = high = rows[0, axis]
        for i in range(len(rows)):
            low = min(low, rows[i, axis])
            high = max(high, rows[i, axis])
        found[0, axis] = low
        found[1, axis] = high
    return found


@kernel()
def _cells_outside_range(
    grid: Floats, stride: int, taps: Floats, spacing: float, low: float, high: float
) -> Floats:
    """For each node in the plane: 0 if its cell's sums are below `low`, inf if above `high`, else NaN.

    A log sum plus half the squared distance from any point is convex. So the sums at the nine nodes around
    bound a cell's from above, and that bound, mirrored in the middle node, bounds them from below.
    """
    reach = len(taps) // 2
    sums = grid
    for skip in (1, stride):
        source = sums
        sums = np.zeros(len(grid))
        for node in range(reach * skip, len(grid) - reach * skip - lanes.WIDTH + 1, lanes.WIDTH):
            total = lanes.full(0.0)
            for tap in range(len(taps)):
                total = total + lanes.load(source, node + (tap - reach) * skip) * taps[tap]
            lanes.store(sums, node, total)
    known = np.empty(len(grid))
    known[:] = np.nan
    bulge = np.exp(spacing**2 / 4) * 1.01
    for node in range((reach + 1) * stride + 1, len(grid) - (reach + 1) * stride - lanes.WIDTH - 1):
        upper = 0.0
        for line in (node - stride, node, node + stride):
            upper = max(upper, sums[line - 1] * bulge, sums[line] * bulge, sums[line + 1] * bulge)
        if upper < low:
            known[node] = 0.0
        elif sums[node] ** 2 > high * upper * bulge**2:
            known[node] = np.inf
    return known
