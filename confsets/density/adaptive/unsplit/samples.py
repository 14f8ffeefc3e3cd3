"""Augmented samples, many at a time, each sorted by value and standardised by its own rows.

The last axis of every array here runs over the samples. A sample is the same array, to the last bit,
whichever of its rows was the candidate. So whatever is computed from it is a symmetric function of its rows.
"""

from dataclasses import dataclass

import numpy as np

from confsets.conformal.rank import TIE
from confsets.core.arrays import Floats, Ints
from confsets.density.adaptive.unsplit import frozen


def insert_candidates(rows: Floats, candidates: Floats) -> tuple[Floats, Ints]:
    """The sorted `rows` with each candidate in its place, as (row, column, sample); and those places."""
    cells = rows[:, :, None]
    first_difference = (cells != candidates.T).argmax(axis=1, keepdims=True)
    comes_before = np.take_along_axis(cells < candidates.T, first_difference, axis=1)
    places = comes_before.sum(axis=(0, 1))
    positions = np.arange(len(rows) + 1)[:, None, None]
    padded = np.concatenate([cells[:1], cells, cells[-1:]])
    values = np.where(positions < places, padded[1:], padded[:-1])
    values[places, :, np.arange(len(candidates))] = candidates
    return values, places


@dataclass(frozen=True, eq=False)
class Samples:
    values: Floats  # (row, column, sample), standardised; 0 throughout a constant column
    weights: Floats  # (row, sample): 1 for an ordinary row, falling to 0 for one with a wild cell
    mismatches: Floats  # (row, column, sample): 1 where this row alone differs from all the others
    # The rest are (column, sample). The origin and the unit are in the data's units.
    origin: Floats
    unit: Floats  # 0 for a column that is constant, but for one row at most
    step: Floats  # the recording step, or 0
    lowest: Floats  # the second lowest value that is not wild, so that no one row sets it
    highest: Floats
    low_gap: Floats  # from `lowest` to the value a few rows further in
    high_gap: Floats

    @classmethod
    def of(cls, cells: Floats) -> "Samples":
        """From (row, column, sample) values in the data's units."""
        n = len(cells)
        halves = cells / 2  # so that no difference overflows
        ordered = np.sort(halves, axis=0)
        median = ordered[n // 2] / 2 + ordered[(n - 1) // 2] / 2
        deviations = halves - median
        ordered -= median
        unit = _unit(ordered)
        is_constant = unit == 0
        divisor = np.where(is_constant, np.inf, unit)
        with np.errstate(over="ignore"):
            values = (deviations / divisor).clip(-frozen.FURTHEST, frozen.FURTHEST)
            ordered = (ordered / divisor).clip(-frozen.FURTHEST, frozen.FURTHEST)
        low, high = _inner_ends(ordered)
        inner_range = np.where(high > low, high - low, np.inf)
        ranges_beyond = (np.maximum(low - values, values - high) / inner_range).max(axis=1)
        wild_below = _wildness((low - ordered) / inner_range).sum(axis=0)
        wild_above = _wildness((ordered - high) / inner_range).sum(axis=0)
        lowest, low_gap = _end(ordered, wild_below)
        highest, high_gap = _end(ordered[::-1], wild_above)
        return cls(
            values=values,
            weights=np.square(1 - _wildness(ranges_beyond)),
            mismatches=((deviations != 0) & is_constant).astype(float),
            origin=2 * median,
            unit=2 * unit,
            step=_recording_step(ordered),
            lowest=lowest,
            highest=highest,
            low_gap=low_gap,
            high_gap=high_gap,
        )

    def standardise(self, points: Floats) -> Floats:
        """Other (row, column, sample) values, from the data's units."""
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            values = np.where(self.unit > 0, (points - self.origin) / self.unit, 0.0)
        return values.clip(-frozen.FURTHEST, frozen.FURTHEST)


def _inner_ends(ordered: Floats) -> tuple[Floats, Floats]:
    trimmed = max(int(frozen.TRIMMED_SHARE * len(ordered)), 1)
    return ordered[trimmed], ordered[-1 - trimmed]


def _wildness(ranges_beyond: Floats) -> Floats:
    """From 0 for an ordinary cell to 1 for one that is wholly wild."""
    return ((ranges_beyond - frozen.WILD_FROM) / (frozen.WILD_AT - frozen.WILD_FROM)).clip(0, 1)


def _end(ordered: Floats, wild: Floats) -> tuple[Floats, Floats]:
    """The second value after the wild ones, and its distance from one that is a few rows further in.

    A partly wild cell counts in part, so that neither jumps as a candidate moves outwards.
    """
    places = np.array([wild + 1, wild + 1 + frozen.END_ROWS]).clip(max=len(ordered) - 2)
    before = places.astype(int)
    outer = np.take_along_axis(ordered, before, axis=0)
    inner = np.take_along_axis(ordered, before + 1, axis=0)
    end, further_in = outer + (places - before) * (inner - outer)
    return end, np.abs(further_in - end)


def _unit(deviations: Floats) -> Floats:
    """The mean size of ascending deviations, none counting for more than the second largest or a wild one."""
    second_largest = np.maximum.reduce(
        [-deviations[1], deviations[-2], np.minimum(-deviations[0], deviations[-1])]
    )
    low, high = _inner_ends(deviations)
    with np.errstate(over="ignore"):
        reach = np.where(high > low, frozen.WILD_FROM * (high - low), np.inf)
    sizes = np.minimum(np.abs(deviations), np.minimum(second_largest, reach))
    return (sizes / len(sizes)).sum(axis=0)


def _recording_step(ordered: Floats) -> Floats:
    """The median span of three successive values that are not all equal, times the share that are.

    Spans are used, and not gaps, since one row hardly changes them: a candidate that equals a lone value
    makes no span 0, and one between two heaps leaves the span from heap to heap. One span of 0 is not
    counted, nor is the largest span, since the candidate could have made either.
    """
    spans = np.sort(ordered[2:] - ordered[:-2], axis=0)
    if len(spans) < 2:
        return np.zeros(ordered.shape[1:])
    repeats = (spans <= TIE).sum(axis=0, keepdims=True)
    middle = np.minimum((repeats + len(spans)) // 2, len(spans) - 2)
    return (np.take_along_axis(spans, middle, axis=0) * (repeats - 1).clip(0))[0] / len(spans)
