"""Column scales that keep the guarantee: those of the augmented sample, or of a pilot."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import register_jitable

from confsets.conformal import order
from confsets.conformal.rank import TIE
from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.jit import kernel
from confsets.core.record import saved
from confsets.core.threads import map_blocks


@saved("scales")
@dataclass(frozen=True, eq=False)
class Scales:
    """For each column, with its two extremes pulled in to their neighbours."""

    deviation: Floats
    step: Floats
    median: Floats


def augmented_scales(rows: Floats, new: Floats) -> Scales:
    """The scales of the rows with each new point added in turn, a row for each."""
    ordered = np.sort(np.ascontiguousarray(rows.T))
    found = np.empty((len(new), 3, rows.shape[1]))
    map_blocks(lambda a, b: _fill_scales(ordered, new[a:b], found[a:b]), len(new), 20 * rows.size)
    return Scales(*found.transpose(1, 0, 2))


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
            column[0], column[n] = column[1], column[n - 1]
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


def sample_scales(rows: Floats) -> Scales:
    found = augmented_scales(rows[:-1], rows[-1:])
    return Scales(found.deviation[0], found.step[0], found.median[0])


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


def distance_scales(rows: Floats) -> Scales:
    """On the line any unit gives the same ranks, so there is no need for a column to match exactly."""
    if rows.shape[1] > 1:
        return sample_scales(rows)
    probes = np.sort(rows[:: 1 + len(rows) // 1000], axis=0)
    unit = 2.0 ** np.floor(np.log2(np.ptp(rows) or np.abs(rows).max() or 1.0))
    return Scales(np.array([unit]), np.zeros(1), probes[len(probes) // 2])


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
        return cls(median, np.where((upper > lower) & (unit / 10 > upper - lower), upper - lower, unit))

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


# Labelled rows

# Sums of squares of values within this limit stay finite.
LIMIT = 1e150
# Nine tenths of a normal column lie within 1.645 standard deviations, so this is ten of them.
_WILD = 10 / 1.645


def units_of(reference: Floats, resistant: bool | Bools = False) -> Floats:
    """(4, columns): each column's mean and standard deviation, as `in_units` needs them.

    In the columns that are `resistant`, both leave out wild cells: those over six times further from the
    median than nine tenths of the cells that differ from it. The unit is also at least half of such a
    cell's typical distance. So a 0/1 column has the unit 1/2 however rare its ones, as if it were balanced,
    and a column with neither wild cells nor a dominant value has its plain standard deviation.
    """
    return _units(np.ascontiguousarray(reference), np.full(reference.shape[1], resistant))


def in_units(rows: Floats, units: Floats) -> Floats:
    out = np.empty(rows.shape)
    _convert(rows, units, out)
    return out


def standardised(rows: Floats, reference: Floats, resistant: bool = False) -> Floats:
    """`rows` in the reference's standard units. A column that is constant there becomes 0."""
    return in_units(rows, units_of(reference, resistant))


@kernel()
def augmented_samples(X: Floats, history: Ints, new: Floats) -> Floats:
    """Sample s is the first `history[s]` rows of X and then `new[s]`, in resistant units. Sizes ascend."""
    samples = np.zeros((len(new), history[-1] + 1, X.shape[1]))
    resistant = np.ones(X.shape[1], np.bool_)
    for s in range(len(new)):
        rows = samples[s, : history[s] + 1]
        for i in range(len(rows)):
            source = X[i] if i < history[s] else new[s]
            for f in range(X.shape[1]):
                rows[i, f] = source[f]
        _convert(rows, _units(rows, resistant), rows)
    return samples


@kernel()
def _units(reference: Floats, resistant: Bools) -> Floats:
    n, d = reference.shape
    units = np.zeros((4, d))
    column = np.empty(n)
    gaps = np.empty(n)
    ones = np.ones(n, np.int64)
    for f in range(d):
        # Halved and then mapped to [0, 1], so that no difference or square overflows or underflows.
        for i in range(n):
            column[i] = reference[i, f] / 2
        size, least = _drop_wild(column, gaps, ones) if resistant[f] and n else (n, 0.0)
        low = np.inf
        high = -np.inf
        centre = 0.0
        squares = 0.0
        for i in range(size):
            low = min(low, column[i])
            high = max(high, column[i])
        width = high - low if high > low else np.inf
        for i in range(size):
            centre += (column[i] - low) / width
        centre /= size
        for i in range(size):
            squares += ((column[i] - low) / width - centre) ** 2
        units[0, f] = low
        units[1, f] = width
        units[2, f] = centre
        units[3, f] = max(np.sqrt(squares / size), least / width) if squares > 0 else 1.0
    return units


@kernel()
def _drop_wild(column: Floats, gaps: Floats, ones: Ints) -> tuple[int, float]:
    """Move the cells that are not wild to the front. Returns how many they are, and the least unit."""
    n = len(column)
    differing = 0
    size = 0
    median = (order.select(column, ones, n, (n + 1) // 2) + order.select(column, ones, n, n // 2 + 1)) / 2
    for value in column:
        gaps[differing] = abs(value - median)
        differing += value != median
    if differing == 0:
        return n, 0.0
    fence = _WILD * order.select(gaps, ones, differing, 1 + 9 * (differing - 1) // 10)
    for value in column:
        column[size] = value
        size += abs(value - median) <= fence
    return size, order.select(gaps, ones, differing, (differing + 1) // 2) / 2


@kernel()
def _convert(rows: Floats, units: Floats, out: Floats) -> None:
    low = units[0]
    width = units[1]
    centre = units[2]
    spread = units[3]
    for i in range(len(rows)):
        for f in range(len(low)):
            value = ((rows[i, f] / 2 - low[f]) / width[f] - centre[f]) / spread[f]
            out[i, f] = LIMIT if value > LIMIT else -LIMIT if value < -LIMIT else value


# Regression


def spread_of(values: Floats) -> Floats:
    """For each column, a normal sample's standard deviation, read robustly; 0 only if it is constant.

    A normal law's quartiles are 1.35 deviations apart, and its deviation is 1.25 mean absolute ones.
    """
    ordered = np.sort(values, axis=0)
    n = len(ordered)
    quartiles = (ordered[-1 - n // 4] - ordered[n // 4]) / 1.35
    return np.where(quartiles > 0, quartiles, (np.abs(ordered - ordered[n // 2]) / n).sum(axis=0) * 1.25)


def leaning(values: Floats) -> Floats:
    """For each column of shuffled rows, 1 or -1; the other one if the column is negated.

    An arbitrary choice that is made on `values * leaning(values)` does not depend on which way an axis runs.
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
