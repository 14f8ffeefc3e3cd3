"""Distance to the mean."""

from dataclasses import dataclass, replace

import numpy as np

from confsets.conformal import order
from confsets.conformal.order import in_order
from confsets.conformal.scales import ColumnScales, distance_scales, inverse_of
from confsets.conformal.split import distance_pilot
from confsets.core.arrays import Floats, Ints
from confsets.core.jit import kernel
from confsets.core.record import saved
from confsets.core.threads import map_blocks
from confsets.geometry.field import Field, box_around
from confsets.geometry.opaque import Refitted, score_margin


@saved("mean")
@dataclass(frozen=True)
class mean:
    """Distance to the augmented sample's mean, with each column in units of its own spread.

    Up to 300 rows that is the augmented sample's mean absolute deviation. Above, it is a small pilot's
    standard deviation, with the two extremes pulled in to their neighbours.

    Examples
    --------
    >>> import confsets as cs
    >>> cs.conformal_pvalues([1, 2, 3, 4], [2.5, 10], score="mean").p_value.tolist()
    [1.0, 0.2]
    """

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        return distance_pilot(n, d, spare)

    def fit(self, pilot: Floats, n: int, seed: int) -> "MeanFit":
        return MeanFit(distance_scales(pilot) if len(pilot) else None)


@saved("mean_fit")
@dataclass(frozen=True, eq=False)
class MeanFit:
    """The columns' scales. The mean itself is taken from the rows."""

    scales: ColumnScales | None  # None if each augmented sample gives its own

    def scorer(self, rows: Floats) -> "_DistanceToMean":
        return _DistanceToMean(rows, self.scales or distance_scales(rows))

    def ranker(self, rows: Floats, n_pilot: int) -> "Refitted | _MeanRanker":
        if self.scales is None and rows.shape[1] > 1:
            return _refitted(rows)
        return _MeanRanker(self.scorer(rows), n_pilot)


def _offsets(points: Floats, scales: ColumnScales) -> Floats:
    """From the median, in deviations. Infinite where a column without spread does not match."""
    flat = scales.deviation == 0
    with np.errstate(over="ignore"):
        offsets = points - scales.median
        offsets *= inverse_of(scales.deviation)
    offsets[:, flat] = np.where(offsets[:, flat] != 0, np.inf, 0)
    return offsets


def _lengths(offsets: Floats) -> Floats:
    return np.sqrt(np.einsum("...j,...j->...", offsets, offsets))


def _distance_text(n: int) -> str:
    return f"the distance to the mean of {n:,} rows"


def _refitted(rows: Floats) -> Refitted:
    """Ranks for which each augmented sample is scored afresh, in its own mean absolute deviations."""
    # Measured from a central row, so that data far from the origin loses nothing in the mean.
    middle = np.sort(rows, axis=0)[len(rows) // 2]
    columns = np.ascontiguousarray((rows - middle).T)

    def distances(new: Floats) -> Floats:
        offsets = new - middle
        table = np.zeros((len(new), len(rows) + 1))
        map_blocks(lambda a, b: _augmented_scores(offsets[a:b], columns, table[a:b]), len(new), 2 * rows.size)
        return np.sqrt(table)

    return Refitted(distances, rows, description=f"{_distance_text(len(rows))}, rescaled for each candidate")


class _DistanceToMean:
    """Distance to the mean of fixed rows."""

    def __init__(self, rows: Floats, scales: ColumnScales) -> None:
        self.rows = rows
        self._scales = scales
        self.row_offsets = _offsets(rows, scales)
        self._mean = np.where(scales.deviation > 0, self.row_offsets.mean(axis=0), 0)
        self.row_offsets -= self._mean

    @property
    def description(self) -> str:
        return _distance_text(len(self.rows))

    def offsets(self, points: Floats) -> Floats:
        return _offsets(points, self._scales) - self._mean

    def scores(self, points: Floats) -> Floats:
        return _lengths(self.offsets(points))

    def own_scores(self) -> Floats:
        return _lengths(self.row_offsets)

    def field(self, threshold: float) -> Field:
        deviation = self._scales.deviation
        middle = (self._scales.median + self._mean * deviation)[None]
        field = Field(lambda points: score_margin(threshold, self.scores(points)), self.rows, deviation)
        if not 0 < threshold < np.inf:
            return field
        radius = deviation * threshold
        seeds = np.vstack([middle, self.rows[:: 1 + len(self.rows) // 200]])
        return replace(
            field, seeds=seeds, scale=radius / 2, slope=threshold, box=box_around(middle, 4 * radius)
        )


class _MeanRanker:
    """Full conformal ranks at fixed scales: each candidate moves the mean."""

    def __init__(self, distance: _DistanceToMean, n_pilot: int) -> None:
        self._distance = distance
        offsets = distance.row_offsets[n_pilot:]
        self._ordered = in_order(-_lengths(offsets), offsets)

    @property
    def description(self) -> str:
        return f"{self._distance.description}, which each candidate joins"

    def _counts_and_margins(self, new: Floats, rank: int) -> tuple[Ints, Floats]:
        points = self._distance.offsets(new)
        counts = np.empty((len(new), 2), np.int64)
        margins = np.empty(len(new))
        rule = (len(self._distance.rows), *self._ordered, rank)
        map_blocks(lambda a, b: _fill_ranks(points[a:b], *rule, counts[a:b], margins[a:b]), len(new), 300)
        return counts, margins

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        counts = self._counts_and_margins(new, 0)[0]
        return counts[:, 0], counts[:, 1] + 1

    def field(self, rank: int) -> Field:
        conformities, _, _ = self._ordered
        ball = self._distance.field(-conformities[rank - 1])
        field = replace(ball, margin=lambda new: self._counts_and_margins(new, rank)[1])
        if len(self._distance.rows) == 1:
            return replace(field, everything="two points are always equally far from their mean")
        return field


@kernel()
def _fill_ranks(
    points: Floats,
    n: int,
    conformities: Floats,
    rows: Floats,
    run_end: Ints,
    rank: int,
    counts: Ints,
    margins: Floats,
) -> None:
    """At fixed column scales, fill (stranger, tied) if `rank` is 0, and otherwise the margins.

    Rows are standardised offsets from the data's mean, in order of `conformities`, which are minus their
    lengths. A candidate moves the mean by 1 / (n + 1) of its offset, and no row's distance by more than that.
    """
    values = np.empty(len(conformities) if rank else 0)
    copies = np.empty(len(conformities) if rank else 0, np.int64)
    for i in range(len(points)):
        length = 0.0
        for column in range(points.shape[1]):
            length += points[i, column] ** 2
        shift = np.sqrt(length) / (n + 1)
        candidate = -n * shift
        pivot = conformities[rank - 1] if rank else candidate
        counts[i, 0], counts[i, 1] = order.tally(conformities, candidate, 0.0)
        margins[i] = candidate + order.slack(candidate, 0.0) - pivot if pivot > -np.inf else 1.0
        if shift == np.inf or pivot == -np.inf or (rank > 0 and abs(margins[i]) > 1 + 4 * shift):
            continue
        # Only the rows within two shifts of the pivot need their distances taken again.
        at = first = order.tally(conformities, pivot - 2 * shift, 0.0)[0]
        end = sum(order.tally(conformities, pivot + 2 * shift, 0.0))
        counts[i, 0] = first
        counts[i, 1] = 0
        size = 0
        while at < end:
            square = 0.0
            for column in range(points.shape[1]):
                square += (rows[at, column] - points[i, column] / (n + 1)) ** 2
            if rank:
                values[size] = -np.sqrt(square)
                copies[size] = run_end[at] - at
                size += 1
            else:
                stranger, tied = order.standing(-np.sqrt(square), candidate, 0.0)
                counts[i, 0] += stranger * (run_end[at] - at)
                counts[i, 1] += tied * (run_end[at] - at)
            at = run_end[at]
        if rank:
            margins[i] = (
                candidate + order.slack(candidate, 0.0) - order.select(values, copies, size, rank - first)
            )


@kernel()
def _augmented_scores(points: Floats, columns: Floats, scores: Floats) -> None:
    """Add to `scores` the squared distances to each augmented sample's mean, in mean absolute deviations."""
    d, n = columns.shape
    for column in range(d):
        values = columns[column]
        rows_part_of_mean = 0.0
        for row in range(n):
            rows_part_of_mean += values[row] / (n + 1)
        for i in range(len(points)):
            centre = rows_part_of_mean + points[i, column] / (n + 1)
            deviation = abs(points[i, column] - centre) / (n + 1)
            for row in range(n):
                deviation += abs(values[row] - centre) * (1 / (n + 1))
            inverse = 1 / max(deviation, 1e-307)
            scores[i, n] += ((points[i, column] - centre) * inverse) ** 2
            for row in range(n):
                scores[i, row] += ((values[row] - centre) * inverse) ** 2
