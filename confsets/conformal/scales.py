"""Column scales that keep the guarantee: those of the augmented sample, or of a pilot."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import register_jitable

from confsets.conformal import order
from confsets.conformal.rank import TIE
from confsets.core.arrays import Floats
from confsets.core.jit import kernel
from confsets.core.record import saved
from confsets.core.threads import map_blocks


@saved("scales")
@dataclass(frozen=True, eq=False)
class ColumnScales:
    """For each column, with its two extremes pulled in to their neighbours."""

    deviation: Floats
    step: Floats  # the median gap between distinct values
    median: Floats


def augmented_scales(rows: Floats, new: Floats) -> ColumnScales:
    """The scales of the rows with each new point added in turn, a row for each."""
    ordered = np.sort(np.ascontiguousarray(rows.T))
    found = np.empty((len(new), 3, rows.shape[1]))
    map_blocks(lambda a, b: _fill_scales(ordered, new[a:b], found[a:b]), len(new), 20 * rows.size)
    return ColumnScales(deviation=found[:, 0], step=found[:, 1], median=found[:, 2])


@kernel()
def _fill_scales(ordered: Floats, points: Floats, found: Floats) -> None:
    """Fill `found[i, :, column]` with the standard deviation, the step and the median once point i is added.

    `ordered` is (column, row), ascending. The two extremes are pulled in to their neighbours, so that one
    distant candidate changes little. Working on the sorted column makes the result the same, to the last
    bit, whichever row is the candidate.
    """
    d, n = ordered.shape
    column = np.empty(n + 1)
    gaps = np.empty(n + 1)
    ones = np.ones(n + 1, np.int64)
    for i in range(len(points)):
        for axis in range(d):
            place = order.count_below(ordered[axis], points[i, axis], np.bool_(False))
            for at in range(n):
                column[at + (at >= place)] = ordered[axis, at]
            column[place] = points[i, axis]
            found[i, 0, axis] = found[i, 1, axis] = 0.0
            found[i, 2, axis] = column[n // 2]
            if n < 3 or column[1] == column[n - 1]:
                continue
            column[0] = column[1]
            column[n] = column[n - 1]
            span = column[n] - column[0]
            round_off = TIE * (column[n - n // 4] - column[n // 4])
            mean = squares = 0.0
            size = 0
            for at in range(n + 1):
                mean += (column[at] - column[0]) / span
            mean /= n + 1
            for at in range(n + 1):
                squares += ((column[at] - column[0]) / span - mean) ** 2
                # Values that differ by round-off alone are one recorded value.
                if at > 0 and column[at] - column[at - 1] > round_off:
                    gaps[size] = column[at] - column[at - 1]
                    size += 1
            found[i, 0, axis] = span * np.sqrt(squares / n)
            lower = order.select(gaps, ones, size, (size + 1) // 2)
            found[i, 1, axis] = (lower + order.select(gaps, ones, size, size // 2 + 1)) / 2


def sample_scales(rows: Floats) -> ColumnScales:
    found = augmented_scales(rows[:-1], rows[-1:])
    return ColumnScales(deviation=found.deviation[0], step=found.step[0], median=found.median[0])


def rounding_steps(rows: Floats) -> Floats:
    """Each standardised column's recording step, times the share of rows that repeat a value."""
    return np.array([max(_step(column), _heaped_step(column)) for column in np.sort(rows, axis=0).T])


def _step(ordered: Floats) -> float:
    gaps = np.diff(ordered)
    kept = np.sort(gaps[gaps > TIE])  # values that differ by round-off alone are one recorded value
    return kept[(len(kept) - 1) // 2] * (1 - len(kept) / len(gaps)) if len(kept) else 0.0


def _heaped_step(ordered: Floats) -> float:
    """The step of a column that is mostly heaped, as on whole numbers, with a few finer values between.

    A heap holds over 3% of the rows. Fewer than four may be mere atoms, such as a zero and a ceiling.
    """
    value = np.append(0, np.cumsum(np.diff(ordered) > TIE))
    heaped = np.bincount(value)[value] > max(0.03 * len(ordered), 2)
    return _step(ordered[heaped]) if heaped.mean() > 0.5 and len(np.unique(value[heaped])) >= 4 else 0.0


def inverse_of(scale: Floats) -> Floats:
    """One over each scale; so large for a scale of 0 that the column must match exactly."""
    return 1 / np.maximum(scale, 1e-307)


def distance_scales(rows: Floats) -> ColumnScales:
    """On the line any unit gives the same ranks, so there is no need for a column to match exactly."""
    if rows.shape[1] > 1:
        return sample_scales(rows)
    probes = np.sort(rows[:: 1 + len(rows) // 1000], axis=0)
    unit = 2.0 ** np.floor(np.log2(np.ptp(rows) or np.abs(rows).max() or 1.0))
    return ColumnScales(deviation=np.array([unit]), step=np.zeros(1), median=probes[len(probes) // 2])


# Standardised values are held within this, so that their squares stay finite.
_FURTHEST = 1e100


@saved("standard")
@dataclass(frozen=True, eq=False)
class Standard:
    """Coordinates free of the columns' units and origin."""

    origin: Floats
    unit: Floats  # 0 for a constant column

    @classmethod
    def of(cls, rows: Floats) -> "Standard":
        """Each column's median, and its standard deviation with the two extremes pulled in if any is left."""
        scales = sample_scales(rows)
        deviation = scales.deviation
        median = scales.median
        low, lower, upper, high = np.sort(rows, axis=0)[[0, len(rows) // 4, -1 - len(rows) // 4, -1]]
        unit = np.where(deviation > 0, deviation, (high - low) / np.sqrt(len(rows)))
        # Two wild values would otherwise silence their column.
        is_inflated = (upper > lower) & (unit / 10 > upper - lower)
        return cls(origin=median, unit=np.where(is_inflated, upper - lower, unit))

    def varied(self, points: Floats) -> Floats:
        """The columns that are not constant, standardised."""
        kept = self.unit > 0
        placed = np.ascontiguousarray(points.T.compress(kept, axis=0))  # arithmetic then runs along rows
        with np.errstate(over="ignore"):
            placed -= self.origin[kept, None]
            placed /= self.unit[kept, None]
        return placed.clip(-_FURTHEST, _FURTHEST, out=placed).T

    def mismatches(self, points: Floats) -> Floats:
        """For the constant columns: -1 below their value, 0 at it and 1 above."""
        flat = self.unit == 0
        return (points[:, flat] > self.origin[flat]).astype(float) - (points[:, flat] < self.origin[flat])


# Robust summaries of columns


def spread_of(values: Floats) -> Floats:
    """For each column, a normal sample's standard deviation, read robustly; 0 only if it is constant.

    A normal law's quartiles are 1.35 deviations apart, and its deviation is 1.25 mean absolute ones.
    """
    ordered = np.sort(values, axis=0)
    n = len(ordered)
    quartiles = (ordered[-1 - n // 4] - ordered[n // 4]) / 1.35
    return np.where(quartiles > 0, quartiles, (np.abs(ordered - ordered[n // 2]) / n).sum(axis=0) * 1.25)


def orientation(values: Floats) -> Floats:
    """For each column of shuffled rows, 1 or -1; the other one if the column is negated.

    It is the sign of the first step away from the first row. An arbitrary choice that is made on
    `values * orientation(values)` does not depend on which way an axis runs.
    """
    first_other = np.take_along_axis(values, (values != values[0]).argmax(axis=0)[None], axis=0)[0]
    return np.where(first_other < values[0], -1.0, 1.0)


def middle_of(values: Floats) -> Floats:
    """Each column's median, which cannot overflow."""
    ordered = np.sort(values, axis=0)
    return ordered[len(values) // 2] / 2 + ordered[(len(values) - 1) // 2] / 2


@register_jitable
def cut_between(first: Any, second: Any) -> Any:
    """Off centre, so that it is no value of a recording grid, whose side round-off would then decide."""
    return 0.5003 * first + 0.4997 * second
