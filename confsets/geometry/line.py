"""Every interval of a set on the line."""

import math

import numpy as np

from confsets.core.arrays import Bools, Floats, Ints
from confsets.geometry.field import Field
from confsets.geometry.roots import crossings, dips
from confsets.geometry.shape import Shape, log_of

# In scales: the step at which any undecided stretch is read, and the narrowest piece or gap looked for.
_STEP, NARROWEST = 0.25, 1e-7
# Further rounds of readings, once no cell has to be split.
_SPARE_ROUNDS = 6


def find_intervals(field: Field, low: float, high: float) -> Floats:
    """The set's intervals within [low, high]."""

    def margin(x: Floats) -> Floats:
        return field.margin(x[:, None].copy()).clip(-1e300, 1e300)

    seeds = field.some_seeds(2000 if math.isinf(field.slope) else 300)[:, 0]
    if field.scale[0] == 0:
        seeds = np.unique(field.seeds)
    x = np.append(np.linspace(low, high, 65 if math.isfinite(field.slope) else 513), seeds.clip(low, high))
    x = np.unique(x)
    scale = field.scale[0] or (high - low) / 64 or 1.0
    slope, seeds = field.slope if field.scale[0] else math.inf, np.sort(seeds)
    values = margin(x)
    spare_rounds = _SPARE_ROUNDS
    while True:
        split, doubt = _unsettled(x, values, seeds, scale, slope)
        if not split.any():
            # Order statistics put kinks in a margin, so go on to read wherever doubt is greatest.
            if spare_rounds == 0 or not doubt.any():
                break
            spare_rounds -= 1
            split[np.argsort(-doubt, kind="stable")[: field.detail // _SPARE_ROUNDS]] = True
            split &= doubt > 0
        cells = np.flatnonzero(split)
        middles = x[cells] + (x[cells + 1] - x[cells]) / 2
        x, values = np.insert(x, cells + 1, middles), np.insert(values, cells + 1, margin(middles))

    inside = values >= 0
    cells = np.flatnonzero(inside[:-1] != inside[1:])
    inner, outer = cells + ~inside[cells], cells + inside[cells]
    ends = crossings(margin, x[inner], x[outer], values[inner], values[outer], 1e-13)
    # The set is closed, so each end must be a member; round-off may have left it just outside.
    for share in (1e-12, 1e-10, 1e-8, 1e-6, 1e-3, 1.0):
        strays = np.flatnonzero(~field.contains(ends[:, None].copy())) if share < 1 else slice(0)
        if len(ends[strays]) == 0:
            break
        ends[strays] += share * (x[inner] - ends)[strays]
        ends[strays] = np.nextafter(ends[strays], x[inner][strays])
    if field.scale[0] == 0:
        ends = np.where(np.abs(ends - x[inner]) < 1e-9 * scale, x[inner], ends)
    return np.concatenate([x[:1][inside[:1]], ends, x[-1:][inside[-1:]]]).reshape(-1, 2)


def _unsettled(x: Floats, values: Floats, seeds: Floats, scale: float, slope: float) -> tuple[Bools, Floats]:
    """The cells that must be split, and for each how easily it could still hide a boundary."""
    widths, size, inside = np.diff(x) / scale, np.abs(values), values >= 0
    crossing = inside[:-1] != inside[1:]
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        undecided = slope * widths > size[:-1] + size[1:]
        doubt = widths**2 / (size[:-1] + size[1:])
    dip = dips((size[:-2], size[1:-1], size[2:]), (widths[:-1], widths[1:])) & ~crossing[:-1] & ~crossing[1:]
    beside_dip = np.append(dip, False) | np.append(False, dip)
    coarse = (widths > _STEP) & (crossing | undecided)
    if math.isinf(slope):  # with no bound to go by, readings thin out with the distance from the seeds
        after = np.searchsorted(seeds, x[1:])
        remoteness = np.minimum(np.abs(x[:-1] - seeds[after - 1]), np.abs(seeds[after % len(seeds)] - x[1:]))
        coarse &= crossing | (widths > remoteness / scale / 8)
    divisible = np.diff(x) > 4 * np.spacing(np.maximum(np.abs(x[:-1]), np.abs(x[1:])))
    open_cells = undecided & (widths > NARROWEST) & divisible
    return (coarse & divisible) | (beside_dip & open_cells), np.where(open_cells, doubt, 0)


def interval_shape(intervals: Floats, unbounded: str | None = None) -> Shape:
    def label(points: Floats) -> Ints:
        return np.searchsorted(intervals[:-1, 1] / 2 + intervals[1:, 0] / 2, points[:, 0])

    length = float(np.diff(intervals).sum())
    reason = unbounded if math.isinf(length) else None
    return Shape(log_of(length), 0.0, len(intervals), label, intervals=intervals, unbounded=reason)
