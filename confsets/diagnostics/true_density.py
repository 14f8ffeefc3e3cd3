"""A known density's level sets: the height at which to cut it, and where geometry should look for the set.

The set {f >= t} with mass 1 - alpha has the least volume of any with that mass (Hyndman, 1996).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.record import saved
from confsets.diagnostics.law import TrueLaw
from confsets.geometry.field import Field, within
from confsets.geometry.measure import measure

# Where the density is flat, many sets are equally small. This slight tilt picks the most central one.
_TILT = 1e-7
# On the line: the mass that may lie beyond the search, near the precision of a cdf; and the mass that the
# trapezoid rule may miss between two knots, a fifth of the error allowed in the set's mass.
_TAIL = 1e-13
_UNSEEN = 2e-6
_MASS_ERROR = 1e-5
# Draws are made in blocks of this size: a million in the plane, and two million above.
_BLOCK = 2**15
# With fewer draws than this on one side of the cut, the mass there is not known to within a tenth.
_FEWEST_DRAWS = 100


class TrueDensity:
    """A law's log density, in the form that `geometry` measures."""

    def __init__(self, law: TrueLaw) -> None:
        self.law = law
        self.centre = law.median
        self.spread = np.median(np.abs(law.sample - self.centre), axis=0)
        self.spread = np.where(self.spread > 0, self.spread, np.ptp(law.sample, axis=0))

    def heights(self, points: Floats, log_density: Floats | None = None) -> Floats:
        """The log density, with its ties broken."""
        with np.errstate(over="ignore"):
            offsets = (points - self.centre) / self.spread
            distance = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        logs = self.law.log_density(points) if log_density is None else log_density
        return np.where(within(points, self.bounds), logs - _TILT * np.log1p(distance), -np.inf)

    def field(self, threshold: float) -> Field:
        """The set where the height is at least `threshold`."""

        def margin(points: Floats) -> Floats:
            return (self.heights(points) - threshold).clip(-30, 30)

        if self.law.d == 1:
            return Field(margin, self.knots[:, None], self.spread / 4, box=self.bounds)
        members = self.law.sample[self._sample_heights >= min(threshold, self._sample_heights.max())]
        scale = np.linalg.norm(self._cluster_shape, axis=1)
        seeds = members[_spread_out((members - self.centre) @ np.linalg.inv(self._cluster_shape).T)]
        return Field(margin, seeds, scale, shear=self._cluster_shape / scale[:, None], detail=2000)

    @cached_property
    def bounds(self) -> Floats:
        """The support; on the line, cut to where the mass runs out."""
        if self.law.d > 1:
            return self.law.support
        ends = []
        for side, start, limit in zip(
            (-1, 1), np.sort(self.law.sample[:, 0])[[0, -1]], self.law.support[:, 0], strict=True
        ):
            end = limit
            step = side * self.spread[0] / 64
            for _ in range(200 * np.isinf(limit).item()):
                end = start + step
                step = 2 * step
                if not side * (self.law.cdf(np.array([end]))[0] - 0.5) < 0.5 - _TAIL:
                    break
            ends.append([end])
        return np.array(ends)

    @cached_property
    def knots(self) -> Floats:
        """Points on the line, refined until the trapezoid rule agrees with the cdf: no mode is missed."""
        x = np.sort(self.law.sample[:, 0])
        x = np.unique(np.append(x[:: len(x) // 400], self.bounds))
        below = self.law.cdf(x)
        density = self._density(x)
        for _ in range(200):
            mass = np.diff(below)
            middles = x[:-1] + np.diff(x) / 2
            with np.errstate(over="ignore"):
                discrepancy = np.abs(mass - np.diff(x) * (density[:-1] + density[1:]) / 2)
            cells = np.flatnonzero(
                (np.minimum(discrepancy, mass) > _UNSEEN) & (middles > x[:-1]) & (middles < x[1:])
            )
            cells = np.sort(cells[np.argsort(-discrepancy[cells])][: 2000 - len(x)])
            if len(cells) == 0:
                break
            x = np.insert(x, cells + 1, middles[cells])
            below = np.insert(below, cells + 1, self.law.cdf(middles[cells]))
            density = np.insert(density, cells + 1, self._density(middles[cells]))
        return x

    def _density(self, x: Floats) -> Floats:
        return np.exp(self.law.log_density(x[:, None]).clip(max=705))

    @cached_property
    def _sample_heights(self) -> Floats:
        return self.heights(self.law.sample)

    @cached_property
    def _cluster_shape(self) -> Floats:
        """The Cholesky factor of a within-cluster covariance (Art, Gnanadesikan and Kettenring, 1982).

        The shortest tenth of the differences between draws lie mostly within clusters.
        """
        gaps = np.diff(self.law.sample[:20_000], axis=0) / self.spread
        factor = np.eye(self.law.d)
        for _ in range(6):
            short = gaps[
                np.argsort(np.linalg.norm(gaps @ np.linalg.inv(factor).T, axis=1))[: len(gaps) // 10]
            ]
            factor = np.linalg.cholesky(short.T @ short / len(short))
        return self.spread[:, None] * factor


def _spread_out(standard: Floats, most: int = 500) -> np.ndarray:
    """Positions of `most` draws at random, and as many again that leave no draw far from all of them."""
    chosen = np.arange(len(standard))
    size = 0.5
    while len(chosen) > most:
        # One draw is kept in each cell of a grid. Irrational weights give different cells different keys.
        keys = np.floor(standard[chosen] / size + 0.5) @ np.sqrt(np.arange(standard.shape[1]) + np.pi)
        chosen = chosen[np.unique(keys, return_index=True)[1]]
        size = size * 1.5
    return np.union1d(chosen, np.arange(min(most, len(standard))))


@saved("oracle_cut")
@dataclass(frozen=True)
class Cut:
    threshold: float
    # The relative standard error that the threshold's own error gives the set's volume.
    level_error: float = 0.0
    # The volume as the same draws estimate it, and its relative standard error; unused on the line.
    log_volume: float = math.nan
    volume_error: float = math.nan


def find_cuts(density: TrueDensity, alphas: Sequence[float], seed: int) -> tuple[Cut, ...]:
    if density.law.d == 1:
        return tuple(_solved(density, alpha) for alpha in alphas)
    heights, log_weights, log_proposal = _weighted_draws(density, np.random.default_rng(seed))
    weights = np.exp(log_weights)
    below = weights.cumsum() / weights.sum()
    cuts = []
    for alpha in alphas:
        first = int(np.searchsorted(below, alpha))
        if min(int(np.count_nonzero(weights[:first])), len(weights) - first) < _FEWEST_DRAWS:
            raise ValueError(
                f"alpha={alpha:g} is too near 0 or 1 for an oracle set in {density.law.d} dimensions"
            )
        # Importance sampling: each draw's term in the volume, and in the error of the mass left out. A mass
        # error e moves the volume by e over the density at the cut, so both are scaled by that density.
        volume = np.append(np.zeros(first), np.exp(heights[first] - log_proposal[first:]))
        excess = weights * ((np.arange(len(weights)) < first) - alpha)
        unit = volume.mean() * math.sqrt(len(weights))
        log_volume = math.log(volume.mean()) - heights[first]
        cuts.append(Cut(heights[first], excess.std() / unit, log_volume, (volume + excess).std() / unit))
    return tuple(cuts)


def _solved(density: TrueDensity, alpha: float) -> Cut:
    """On the line, the mass of the intervals is known, so the threshold is a root."""
    from scipy.optimize import brentq

    def surplus(threshold: float) -> float:
        intervals = measure(density.field(threshold), density.bounds).intervals
        assert intervals is not None
        return density.law.mass(intervals) - (1 - alpha)

    # The knots say roughly where the root is; the bracket is widened until it holds it.
    knots = density.knots
    heights = density.heights((knots[:-1] + np.diff(knots) / 2)[:, None])
    order = np.argsort(heights)
    below = np.diff(density.law.cdf(knots))[order].cumsum()
    guess = heights[order][min(int(np.searchsorted(below, alpha)), len(order) - 1)]
    for reach in 10.0 ** np.arange(-8, 5, 3):
        if surplus(guess - reach) >= 0 >= surplus(guess + reach):
            root = brentq(surplus, guess - reach, guess + reach, xtol=min(1e-7 * reach, 1e-11), maxiter=500)
            if abs(surplus(root)) < _MASS_ERROR:
                return Cut(root)
            break
    raise ValueError(f"distribution: no level set of its pdf has mass {1 - alpha:g} by its cdf")


def _weighted_draws(density: TrueDensity, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Heights in ascending order, log importance weights, and the log density they were drawn with.

    Half the draws are stretched away from the centre, so that the tails, where the cut lies, are well seen.
    """
    law = density.law
    centre = density.centre
    # A normal's radius varies by about 1 / sqrt(2 d) of itself, so this moves it out by 1.7 such deviations.
    stretch = 1 + 1.2 / math.sqrt(law.d)
    # Many columns make for more and smaller blocks, which bounds their memory and their time.
    parts = min(2 ** (law.d // 64).bit_length(), _BLOCK)
    blocks = []
    size = _BLOCK // parts
    for block in range(parts * (32 if law.d == 2 else 64)):
        points = law.draw(size, rng)
        points = centre + stretch * (points - centre) if block % 2 else points
        log_densities = law.log_density(points)
        stretched = law.log_density(centre + (points - centre) / stretch) - law.d * math.log(stretch)
        proposal = np.logaddexp(log_densities, stretched) - math.log(2)
        seen = log_densities > -np.inf
        log_weights = np.subtract(log_densities, proposal, where=seen, out=np.full(size, -np.inf))
        blocks.append([density.heights(points, log_densities), log_weights, proposal])
    columns = np.hstack(blocks)
    heights, log_weights, proposal = columns[:, np.argsort(columns[0])]
    return heights, log_weights, proposal
