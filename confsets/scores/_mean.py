"""Distance to the mean."""

from dataclasses import dataclass, replace

import numpy as np

from confsets.conformal.scales import Scales, distance_scales, inverse_of
from confsets.conformal.split import distance_pilot
from confsets.core.arrays import Floats, Ints
from confsets.core.record import saved
from confsets.core.threads import map_blocks
from confsets.geometry.field import Field, box_around
from confsets.kernels import centre
from confsets.scores.adapters import Refitted, score_margin
from confsets.scores.ordered import in_order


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

    def fit(self, rows: Floats, n_pilot: int, seed: int) -> "Refitted | _MeanRanks":
        if n_pilot == 0 and rows.shape[1] > 1:
            return _refitted(rows)
        return _MeanRanks(_Ball(rows, distance_scales(rows[:n_pilot] if n_pilot else rows)), n_pilot)

    def train(self, rows: Floats, seed: int) -> "_Ball":
        return _Ball(rows, distance_scales(rows))


def _offsets(points: Floats, scales: Scales) -> Floats:
    """From the median, in deviations. Infinite where a column without spread does not match."""
    flat = scales.deviation == 0
    with np.errstate(over="ignore"):
        offsets = points - scales.median
        offsets *= inverse_of(scales.deviation)
    offsets[:, flat] = np.where(offsets[:, flat] != 0, np.inf, 0)
    return offsets


def _lengths(offsets: Floats) -> Floats:
    return np.sqrt(np.einsum("...j,...j->...", offsets, offsets))


def _refitted(rows: Floats) -> Refitted:
    # Measured from a central row, so that data far from the origin loses nothing in the mean.
    middle = np.sort(rows, axis=0)[len(rows) // 2]
    columns = np.ascontiguousarray((rows - middle).T)

    def distances(new: Floats) -> Floats:
        offsets, table = new - middle, np.zeros((len(new), len(rows) + 1))
        map_blocks(
            lambda a, b: centre.augmented_scores(offsets[a:b], columns, table[a:b]), len(new), 2 * rows.size
        )
        return np.sqrt(table)

    return Refitted(distances, rows)


class _Ball:
    """Distance to the mean of fixed rows."""

    tuning = None

    def __init__(self, rows: Floats, scales: Scales) -> None:
        self.rows, self._scales = rows, scales
        self.own_offsets = _offsets(rows, scales)
        self._mean = np.where(scales.deviation > 0, self.own_offsets.mean(axis=0), 0)
        self.own_offsets -= self._mean

    def offsets(self, points: Floats) -> Floats:
        return _offsets(points, self._scales) - self._mean

    def scores(self, points: Floats) -> Floats:
        return _lengths(self.offsets(points))

    def own_scores(self) -> Floats:
        return _lengths(self.own_offsets)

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


class _MeanRanks:
    tuning = None

    def __init__(self, ball: _Ball, n_pilot: int) -> None:
        self._ball = ball
        offsets = ball.own_offsets[n_pilot:]
        self._ordered = in_order(-_lengths(offsets), offsets)

    def _ranks(self, new: Floats, rank: int) -> tuple[Ints, Floats]:
        points = self._ball.offsets(new)
        counts, margins = np.empty((len(new), 2), np.int64), np.empty(len(new))
        rule = (len(self._ball.rows), *self._ordered, rank)
        map_blocks(lambda a, b: centre.ranks(points[a:b], *rule, counts[a:b], margins[a:b]), len(new), 300)
        return counts, margins

    def counts(self, new: Floats) -> tuple[Ints, Ints]:
        counts = self._ranks(new, 0)[0]
        return counts[:, 0], counts[:, 1] + 1

    def field(self, rank: int) -> Field:
        field = replace(
            self._ball.field(-self._ordered.own[rank - 1]), margin=lambda new: self._ranks(new, rank)[1]
        )
        if len(self._ball.rows) == 1:
            return replace(field, everything="two points are always equally far from their mean")
        return field
