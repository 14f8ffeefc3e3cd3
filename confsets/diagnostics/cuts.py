"""The height at which a true density is cut so that 1 - alpha of its mass lies above."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.record import saved
from confsets.diagnostics.landscape import Landscape
from confsets.geometry.measure import measure

_BLOCK = 2**15


@saved("oracle_cut")
@dataclass(frozen=True)
class Cut:
    threshold: float
    # The relative standard error that the threshold's own error gives the set's volume.
    level_error: float = 0.0
    # The volume as the same draws estimate it, and its relative standard error; unused on the line.
    log_volume: float = math.nan
    volume_error: float = math.nan


def find_cuts(landscape: Landscape, alphas: Sequence[float], seed: int) -> tuple[Cut, ...]:
    if landscape.law.d == 1:
        return tuple(_solved(landscape, alpha) for alpha in alphas)
    heights, log_weights, log_proposal = _weighted_draws(landscape, np.random.default_rng(seed))
    weights = np.exp(log_weights)
    below = weights.cumsum() / weights.sum()
    cuts = []
    for alpha in alphas:
        first = int(np.searchsorted(below, alpha))
        if min(int(np.count_nonzero(weights[:first])), len(weights) - first) < 100:
            raise ValueError(
                f"alpha={alpha:g} is too near 0 or 1 for an oracle set in {landscape.law.d} dimensions"
            )
        # Each draw's part in the volume and in the mass left out, as volumes times the density at the cut.
        volume = np.append(np.zeros(first), np.exp(heights[first] - log_proposal[first:]))
        excess = weights * ((np.arange(len(weights)) < first) - alpha)
        unit = volume.mean() * math.sqrt(len(weights))
        log_volume = math.log(volume.mean()) - heights[first]
        cuts.append(Cut(heights[first], excess.std() / unit, log_volume, (volume + excess).std() / unit))
    return tuple(cuts)


def _solved(landscape: Landscape, alpha: float) -> Cut:
    """On the line, the mass of the intervals is known, so the threshold is a root."""
    from scipy.optimize import brentq

    def surplus(threshold: float) -> float:
        intervals = measure(landscape.field(threshold), landscape.bounds).intervals
        assert intervals is not None
        return landscape.law.mass(intervals) - (1 - alpha)

    # The knots say roughly where the root is; the bracket is widened until it holds it.
    knots = landscape.knots
    heights = landscape.heights((knots[:-1] + np.diff(knots) / 2)[:, None])
    order = np.argsort(heights)
    below = np.diff(landscape.law.cdf(knots))[order].cumsum()
    guess = heights[order][min(int(np.searchsorted(below, alpha)), len(order) - 1)]
    for reach in 10.0 ** np.arange(-8, 5, 3):
        if surplus(guess - reach) >= 0 >= surplus(guess + reach):
            root = brentq(surplus, guess - reach, guess + reach, xtol=min(1e-7 * reach, 1e-11), maxiter=500)
            if abs(surplus(root)) < 1e-5:
                return Cut(root)
            break
    raise ValueError(f"distribution: no level set of its pdf has mass {1 - alpha:g} by its cdf")


def _weighted_draws(landscape: Landscape, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Heights in ascending order, log importance weights, and the log density they were drawn with.

    Half the draws are stretched away from the centre, so that the tails, where the cut lies, are well seen.
    """
    law, centre = landscape.law, landscape.centre
    stretch = 1 + 1.2 / math.sqrt(law.d)
    # Many columns make for more and smaller blocks, which bounds their memory and their time.
    parts = min(2 ** (law.d // 64).bit_length(), _BLOCK)
    blocks, size = [], _BLOCK // parts
    for block in range(parts * (32 if law.d == 2 else 64)):
        points = law.draw(size, rng)
        points = centre + stretch * (points - centre) if block % 2 else points
        own = law.log_density(points)
        stretched = law.log_density(centre + (points - centre) / stretch) - law.d * math.log(stretch)
        proposal = np.logaddexp(own, stretched) - math.log(2)
        seen = own > -np.inf
        log_weights = np.subtract(own, proposal, where=seen, out=np.full(size, -np.inf))
        blocks.append([landscape.heights(points, own), log_weights, proposal])
    columns = np.hstack(blocks)
    heights, log_weights, proposal = columns[:, np.argsort(columns[0])]
    return heights, log_weights, proposal
