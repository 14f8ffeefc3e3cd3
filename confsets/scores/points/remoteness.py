"""Remoteness, the default score for anomalies: how far a row is from its nearest neighbours, in two views.

The plain view only standardises the columns. The warped view also removes their skew and their correlation,
so it sees a broken relation, or a gross value in one column beside the long tails of others. Each view's log
distance is put on a scale from 0 at a typical row to 1 at an extreme one, and the score is a soft maximum.

The constants were chosen on the ADBench tables of `validation/anomalies.py`. No saved result reads them.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from confsets.conformal.scales import rounding_steps
from confsets.conformal.split import half_pilot
from confsets.conformal.units import in_units, units_of
from confsets.core.arrays import Bools, Floats, Ints
from confsets.density.adaptive.warps import Warp, choose_warp
from confsets.density.adaptive.wild import wild_cells
from confsets.scores.points.neighbours import Neighbours

# Five found a little less, and eight less again.
_NEIGHBOURS = 3
# Distances are to at most this many rows, so that time is linear in the rest.
MOST_REFERENCE_ROWS = 4000
# The quantiles of the reference rows' log distances that are 0 and 1 on the common scale. With 0.9 in place
# of 0.995, ordinary rows in the plain view's long tail took the top ranks, and a quarter of the power.
_TYPICAL = 0.5
_EXTREME = 0.995
# Those two log distances are taken to be at least this far apart, since on discrete rows they may be equal.
_LEAST_SPREAD = 0.25
# The soft maximum of z is log(sum of exp(this * z)) / this. Results were flat in it from 2 to 6.
_SHARPNESS = 6.0
# The share of a usual distance that is added to each one, so that a repeated row has a finite logarithm.
# Where all rows repeat, the usual distance is taken to be well above round-off.
_FLOOR = 0.1
_LEAST_USUAL = 1e-3
# In standard deviations: how far off a row is in a column that was constant, if it has any other value.
# That is the step of a 0/1 column, which such a column often is.
_MISMATCH = 2.0


@dataclass(frozen=True)
class Remoteness:
    """The score that `score="remoteness"` names. It ranks rows, and makes no sets."""

    def pilot_size(self, n: int, d: int, spare: int) -> int:
        return min(half_pilot(n, spare), MOST_REFERENCE_ROWS)

    def fit(self, pilot: Floats, n: int, seed: int) -> "RemotenessFit":
        chosen = np.random.default_rng(seed).permutation(len(pilot))[:MOST_REFERENCE_ROWS]
        reference = pilot[chosen]
        is_ordinary = ~wild_cells(reference).any(axis=1)
        coordinates = Coordinates.of(reference[is_ordinary])
        views = tuple(ReferenceView.of(placed, is_ordinary) for placed in coordinates.both(reference))
        return RemotenessFit(pilot=pilot, chosen=chosen, coordinates=coordinates, views=views)


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The maps from a row to its place in the two views."""

    units: Floats  # as from `units_of`
    is_constant: Bools
    first_row: Floats
    warp: Warp
    warped_units: Floats
    whitener: Floats

    @classmethod
    def of(cls, rows: Floats) -> "Coordinates":
        units = units_of(rows, resistant=True)
        standard = in_units(rows, units)
        is_constant = (standard == standard[0]).all(axis=0)
        varied = standard[:, ~is_constant]

        warp = _gentle_warp(varied)
        warped = _warped(varied, warp)
        warped_units = units_of(warped, resistant=True)
        scaled = in_units(warped, warped_units)
        variances, axes = np.linalg.eigh(scaled.T @ scaled / len(rows))
        # The smallest eigenvalues are the less to be trusted the more columns there are for each row.
        ridge = (varied.shape[1] / len(rows)) ** 2
        return cls(
            units=units,
            is_constant=is_constant,
            first_row=rows[0],
            warp=warp,
            warped_units=warped_units,
            whitener=axes / np.sqrt(variances.clip(0) + ridge),
        )

    def both(self, points: Floats) -> tuple[Floats, Floats]:
        """The points in the plain view, and in the warped one."""
        standard = in_units(np.ascontiguousarray(points), self.units)[:, ~self.is_constant]
        whitened = in_units(_warped(standard, self.warp), self.warped_units) @ self.whitener
        mismatches = _MISMATCH * (points[:, self.is_constant] != self.first_row[self.is_constant])
        return np.hstack([standard, mismatches]), np.hstack([whitened, mismatches])


def _gentle_warp(rows: Floats) -> Warp:
    """The likeliest warp that bends on no finer a scale than a column's recording step or its shorter tail.

    A logarithm that started just beyond the lowest row would send the next ordinary row below it far away.
    """
    n, d = rows.shape
    if d == 0:
        return Warp.linear(0)
    ordered = np.sort(rows, axis=0)
    tail = math.isqrt(n) - 1
    shorter_tails = np.minimum(ordered[tail] - ordered[0], ordered[-1] - ordered[-1 - tail])
    finest = np.maximum(rounding_steps(rows), shorter_tails)
    return choose_warp(rows.T.copy(), finest[:, None]) or Warp.linear(d)


def _warped(rows: Floats, warp: Warp) -> Floats:
    return np.ascontiguousarray(warp.forward(rows.T).T)


@dataclass(frozen=True, eq=False)
class ReferenceView:
    """The reference rows in one system of coordinates, and the scale of the distances between them."""

    neighbours: Neighbours
    floor: float
    # The log distance of a typical reference row, and how much larger that of an extreme one is.
    typical: float
    spread: float
    # On the common scale, for each reference row with itself left out.
    own_sizes: Floats

    @classmethod
    def of(cls, reference: Floats, is_ordinary: Bools) -> "ReferenceView":
        count = min(_NEIGHBOURS, max(len(reference) - 1, 1))
        # A row with a wild cell counts as a full set of neighbours: a code such as -9999 that the data holds
        # is no anomaly, and the ranked rows that hold it would otherwise outrank every true one.
        rows = np.vstack([reference, reference[~is_ordinary].repeat(count - 1, axis=0)])
        neighbours = Neighbours(np.ascontiguousarray(rows), np.ones(rows.shape[1]), count)
        own_distances = neighbours.own_scores()[: len(reference)] / count

        floor = _FLOOR * max(own_distances[is_ordinary].mean(), _LEAST_USUAL)
        logs = _log_distances(own_distances, reference, floor)
        typical, extreme = np.quantile(logs[is_ordinary], [_TYPICAL, _EXTREME])
        spread = max(extreme - typical, _LEAST_SPREAD)
        own_sizes = (logs - typical) / spread
        return cls(neighbours=neighbours, floor=floor, typical=typical, spread=spread, own_sizes=own_sizes)

    def sizes(self, points: Floats) -> Floats:
        """Each point's log mean distance to its neighbours, on the common scale."""
        distances = self.neighbours.scores(np.ascontiguousarray(points)) / self.neighbours.k
        return (_log_distances(distances, points, self.floor) - self.typical) / self.spread


def _log_distances(distances: Floats, points: Floats, floor: float) -> Floats:
    """The floor grows a little away from the centre, which orders the rows that have many copies."""
    from_centre = np.sqrt(np.square(points).mean(axis=1))
    return np.log(distances + floor * (1 + np.arctan(from_centre)))


@dataclass(frozen=True, eq=False)
class RemotenessFit:
    """Remoteness as one fixed function."""

    pilot: Floats
    chosen: Ints  # the reference rows' positions in the pilot
    coordinates: Coordinates
    views: tuple[ReferenceView, ...]

    def ranker(self, rows: Floats, n_pilot: int) -> None:
        return None

    def scorer(self, rows: Floats) -> "RemotenessFit":
        return self

    def scores(self, points: Floats) -> Floats:
        placed = self.coordinates.both(points)
        return self._combined([view.sizes(rows) for view, rows in zip(self.views, placed, strict=True)])

    def own_scores(self) -> Floats:
        scores = self.scores(self.pilot)
        scores[self.chosen] = self._combined([view.own_sizes for view in self.views])
        return scores

    def _combined(self, sizes: list[Floats]) -> Floats:
        """The soft maximum, on the scale of minus a log density, so that a category's can be added to it.

        For normal rows that is half a chi-squared variable, whose quantiles the sizes 0 and 1 are mapped to.
        """
        largest = np.logaddexp.reduce(_SHARPNESS * np.array(sizes)) / _SHARPNESS
        typical, extreme = chdtri(self.pilot.shape[1], [1 - _TYPICAL, 1 - _EXTREME]) / 2
        return typical * np.exp((largest * np.log(extreme / typical)).clip(max=700))
