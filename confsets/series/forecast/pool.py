"""Quantiles of unit-free ratios over all the series, at each horizon, from earlier times only."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from confsets.core.arrays import Bools, Floats, Ints
from confsets.core.jit import kernel
from confsets.series.forecast import frozen
from confsets.series.forecast.delays import Places, at_origins
from confsets.series.forecast.memory import Memory, Method

# A quantile has at least this many ratios above it, so one wild value and the error after it never set it.
_FEWEST_ABOVE = 2


class Pool(NamedTuple):
    # (horizons, bins): a histogram of the ratios so far.
    counts: Ints
    # (horizons, levels): the quantiles as they stood before the latest time.
    quantiles: Floats


class Prior(NamedTuple):
    """The quantile of n ratios has the weight n min(alpha, 1 - alpha), in a mean with its prior."""

    # (horizons, levels)
    quantiles: Floats
    # For each horizon, the prior's weight against a higher quantile, and against a lower one.
    against_higher: Floats
    against_lower: Floats


@dataclass(frozen=True)
class Borrowing:
    """What some rows take from the errors of all the series, as they stood at each row's origin."""

    memory: Memory
    method: Method
    places: Places
    # Whether each row is at a later time than any before it (1), at the latest time (0), or late (-1).
    waits: Ints
    missing: Bools

    def size(self, distances: Floats, units: Floats) -> Floats:
        """The size of a series' own one-step changes, times the pooled ratio of errors to those."""
        weights = self.method.constants.prior_tail * self.method.horizons.astype(float)
        prior = Prior(quantiles=self.method.size_priors, against_higher=weights, against_lower=weights)
        medians = self._pooled(self.memory.size_pool, distances, units, np.array([0.5]), prior)
        known = self._at_origins(medians[..., 0], self.memory.queue_by_horizon["size"])
        return units * known / math.log(2)  # a Laplace law's mean size, from its median

    def multiples(self, distances: Floats, size: Floats) -> Floats:
        """(rows, horizons, levels): the pooled quantile of scaled errors, over a tracker's first quantile."""
        method = self.method
        prior = Prior(
            quantiles=method.quantile_priors,
            against_higher=method.constants.prior_tail * method.horizons.astype(float),
            against_lower=method.constants.prior_tail_to_narrow * method.horizons.astype(float),
        )
        quantiles = self._pooled(self.memory.score_pool, distances, size, method.alphas, prior)
        queue = self.memory.queue_by_level["score"]
        known = [self._at_origins(quantiles[..., at], queue[..., at]) for at in range(len(method.alphas))]
        return np.stack(known, axis=-1) / prior.quantiles

    def _pooled(self, table: Any, distances: Floats, units: Floats, alphas: Floats, prior: Prior) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            ratios = distances / units
        pool = Pool(counts=table["counts"], quantiles=table["quantiles"])
        return pooled_quantiles(pool, ratios, self.waits, alphas, prior)

    def _at_origins(self, quantiles: Floats, queue: Floats) -> Floats:
        """A series keeps what it had at its last value, so a cut within a gap changes nothing."""
        known = np.where(self.missing[:, None], np.nan, quantiles)
        return at_origins(known, queue, self.places, self.method.horizons, hold=True)


@kernel()
def pooled_quantiles(pool: Pool, ratios: Floats, waits: Ints, alphas: Floats, prior: Prior) -> Floats:
    """(rows, horizons, levels): the upper alpha quantile of the ratios that came before each row's time.

    A late row gets nothing, since the pool has seen its future.
    """
    rows, horizons = ratios.shape
    found = np.full((rows, horizons, len(alphas)), np.nan)
    middles = 2 ** (frozen.LOWEST_POWER + (np.arange(frozen.BINS) + 0.5) / frozen.BINS_PER_DOUBLING)
    for at in range(horizons):
        counts = pool.counts[at]
        total = counts.sum()
        # Each level's bin, and the ratios in lower bins. A new ratio seldom moves it far.
        bins = np.zeros(len(alphas), np.int64)
        lower = np.zeros(len(alphas), np.int64)
        for row in range(rows):
            for level, alpha in enumerate(alphas):
                rank = min(math.ceil((1 - alpha) * total), total - _FEWEST_ABOVE)
                if waits[row] > 0 and rank > 0:
                    while lower[level] + counts[bins[level]] < rank:
                        lower[level] += counts[bins[level]]
                        bins[level] += 1
                    while lower[level] >= rank:
                        bins[level] -= 1
                        lower[level] -= counts[bins[level]]
                    tail = total * min(alpha, 1 - alpha)
                    excess = middles[bins[level]] - prior.quantiles[at, level]
                    against = prior.against_higher[at] if excess > 0 else prior.against_lower[at]
                    pool.quantiles[at, level] = prior.quantiles[at, level] + excess * tail / (tail + against)
                if waits[row] >= 0:
                    found[row, at, level] = pool.quantiles[at, level]
            if 0 < ratios[row, at] < np.inf:
                place = (math.log2(ratios[row, at]) - frozen.LOWEST_POWER) * frozen.BINS_PER_DOUBLING
                added = min(max(int(place), 0), frozen.BINS - 1)
                counts[added] += 1
                total += 1
                for level in range(len(alphas)):
                    lower[level] += added < bins[level]
    return found
