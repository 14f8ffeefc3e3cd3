"""A score whose level sets are unions of ellipsoids."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from confsets.core.arrays import Floats
from confsets.core.record import saved
from confsets.core.threads import fill_by_chunk
from confsets.density.mixture import loops
from confsets.geometry.field import Field

# Rows scored at a time, few enough to stay in the cache.
_CHUNK = 2048


@saved("ellipsoids")
@dataclass(frozen=True, eq=False)
class Ellipsoids:
    """The score is the least, over centres, of the squared Mahalanobis distance plus an offset."""

    weights: Floats
    centres: Floats
    whiteners: Floats  # by bands, as in `loops`
    offsets: Floats

    @classmethod
    def of(cls, weights: Floats, centres: Floats, factors: Floats) -> "Ellipsoids":
        """A Gaussian mixture, from the Cholesky factors of its covariances."""
        row, band = np.tril_indices(centres.shape[1])
        whiteners = np.zeros_like(factors)
        whiteners[:, row, band] = np.linalg.inv(factors)[:, row, row - band]
        offsets = -2 * (np.log(weights) + np.log(whiteners[:, :, 0]).sum(axis=1))
        return cls(weights=weights, centres=centres, whiteners=whiteners, offsets=offsets)

    def keep(self, which: np.ndarray) -> "Ellipsoids":
        return Ellipsoids(
            weights=self.weights[which],
            centres=self.centres[which],
            whiteners=self.whiteners[which],
            offsets=self.offsets[which],
        )

    def squares(self, columns: Floats) -> Floats:
        """Squared distances, (centre, row), of points laid out as (column, row)."""
        table = np.empty((len(self.centres), columns.shape[1]))
        loops.squares(columns, self.centres, self.whiteners, table)
        return table

    def _by_chunk(self, points: Floats, of_columns: Callable[[Floats], Floats]) -> Floats:
        found = np.empty(len(points))
        cost = 2 + self.whiteners.size / 4
        return fill_by_chunk(found, lambda chunk: of_columns(points[chunk].T.copy()), _CHUNK, cost)

    def column_scores(self, columns: Floats) -> Floats:
        return (self.squares(columns) + self.offsets[:, None]).min(axis=0)

    def scores(self, points: Floats) -> Floats:
        return self._by_chunk(points, self.column_scores)

    def within(self, threshold: float) -> tuple["Ellipsoids", Floats]:
        """Those that make up the set of scores up to `threshold`, and their radii."""
        present = self.keep(self.offsets <= threshold)
        return present, np.sqrt(threshold - present.offsets)

    def factors(self) -> Floats:
        """The Cholesky factor of each covariance."""
        k, d, bands = self.whiteners.shape
        row, band = np.nonzero(np.arange(d)[:, None] >= np.arange(bands))
        whiteners = np.zeros((k, d, d))
        whiteners[:, row, row - band] = self.whiteners[:, row, band]
        return np.tril(np.linalg.inv(whiteners))

    def field(self, threshold: float) -> Field:
        """The union of the ellipsoids, in coordinates in which their mean shape is a ball of radius 2."""
        present, radii = self.within(threshold)
        radii = np.maximum(radii, 1e-6)
        axes = present.factors() * radii[:, None, None]
        half_widths = np.linalg.norm(axes, axis=2)
        shares = present.weights / present.weights.sum()
        scale = np.exp(shares @ np.log(half_widths)) / 2
        correlation_factors = axes / half_widths[:, :, None]
        correlations = correlation_factors @ correlation_factors.transpose(0, 2, 1)
        shear = np.linalg.cholesky(np.tensordot(shares, correlations, 1))
        standard_axes = np.linalg.solve(shear, axes / scale[:, None])
        # A step in standard coordinates changes a Mahalanobis distance most along the shortest axis.
        shortest_axes = np.linalg.svd(standard_axes, compute_uv=False)[:, -1]
        unit_lengths = (shortest_axes / radii)[:, None]

        def depth(columns: Floats) -> Floats:
            return (unit_lengths * (radii[:, None] - np.sqrt(present.squares(columns)))).max(axis=0)

        lower = (present.centres - 1.01 * half_widths).min(axis=0)
        upper = (present.centres + 1.01 * half_widths).max(axis=0)
        return Field(
            margin=lambda points: present._by_chunk(points, depth),
            seeds=present.centres,
            scale=scale,
            slope=1.0,
            box=np.stack([lower, upper]),
            shear=shear,
        )

    def log_volume(self, threshold: float, ball: Floats) -> float:
        """The union's log volume over the unit ball's, given points (column, row) spread through that ball.

        A point in several ellipsoids is shared among them, so the answer is exact when they are disjoint.
        """
        present, radii = self.within(threshold)
        present = present.keep(radii > 0)
        radii = radii[radii > 0]
        if len(radii) == 0:
            return -math.inf
        log_volumes = len(ball) * np.log(radii) - np.log(present.whiteners[:, :, 0]).sum(axis=1)
        diagonal = present.whiteners.shape[2] == 1
        from_centres = ball / present.whiteners if diagonal else present.factors() @ ball
        points = present.centres[:, :, None] + radii[:, None, None] * from_centres
        table = present.squares(np.hstack(list(points))) + present.offsets[:, None]
        times_covered = (table <= threshold).sum(axis=0).clip(1).reshape(len(radii), -1)
        return float(np.logaddexp.reduce(log_volumes + np.log((1 / times_covered).mean(axis=1))))

    def from_zero(self) -> "Ellipsoids":
        """The same ranks from scores that start at 0, so that ties are judged on a sound scale."""
        return replace(self, offsets=self.offsets - self.offsets.min())
