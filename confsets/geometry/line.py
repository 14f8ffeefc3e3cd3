"""Every interval of a set on the line."""

import math

import numpy as np

from confsets.core.arrays import Bools, Floats, Ints
from confsets.geometry import frozen
from confsets.geometry.field import Field
from confsets.geometry.frozen import NARROWEST
from confsets.geometry.roots import crossings, dips
from confsets.geometry.shape import Shape, log_of


def find_intervals(field: Field, low: float, high: float) -> Floats:
    """The set's intervals within [low, high], a row for each."""

    def margin(x: Floats) -> Floats:
        return field.margin(x[:, None].copy()).clip(-1e300, 1e300)

    # With no bound on the margin's slope, more first readings stand in for it.
    has_slope = math.isfinite(field.slope)
    scale = field.scale[0]
    slope = field.slope
    seeds = np.sort(field.some_seeds(300 if has_slope else 2000)[:, 0])
    must_match = scale == 0
    if must_match:
        scale = (high - low) / 64 or 1.0
        slope = math.inf
        seeds = np.unique(field.seeds)
    evenly_spaced = np.linspace(low, high, 65 if has_slope else 513)
    x = np.unique(np.append(evenly_spaced, seeds.clip(low, high)))
    values = margin(x)

    spare_rounds = frozen.SPARE_ROUNDS
    while True:
        split, doubt = _unsettled(x, values, seeds, scale, slope)
        if not split.any():
            # Order statistics put kinks in a margin, so go on to read wherever doubt is greatest.
            if spare_rounds == 0 or not doubt.any():
                break
            spare_rounds -= 1
            split[np.argsort(-doubt, kind="stable")[: field.detail // frozen.SPARE_ROUNDS]] = True
            split &= doubt > 0
        cells = np.flatnonzero(split)
        middles = x[cells] + (x[cells + 1] - x[cells]) / 2
        x = np.insert(x, cells + 1, middles)
        values = np.insert(values, cells + 1, margin(middles))

    inside = values >= 0
    cells = np.flatnonzero(inside[:-1] != inside[1:])
    inner = np.where(inside[cells], cells, cells + 1)
    outer = np.where(inside[cells], cells + 1, cells)
    ends = crossings(margin, x[inner], x[outer], values[inner], values[outer], frozen.END_TOLERANCE)
    _move_inside(field, ends, members=x[inner])
    if must_match:
        ends = np.where(np.abs(ends - x[inner]) < 1e-9 * scale, x[inner], ends)
    if inside[0]:
        ends = np.append(x[0], ends)
    if inside[-1]:
        ends = np.append(ends, x[-1])
    return ends.reshape(-1, 2)


def _move_inside(field: Field, ends: Floats, members: Floats) -> None:
    """The set is closed, so each end must be a member. Move any that round-off left outside towards one."""
    for share in (1e-12, 1e-10, 1e-8, 1e-6, 1e-3):
        outside = ~field.contains(ends[:, None].copy())
        if not outside.any():
            return
        moved = ends + share * (members - ends)
        ends[outside] = np.nextafter(moved, members)[outside]
    outside = ~field.contains(ends[:, None].copy())
    ends[outside] = members[outside]


def _unsettled(x: Floats, values: Floats, seeds: Floats, scale: float, slope: float) -> tuple[Bools, Floats]:
    """The cells that must be split, and for each how easily it could still hide a boundary."""
    widths = np.diff(x) / scale
    size = np.abs(values)
    inside = values >= 0
    crossing = inside[:-1] != inside[1:]
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        # At its steepest, the margin could reach 0 from both ends within the cell.
        undecided = slope * widths > size[:-1] + size[1:]
        doubt = widths**2 / (size[:-1] + size[1:])
    dip = dips((size[:-2], size[1:-1], size[2:]), (widths[:-1], widths[1:]))
    dip &= ~crossing[:-1] & ~crossing[1:]
    beside_dip = np.append(dip, False) | np.append(False, dip)
    coarse = (widths > frozen.LINE_STEP) & (crossing | undecided)
    if math.isinf(slope):  # with no bound to go by, readings thin out with the distance from the seeds
        after = np.searchsorted(seeds, x[1:])
        from_last_seed = np.abs(x[:-1] - seeds[after - 1])
        to_next_seed = np.abs(seeds[after % len(seeds)] - x[1:])
        coarse &= crossing | (widths > np.minimum(from_last_seed, to_next_seed) / scale / 8)
    divisible = np.diff(x) > 4 * np.spacing(np.maximum(np.abs(x[:-1]), np.abs(x[1:])))
    open_cells = undecided & (widths > NARROWEST) & divisible
    return (coarse & divisible) | (beside_dip & open_cells), np.where(open_cells, doubt, 0)


def interval_shape(intervals: Floats, unbounded: str | None = None) -> Shape:
    def label(points: Floats) -> Ints:
        return np.searchsorted(intervals[:-1, 1] / 2 + intervals[1:, 0] / 2, points[:, 0])

    length = float(np.diff(intervals).sum())
    reason = unbounded if math.isinf(length) else None
    return Shape(
        log_volume=log_of(length),
        relative_error=0.0,
        components=len(intervals),
        label=label,
        intervals=intervals,
        unbounded=reason,
    )
