"""A true density as something that geometry can measure: its height, its features' size and their places."""

from functools import cached_property

import numpy as np

from confsets.core.arrays import Floats
from confsets.diagnostics.law import Law
from confsets.geometry.field import Field, within

# Where the density is flat, many sets are equally small. This slight tilt picks the most central one.
_TILT = 1e-7
# On the line: the mass that may be left outside the search, or unaccounted for between two readings.
_TAIL, _UNSEEN = 1e-13, 2e-6


class Landscape:
    def __init__(self, law: Law) -> None:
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
        scale = np.linalg.norm(self._grain, axis=1)
        seeds = members[_spread_out((members - self.centre) @ np.linalg.inv(self._grain).T)]
        return Field(margin, seeds, scale, shear=self._grain / scale[:, None], detail=2000)

    @cached_property
    def bounds(self) -> Floats:
        """The support; on the line, cut to where the mass runs out."""
        if self.law.d > 1:
            return self.law.support
        ends = []
        for side, start, limit in zip(
            (-1, 1), np.sort(self.law.sample[:, 0])[[0, -1]], self.law.support[:, 0], strict=True
        ):
            end, step = limit, side * self.spread[0] / 64
            for _ in range(200 * np.isinf(limit).item()):
                end, step = start + step, 2 * step
                if not side * (self.law.cdf(np.array([end]))[0] - 0.5) < 0.5 - _TAIL:
                    break
            ends.append([end])
        return np.array(ends)

    @cached_property
    def knots(self) -> Floats:
        """Points on the line between which the density holds no surprise, as the cdf testifies."""
        x = np.sort(self.law.sample[:, 0])
        x = np.unique(np.append(x[:: len(x) // 400], self.bounds))
        below, density = self.law.cdf(x), self._density(x)
        for _ in range(200):
            mass, middles = np.diff(below), x[:-1] + np.diff(x) / 2
            with np.errstate(over="ignore"):
                surprise = np.abs(mass - np.diff(x) * (density[:-1] + density[1:]) / 2)
            cells = np.flatnonzero(
                (np.minimum(surprise, mass) > _UNSEEN) & (middles > x[:-1]) & (middles < x[1:])
            )
            cells = np.sort(cells[np.argsort(-surprise[cells])][: 2000 - len(x)])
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
    def _grain(self) -> Floats:
        """The Cholesky factor of the shortest gaps between draws: the shape of one cluster."""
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
        # Any weights will do that give different cells different keys.
        keys = np.floor(standard[chosen] / size + 0.5) @ np.sqrt(np.arange(standard.shape[1]) + np.pi)
        chosen, size = chosen[np.unique(keys, return_index=True)[1]], size * 1.5
    return np.union1d(chosen, np.arange(min(most, len(standard))))
